//! OkHttp's events in OkHttp's order, and the timings of a response.

use super::prelude::*;

const RESOLVE: &str = "proxySelectStart proxySelectEnd dnsStart dnsEnd";
const SEND: &str = "connectionAcquired requestHeadersStart requestHeadersEnd";
const HEAD: &str = "responseHeadersStart responseHeadersEnd";
const BODY: &str = "responseBodyStart responseBodyEnd connectionReleased";

fn connect(setup: Setup) -> &'static str {
    match setup.0.tls {
        true => "connectStart secureConnectStart secureConnectEnd connectEnd",
        false => "connectStart connectEnd",
    }
}

/// A call's events but for the decisions, whose place among those of an attempt depends on how the
/// bytes arrive.
fn without_decisions(events: &Events) -> String {
    let names = events.of_call().into_iter().filter(|name| !name.ends_with("Decision"));
    names.collect::<Vec<_>>().join(" ")
}

#[apply(everywhere)]
fn a_first_call_and_then_a_pooled_one(setup: Setup) {
    let (server, (client, events)) = (setup.server(echo_target), setup.watched_client());
    let (url, connect) = (server.named_url("api.okwire.test", "/"), connect(setup));
    client.get(&url).text();
    let expected = format!("callStart {RESOLVE} {connect} {SEND} {HEAD} {BODY} callEnd");
    assert_eq!(without_decisions(&events), expected);

    client.post(&url).body("payload").text();
    let expected =
        format!("callStart {SEND} requestBodyStart requestBodyEnd {HEAD} {BODY} callEnd");
    assert_eq!(without_decisions(&events), expected);
}

#[apply(everywhere)]
fn a_call_lasts_until_its_body_is_dropped(setup: Setup) {
    let (server, (client, events)) = (setup.server(troubled), setup.watched_client());
    let response = client.get(server.url("/stalled")).response();
    assert_eq!((events.count("followUpDecision"), events.count("callEnd")), (1, 0));
    drop(response);
    assert!(without_decisions(&events).ends_with(&format!("{HEAD} {BODY} callEnd")));
}

#[apply(everywhere)]
fn a_redirect_is_one_call_with_two_exchanges(setup: Setup) {
    let (server, (client, events)) = (setup.server(redirecting), setup.watched_client());
    client.get(server.url("/302?/end")).text();
    events.wait_for("callEnd");
    let counts = ["callStart", "requestHeadersStart", "followUpDecision", "connectionReleased"];
    assert_eq!(counts.map(|name| events.count(name)), [1, 2, 2, 2]);
}

#[apply(once)]
fn failures_are_heard_where_they_happen(setup: Setup) {
    let (events, port) = (Events::default(), ClosedPort::reserve());
    let builder = setup.builder().retry(RetryPolicy::never()).event_listener(events.clone());
    let client = builder.build().unwrap();
    let silent = setup.server(troubled);
    let cut = setup.raw_server(then_close(&OK[..OK.len() - 1]));
    for (request, ending) in [
        (client.get("http://unknown.invalid/"), "proxySelectEnd dnsStart"),
        (client.get(port.url("/")), "proxySelectEnd connectStart connectFailed"),
        (
            client.get(silent.url("/silent")).first_byte_timeout(SHORT),
            "requestHeadersEnd responseFailed connectionReleased",
        ),
        (client.get(cut.url("/")), "responseBodyStart responseFailed connectionReleased"),
    ] {
        request.error();
        let heard = without_decisions(&events);
        assert!(heard.ends_with(&format!("{ending} callFailed")), "{heard}");
    }
}

#[apply(once)]
fn only_a_call_that_waits_hears_of_the_queue(setup: Setup) {
    let (gate, responses) = (Gate::default(), Log::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).build().unwrap();
    let events = [Events::default(), Events::default()];
    for events in &events {
        let (request, responses) = (client.get(server.url("/held")), responses.clone());
        request
            .event_listener(events.clone())
            .call()
            .enqueue(move |outcome| {
                responses.push(outcome.unwrap().timings().queue);
            })
            .unwrap();
    }
    thread::sleep(SHORT);
    gate.open();

    assert_eq!(events[0].of_call()[..2], ["callStart", "proxySelectStart"]);
    let queued = ["callStart", "dispatcherQueueStart", "dispatcherQueueEnd"];
    assert_eq!(events[1].of_call()[..3], queued);
    let mut waits = responses.take(2);
    waits.sort();
    assert!(waits[0].is_zero() && waits[1] >= SHORT, "{waits:?}");
}

#[apply(everywhere)]
fn events_count_the_bytes_on_the_wire(setup: Setup) {
    let (coded, counts) = (gzip([0; 10_000]), Log::default());
    let (reply, log) = (coded.clone(), counts.clone());
    let server =
        setup.server(move |exchange| exchange.reply(200, &[("content-encoding", "gzip")], &reply));
    let listener = move |event: &CallEvent| {
        if let EventKind::RequestBodyEnd { bytes } | EventKind::ResponseBodyEnd { bytes } =
            event.kind
        {
            log.push(bytes as usize);
        }
    };
    let request = setup.client().post(server.url("/")).body(one_shot(&["abc", "de"]));
    request.event_listener(listener).text();
    assert_eq!(counts.take(2), [5, coded.len()]);
}

#[apply(everywhere)]
fn timings_say_where_the_time_went(setup: Setup) {
    let gate = Gate::default();
    let head_read = gate.clone();
    let server = setup.server(move |exchange| {
        thread::sleep(SHORT);
        exchange.start(200, &[]);
        head_read.wait();
        thread::sleep(SHORT);
        exchange.write("late");
    });
    let slow_resolver = |host| async {
        smol::Timer::after(SHORT).await;
        resolve(host).await
    };
    let client = setup.builder().resolver(slow_resolver).build().unwrap();
    let url = server.named_url("api.okwire.test", "/");

    let began = Instant::now();
    let mut response = client.get(&url).response();
    assert_eq!(response.timings().body, None);
    gate.open();
    while response.chunk().wait().unwrap().is_some() {}
    let timings = response.timings();
    let slow = [timings.dns.unwrap(), timings.first_byte, timings.body.unwrap()];
    assert!(slow.iter().all(|&phase| phase >= SHORT), "{timings:?}");
    assert_eq!((timings.tls.is_some(), timings.reused), (setup.0.tls, false));
    let phases = slow.into_iter().chain([timings.connect.unwrap()]).chain(timings.tls);
    assert!(phases.sum::<Duration>() <= began.elapsed(), "the phases overlap: {timings:?}");

    let pooled = client.get(&url).response().timings();
    assert_eq!((pooled.dns, pooled.connect, pooled.tls, pooled.reused), (None, None, None, true));
}
