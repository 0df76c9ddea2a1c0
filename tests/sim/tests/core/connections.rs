use std::sync::Arc;

use okwire_core::{ErrorKind, Timer};
use okwire_sim::{Act, Mode, Peer, Reply, Sim, ms, secs};

use crate::{URL, with_peer, with_replies};

#[test]
fn a_silent_ipv6_address_costs_250_ms_once_a_minute() {
    let mut net = Sim::seeded(7);
    net.host("a.test")
        .address(Peer::scripted([Reply::status(200).header("connection", "close")]))
        .address_v6(Peer::silent());
    for (pause, expected) in [(secs(0), ms(250)), (secs(10), ms(0)), (secs(60), ms(250))] {
        net.run_for(pause);
        let (start, call) = (net.elapsed(), net.fetch(URL));
        assert_eq!((net.status(call), net.elapsed() - start), (200, expected));
    }
    net.assert_no_leaks();
}

#[test]
fn a_refused_address_costs_nothing() {
    let mut net = Sim::seeded(7);
    net.host("a.test").address(Peer::replying(500).mode(Mode::Dead)).address(Peer::replying(200));
    let call = net.fetch(URL);
    assert_eq!((net.status(call), net.elapsed()), (200, ms(0)));
}

#[test]
fn a_burst_shares_one_lookup_which_can_time_out() {
    let mut net = with_peer(Peer::replying(200));
    net.host("a.test").dns_delay(secs(3600));
    let calls = [(); 3].map(|()| net.get(URL));
    net.run_until_idle();
    assert_eq!((net.lookups(), net.elapsed()), (1, secs(10)));
    assert!(calls.iter().all(|&call| net.error(call).kind() == ErrorKind::Timeout(Timer::Dns)));
    net.host("a.test").dns_delay(ms(1));
    let call = net.fetch(URL);
    assert_eq!(net.status(call), 200);
    net.assert_no_leaks();
}

#[test]
fn a_steady_load_never_redials_and_idle_connections_go_after_five_minutes() {
    let mut net = with_replies([Reply::ok("x").after(ms(1))]);
    for _ in 0..20 {
        (0..30).for_each(|_| _ = net.get(URL));
        net.run_for(secs(100));
    }
    net.run_for(secs(199));
    assert_eq!((net.dials(), net.open_sockets()), (5, 5));
    net.run_for(secs(2));
    assert_eq!(net.open_sockets(), 0);
}

#[test]
fn the_longest_idle_connection_makes_way() {
    let mut net = Sim::seeded(1);
    net.configure(|settings| Arc::make_mut(&mut settings.wire).max_idle = Some(2));
    ["a", "b", "c"]
        .iter()
        .for_each(|host| _ = net.host(host).address(Peer::replying(200).latency(ms(1))));
    ["a", "b", "c", "b", "c", "a"]
        .iter()
        .for_each(|host| _ = net.fetch(&format!("http://{host}/")));
    assert_eq!(
        net.seen().iter().map(|seen| seen.connection).collect::<Vec<_>>(),
        [0, 1, 2, 1, 2, 3]
    );
    net.assert_no_leaks();
}

#[test]
fn an_idle_connection_goes_when_the_peer_closes_or_speaks() {
    for act in [Act::Close, Act::Reset, Act::Send("HTTP/1.1 408 Idle\r\n\r\n".into())] {
        let mut net =
            with_replies([Reply::ok("one").then(Act::Wait(secs(1))).then(act), Reply::ok("two")]);
        net.fetch(URL);
        net.run_for(secs(2));
        assert_eq!(net.open_sockets(), 0);
        let call = net.post(URL, "x");
        net.run_until_idle();
        assert_eq!(net.text(call), "two");
    }
}

#[test]
fn a_dropped_body_keeps_its_connection_only_if_the_rest_is_short_and_soon() {
    for (length, pause, sockets) in [(10, ms(50), 1), (10, ms(150), 0), (1 << 20, ms(50), 0)] {
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n");
        let mut net =
            with_replies([Reply::raw(head).then(Act::Wait(pause)).then_send(vec![0; length])]);
        let call = net.get(URL);
        net.run_for(ms(1));
        net.record_mut(call).drop_body();
        net.settle();
        assert!(net.engine.is_idle());
        net.run_for(secs(1));
        assert_eq!(net.open_sockets(), sockets);
    }
}
