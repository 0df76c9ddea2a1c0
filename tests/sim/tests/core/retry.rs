use http::Method;
use okwire_core::cluster::Cluster;
use okwire_core::pipeline::RetryPolicy;
use okwire_core::{ErrorKind, Progress};
use okwire_sim::{Act, Mode, Peer, Reply, Sim, Stream, ms, secs};

use crate::{URL, with_peer, with_replies};

fn hang_up() -> Reply {
    Reply::nothing().then(Act::Close)
}

#[test]
fn only_what_is_idempotent_and_replayable_is_sent_again() {
    let stream = |replayable| Stream::default().then(ms(0), "x").into_body(None, replayable);
    for (method, key, word, body, sends) in [
        (Method::POST, false, None, "x".into(), 1),
        (Method::POST, true, None, "x".into(), 2),
        (Method::POST, false, Some(true), stream(true), 2),
        (Method::PUT, false, None, "x".into(), 2),
        (Method::PUT, false, Some(false), "x".into(), 1),
        (Method::PUT, false, None, stream(false), 1),
    ] {
        let mut net = with_replies([hang_up(), Reply::status(200)]);
        let mut request = net.request(method, URL);
        request.set_body(body);
        request.options_mut().idempotent = word;
        request
            .headers_mut()
            .extend(key.then(|| (http::HeaderName::from_static("idempotency-key"), 1.into())));
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!(net.seen().len(), sends);
        match sends {
            1 => assert_eq!(
                (net.error(call).kind(), net.error(call).progress()),
                (ErrorKind::ConnectionLost, Progress::MaybeProcessed)
            ),
            _ => assert_eq!(net.status(call), 200),
        }
    }
}

#[test]
fn a_refused_post_is_retried_with_a_growing_jittered_wait() {
    let mut waits = Vec::new();
    for seed in 0..20 {
        let mut net = Sim::seeded(seed);
        net.host("a.test").address(Peer::replying(200).mode(Mode::Dead));
        let call = net.post(URL, "x");
        net.run_until_idle();
        assert_eq!(
            (net.error(call).kind(), net.error(call).progress(), net.dials()),
            (ErrorKind::Connect, Progress::NotSent, 3)
        );
        assert!((ms(150)..=ms(300)).contains(&net.elapsed()));
        waits.push(net.elapsed());
    }
    waits.dedup();
    assert_eq!(waits.len(), 20);
}

#[test]
fn a_stale_connection_is_replaced_by_a_new_one_at_once() {
    let mut served = Vec::new();
    let mut net = with_peer(Peer::handling(move |seen| {
        let is_reused = served.contains(&seen.connection);
        served.push(seen.connection);
        if is_reused { hang_up() } else { Reply::status(200).after(ms(1)) }
    }));
    (0..5).for_each(|_| _ = net.get(URL));
    net.run_until_idle();
    let call = net.fetch(URL);
    assert_eq!((net.status(call), net.seen().len(), net.elapsed()), (200, 7, ms(2)));
}

#[test]
fn statuses_are_retried_only_on_request_and_retry_after_is_kept() {
    for (value, wait) in [
        ("7", Some(7)),
        ("Tue, 14 Nov 2023 22:13:29 GMT", Some(9)),
        ("99999999999999999999999", None),
    ] {
        let replies = || [Reply::status(503).header("retry-after", value), Reply::status(200)];
        let mut net = with_replies(replies());
        let call = net.fetch(URL);
        assert_eq!(net.status(call), 503);

        let mut net = with_replies(replies());
        let call = net
            .configure(|settings| settings.retry = RetryPolicy::on_transient_statuses())
            .fetch(URL);
        assert_eq!(
            (net.status(call), net.elapsed()),
            wait.map_or((503, secs(0)), |wait| (200, secs(wait)))
        );
    }
}

#[test]
fn a_408_is_repeated_once_but_not_for_a_post() {
    let mut net = with_replies([Reply::status(408)]);
    let (get, post) = (net.get(URL), net.post(URL, "x"));
    net.run_until_idle();
    assert_eq!((net.status(get), net.status(post), net.seen().len()), (408, 408, 3));
}

#[test]
fn a_server_list_gets_past_every_kind_of_sick_server() {
    let mut net = Sim::seeded(1);
    net.host("dead").address(Peer::replying(200).mode(Mode::Dead));
    net.host("busy").address(Peer::replying(503));
    net.host("frozen").address(Peer::replying(200).mode(Mode::Frozen));
    net.host("well").address(Peer::handling(|seen| {
        Reply::ok(format!("{}{}", seen.header("host").unwrap(), seen.target))
    }));
    let servers =
        ["http://unknown", "http://dead", "http://busy", "http://frozen", "http://well/base/"];
    let call = net
        .configure(|settings| settings.cluster = Some(Cluster::new(servers).unwrap()))
        .fetch("/a?b");
    assert_eq!(net.text(call), "well/base/a?b");
    assert!(net.elapsed() <= secs(6));
    net.assert_no_leaks();
}
