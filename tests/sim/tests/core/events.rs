use okwire_core::dispatcher::Limits;
use okwire_sim::{Act, Peer, Reply, Sim, ms, secs};

use crate::{URL, with_peer, with_replies};

/// Spells out the shorthand in which OkHttp's orders are usually written.
fn spelt(short: &str) -> String {
    let word = |word| match word {
        "RES" => "proxySelectStart proxySelectEnd dnsStart dnsEnd",
        "CON" => "connectStart connectEnd",
        "ACQ" => "connectionAcquired",
        "REL" => "connectionReleased",
        "REQ" => "requestHeadersStart requestHeadersEnd",
        "HDR" => "responseHeadersStart responseHeadersEnd",
        "BODY" => "responseBodyStart responseBodyEnd",
        "FUD" => "followUpDecision",
        other => other,
    };
    ["callStart"].into_iter().chain(short.split(' ').map(word)).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_order(mut net: Sim, short: &str) {
    let call = net.observe().fetch(URL);
    assert_eq!(net.events(call), spelt(short));
}

#[test]
fn successes() {
    assert_order(with_replies([Reply::ok("x")]), "RES CON ACQ REQ HDR FUD BODY REL callEnd");
    assert_order(with_replies([Reply::status(204)]), "RES CON ACQ REQ HDR BODY FUD REL callEnd");
    let redirect = Reply::status(302).header("location", "/b").body("moved");
    assert_order(
        with_replies([redirect, Reply::ok("x")]),
        "RES CON ACQ REQ HDR BODY FUD REL ACQ REQ HDR FUD BODY REL callEnd",
    );
}

#[test]
fn failures() {
    assert_order(
        Sim::seeded(1),
        "proxySelectStart proxySelectEnd dnsStart retryDecision callFailed",
    );
    assert_order(
        with_replies([Reply::nothing()]),
        "RES CON ACQ REQ responseFailed retryDecision REL callFailed",
    );
    let cut = Reply::raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc").then(Act::Close);
    assert_order(
        with_replies([cut]),
        "RES CON ACQ REQ HDR FUD responseBodyStart responseFailed REL callFailed",
    );
}

#[test]
fn a_stale_connection() {
    let mut net = with_replies([Reply::ok("x"), Reply::nothing().then(Act::Close), Reply::ok("x")]);
    net.fetch(URL);
    assert_order(
        net,
        "ACQ REQ responseFailed retryDecision REL RES CON ACQ REQ HDR FUD BODY REL callEnd",
    );
}

#[test]
fn queueing_and_cancelling() {
    let mut net = with_replies([Reply::nothing()]);
    net.observe().engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    let (running, queued) = (net.get(URL), net.get(URL));
    net.run_for(secs(1));
    [queued, running, running].into_iter().for_each(|call| net.cancel(call));
    net.settle();
    assert_eq!(
        net.events(queued),
        spelt("dispatcherQueueStart canceled dispatcherQueueEnd callFailed")
    );
    assert_eq!(
        net.events(running),
        spelt("RES CON ACQ REQ canceled responseFailed REL callFailed")
    );
}

#[test]
fn timings_say_where_the_time_went() {
    let reply = Reply::raw("HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n")
        .after(ms(30))
        .then(Act::Wait(ms(7)))
        .then_send("x");
    let mut net = with_peer(Peer::scripted([reply]).latency(ms(5)));
    net.host("a.test").dns_delay(ms(3));
    net.engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    let (first, second) = (net.get(URL), net.get(URL));
    net.run_until_idle();
    let timings = net.response(first).timings();
    assert_eq!(
        (timings.dns, timings.connect, timings.first_byte, timings.reused),
        (Some(ms(3)), Some(ms(10)), ms(40), false)
    );
    assert_eq!(net.record(first).result.clone().unwrap().unwrap().took, ms(7));
    let timings = net.response(second).timings();
    assert_eq!(
        (timings.queue, timings.dns, timings.connect, timings.reused),
        (ms(60), None, None, true)
    );
}
