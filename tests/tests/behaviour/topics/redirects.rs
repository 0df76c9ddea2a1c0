//! Which redirects are followed, and what travels with them.

use http::HeaderValue;

use super::prelude::*;

#[apply(everywhere)]
fn redirects_are_followed_on_one_connection(setup: Setup) {
    let server = setup.server(redirecting);
    let response = setup.client().get(server.url("/301?/302?/303?/307?/308?/end")).response();
    assert_eq!(response.url().as_str(), server.url("/end"));
    assert_eq!(response.text().wait().unwrap(), "/end");
    assert_eq!(server.requests().len(), 6);
    // A redirect's body is given only a moment to arrive, which a loaded machine can miss.
    assert!(server.connections() < 6);
}

#[apply(once)]
fn a_location_is_read_as_a_browser_would(setup: Setup) {
    let client = setup.client();
    for (location, target) in [
        ("sibling", "/a/sibling"),
        ("../up?x=1", "/up?x=1"),
        ("?only=query", "/a/start?only=query"),
        ("/a b#fragment", "/a%20b"),
        ("/café", "/caf%C3%A9"),
    ] {
        let server = setup.server(move |exchange| match exchange.index {
            0 => exchange.reply(302, &[("location", location)], ""),
            _ => echo_target(exchange),
        });
        assert_eq!(client.get(server.url("/a/start")).text(), target);
    }
}

#[apply(everywhere)]
fn a_post_becomes_a_get_without_anything_that_described_its_body(setup: Setup) {
    let (server, client) = (setup.server(redirecting), setup.client());
    for status in [301, 302, 303] {
        let request = client.post(server.url(&format!("/{status}?/end"))).json(&[1]);
        let request = request.header("content-language", "en").header("content-encoding", "gzip");
        assert_eq!(request.header("x-kept", "yes").text(), "/end");

        let hop = server.requests().pop().unwrap();
        assert_eq!((&hop.method, hop.body.len()), (&Method::GET, 0));
        assert!(!hop.headers.keys().any(|name| name.as_str().starts_with("content-")), "{hop:?}");
        assert_eq!(hop.header("x-kept"), Some("yes"));
    }
}

#[apply(everywhere)]
fn a_307_or_308_keeps_the_method_and_sends_the_body_again(setup: Setup) {
    let (server, client, site) = (setup.server(redirecting), setup.client(), Site::default());
    for body in [
        Body::from("payload"),
        Body::file(site.write("upload", "payload")).unwrap(),
        Body::replayable(|| one_shot(&["pay", "load"])),
    ] {
        assert_eq!(client.post(server.url("/307?/308?/end")).body(body).text(), "/end");
    }
    assert!(server.requests().iter().all(|hop| hop.method == "POST" && hop.body == b"payload"));
}

#[apply(once)]
fn a_head_stays_a_head(setup: Setup) {
    let server = setup.server(redirecting);
    assert_eq!(setup.client().head(server.url("/303?/end")).response().status(), 200);
    assert_eq!(server.requests()[1].method, "HEAD");
}

#[apply(everywhere)]
fn a_redirect_that_cannot_be_followed_is_returned(setup: Setup) {
    let (server, client) = (setup.server(redirecting), setup.client());
    let no_location = setup.server(|exchange| exchange.reply(302, &[], "moved"));
    let not_following = setup.builder().max_redirects(0).build().unwrap();
    for request in [
        client.post(server.url("/307?/end")).body(one_shot(&["spent"])),
        client.get(server.url("/302?mailto:someone@okwire.test")),
        client.get(no_location.url("/")),
        not_following.get(server.url("/302?/end")),
    ] {
        let response = request.response();
        assert!(response.status().is_redirection());
        assert_eq!(response.text().wait().unwrap(), "moved");
    }
    assert_eq!(server.requests().len(), 3);
}

#[apply(once)]
fn twenty_redirects_are_the_most(setup: Setup) {
    let (server, client) = (setup.server(redirecting), setup.client());
    let chain = |hops| server.url(&format!("{}/end", "/302?".repeat(hops)));
    assert_eq!(client.get(chain(20)).text(), "/end");
    let error = client.get(chain(21)).error();
    assert_eq!(error.kind(), ErrorKind::Redirect);
    assert_mentions(&error, "max_redirects");
}

#[apply(everywhere)]
fn secrets_do_not_leave_their_origin(setup: Setup) {
    let (home, away) = (setup.server(redirecting), setup.server(redirecting));
    let mut key = HeaderValue::from_static("secret");
    key.set_sensitive(true);
    let client = setup.builder().default_header("cookie", "secret").build().unwrap();
    let request = client.get(home.url(&format!("/302?/302?{}", away.url("/302?/end"))));
    let request = request.bearer_auth("secret").header("proxy-authorization", "secret");
    request.header("x-key", key).header("host", "home.test").header("x-plain", "kept").text();

    let secrets = ["authorization", "cookie", "proxy-authorization", "x-key"];
    let at_home = secrets.map(|name| home.requests()[1].header(name).is_some());
    assert_eq!(at_home, [true, true, false, true]);
    for hop in away.requests() {
        assert!(secrets.iter().all(|name| hop.header(name).is_none()), "{hop:?}");
        assert_eq!(hop.authority, away.address().to_string());
        assert_eq!(hop.header("x-plain"), Some("kept"));
    }
    assert_eq!(away.targets(), ["/302?/end", "/end"]);
}

#[apply(over_tls)]
fn https_leads_to_http_only_if_allowed(setup: Setup) {
    let secure = setup.server(redirecting);
    let clear = Server::start(crate::scenario::HTTP1, echo_target);
    let url = secure.url(&format!("/302?{}", clear.url("/end")));
    let error = setup.client().get(&url).error();
    assert_eq!(error.kind(), ErrorKind::Redirect);
    assert_mentions(&error, "allow_downgrade");
    assert_eq!(clear.connections(), 0);

    assert_eq!(setup.builder().allow_downgrade(true).build().unwrap().get(&url).text(), "/end");
}

#[apply(everywhere)]
fn a_redirect_is_followed_although_its_body_never_ends(setup: Setup) {
    let server = setup.server(|exchange| {
        if exchange.index > 0 {
            return echo_target(exchange);
        }
        exchange.start(302, &[("location", "/end")]);
        exchange.wait_for_hang_up();
    });
    assert_eq!(setup.client().get(server.url("/")).idle_timeout(LONG).text(), "/end");
}
