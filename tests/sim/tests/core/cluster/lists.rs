use std::sync::Arc;

use okwire_core::cluster::{Cluster, ServerList, Strategy};
use okwire_core::pipeline::{self, Step};
use okwire_core::{Error, ErrorKind, Response};
use okwire_sim::{Reply, ms, secs};

use super::{Trio, cluster};

fn discovered() -> Trio {
    let cluster = Cluster::discovered("service", secs(30), Arc::new(()));
    Trio::new(1, cluster.strategy(Strategy::Priority))
}

/// Plays the source, which must have been asked exactly once.
fn give_list(net: &mut Trio, list: &str) {
    net.settle();
    assert_eq!(net.tasks.len(), 1);
    let step = ServerList::new([list]).map(|list| {
        let mut response = Response::new(http::StatusCode::OK);
        response.extensions_mut().insert(list);
        response
    });
    let (now, stage) = (net.now(), net.tasks.pop_front().unwrap().stage);
    net.engine.resume(now, stage, pipeline::Reply::Step(Step::from(step)));
    net.run_until_idle();
}

#[test]
fn a_list_changes_under_calls_in_flight_and_keeps_what_it_knew() {
    let mut net = Trio::in_order();
    net.fetch("/");
    let call = net.get("/");
    net.run_for(ms(5));
    assert!(net.cluster.set_servers([" , "]).is_err());
    net.cluster.set_servers(["c, http://A/"]).unwrap();
    net.fetch("/");
    assert_eq!((net.status(call), net.route(0)), (200, "aac".into()));
    let health = net.cluster.health();
    assert_eq!((health[1].url.host(), health[1].answered, health[1].in_flight), ("a", 2, 0));

    net.answer("c", Reply::status(503).after(ms(10)));
    let call = net.get("/");
    net.run_for(ms(5));
    net.cluster.set_servers(["b"]).unwrap();
    net.run_until_idle();
    assert_eq!((net.status(call), net.route(3)), (200, "cb".into()));
}

#[test]
fn calls_share_one_refresh_and_a_bad_one_keeps_the_last_good_list() {
    let mut net = discovered();
    let (first, _) = (net.get("/"), net.get("/"));
    net.settle();
    net.cancel(first);
    give_list(&mut net, "a");
    assert_eq!(net.route(0), "a");

    net.run_for(secs(30));
    net.fetch("/");
    give_list(&mut net, "");
    net.fetch("/");
    assert!(net.tasks.is_empty());
    net.run_for(secs(1));
    net.fetch("/");
    give_list(&mut net, "b");
    net.fetch("/");
    assert_eq!(net.route(0), "aaaab");

    // A very old list is not used if a new one comes in time.
    net.run_for(secs(600));
    net.get("/");
    net.run_for(ms(500));
    give_list(&mut net, "c");
    assert_eq!(net.route(5), "c");
    net.assert_no_leaks();
}

#[test]
fn without_a_first_list_calls_fail_and_say_why() {
    let mut net = discovered();
    let unanswered = net.fetch("/");
    assert_eq!((net.error(unanswered).kind(), net.elapsed()), (ErrorKind::NoServers, secs(10)));
    net.run_for(secs(1));
    assert_eq!(net.withdrawn, [net.tasks[0].stage]);
    net.tasks.clear();

    let call = net.get("/");
    give_list(&mut net, "a:port");
    assert!(Error::to_string(net.error(call)).contains("bad server \"a:port\""));
}

#[test]
fn members_listed_by_address_are_asked_for_their_name_also_after_a_redirect() {
    let mut net = Trio::new(1, cluster(Strategy::Priority).host("api.test").unwrap());
    net.answer("a", Reply::status(307).header("location", "http://api.test/next").after(ms(5)));
    let call = net.get("/");
    net.run_for(ms(1));
    net.answer("a", Reply::status(200));
    net.run_until_idle();
    assert_eq!((net.status(call), net.route(0)), (200, "aa".into()));
    assert_eq!((net.seen()[1].header("host"), &*net.seen()[1].target), (Some("api.test"), "/next"));
}

#[test]
fn a_redirect_to_a_leader_keeps_the_name_and_one_to_another_port_leaves_the_cluster() {
    for (location, route, host, authorization) in [
        ("http://b/next", "ab", "api.test", Some("secret")),
        ("http://api.test:81/next", "aapi.test", "api.test:81", None),
    ] {
        let mut net = Trio::new(1, cluster(Strategy::Priority).host("api.test").unwrap());
        net.host("api.test").address(okwire_sim::Peer::replying(200));
        net.answer("a", Reply::status(307).header("location", location));
        let mut request = net.request(http::Method::GET, "/");
        request.headers_mut().insert("authorization", "secret".parse().unwrap());
        net.start(request);
        net.run_until_idle();
        let hop = &net.seen()[1];
        assert_eq!((&*net.route(0), hop.header("host")), (route, Some(host)));
        assert_eq!(hop.header("authorization"), authorization);
    }
}

#[test]
fn engines_that_share_a_cluster_do_not_wait_for_each_others_refresh() {
    let mut one = discovered();
    let mut other = Trio::new(2, one.cluster.clone());
    let calls = [one.get("/"), other.get("/")];
    one.settle();
    other.settle();
    for (net, call) in [&mut one, &mut other].into_iter().zip(calls) {
        give_list(net, "a");
        assert_eq!((net.status(call), net.elapsed()), (200, ms(20)));
        net.assert_no_leaks();
    }
}
