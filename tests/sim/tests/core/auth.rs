use std::sync::Arc;

use http::Method;
use okwire_core::pipeline::{self, Authenticate, Task};
use okwire_core::{CallId, Error, ErrorKind};
use okwire_sim::{Peer, Reply, Sim, ms, secs};

use crate::{URL, with_peer};

/// `a.test` echoes credentials that start with "new", refuses others, and is slow on `/slow`.
fn guarded() -> Sim {
    let mut net =
        with_peer(Peer::handling(|seen| match (&*seen.target, seen.header("authorization")) {
            ("/away", _) => Reply::status(302).header("location", "http://b.test/"),
            (_, Some(credentials)) if credentials.starts_with("new") => {
                Reply::ok(credentials.to_owned())
            }
            (target, _) => {
                Reply::status(401).after(if target == "/slow" { secs(5) } else { ms(1) })
            }
        }));
    net.configure(|settings| {
        settings.authenticator = Some(Arc::new(Authenticate::new(Arc::new(()))))
    });
    net
}

/// Does the next refresh, given the credentials that were refused.
fn refresh(net: &mut Sim, answer: impl Fn(&str) -> Result<Option<String>, Error>) {
    net.run_until(|net| !net.tasks.is_empty());
    let suspension = net.tasks.pop_front().unwrap();
    let Task::Authenticate { challenge, .. } = suspension.task else { panic!("not a refresh") };
    let refused = challenge
        .request()
        .unwrap()
        .headers()
        .get("authorization")
        .map_or("", |value| value.to_str().unwrap());
    let verdict = answer(refused).map(|new| new.map(|new| new.parse().unwrap()));
    net.engine.resume(net.now(), suspension.stage, pipeline::Reply::Credentials(verdict));
}

fn get_as(net: &mut Sim, credentials: &str) -> CallId {
    let mut request = net.request(Method::GET, URL);
    request.headers_mut().insert("authorization", credentials.parse().unwrap());
    net.start(request)
}

#[test]
fn many_calls_share_one_refresh_which_outlives_the_call_that_began_it() {
    let mut net = guarded();
    let first = net.get(URL);
    let mut calls = vec![net.get("http://a.test/slow")];
    calls.extend((0..50).map(|_| net.get(URL)));
    net.run_for(secs(1));
    net.cancel(first);
    refresh(&mut net, |_| Ok(Some("new".into())));
    net.run_until_idle();
    assert!(calls.iter().all(|&call| net.text(call) == "new") && net.tasks.is_empty());
    assert_eq!(net.seen().iter().filter(|seen| seen.header("authorization").is_none()).count(), 6);
    net.assert_no_leaks();
}

#[test]
fn one_users_new_credentials_never_go_to_another() {
    let mut net = guarded();
    let (ann, bob) = (get_as(&mut net, "ann"), get_as(&mut net, "bob"));
    (0..2).for_each(|_| refresh(&mut net, |old| Ok(Some(format!("new {old}")))));
    net.run_until_idle();
    assert_eq!((net.text(ann), net.text(bob)), ("new ann", "new bob"));
    net.get(URL);
    net.run_for(secs(1));
    assert_eq!(net.seen().last().unwrap().header("authorization"), None);
}

#[test]
fn giving_up_failing_and_never_succeeding_all_end_the_call() {
    let mut net = guarded();
    let call = net.get(URL);
    refresh(&mut net, |_| Ok(None));
    net.run_until_idle();
    assert_eq!(net.status(call), 401);

    let call = net.get(URL);
    refresh(&mut net, |_| Err(Error::other("no token")));
    net.run_until_idle();
    assert_eq!(net.error(call).kind(), ErrorKind::Interceptor);

    let call = net.get(URL);
    (0..3).for_each(|_| refresh(&mut net, |old| Ok(Some(format!("{old}x")))));
    net.run_until_idle();
    assert_eq!((net.status(call), net.tasks.len()), (401, 0));
}

#[test]
fn an_origin_that_a_redirect_led_to_gets_no_credentials() {
    let mut net = guarded();
    net.host("b.test").address(Peer::replying(401));
    net.get(URL);
    refresh(&mut net, |_| Ok(Some("new".into())));
    net.run_until_idle();
    let call = net.fetch("http://a.test/away");
    assert_eq!(
        (net.status(call), net.tasks.len(), net.seen().last().unwrap().header("authorization")),
        (401, 0, None)
    );
}

