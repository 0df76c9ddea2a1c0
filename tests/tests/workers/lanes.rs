//! The client's work on the pools.

use std::sync::mpsc;
use std::thread;

use okwire_blocking::workers::*;
use okwire_blocking::{Body, Chain, Client, ErrorKind, builder, interceptor};
use okwire_testkit::{Gate, Log, PATIENCE, Server, eventually};

fn echo() -> Server {
    Server::plain(|exchange| {
        let body = exchange.read_to_end();
        exchange.ok(body)
    })
}

#[test]
fn clients_share_the_default_pools() {
    let (server, names) = (echo(), Log::default());
    let before = Workers::shared().pool(Lane::Callback).stats().completed;
    for names in [names.clone(), names.clone()] {
        let call = builder().build().unwrap().get(server.url("/")).call();
        call.enqueue(move |_| _ = names.push(thread::current().name().map(String::from))).unwrap();
    }
    assert!(names.take(2).iter().flatten().all(|name| name.starts_with("okwire-callback-")));
    eventually("both ran there", || {
        Workers::shared().pool(Lane::Callback).stats().completed >= before + 2
    });
}

#[test]
fn blocked_callbacks_starve_no_lookup_file_upload_or_interceptor() {
    let (server, workers, gate) = (echo(), Workers::separate(), Gate::default());
    let client = builder()
        .executor(workers.clone())
        .interceptor(interceptor(|chain: Chain| chain.proceed(chain.request().clone())))
        .build()
        .unwrap();
    let callbacks = workers.pool(Lane::Callback);
    callbacks.resize(Sizing { max: 8, ..callbacks.sizing() }).unwrap();
    for gate in vec![gate.clone(); 20] {
        client.get(server.url("/")).call().enqueue(move |_| gate.wait()).unwrap();
    }
    eventually("all are taken", || (callbacks.stats().active, callbacks.stats().queued) == (8, 12));

    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let upload = client.post(server.named_url("localhost", "/")).body(Body::file(file).unwrap());
    assert_eq!(upload.send().unwrap().bytes().unwrap(), std::fs::read(file).unwrap());
    gate.open();
    eventually("every callback has run", || callbacks.stats().completed == 20);
}

#[test]
fn callbacks_that_take_every_thread_can_wait_for_those_of_their_own_calls() {
    const CALLS: usize = 40;
    /// Enqueues a call whose callback does so too, `depth` deep, and waits for all of them.
    fn wait_for_callbacks(client: &Client, url: &str, depth: u32) {
        let (sender, receiver) = mpsc::channel();
        let (own, own_url) = (client.clone(), url.to_owned());
        let callback = move |_| {
            if depth > 0 {
                wait_for_callbacks(&own, &own_url, depth - 1);
            }
            sender.send(()).unwrap();
        };
        client.get(url).call().enqueue(callback).unwrap();
        receiver.recv_timeout(PATIENCE).unwrap();
    }

    let (server, workers, done) = (echo(), Workers::separate(), Log::default());
    let callbacks = workers.pool(Lane::Callback);
    callbacks.resize(Sizing { max: 4, ..callbacks.sizing() }).unwrap();
    let client = builder().executor(workers.clone()).build().unwrap();
    for done in vec![done.clone(); CALLS] {
        let (own, url) = (client.clone(), server.url("/"));
        let callback = move |_| {
            wait_for_callbacks(&own, &url, 2);
            done.push(());
        };
        client.get(server.url("/")).call().enqueue(callback).unwrap();
    }
    assert_eq!(done.take(CALLS).len(), CALLS);
    assert_eq!(callbacks.stats().largest, 4);
}

#[test]
fn a_pool_of_ones_own_runs_the_callbacks_of_callbacks_too() {
    let (server, names) = (echo(), Log::default());
    let pool = WorkerPool::builder(Sizing::fixed(2)).name("mine").build().unwrap();
    let client = builder().executor(Workers::shared().callbacks(pool)).build().unwrap();
    let (inner, log, gate) = (client.get(server.url("/")).call(), names.clone(), Gate::default());
    let held = gate.clone();
    let callback = move |_| {
        inner.enqueue(move |_| _ = log.push(thread::current().name().map(String::from))).unwrap();
        held.wait();
    };
    builder().build().unwrap().get(server.url("/")).call().enqueue(callback).unwrap();
    assert!(names.take(1)[0].as_ref().unwrap().starts_with("mine-"));
    gate.open();
}

