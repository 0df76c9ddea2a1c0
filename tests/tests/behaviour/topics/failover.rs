//! Servers that stand in for each other.

use okwire::{Cluster, Discovery, Hedging, ServerList, Strategy};

use super::prelude::*;

/// Without chance or hedges, so that requests can be counted on a loaded machine.
fn in_order(cluster: Cluster) -> Cluster {
    cluster.strategy(Strategy::Priority).hedging(Hedging::Off)
}

fn clustered(setup: Setup, servers: &[String]) -> Client {
    setup.builder().cluster(in_order(Cluster::new(servers).unwrap())).build().unwrap()
}

#[apply(everywhere)]
fn paths_go_to_a_member_and_absolute_urls_where_they_say(setup: Setup) {
    let (member, other) = (setup.server(echo_target), setup.server(echo_target));
    let client = clustered(setup, &[member.named_url("a.okwire.test", "/base/")]);
    assert_eq!(client.get("/users?id=1").text(), "/base/users?id=1");
    assert_eq!(client.get("users").text(), "/base/users");
    assert_eq!(client.get("/../../up").text(), "/base/up");
    assert_eq!(client.get(other.url("/direct")).text(), "/direct");
    assert!(member.requests()[0].authority.starts_with("a.okwire.test:"));
}

#[apply(everywhere)]
fn any_request_passes_over_servers_that_it_never_reached(setup: Setup) {
    let (dead, live) = (ClosedPort::reserve(), setup.server(echo_body));
    let servers = [dead.url(""), "http://unknown.invalid".into(), live.url("")];
    let response = clustered(setup, &servers).post("/").body(one_shot(&["pay"])).response();
    assert_eq!(response.url().as_str(), live.url("/"));
    assert_eq!(response.text().wait().unwrap(), "pay");
}

#[apply(everywhere)]
fn an_outage_status_moves_a_get_on(setup: Setup) {
    let live = setup.server(echo_target);
    for status in [500, 502, 503, 504] {
        let sick = setup.server(move |exchange| exchange.reply(status, &[], "sick"));
        let client = clustered(setup, &[sick.url(""), live.url("")]);
        assert_eq!(client.get("/a").text(), "/a");
    }
}

#[apply(everywhere)]
fn a_post_reaches_only_one_server(setup: Setup) {
    let handlers: [fn(&mut Exchange); 2] =
        [|exchange| exchange.reply(503, &[], ""), |exchange| drop(exchange.read_to_end())];
    for handler in handlers {
        let servers = [setup.server(handler), setup.server(handler)];
        let client = clustered(setup, &servers.each_ref().map(|server| server.url("")));
        let outcome = client.post("/").body("pay").send().wait();
        assert!(!outcome.is_ok_and(|response| response.status().is_success()));
        assert_eq!(servers.iter().map(|server| server.requests().len()).sum::<usize>(), 1);
    }
}

#[apply(once)]
fn a_client_error_is_the_answer(setup: Setup) {
    let servers = [(); 2].map(|()| setup.server(|exchange| exchange.reply(404, &[], "")));
    let client = clustered(setup, &servers.each_ref().map(|server| server.url("")));
    assert_eq!(client.get("/").response().status(), 404);
    assert_eq!(servers.iter().map(|server| server.requests().len()).sum::<usize>(), 1);
}

#[apply(everywhere)]
fn a_frozen_server_is_left_after_the_attempt_timeout(setup: Setup) {
    let (frozen, live) = (setup.server(Exchange::wait_for_hang_up), setup.server(echo_target));
    let cluster = Cluster::new([frozen.url(""), live.url("")]).unwrap().attempt_timeout(SHORT);
    // With an attempt for each member, the live one's is the last and has the usual timeouts.
    let builder =
        setup.builder().cluster(in_order(cluster)).retry(RetryPolicy::default().max_attempts(2));
    assert_eq!(builder.idle_timeout(LONG).build().unwrap().get("/a").text(), "/a");
}

#[apply(everywhere)]
fn no_call_fails_when_the_server_in_use_stops(setup: Setup) {
    let mut servers = [setup.server(echo_target), setup.server(echo_target)];
    let client = clustered(setup, &servers.each_ref().map(|server| server.url("")));
    assert_eq!(client.get("/before").text(), "/before");
    servers.iter_mut().find(|server| server.connections() > 0).unwrap().stop();
    (0..5).for_each(|_| assert_eq!(client.get("/after").text(), "/after"));
}

