//! Random calls, cancels, drops and limit changes, against networks that split, stall and reset.
//! `OKWIRE_SEEDS=A..B` picks the seeds.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::Method;
use okwire_core::cluster::Cluster;
use okwire_core::dispatcher::Limits;
use okwire_core::pipeline::{RetryPolicy, Stage};
use okwire_core::{CallId, Progress};
use okwire_sim::{Act, Faults, Mode, Peer, Reply, Seen, Sim, Stream, ms, secs};

const HOSTS: [&str; 3] = ["a.test", "b.test", "c.test"];

struct Pass;

impl Stage for Pass {}

/// The only right body for call number `id`.
fn body_of(id: usize) -> Vec<u8> {
    format!("<{id}>").repeat(if id % 23 == 22 { 90_000 } else { id % 7 * 20 }).into_bytes()
}

fn id_of(seen: &Seen) -> usize {
    seen.target.rsplit('/').next().unwrap().parse().unwrap()
}

fn moody_server(seed: u64) -> Peer {
    let mut rng = fastrand::Rng::with_seed(seed);
    Peer::handling(move |seen| {
        let body = body_of(id_of(seen));
        let chunked = [
            format!(
                "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n",
                body.len() + 1
            )
            .as_bytes(),
            &body,
            b"!",
        ]
        .concat();
        let reply = match rng.u8(..16) {
            0 => Reply::nothing().then(Act::Close),
            1 => Reply::nothing(),
            2 => Reply::status(503),
            3 => Reply::status(303)
                .header(
                    "location",
                    format!("http://{}/moved/{}", HOSTS[rng.usize(..3)], id_of(seen)),
                )
                .body("moved"),
            4 => Reply::raw(chunked).then(Act::Close),
            5 => Reply::ok(body).then(Act::Wait(ms(rng.u64(..50)))).then(Act::Close),
            _ => Reply::ok(body),
        };
        reply.after(ms(rng.u64(..30)))
    })
}

fn set_up(seed: u64, rng: &mut fastrand::Rng) -> Sim {
    let mut net = Sim::seeded(seed);
    for host in HOSTS {
        net.host(host)
            .dns_delay(ms(rng.u64(..5)))
            .address(moody_server(rng.u64(..)).latency(ms(rng.u64(..10))));
        if rng.u8(..4) == 0 {
            net.host(host).address_v6(moody_server(seed).mode(Mode::Silent));
        }
    }
    let split = rng.choice([None, Some(9_000), Some(40_000)]).unwrap();
    net.set_faults(Faults {
        split,
        jitter: ms(rng.u64(..5)),
        reset: rng.f64() / 50.0,
        stall: rng.f64() / 100.0,
    });
    net.configure(|settings| {
        settings.cluster = Some(Cluster::new(HOSTS.map(|host| format!("http://{host}"))).unwrap());
        settings.retry =
            if rng.bool() { RetryPolicy::on_transient_statuses() } else { RetryPolicy::default() };
        settings.timeouts.deadline = rng.bool().then(|| ms(rng.u64(10..20_000)));
        settings.network_interceptors.extend(rng.bool().then(|| Arc::new(Pass) as _));
    });
    if rng.bool() {
        net.observe();
    }
    net
}

fn start_call(net: &mut Sim, rng: &mut fastrand::Rng, id: usize) -> CallId {
    let origin =
        if rng.bool() { format!("http://{}", HOSTS[rng.usize(..3)]) } else { String::new() };
    let mut request = net.request(
        rng.choice([Method::GET, Method::POST, Method::PUT]).unwrap(),
        &format!("{origin}/{id}"),
    );
    if request.method() != Method::GET {
        let stream =
            Stream::default().then(ms(rng.u64(..9)), body_of(id)).into_body(None, rng.bool());
        request.set_body(if rng.bool() { stream } else { body_of(id).into() });
    }
    net.start(request)
}

/// Runs one seed, checks the invariants, and returns all that could be seen of the run.
fn run(seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut net = set_up(seed, &mut rng);
    let (mut calls, mut limit) = (Vec::new(), 64);
    for _ in 0..60 {
        let running = net.engine.counts().running;
        match (rng.u8(..20), rng.choice(calls.iter().copied())) {
            (0, Some(call)) => net.cancel(call),
            (1, Some(call)) => net.record_mut(call).drop_body(),
            (2, Some(call)) => net.hold_body(call, true),
            (3, _) => {
                limit = rng.usize(1..8);
                net.engine.set_limits(Limits { max_requests: limit, ..Limits::default() }).unwrap();
            }
            (4, _) => {
                _ = net
                    .host(HOSTS[rng.usize(..3)])
                    .set_mode(rng.choice([Mode::Up, Mode::Up, Mode::Dead, Mode::Frozen]).unwrap())
            }
            (5, _) => net.run_for(secs(rng.u64(..40))),
            (6..10, _) => net.run_for(ms(rng.u64(..60))),
            _ => calls.push(start_call(&mut net, &mut rng, calls.len())),
        }
        net.settle();
        assert!(net.engine.counts().running <= limit.max(running), "the limit was passed");
    }
    calls.iter().for_each(|&call| net.hold_body(call, false));
    net.run_until_idle();
    assert!(calls.iter().all(|&call| net.record(call).result.is_some()), "a call never ended");
    net.assert_no_leaks();

    let mut posts = BTreeSet::new();
    for seen in net.seen().iter().filter(|seen| seen.method != "GET") {
        assert!(seen.body == body_of(id_of(seen)), "a request body was garbled");
        assert!(seen.method != "POST" || posts.insert(id_of(seen)), "a POST was processed twice");
    }
    let trace = calls.iter().enumerate().map(|(id, &call)| check_call(&net, id, call));
    trace.collect::<Vec<_>>().join("\n")
}

fn check_call(net: &Sim, id: usize, call: CallId) -> String {
    let (record, events) = (net.record(call), net.events(call));
    match record.result.as_ref().unwrap() {
        Ok(_) => assert!(
            net.status(call) != 200 || record.body == body_of(id),
            "call {id} got a wrong body: {:?} {events}",
            record.response
        ),
        Err(error) if record.response.is_none() && error.progress() == Progress::NotSent => {
            assert!(
                net.seen().iter().all(|seen| id_of(seen) != id),
                "call {id} was sent, and says that it was not"
            );
        }
        Err(_) => {}
    }
    if !events.is_empty() {
        let count = |name| events.matches(name).count();
        assert!(
            events.starts_with("callStart")
                && (events.ends_with("callEnd") || events.ends_with("callFailed")),
            "{events}"
        );
        assert_eq!(
            (count("callStart"), count("callEnd") + count("callFailed")),
            (1, 1),
            "{events}"
        );
        assert_eq!(count("connectionAcquired"), count("connectionReleased"), "{events}");
        assert!(record.events.is_sorted_by_key(|event| event.at));
    }
    format!("{id} {:?} {:?} {events}", record.finished_at, record.result)
}

#[test]
fn the_invariants_hold() {
    let seeds = std::env::var("OKWIRE_SEEDS").unwrap_or("0..400".into());
    let (first, end) = seeds.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(|seed| _ = run(seed));
}

#[test]
fn a_seed_replays_exactly() {
    (0..20).for_each(|seed| assert_eq!(run(seed), run(seed)));
}
