use okwire::cache::Cache;
use okwire::{ConnectionCounts, Counts, ServerState};
use okwire_blocking::workers::{Lane, Workers};
use okwire_testkit::{ClosedPort, Gate, eventually};

use crate::serve;

#[test]
fn stats_show_every_part_of_a_busy_client() {
    let (gate, down) = (Gate::default(), ClosedPort::reserve());
    let held = gate.clone();
    let up = serve(move |exchange| match exchange.target() {
        "/fresh" => exchange.reply(200, &[("cache-control", "max-age=600")], "kept"),
        _ => {
            held.wait();
            exchange.ok("")
        }
    });
    let builder = okwire_blocking::builder().servers([down.url(""), up.url("")]).max_requests(2);
    let client =
        builder.cache(Cache::memory(1 << 20)).executor(Workers::separate()).build().unwrap();
    for number in 0..5 {
        client.post(format!("/{number}")).call().enqueue(|_| {}).unwrap();
    }
    up.wait_for_requests(2);
    let busy = client.stats();
    assert_eq!(busy.calls, Counts { running: 2, queued: 3 });
    assert_eq!(busy.connections, Some(ConnectionCounts { open: 2, idle: 0 }));
    assert_eq!((busy.servers[0].in_flight, busy.servers[1].in_flight), (0, 2));
    assert!(busy.to_string().starts_with("calls: 2 of 2 running, 3 queued\nconnections: 2 open"));

    gate.open();
    let callbacks =
        || client.stats().workers.into_iter().find(|it| it.0 == Lane::Callback).unwrap().1;
    eventually("the callbacks have run", || callbacks().completed == 5);
    (0..2).for_each(|_| assert_eq!(client.get("/fresh").send().unwrap().text().unwrap(), "kept"));
    let calm = client.stats();
    assert_eq!((calm.calls, calm.cache.unwrap().hits), (Counts { running: 0, queued: 0 }, 1));
    assert_eq!(calm.connections, Some(ConnectionCounts { open: 2, idle: 2 }));
    let [down, up] = &calm.servers[..] else { panic!("there are two servers") };
    assert_eq!(down.answered, 0);
    assert_eq!((up.state, up.answered, up.latency.is_some()), (ServerState::Healthy, 6, true));
}
