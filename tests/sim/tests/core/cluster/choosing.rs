use okwire_core::cluster::{Cluster, Hedging, ServerList, Strategy};
use okwire_sim::{Act, Mode, Reply, ms, secs};

use super::{NAMES, STRATEGIES, Trio, cluster, well};

#[test]
fn round_robin_takes_turns_by_weight() {
    let list = ServerList::weighted([("a", 3), ("b", 1), ("c", 2), ("unused", 0)]).unwrap();
    let mut net = Trio::new(1, Cluster::of(list).strategy(Strategy::RoundRobin));
    net.load(600, ms(10));
    let route = net.route(0);
    for (name, share) in NAMES.into_iter().zip([300, 100, 200]) {
        assert!(route.matches(name).count().abs_diff(share) <= 1, "{route}");
    }
    assert!(!route.contains("aaa"), "{route}");
}

#[test]
fn sticky_starts_anywhere_moves_on_a_failure_and_never_returns() {
    let mut firsts = String::new();
    for seed in 0..20 {
        let mut net = Trio::new(seed, cluster(Strategy::Sticky));
        net.load(10, ms(5));
        let first = net.route(9);
        assert_eq!(net.route(0), first.repeat(10));
        net.answer(&first, Reply::status(503));
        net.fetch("/");
        net.answer(&first, well());
        net.load(10, secs(10));
        let second = net.route(21);
        assert_eq!(net.route(10), first.clone() + &second.repeat(11));
        assert_ne!(first, second);
        firsts += &first;
    }
    assert!(NAMES.iter().all(|name| firsts.contains(name)));
}

#[test]
fn priority_probes_the_primary_singly_at_growing_intervals_and_returns_to_it() {
    let mut net = Trio::in_order();
    net.answer("a", Reply::status(503).after(ms(15)));
    net.load(10_000, ms(10));
    assert_eq!(net.states(), ["ejected", "healthy", "healthy"]);
    let visits = net.seen().iter().filter(|seen| seen.host == "a" && seen.at > ms(500));
    let visits: Vec<_> = visits.map(|seen| seen.at.as_secs()).collect();
    assert_eq!(visits, [1, 3, 7, 15, 31, 61, 91]);

    net.answer("a", well());
    net.run_for(secs(30));
    net.fetch("/");
    let seen = net.seen().len();
    net.load(5, ms(10));
    assert_eq!(net.route(seen), "aaaaa");
}

#[test]
fn least_loaded_shares_among_equals_and_prefers_the_quick() {
    let mut net = Trio::new(1, cluster(Strategy::LeastLoaded).hedging(Hedging::Off));
    net.answer("c", Reply::status(200).after(ms(80)));
    net.load(1000, ms(50));
    let [a, b, c] = NAMES.map(|name| net.route(0).matches(name).count());
    assert!(a > 400 && b > 400 && (2..30).contains(&c), "{a} {b} {c}");

    net.answer("c", well());
    net.load(1000, ms(50));
    assert!(net.route(1500).matches('c').count() > 120);
}

#[test]
fn a_slow_server_loses_its_writes_too_under_every_strategy() {
    for strategy in STRATEGIES {
        let mut net = Trio::new(1, cluster(strategy));
        net.load(30, ms(30));
        let slow = net.route(29);
        net.answer(&slow, Reply::status(200).after(ms(400)));
        for _ in 0..300 {
            net.post("/", "x");
            net.run_until_idle();
        }
        assert!(net.route(30).matches(&slow).count() <= 6, "{strategy:?}");
    }
}

#[test]
fn with_every_server_ejected_calls_still_find_the_one_that_is_back() {
    let mut net = Trio::new(1, cluster(Strategy::LeastLoaded));
    NAMES.into_iter().for_each(|name| _ = net.host(name).set_mode(Mode::Dead));
    net.load(200, ms(100));
    assert_eq!(net.states(), ["ejected"; 3]);
    net.host("b").set_mode(Mode::Up);
    let call = net.post("/", "x");
    net.run_until_idle();
    assert_eq!((net.status(call), net.states()), (200, vec!["ejected", "healthy", "ejected"]));
}

#[test]
fn a_server_that_cuts_or_stalls_its_bodies_is_ejected() {
    let head = || Reply::raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf");
    for (reply, most) in [(head().then(Act::Close), 8), (head(), 40)] {
        for strategy in STRATEGIES {
            let mut net = Trio::new(1, cluster(strategy));
            net.configure(|settings| settings.timeouts.deadline = Some(secs(1)));
            net.fetch("/");
            net.answer(&net.route(0), reply.clone());
            let calls = net.load(300, ms(200));
            let failed =
                calls.iter().filter(|&&it| net.record(it).result.as_ref().unwrap().is_err());
            let failed = failed.count();
            assert!((1..=most).contains(&failed), "{strategy:?}: {failed}");
        }
    }
}

#[test]
fn a_server_that_refuses_quickly_does_not_attract_calls() {
    for (status, most) in [(429, 15), (404, 420)] {
        let mut net = Trio::new(1, cluster(Strategy::LeastLoaded));
        net.answer("c", Reply::status(status));
        net.load(1000, ms(50));
        let count = net.route(0).matches('c').count();
        assert!(count <= most, "{status}: {count}");
    }
}

#[test]
fn a_request_that_is_slow_by_nature_ejects_no_server_that_answers_others() {
    let mut net = Trio::new(1, cluster(Strategy::RoundRobin));
    NAMES.into_iter().for_each(|name| net.answer(name, Reply::status(200).after(secs(6))));
    let slow = net.request(http::Method::PUT, "/");
    net.start(slow);
    net.settle();
    net.run_for(ms(1));
    NAMES.into_iter().for_each(|name| net.answer(name, well()));
    for _ in 0..60 {
        net.get("/");
        net.run_for(ms(100));
        assert_eq!(net.states(), ["healthy"; 3]);
    }
    assert_eq!(net.cluster.health()[0].failed, 1);
}

#[test]
fn writes_stop_going_to_a_server_that_has_gone_silent() {
    let mut net = Trio::new(1, cluster(Strategy::LeastLoaded));
    net.load(100, ms(5));
    net.answer("a", Reply::nothing());
    for _ in 0..4000 {
        net.post("/", "x");
        net.run_for(ms(5));
    }
    assert!(net.route(100).matches('a').count() <= 3);
}
