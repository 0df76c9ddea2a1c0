//! Random clusters under random faults.

use http::Method;
use okwire_core::Progress;
use okwire_core::cluster::Hedging;
use okwire_core::pipeline::RetryPolicy;
use okwire_sim::{Act, Faults, Mode, Reply, ms, secs};

use super::{NAMES, STRATEGIES, Trio, cluster, well};

/// Returns how many POSTs were answered after another attempt had failed.
fn run(seed: u64) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed);
    let cluster = cluster(rng.choice(STRATEGIES).unwrap())
        .hedging(rng.choice([Hedging::Learnt, Hedging::After(ms(0)), Hedging::Off]).unwrap())
        .attempt_timeout(ms(rng.u64(1..2000)))
        .rounds(rng.u32(1..4))
        .budget(10, rng.u32(..20));
    let mut net = Trio::new(seed, cluster);
    let (reset, stall) = (rng.f64() / 20.0, rng.f64() / 50.0);
    net.set_faults(Faults {
        split: None,
        jitter: ms(rng.u64(..5)),
        reset,
        stall,
        ..Faults::default()
    });
    net.configure(|settings| {
        settings.timeouts.deadline = rng.bool().then(|| ms(rng.u64(10..5000)));
        if rng.bool() {
            settings.retry = RetryPolicy::on_transient_statuses();
        }
    });

    let mut calls = Vec::new();
    for _ in 0..30 {
        let name = NAMES[rng.usize(..3)];
        match rng.u8(..14) {
            0 | 1 => {
                let modes = [Mode::Up, Mode::Up, Mode::Dead, Mode::Frozen, Mode::Silent];
                net.host(name).set_mode(rng.choice(modes).unwrap());
            }
            2 | 3 => {
                let status = Reply::status(rng.choice([408, 429, 500, 503, 504]).unwrap());
                let asking = status.clone().header("retry-after", rng.u8(..2));
                let hang_up = Reply::nothing().then(Act::Close);
                let replies =
                    [well(), well().then(Act::Close), Reply::nothing(), hang_up, status, asking];
                net.answer(name, rng.choice(replies).unwrap());
            }
            4 => _ = net.cluster.set_servers(NAMES.into_iter().filter(|_| rng.u8(..4) > 0)),
            5 => rng.choice(&calls).into_iter().for_each(|&(call, _)| net.cancel(call)),
            6 => net.run_for(secs(rng.u64(..4))),
            _ => {
                let method = if rng.u8(..3) == 0 { Method::GET } else { Method::POST };
                let request = net.request(method.clone(), &format!("/{}", calls.len()));
                calls.push((net.start(request), method));
            }
        }
        net.run_for(ms(rng.u64(..30)));
    }
    net.run_until_idle();
    assert!(net.cluster.health().iter().all(|server| server.in_flight == 0), "a lease is left");

    let mut moved_on = 0;
    for (id, (call, method)) in calls.into_iter().enumerate() {
        let seen = net.seen().iter().filter(|seen| seen.target == format!("/{id}")).count();
        assert!(method != Method::POST || seen <= 1, "POST {id} was processed twice");
        let record = net.record(call);
        match (&record.response, record.result.as_ref().expect("a call never ended")) {
            (None, Err(error)) => {
                assert!(seen == 0 || error.progress() > Progress::RefusedByPeer, "{error}");
                assert!(error.attempts().len() >= seen, "{error}");
            }
            (Some(response), _) if method == Method::POST => {
                moved_on += usize::from(response.attempts().iter().any(|it| it.outcome.is_err()))
            }
            _ => {}
        }
    }
    net.assert_no_leaks();
    moved_on
}

#[test]
fn no_plain_post_is_processed_twice_in_10_000_runs() {
    let moved_on: usize = (0..10_000).map(run).sum();
    assert!(moved_on > 2000, "only {moved_on} POSTs moved on, so the runs prove little");
}
