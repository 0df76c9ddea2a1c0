//! How long connections are kept, and those made ahead of use.

use okwire_core::exchange::Transport;
use okwire_core::wire::warm_up;
use okwire_sim::http2::{serving, site};
use okwire_sim::{Mode, Peer, Reply, Sim, ms, secs};

use crate::{URL, change_wire, with_http2};

fn with_http1(peer: Peer) -> Sim {
    let mut net = Sim::seeded(1);
    net.host("a.test").address(peer);
    net
}

fn in_both_versions() -> [Sim; 2] {
    [with_http1(Peer::replying(200).latency(ms(10))), with_http2(serving(site).latency(ms(10)))]
}

#[test]
fn a_connection_past_its_age_finishes_its_call_and_takes_no_other() {
    for mut net in in_both_versions() {
        change_wire(&mut net, |wire| wire.max_age = Some(ms(50)));
        let calls: Vec<_> = (0..6).map(|_| net.fetch(URL)).collect();
        assert!(calls.iter().all(|&call| net.status(call) == 200));
        assert_eq!(
            Vec::from_iter(net.seen().iter().map(|seen| seen.connection)),
            [0, 0, 0, 1, 1, 1]
        );
        net.assert_no_leaks();
    }
}

#[test]
fn a_change_of_network_retires_idle_and_busy_connections() {
    for mut net in in_both_versions() {
        let change = |net: &mut Sim| {
            let now = net.now();
            net.engine.transport_mut().handle_network_change(now);
            net.settle();
        };
        net.fetch(URL);
        change(&mut net);
        assert_eq!(net.open_sockets(), 0);
        let busy = net.get(URL);
        net.run_for(ms(25));
        change(&mut net);
        net.run_until_idle();
        assert_eq!((net.status(busy), net.open_sockets()), (200, 0));
    }
}

#[test]
fn warming_up_sends_nothing_and_spares_the_first_call_its_dial() {
    for mut net in in_both_versions() {
        let config = net.config.clone();
        net.config = warm_up(&config);
        let warmed = net.fetch(URL);
        assert!(net.response(warmed).connection().is_some() && net.seen().is_empty());
        net.config = config;
        let call = net.fetch(URL);
        assert_eq!((net.status(call), net.dials(), net.elapsed()), (200, 1, ms(40)));
        net.assert_no_leaks();
    }
}

#[test]
fn a_connection_is_closed_before_its_servers_keep_alive_ends() {
    for (value, kept) in [
        ("timeout=5, max=100", secs(4)),
        ("max=3,Timeout = 1", ms(500)),
        ("timeout=99999999999999999999999", secs(300)),
        ("timeout=soon", secs(300)),
    ] {
        let mut net = with_http1(Peer::scripted([Reply::status(200).header("keep-alive", value)]));
        net.fetch(URL);
        net.run_until(|net| net.open_sockets() == 0);
        assert_eq!(net.elapsed(), kept, "{value}");
    }
}

#[test]
fn an_override_needs_no_lookup_and_holds_only_for_its_port() {
    let mut net = with_http1(Peer::replying(200));
    net.fetch(URL);
    let address = net.seen()[0].address.ip();
    change_wire(&mut net, |wire| wire.add_override(" B.Test.:81 ", vec![address]).unwrap());
    let (fixed, other) = (net.fetch("http://b.test:81/"), net.fetch("http://b.test/"));
    assert_eq!(
        (net.status(fixed), net.error(other).kind(), net.lookups()),
        (200, okwire_core::ErrorKind::Dns, 2)
    );
}

#[test]
fn later_calls_leave_an_address_that_accepts_connections_and_never_answers() {
    let mut net = with_http1(Peer::replying(200).mode(Mode::Frozen));
    net.host("a.test").address(Peer::replying(200));
    net.configure(|settings| settings.timeouts.deadline = Some(secs(2)));
    let (first, second) = (net.fetch(URL), net.fetch(URL));
    assert!(net.error(first).is_timeout() && net.status(second) == 200);
}

