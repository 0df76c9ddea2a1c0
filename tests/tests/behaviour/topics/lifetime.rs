//! What keeps a client alive, and how it ends.

use std::cell::RefCell;

use super::prelude::*;

#[apply(everywhere)]
fn a_body_outlives_its_client(setup: Setup) {
    let server = setup.server(|exchange| exchange.ok(pattern(4 * MIB)));
    let client = setup.client();
    let response = client.get(server.url("/")).response();
    drop(client);
    assert!(response.bytes().wait().unwrap() == pattern(4 * MIB));
    eventually("the connection is closed", || server.open_connections() == 0);
}

#[apply(everywhere)]
fn dropping_a_body_ends_its_exchange(setup: Setup) {
    let hung_up = Gate::default();
    let (server, client) = (setup.server(noting_hang_up(&hung_up)), setup.client());
    drop(client.get(server.url("/stalled")).response());
    eventually("the server sees it go", || hung_up.is_open());
    wait_until_idle(&client);
}

#[apply(once)]
fn the_driver_and_the_connections_go_when_the_client_has(setup: Setup) {
    thread_local!(static AT_EXIT: RefCell<Option<OpenOnDrop>> = const { RefCell::new(None) });

    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let (client, driver_ended) = (setup.client(), Gate::default());
    let gate = driver_ended.clone();
    let mark_driver = move |_: &CallEvent| {
        if thread::current().name() == Some("okwire-driver") {
            AT_EXIT
                .with_borrow_mut(|slot| _ = slot.get_or_insert_with(|| OpenOnDrop(gate.clone())));
        }
    };
    // Nobody waits for this call, so it is the driver that fires its timer.
    let request = client.get(server.url("/silent")).idle_timeout(SHORT);
    request.event_listener(mark_driver).enqueue_to(&outcomes);
    outcomes.take(1);
    client.get(server.url("/pooled")).text();
    assert!(!driver_ended.is_open());

    drop(client);
    eventually("the driver ends", || driver_ended.is_open());
    eventually("the connections are closed", || server.open_connections() == 0);
}

#[apply(everywhere)]
fn shutdown_lets_calls_finish_and_refuses_new_ones(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).build().unwrap();
    (0..2).for_each(|_| client.get(server.url("/held")).enqueue_to(&outcomes));

    thread::scope(|scope| {
        scope.spawn(|| wait_for(client.shutdown(LONG)));
        eventually("new calls are refused", || {
            let probe = client.get(server.url("/held")).deadline(Duration::from_millis(1));
            probe.error().kind() == ErrorKind::Shutdown
        });
        gate.open();
    });
    assert_eq!(outcomes.take(2), vec![Ok("/held".into()); 2]);
    eventually("the connections are closed", || server.open_connections() == 0);
}

#[apply(everywhere)]
fn shutdown_ends_each_late_call_exactly_once(setup: Setup) {
    let (server, outcomes, events) =
        (setup.server(troubled), Outcomes::default(), Events::default());
    let client = setup.builder().max_requests(3).event_listener(events.clone()).build().unwrap();
    let unfinished = client.get(server.url("/stalled")).response();
    (0..4).for_each(|_| client.get(server.url("/silent")).enqueue_to(&outcomes));
    server.wait_for_requests(3);

    wait_for(client.shutdown(SHORT));
    assert_eq!(outcomes.take(4), vec![Err(ErrorKind::Shutdown); 4]);
    assert_eq!(unfinished.text().wait().unwrap_err().kind(), ErrorKind::Shutdown);
    eventually("the connections are closed", || server.open_connections() == 0);
    eventually("every end is heard", || events.count("callFailed") >= 5);
    assert_eq!((events.count("callFailed"), events.count("callEnd")), (5, 0));
    assert_eq!(server.requests().len(), 3, "queued calls did not start on the way down");
}