#[test]
fn blocking_interceptors_never_wait_for_each_others_threads() {
    const CALLS: usize = 200;
    let (server, gate, arrived, done) = (echo(), Gate::default(), Log::default(), Log::default());
    let pass = || interceptor(|chain: Chain| chain.proceed(chain.request().clone()));
    let (held, arrivals) = (gate.clone(), arrived.clone());
    let hold = interceptor(move |chain: Chain| {
        arrivals.push(());
        held.wait();
        chain.proceed(chain.request().clone())
    });
    let client = builder().max_requests(CALLS).max_requests_per_host(CALLS);
    let client = client.interceptor(pass()).interceptor(pass()).interceptor(hold).build().unwrap();
    for done in vec![done.clone(); CALLS] {
        client.get(server.url("/")).call().enqueue(move |it| _ = done.push(it.is_ok())).unwrap();
    }
    arrived.take(CALLS);
    gate.open();
    assert_eq!(done.take(CALLS), [true; CALLS]);
}

#[test]
fn a_callback_has_its_place_from_enqueue_whatever_the_pool_does_when_full() {
    for when_full in [WhenFull::CallerRuns, WhenFull::DropNewest, WhenFull::DropOldest] {
        let answer = Gate::default();
        let held = answer.clone();
        let server = Server::plain(move |it| {
            held.wait();
            it.ok("")
        });
        let sizing = Sizing { queue: 2, when_full, ..Sizing::single() };
        let pool = WorkerPool::builder(sizing).name("mine").build().unwrap();
        let (client, threads) = (builder().executor(pool.clone()).build().unwrap(), Log::default());
        let enqueue = || {
            let (call, threads) = (client.get(server.url("/")).call(), threads.clone());
            let note = move |_| _ = threads.push(thread::current().name().unwrap().to_owned());
            call.enqueue(note).map_err(|error| (error.kind(), call.is_executed()))
        };
        assert_eq!([enqueue(), enqueue(), enqueue()], [Ok(()); 3]);
        assert_eq!(enqueue(), Err((ErrorKind::QueueFull, false)));
        pool.execute(|| {}).unwrap();
        pool.shutdown();
        assert_eq!(enqueue(), Err((ErrorKind::Shutdown, false)));

        answer.open();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!(threads.entries(), ["mine-1"; 3]);
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_callbacks_panic_costs_nothing_else() {
    let (server, done) = (echo(), Log::default());
    let pool = WorkerPool::new(Sizing::single()).unwrap();
    let client = builder().max_requests(1).executor(pool.clone()).build().unwrap();
    for (number, done) in vec![done.clone(); 10].into_iter().enumerate() {
        let callback = move |_| assert!(done.push(number) % 2 == 0, "as asked");
        client.get(server.url("/")).call().enqueue(callback).unwrap();
    }
    assert_eq!(done.take(10).len(), 10);
    assert_eq!((pool.stats().largest, server.connections()), (1, 1));
}

#[test]
fn a_file_read_that_its_pool_refuses_fails_the_call() {
    let (server, io) = (echo(), WorkerPool::new(Sizing::single()).unwrap());
    io.shutdown();
    let client = builder().executor(Workers::shared().io(io)).build().unwrap();
    let body = Body::file(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).unwrap();
    let error = client.post(server.url("/")).body(body).send().unwrap_err();
    assert!(error.to_string().contains("worker pool"), "{error}");
}

#[test]
fn the_idle_callback_runs_though_the_pool_is_full() {
    let (server, idle, pool) =
        (echo(), Log::default(), WorkerPool::new(Sizing::cached(1)).unwrap());
    let _only_place = pool.reserve().unwrap();
    let (client, log) = (builder().executor(pool).build().unwrap(), idle.clone());
    client.on_idle(move || _ = log.push(()));
    client.get(server.url("/")).send().unwrap().bytes().unwrap();
    assert_eq!(idle.take(1).len(), 1);
}
