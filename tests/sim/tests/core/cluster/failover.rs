use http::Method;
use okwire_core::cluster::{Hedging, Strategy};
use okwire_core::pipeline::RetryPolicy;
use okwire_core::{ErrorKind, Progress, Timer};
use okwire_sim::{Mode, Reply, Sim, ms, secs};

use super::{NAMES, STRATEGIES, Trio, cluster};

#[test]
fn a_read_is_hedged_after_a_learnt_delay_and_the_loser_is_cancelled() {
    for (warm_up, delay) in [(0, ms(100)), (20, ms(30))] {
        let mut net = Trio::in_order();
        net.load(warm_up, ms(50));
        net.answer("a", Reply::nothing());
        let start = net.elapsed();
        let call = net.fetch("/");
        assert_eq!((net.route(warm_up), net.elapsed() - start), ("ab".into(), delay + ms(20)));
        let [loser] = net.response(call).attempts() else { panic!() };
        assert_eq!(loser.outcome.as_ref().unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!(net.cluster.health()[0].latency, Some(delay + ms(20)));
        assert_eq!(net.open_sockets(), 1);
    }
}

#[test]
fn only_reads_are_hedged_and_only_what_is_idempotent_leaves_a_hung_server() {
    for (method, long_poll, route, took) in [
        (Method::OPTIONS, None, "ab", ms(120)),
        (Method::PUT, None, "ab", ms(5020)),
        (Method::GET, Some(secs(10)), "ab", ms(15_020)),
        (Method::POST, None, "a", secs(30)),
    ] {
        let mut net = Trio::in_order();
        net.answer("a", Reply::nothing());
        let mut request = net.request(method, "/");
        request.options_mut().long_poll = long_poll;
        net.start(request);
        net.run_until_idle();
        assert_eq!((net.route(0).as_str(), net.elapsed()), (route, took));
    }
}

#[test]
fn a_policy_that_sends_nothing_twice_moves_on_only_what_was_not_sent() {
    let mut net = Trio::in_order();
    net.configure(|settings| settings.retry = RetryPolicy::never());
    net.host("a").set_mode(Mode::Dead);
    net.answer("b", Reply::status(503).after(secs(9)));
    let call = net.fetch("/");
    assert_eq!((net.status(call), net.route(0)), (503, "b".into()));
}

#[test]
fn a_deadline_is_shared_so_that_hung_servers_leave_time_for_the_last() {
    for (hedging, method) in [
        (Hedging::Off, Method::GET),
        (Hedging::After(secs(2)), Method::GET),
        (Hedging::Learnt, Method::PUT),
    ] {
        let mut net = Trio::new(1, cluster(Strategy::Priority).hedging(hedging));
        net.configure(|settings| settings.timeouts.deadline = Some(ms(900)));
        net.host("a").set_mode(Mode::Silent);
        net.host("b").set_mode(Mode::Frozen);
        let request = net.request(method, "/");
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!((net.status(call), net.elapsed()), (200, ms(620)));
    }
}

#[test]
fn a_request_that_is_slow_everywhere_is_still_answered() {
    for (own_limit, took) in [(None, ms(8300)), (Some(secs(10)), secs(8))] {
        let mut net = Trio::in_order();
        NAMES.into_iter().for_each(|name| net.answer(name, Reply::status(200).after(secs(8))));
        let mut request = net.request(Method::GET, "/");
        request.options_mut().timeouts.first_byte = own_limit;
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!((net.status(call), net.elapsed()), (200, took));
    }
}

#[test]
fn a_failed_call_lists_every_attempt_and_does_not_understate_its_progress() {
    let mut net = Trio::new(1, cluster(Strategy::Priority).hedging(Hedging::Off));
    net.answer("a", Reply::status(502).after(ms(7)));
    net.answer("b", Reply::nothing());
    net.host("c").set_mode(Mode::Dead);
    let call = net.fetch("/");
    let error = net.error(call);
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Connect, Progress::ResponseStarted));
    let times: Vec<_> =
        error.attempts().iter().map(|it| (it.url.host(), it.started, it.took)).collect();
    assert_eq!(times, [("a", ms(0), ms(7)), ("b", ms(7), secs(5)), ("c", ms(5007), ms(0))]);
    let text = error.to_string();
    assert!(text.contains("attempt 1: http://a after 7 ms: status 502"), "{text}");
    assert!(text.contains("attempt 2: http://b after 5000 ms: timed out on one server"), "{text}");
}

#[test]
fn a_call_that_meets_its_deadline_lists_the_attempts_that_were_under_way() {
    let mut net = Trio::in_order();
    net.configure(|settings| settings.timeouts.deadline = Some(secs(1)));
    NAMES.into_iter().for_each(|name| net.answer(name, Reply::nothing()));
    let call = net.fetch("/");
    let error = net.error(call);
    assert_eq!(
        (error.kind(), error.progress(), error.attempts().len()),
        (ErrorKind::Timeout(Timer::Deadline), Progress::MaybeProcessed, 3)
    );
    assert_eq!(net.states(), ["ejected"; 3]);
}

#[test]
fn if_every_server_answers_5xx_the_caller_gets_the_last_response() {
    let mut net = Trio::new(1, cluster(Strategy::Priority).rounds(2));
    for (name, status) in NAMES.into_iter().zip([500, 503, 504]) {
        net.answer(name, Reply::status(status).body(name));
    }
    let call = net.fetch("/");
    assert_eq!((net.status(call), net.text(call), net.route(0)), (504, "c", "abcabc".into()));
    assert!((ms(50)..=ms(100)).contains(&net.elapsed()));
}

#[test]
fn one_sick_server_fails_no_call_and_costs_little() {
    let faults: [fn(&mut Trio, &str); 4] = [
        |net, name| _ = net.host(name).set_mode(Mode::Dead),
        |net, name| net.answer(name, Reply::nothing()),
        |net, name| net.answer(name, Reply::status(503)),
        |net, name| net.answer(name, Reply::status(200).after(ms(400))),
    ];
    for (strategy, fault) in STRATEGIES.into_iter().flat_map(|it| faults.map(|fault| (it, fault))) {
        let mut net = Trio::new(1, cluster(strategy));
        net.load(200, ms(5));
        let (victim, start) = (net.route(199), net.elapsed());
        fault(&mut net, &victim);
        for (index, call) in (0..).zip(net.load(2000, ms(5))) {
            let took = net.record(call).finished_at.unwrap() - (start + index * ms(5));
            assert!(net.status(call) == 200 && took <= ms(90), "{strategy:?}: {took:?}");
        }
        assert!(net.seen().len() < 2230, "{strategy:?}: {}", net.seen().len());
        net.assert_no_leaks();
    }
}

#[test]
fn a_total_outage_is_amplified_by_no_more_than_the_budget() {
    for reply in [Reply::status(503).after(ms(1)), Reply::nothing()] {
        let mut net = Trio::new(1, cluster(Strategy::LeastLoaded));
        net.configure(|settings| settings.timeouts.deadline = Some(secs(1)));
        NAMES.into_iter().for_each(|name| net.answer(name, reply.clone()));
        net.load(1000, ms(100));
        assert!((1100..=1000 + 100 + 64).contains(&net.seen().len()), "{}", net.seen().len());
    }
}

#[test]
fn probes_do_not_drain_the_budget_of_a_quiet_client() {
    let mut net =
        Trio::new(1, cluster(Strategy::Priority).budget(0, 3).cool_down(secs(1), secs(1)));
    net.answer("a", Reply::status(503));
    let calls = net.load(100, secs(2));
    assert!(calls.into_iter().all(|call| Sim::status(&net, call) == 200));
}
