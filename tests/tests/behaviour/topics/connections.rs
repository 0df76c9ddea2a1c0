//! Finding an address that works, and keeping connections for later.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::prelude::*;

#[apply(everywhere)]
fn a_connection_and_its_lookup_serve_many_calls(setup: Setup) {
    let (server, (client, events)) = (setup.server(echo_target), setup.watched_client());
    for call in 0..5 {
        let response = client.get(server.named_url("api.okwire.test", "/")).response();
        assert_eq!(response.timings().reused, call > 0);
        response.text().wait().unwrap();
    }
    assert_eq!((server.connections(), events.count("dnsStart")), (1, 1));
}

#[apply(everywhere)]
fn a_steady_load_never_redials(setup: Setup) {
    let (server, outcomes) = (setup.server(echo_target), Outcomes::default());
    let client = setup.builder().max_requests_per_host(12).build().unwrap();
    for _ in 0..4 {
        (0..30).for_each(|_| client.get(server.url("/")).enqueue_to(&outcomes));
        assert!(outcomes.take(30).iter().all(Result::is_ok));
    }
    assert!(server.connections() <= 12, "{}", server.connections());
}

#[apply(everywhere)]
fn an_idle_connection_is_closed_when_its_time_is_up(setup: Setup) {
    let server = setup.server(echo_target);
    let client = setup.builder().keep_alive(SHORT).build().unwrap();
    client.get(server.url("/")).text();
    eventually("it is closed", || server.open_connections() == 0);
    assert_eq!(client.get(server.url("/after")).text(), "/after");
}

#[apply(over_http1)]
fn the_pool_keeps_to_its_size_and_can_be_emptied(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_idle_connections(2).build().unwrap();
    (0..5).for_each(|_| client.get(server.url("/held")).enqueue_to(&outcomes));
    server.wait_for_requests(5);
    client.evict_idle_connections();
    gate.open();
    assert!(outcomes.take(5).iter().all(Result::is_ok), "busy connections are spared");
    eventually("two are left", || server.open_connections() == 2);
    client.evict_idle_connections();
    eventually("none is left", || server.open_connections() == 0);
}

#[apply(over_http1)]
fn a_post_does_not_take_a_connection_that_the_server_has_closed(setup: Setup) {
    let (server, client) = (setup.raw_server(then_close(OK)), setup.client());
    for call in 1..=3 {
        assert_eq!(client.post(server.url("/")).body("pay").text(), "ok");
        eventually("the server has closed", || server.finished() == call);
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(server.heads().len(), 3);
}

#[apply(over_http1)]
fn an_idle_connection_on_which_the_server_speaks_is_closed(setup: Setup) {
    let gate = Gate::default();
    let idle = gate.clone();
    let server = setup.raw_server(move |peer| {
        then_close(OK)(peer)?;
        if peer.index() == 0 {
            idle.wait();
            peer.send("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")?;
        }
        peer.wait_for_close()
    });
    let client = setup.client();
    assert_eq!(client.get(server.url("/")).text(), "ok");
    gate.open();
    eventually("the client closes it", || server.finished() == 1);
    assert_eq!(client.post(server.url("/")).text(), "ok");
}

/// Answers the first request of each connection, and closes on reading the second.
fn closing_under_the_second_request(setup: Setup) -> RawServer {
    setup.raw_server(|peer| then_close(OK)(peer).and_then(|()| peer.read_request()).map(drop))
}

#[apply(over_http1)]
fn a_get_on_a_connection_that_closes_under_it_is_sent_again(setup: Setup) {
    let (server, (client, events)) =
        (closing_under_the_second_request(setup), setup.watched_client());
    assert_eq!([(); 2].map(|()| client.get(server.url("/")).text()), ["ok", "ok"]);
    assert_eq!((server.connections(), server.heads().len()), (2, 3));
    assert_eq!(events.retries(), [(true, Reason::StaleConnection)]);
}

#[apply(over_http1)]
fn a_post_on_a_connection_that_closes_under_it_is_not(setup: Setup) {
    let (server, client) = (closing_under_the_second_request(setup), setup.client());
    client.get(server.url("/")).text();
    let error = client.post(server.url("/")).body("pay").error();
    assert_eq!(error.progress(), Progress::MaybeProcessed);
    assert_eq!((server.connections(), server.heads().len()), (1, 2));
}

#[apply(once)]
fn a_name_with_no_address_is_a_dns_error(setup: Setup) {
    let empty = setup.builder().resolver(|_| async { Ok(Vec::new()) }).build().unwrap();
    for client in [setup.client(), empty] {
        let error = client.get("http://unknown.invalid/").error();
        assert_eq!((error.kind(), error.progress()), (ErrorKind::Dns, Progress::NotSent));
        assert_mentions(&error, "unknown.invalid");
    }
}

const LOOPBACK_V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

/// What `take` makes of an IPv6 port, and the IPv4 port of the same number.
fn dual_stack<T>(take: fn(SocketAddr) -> io::Result<T>) -> Option<(T, ClosedPort)> {
    let pair = |_| {
        let v4 = ClosedPort::reserve();
        Some((take(SocketAddr::new(LOOPBACK_V6, v4.address().port())).ok()?, v4))
    };
    (0..10).find_map(pair).or_else(|| okwire_testkit::skip("there is no IPv6 loopback"))
}

/// A client for which every name has both loopback addresses, and the addresses that it dials.
fn dual_stack_client(setup: Setup) -> (Client, Log<IpAddr>) {
    let dialled = Log::default();
    let log = dialled.clone();
    let builder = setup.builder().event_listener(move |event: &CallEvent| {
        if let EventKind::ConnectStart { address } = event.kind {
            log.push(address.ip());
        }
    });
    let builder = builder.resolver(|_| async { Ok(vec![LOOPBACK_V6, LOOPBACK]) });
    (builder.connect_timeout(LONG).build().unwrap(), dialled)
}

fn server_on(setup: Setup, port: ClosedPort) -> Server {
    Server::start_on(port, setup.0.protocol, setup.0.tls.then(Identity::local), echo_target)
}

#[apply(everywhere)]
fn an_ipv6_address_is_a_host(setup: Setup) {
    let Some((v6, _)) = dual_stack(ClosedPort::at) else { return };
    let server = server_on(setup, v6);
    assert_eq!(setup.client().get(server.url("/a")).text(), "/a");
    assert_eq!(server.requests()[0].authority, server.address().to_string());
}

#[apply(everywhere)]
fn ipv4_is_tried_when_ipv6_has_been_silent_for_250_ms(setup: Setup) {
    let Some((_silent, v4)) = dual_stack(SilentPort::at) else { return };
    let (server, (client, dialled)) = (server_on(setup, v4), dual_stack_client(setup));
    let began = Instant::now();
    assert_eq!(client.get(server.named_url("api.okwire.test", "/a")).text(), "/a");
    assert!(began.elapsed() >= Duration::from_millis(250));
    assert_eq!(dialled.entries(), [LOOPBACK_V6, LOOPBACK]);
}

#[apply(everywhere)]
fn an_address_that_failed_is_tried_last_next_time(setup: Setup) {
    let Some((_closed, v4)) = dual_stack(ClosedPort::at) else { return };
    let (server, (client, dialled)) = (server_on(setup, v4), dual_stack_client(setup));
    let url = server.named_url("api.okwire.test", "/");
    client.post(&url).text();
    assert_eq!(dialled.take(2), [LOOPBACK_V6, LOOPBACK]);
    client.evict_idle_connections();
    client.post(&url).text();
    assert_eq!(dialled.take(1)[0], LOOPBACK);
}
