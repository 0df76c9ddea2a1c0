use http::Method;
use okwire_core::{ErrorKind, Progress};
use okwire_sim::{Peer, Reply, Stream, ms};

use crate::{URL, with_replies};

fn redirect(status: u16, to: &str) -> Reply {
    Reply::status(status).header("location", to).body("moved")
}

#[test]
fn the_status_decides_the_method_and_the_body() {
    for (status, method, then) in [
        (301, "POST", "GET"),
        (302, "PUT", "PUT"),
        (303, "DELETE", "GET"),
        (307, "POST", "POST"),
        (308, "POST", "POST"),
    ] {
        let mut net = with_replies([redirect(status, "../b c/ü?q#f"), Reply::status(200)]);
        let mut request = net.request(method.parse().unwrap(), "http://a.test/x/y");
        request.set_body("body");
        request.headers_mut().insert("content-language", "en".parse().unwrap());
        let call = net.start(request);
        net.run_until_idle();
        let next = &net.seen()[1];
        assert_eq!((&*next.method, &*next.target, next.connection), (then, "/b%20c/%C3%BC?q", 0));
        assert_eq!(
            (next.body == b"body", next.header("content-language").is_some()),
            (then != "GET", then != "GET")
        );
        assert_eq!(
            net.response(call).request().unwrap().url().as_str(),
            "http://a.test/b%20c/%C3%BC?q"
        );
    }
}

#[test]
fn secrets_stay_at_their_origin_and_do_not_come_back() {
    let mut net = with_replies([
        redirect(302, "/same"),
        redirect(302, "http://a.test:81/"),
        redirect(302, URL),
        Reply::status(200),
    ]);
    let mut request = net.request(Method::GET, "http://me:pw@a.test/");
    for name in ["cookie", "proxy-authorization", "x-api-key", "x-marked", "x-plain"] {
        let mut value = http::HeaderValue::from_static("v");
        value.set_sensitive(name == "x-marked");
        request.headers_mut().insert(name, value);
    }
    net.start(request);
    net.run_until_idle();
    let names =
        ["authorization", "cookie", "proxy-authorization", "x-api-key", "x-marked", "x-plain"];
    let counts: Vec<_> = net
        .seen()
        .iter()
        .map(|seen| names.iter().filter_map(|name| seen.header(name)).count())
        .collect();
    // No origin is sent a proxy's credentials.
    assert_eq!(counts, [5, 5, 1, 1]);
}

#[test]
fn a_loop_ends_after_twenty() {
    let mut net = with_replies([redirect(302, "/")]);
    let call = net.fetch(URL);
    assert_eq!((net.error(call).kind(), net.seen().len()), (ErrorKind::Redirect, 21));
}

#[test]
fn what_cannot_be_followed_is_returned() {
    for reply in [
        Reply::status(307).body("moved"),
        redirect(307, "ftp://a.test/"),
        redirect(307, "/needs-the-body-again"),
    ] {
        let mut net = with_replies([reply]);
        let call = net.post(URL, Stream::default().then(ms(0), "x").into_body(None, false));
        net.run_until_idle();
        assert_eq!((net.status(call), net.text(call)), (307, "moved"));
    }
}

#[test]
fn a_failure_after_a_redirect_does_not_claim_that_nothing_was_sent() {
    let mut net = with_replies([redirect(303, "http://b.test/")]);
    net.host("b.test").address(Peer::silent());
    let call = net.post(URL, "x");
    net.run_until_idle();
    assert_eq!(net.error(call).progress(), Progress::ResponseStarted);
}

#[test]
fn a_secret_is_known_however_its_name_is_joined() {
    let secrets = [
        "token",
        "accesstoken",
        "access_token",
        "client_secret",
        "x-auth-key",
        "x-access-key",
        "x-password",
    ];
    let mut net = with_replies([redirect(302, "http://a.test:81/"), Reply::status(200)]);
    let mut request = net.request(Method::GET, URL);
    for name in secrets.into_iter().chain(["idempotency-key"]) {
        request.headers_mut().insert(name, 1.into());
    }
    net.start(request);
    net.run_until_idle();
    let count = |hop: usize| secrets.iter().filter_map(|name| net.seen()[hop].header(name)).count();
    assert_eq!((count(0), count(1)), (secrets.len(), 0));
    assert_eq!(net.seen()[1].header("idempotency-key"), Some("1"));
}

#[test]
fn another_host_gets_only_the_headers_that_are_known_to_hold_no_secret() {
    let standard = ["accept", "accept-language", "if-none-match", "range", "traceparent"];
    let (unknown, likely) = (["x-shibboleth", "x-tenant"], ["ocp-apim-subscription-key", "x-auth"]);
    for (to, kept) in [("http://a.test:81/", &unknown[..]), ("http://b.test/", &[])] {
        let mut net = with_replies([redirect(307, to), Reply::status(200)]);
        net.host("b.test").address(Peer::replying(200));
        net.configure(|settings| settings.redirect_headers.push("x-ours-key".parse().unwrap()));
        let all = [&standard[..], &["x-ours-key"], &unknown, &likely].concat();
        let mut request = net.request(Method::GET, URL);
        for &name in &all {
            request.headers_mut().insert(name, 1.into());
        }
        net.start(request);
        net.run_until_idle();
        let sent = |hop: usize| -> Vec<_> {
            all.iter().copied().filter(|name| net.seen()[hop].header(name).is_some()).collect()
        };
        assert_eq!(sent(0), all);
        assert_eq!(sent(1), [&standard[..], &["x-ours-key"], kept].concat(), "{to}");
    }
}

#[test]
fn an_empty_user_agent_means_none_on_every_hop() {
    let mut net = with_replies([redirect(302, "http://b.test/")]);
    net.host("b.test").address(Peer::replying(200));
    net.configure(|settings| _ = settings.headers.insert("user-agent", "".parse().unwrap()));
    net.fetch(URL);
    let sent = net
        .seen()
        .iter()
        .map(|seen| (seen.header("user-agent"), seen.header("accept-encoding").is_some()));
    assert_eq!(sent.collect::<Vec<_>>(), [(None, true); 2]);
}

#[test]
fn a_name_for_tls_is_not_asked_of_another_host() {
    for (to, name) in [("http://a.test:81/", Some("api.test")), ("http://b.test/", None)] {
        let mut net = with_replies([redirect(302, to), Reply::status(200)]);
        net.host("b.test").address(Peer::replying(200));
        let mut request = net.request(Method::GET, URL);
        request.options_mut().server_name = Some("api.test".into());
        let call = net.start(request);
        net.run_until_idle();
        let last = net.response(call).request().unwrap();
        assert_eq!(last.options().server_name.as_deref(), name);
    }
}
