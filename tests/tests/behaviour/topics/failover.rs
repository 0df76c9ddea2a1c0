//! A fixed list of servers that stand in for each other.

use okwire::Cluster;

use super::prelude::*;

fn clustered(setup: Setup, servers: &[String]) -> Client {
    setup.builder().servers(servers).build().unwrap()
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
    let builder = setup.builder().cluster(cluster).retry(RetryPolicy::default().max_attempts(2));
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