#[test]
fn a_clients_limit_on_idle_connections_closes_only_its_own() {
    let mut net = with_http1(Peer::replying(200));
    let parent = net.config.clone();
    net.fetch(URL);
    change_wire(&mut net, |wire| wire.max_idle = Some(0));
    net.fetch(URL);
    net.config = parent;
    net.fetch(URL);
    assert_eq!((net.dials(), net.open_sockets()), (2, 1));
}

#[test]
fn a_change_of_network_starts_a_stuck_dial_afresh() {
    let mut net = with_http1(Peer::silent());
    let call = net.get(URL);
    net.run_for(secs(1));
    net.host("a.test").set_mode(Mode::Up);
    let now = net.now();
    net.engine.transport_mut().handle_network_change(now);
    net.run_until_idle();
    assert_eq!((net.status(call), net.elapsed()), (200, secs(1)));
    net.assert_no_leaks();
}

#[test]
fn a_socket_is_read_when_its_low_water_mark_falls() {
    use okwire_core::wire::{Action, Wire};
    use okwire_core::{Config, Engine, Request, Time};

    let (mut engine, mut now) = (Engine::new(Wire::new(1), 1), Time::ZERO);
    engine.start(now, &Config::default(), Request::get("http://127.0.0.1/").unwrap());
    let head = b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n";
    let (mut events, mut marks) = (Vec::new(), Vec::new());
    loop {
        events.extend(std::iter::from_fn(|| engine.poll_event(now)));
        let wire = engine.transport_mut();
        match wire.poll_action() {
            Some(Action::Connect { socket, .. }) => wire.handle_connected(now, socket),
            Some(Action::Write(socket)) => {
                wire.transmit(now, socket, &mut std::io::sink());
                wire.handle_received(now, socket, [&head[..], &[0; 100_000]].concat().into());
            }
            Some(Action::LowWaterMark { bytes, .. }) => marks.push(bytes),
            Some(Action::Read(_)) => break,
            _ => {
                now = engine.poll_timeout().expect("nothing asked for a read");
                engine.handle_timeout(now);
            }
        }
    }
    assert!(matches!(marks[..], [high, 1] if high >= 100_000), "{marks:?}");
    assert_eq!(now, okwire_sim::ms(5).into());
}

/// Whether the read buffer outlives the only connection, which the server closes after this long.
fn keeps_its_buffer(idle: std::time::Duration) -> bool {
    use okwire_core::wire::{Action, Wire};
    use okwire_core::{Config, Engine, Request, Time};

    /// Gives its bytes, leaves a mark at the buffer's end, and says whether one was there.
    struct Marking(&'static [u8], bool);

    impl std::io::Read for Marking {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.1 = std::mem::replace(buffer.last_mut().unwrap(), 1) == 1;
            self.0.read(buffer)
        }
    }

    let (mut engine, config) = (Engine::new(Wire::new(1), 1), Config::default());
    let mut call = |now: Time| {
        engine.start(now, &config, Request::get("http://127.0.0.1/").unwrap());
        loop {
            while engine.poll_event(now).is_some() {}
            let wire = engine.transport_mut();
            match wire.poll_action().unwrap() {
                Action::Connect { socket, .. } => wire.handle_connected(now, socket),
                Action::Write(socket) => {
                    wire.transmit(now, socket, &mut std::io::sink());
                    let mut reply = Marking(b"HTTP/1.1 204 No Content\r\n\r\n", false);
                    let _ = wire.receive(now, socket, &mut reply, true);
                    wire.handle_eof(now + idle, socket);
                    return reply.1;
                }
                _ => {}
            }
        }
    };
    assert!(!call(Time::ZERO));
    call(idle.into())
}

#[test]
fn a_client_that_has_gone_quiet_gives_up_its_buffers() {
    assert_eq!([okwire_sim::ms(1), okwire_sim::secs(5)].map(keeps_its_buffer), [true, false]);
}
