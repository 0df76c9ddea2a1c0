//! Limits, the queue and permits. These enqueue their calls, since a blocking `execute` never waits.

use okwire::{Limits, Priority};

use super::prelude::*;

#[apply(over_http1)]
fn five_calls_run_for_each_host(setup: Setup) {
    let (gate, outcomes, client) = (Gate::default(), Outcomes::default(), setup.client());
    let (busy, other) = (setup.server(held_at(&gate)), setup.server(echo_target));
    (0..8).for_each(|_| client.get(busy.url("/held")).enqueue_to(&outcomes));
    busy.wait_for_requests(5);
    assert_eq!(client.counts(), Counts { running: 5, queued: 3 });

    client.get(other.url("/other")).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Ok("/other".into())]);
    assert_eq!(busy.requests().len(), 5);

    gate.open();
    assert_eq!(outcomes.take(8), vec![Ok("/held".into()); 8]);
    assert_eq!(busy.connections(), 5);
}

#[apply(everywhere)]
fn the_total_limit_spans_hosts_and_can_change_live(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let servers = [(); 4].map(|()| setup.server(held_at(&gate)));
    let client = setup.builder().max_requests(2).build().unwrap();
    servers.iter().for_each(|server| client.get(server.url("/held")).enqueue_to(&outcomes));
    assert_eq!(client.counts(), Counts { running: 2, queued: 2 });

    client.set_limits(Limits { max_requests: 3, ..client.limits() }).unwrap();
    servers[2].wait_for_requests(1);
    client.set_limits(Limits { max_requests: 1, ..client.limits() }).unwrap();
    assert_eq!(client.counts(), Counts { running: 3, queued: 1 });

    gate.open();
    assert!(outcomes.take(4).iter().all(Result::is_ok));
}

#[apply(once)]
fn the_host_limit_can_change_live(setup: Setup) {
    let server = setup.server(troubled);
    let client = setup.builder().max_requests_per_host(1).build().unwrap();
    (0..3).for_each(|_| client.get(server.url("/silent")).enqueue_to(&Outcomes::default()));
    client.set_limits(Limits { max_requests_per_host: Some(2), ..client.limits() }).unwrap();
    server.wait_for_requests(2);
    assert_eq!(client.counts(), Counts { running: 2, queued: 1 });
}

#[apply(once)]
fn queued_calls_run_by_priority_and_then_in_order(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).build().unwrap();
    for (path, priority) in [
        ("/held", Priority::Normal),
        ("/low", Priority::Low),
        ("/first", Priority::Normal),
        ("/high", Priority::High),
        ("/second", Priority::Normal),
    ] {
        client.get(server.url(path)).priority(priority).enqueue_to(&outcomes);
    }
    gate.open();
    outcomes.take(5);
    assert_eq!(server.targets(), ["/held", "/high", "/first", "/second", "/low"]);
}

#[apply(once)]
fn a_full_queue_refuses_the_next_call(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).max_queued(2).build().unwrap();
    (0..4).for_each(|_| client.get(server.url("/held")).enqueue_to(&outcomes));
    assert_eq!(outcomes.take(1), [Err(ErrorKind::QueueFull)]);
    gate.open();
    assert!(outcomes.take(3).iter().all(Result::is_ok));
}

#[apply(everywhere)]
fn calls_are_cancelled_by_tag_or_all_at_once(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(2).build().unwrap();
    for tag in ["old", "new", "old", "new", "new"] {
        client.get(server.url("/silent")).tag(tag).enqueue_to(&outcomes);
    }
    assert_eq!(client.cancel_tagged(&"old"), 2);
    assert_eq!(outcomes.take(2), vec![Err(ErrorKind::Cancelled); 2]);
    assert_eq!(client.counts(), Counts { running: 2, queued: 1 });

    assert_eq!(client.cancel_all(), 3);
    assert_eq!(outcomes.take(3), vec![Err(ErrorKind::Cancelled); 3]);
    assert_eq!(client.get(server.url("/after")).text(), "/after");
}

#[apply(once)]
fn idle_means_that_nothing_runs_or_waits(setup: Setup) {
    let (gate, notified) = (Gate::default(), Log::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).build().unwrap();
    let log = notified.clone();
    client.on_idle(move || _ = log.push(()));
    (0..4).for_each(|_| client.get(server.url("/held")).enqueue_to(&Outcomes::default()));
    gate.open();

    wait_for(client.idle());
    assert_eq!((server.requests().len(), client.counts()), (4, Counts::default()));
    assert_eq!(notified.take(1).len(), 1);
}

#[apply(everywhere)]
fn a_permit_lasts_until_the_body_is_dropped(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    let response = client.get(server.url("/stalled")).response();
    client.get(server.url("/next")).enqueue_to(&outcomes);
    assert_eq!(client.counts(), Counts { running: 1, queued: 1 });
    drop(response);
    assert_eq!(outcomes.take(1), [Ok("/next".into())]);
}

#[apply(everywhere)]
fn collecting_responses_before_reading_them_does_not_deadlock(setup: Setup) {
    let server = setup.server(|exchange| exchange.ok(pattern(2 * MIB)));
    let (client, responses) = (setup.builder().max_requests(2).build().unwrap(), Log::default());
    for _ in 0..5 {
        let responses = responses.clone();
        client
            .get(server.url("/"))
            .call()
            .enqueue(move |outcome| _ = responses.push(outcome))
            .unwrap();
    }
    for response in responses.take(5) {
        assert!(response.unwrap().bytes().wait().unwrap() == pattern(2 * MIB));
    }
}

#[apply(once)]
fn a_long_poll_takes_no_permit(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    client.get(server.url("/silent")).long_poll(LONG).enqueue_to(&Outcomes::default());
    client.get(server.url("/next")).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Ok("/next".into())]);
}