#[apply(once)]
fn when_every_server_is_down_the_error_says_so(setup: Setup) {
    let ports = [(); 4].map(|()| ClosedPort::reserve());
    let client = clustered(setup, &ports.each_ref().map(|port| port.url("")));
    let events = Events::default();
    let error = client.get("/").event_listener(events.clone()).error();
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Connect, Progress::NotSent));
    assert_eq!(events.count("connectFailed"), 4);
}

#[apply(everywhere)]
fn members_are_one_origin_for_redirects(setup: Setup) {
    let servers = [setup.server(redirecting), setup.server(redirecting)];
    let client = clustered(setup, &servers.each_ref().map(|server| server.url("")));
    for leader in &servers {
        let request = client.get(format!("/307?{}", leader.url("/end")));
        assert_eq!(request.bearer_auth("token").text(), "/end");
    }
    let hops: Vec<_> = servers.iter().flat_map(Server::requests).collect();
    assert_eq!(hops.len(), 4);
    assert!(hops.iter().all(|hop| hop.header("authorization") == Some("Bearer token")));
}

#[apply(everywhere)]
fn a_hedge_wins_and_the_loser_is_cancelled(setup: Setup) {
    let cancelled = Gate::default();
    let gate = cancelled.clone();
    let frozen = setup.server(move |exchange| {
        exchange.wait_for_hang_up();
        gate.open();
    });
    let release = Gate::default();
    let gate = release.clone();
    let live = setup.server(move |exchange| {
        gate.wait();
        exchange.ok("live");
    });
    let cluster = Cluster::new([frozen.url(""), live.url("")]).unwrap().attempt_timeout(LONG);
    let client = setup.builder().cluster(cluster.strategy(Strategy::Priority)).build().unwrap();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| client.get("/").text());
        frozen.wait_for_requests(1);
        release.open();
        assert_eq!(call.join().unwrap(), "live");
    });
    eventually("the loser is cancelled", || cancelled.is_open());
}

#[apply(everywhere)]
fn an_address_server_gives_the_list_and_gets_no_credentials(setup: Setup) {
    let live = setup.server(echo_target);
    let list = format!("# ours\r\n{}\r\n\r\n", live.url(""));
    let registry = setup.server(move |exchange| exchange.ok(&list));
    let discovery = Discovery::address_server(registry.url("/list").parse().unwrap(), 80);
    let builder = setup.builder().default_header("authorization", "Bearer secret");
    let client = builder.cluster(discovery.cluster()).build().unwrap();
    (0..3).for_each(|_| assert_eq!(client.get("/a").text(), "/a"));
    let [asked] = &registry.requests()[..] else { panic!("the list is asked for once") };
    assert_eq!(asked.header("authorization"), None);
}

#[apply(once)]
fn a_source_that_panics_fails_only_the_calls_that_have_no_list(setup: Setup) {
    let source = async |_| -> okwire::Result<ServerList> { panic!("no registry") };
    let cluster = Discovery::new("service", source).cluster();
    let client = setup.builder().cluster(cluster).build().unwrap();
    let error = client.get("/a").error();
    assert!(error.kind() == ErrorKind::NoServers && error.to_string().contains("no registry"));

    let live = setup.server(echo_target);
    client.cluster().unwrap().set_servers([live.url("")]).unwrap();
    assert_eq!(client.get("/a").text(), "/a");
}

#[apply(over_tls)]
fn a_list_of_addresses_is_asked_for_its_name_and_must_prove_it(setup: Setup) {
    let identity = Authority::trusted().issue(&["api.okwire.test"]);
    let port = ClosedPort::reserve();
    let server = Server::start_on(port, setup.0.protocol, Some(&identity), echo_target);
    let base = setup.client();
    let named = |name| {
        let cluster = Cluster::new([server.url("")]).unwrap().host(name).unwrap();
        base.new_builder().cluster(cluster).build().unwrap()
    };
    assert_eq!(named("api.okwire.test").get("/a").text(), "/a");
    assert_eq!(server.requests()[0].authority, "api.okwire.test");
    assert_eq!(server.server_name(0).as_deref(), Some("api.okwire.test"));
    // The pooled connection was checked for another name.
    assert_eq!(named("other.okwire.test").get("/a").error().kind(), ErrorKind::Tls);
}