#[test]
fn the_authenticator_cannot_go_by_tags_and_other_secrets_keep_calls_apart() {
    let mut net = guarded();
    for cookie in ["ann", "bob"] {
        let mut request = net.request(Method::GET, URL);
        request.headers_mut().insert("cookie", cookie.parse().unwrap());
        request.options_mut().tags.insert(cookie);
        net.start(request);
    }
    net.run_for(secs(1));
    assert_eq!(net.tasks.len(), 2);
    let Task::Authenticate { challenge, .. } = &net.tasks[0].task else { panic!("not a refresh") };
    assert_eq!(challenge.request().unwrap().tag::<&str>(), None);
}

#[test]
fn a_stuck_refresh_is_replaced_and_in_the_end_given_up() {
    let mut net = guarded();
    let calls = [(); 5].map(|()| net.get(URL));
    net.run_until_idle();
    assert_eq!((net.tasks.len(), net.elapsed()), (3, secs(180) + ms(1)));
    assert!(calls.iter().all(|&call| net.status(call) == 401));
}

#[test]
fn a_body_that_cannot_go_again_still_gets_the_next_call_new_credentials() {
    let mut net = guarded();
    let stream = || okwire_sim::Stream::default().then(ms(0), "x").into_body(None, false);
    let first = net.post(URL, stream());
    refresh(&mut net, |_| Ok(Some("new".into())));
    net.run_until_idle();
    let second = net.post(URL, stream());
    net.run_until_idle();
    assert_eq!((net.status(first), net.status(second)), (401, 200));
}

#[test]
fn a_client_with_servers_keeps_its_credentials_for_them() {
    let mut net = guarded();
    net.host("b.test").address(Peer::replying(401));
    net.configure(|settings| {
        settings.cluster = Some(okwire_core::cluster::Cluster::new(["http://a.test"]).unwrap());
        settings.headers.insert("x-api-key", "key".parse().unwrap());
        settings.headers.insert("x-app", "shop".parse().unwrap());
    });
    for (url, key, refreshes) in [("http://b.test/", None, 0), (URL, Some("key"), 1)] {
        net.get(url);
        net.run_for(secs(1));
        let seen = net.seen().last().unwrap();
        assert_eq!((seen.header("x-api-key"), seen.header("x-app")), (key, Some("shop")));
        assert_eq!(net.tasks.len(), refreshes);
    }
}

#[test]
fn calls_that_wait_long_for_a_refresh_give_back_their_permits() {
    let mut net = guarded();
    let call = net.get(URL);
    net.run_for(ms(900));
    assert_eq!(net.engine.counts().running, 1);
    net.run_for(ms(200));
    assert_eq!(net.engine.counts().running, 0);
    refresh(&mut net, |_| Ok(Some("new".into())));
    net.run_until_idle();
    assert_eq!(net.status(call), 200);
}

#[test]
fn calls_that_a_proxy_refuses_together_share_one_refresh() {
    let mut net = with_peer(Peer::handling(|seen| match seen.header("proxy-authorization") {
        Some(credentials) if credentials.starts_with("new") => Reply::ok(credentials.to_owned()),
        _ => Reply::status(407).after(ms(1)),
    }));
    net.configure(|settings| {
        let wire = Arc::make_mut(&mut settings.wire);
        wire.proxies = Some(Arc::new(okwire_core::wire::Proxy::parse("me:old@a.test:80").unwrap()));
        wire.proxy_authenticator = Some(Arc::new(()));
    });
    let mut calls: Vec<_> = (0..20).map(|host| net.get(&format!("http://h{host}.test/"))).collect();
    let mut other = net.request(Method::GET, "http://b.test/");
    other.headers_mut().insert("proxy-authorization", "bob".parse().unwrap());
    net.run_for(ms(100));
    let other = net.start(other);
    net.run_for(ms(100));
    assert_eq!(net.tasks.len(), 2);
    net.cancel(calls.remove(0));
    refresh(&mut net, |_| Ok(Some("new".into())));
    refresh(&mut net, |_| Ok(None));
    calls.push(net.fetch("http://late.test/"));
    assert!(calls.iter().all(|&call| net.text(call) == "new") && net.tasks.is_empty());
    assert_eq!((net.status(other), net.seen().len()), (407, 21 + 19 + 1));
    net.assert_no_leaks();
}

#[test]
fn engines_that_share_an_authenticator_do_not_wait_for_each_other() {
    let (mut one, mut other) = (guarded(), guarded());
    other.config = one.config.clone();
    let calls = [one.get(URL), other.get(URL)];
    one.run_for(ms(100));
    other.run_for(ms(100));
    for (net, call) in [&mut one, &mut other].into_iter().zip(calls) {
        refresh(net, |_| Ok(Some("new".into())));
        net.run_until_idle();
        assert_eq!((net.text(call), net.elapsed()), ("new", ms(100)));
    }
}
