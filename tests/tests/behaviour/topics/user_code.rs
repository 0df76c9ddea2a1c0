//! Users' code may panic, block or use the client, and only its own call is affected.

use okwire::Url;
use okwire::driver::{Executor, Job, Lane};
use okwire::pipeline::{Context, Stage, Step};

use super::prelude::*;

fn panic_if_asked(url: &Url) {
    assert!(url.path() != "/panic", "as asked");
}

struct Fragile;

impl Stage for Fragile {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        panic_if_asked(cx.request().url());
        Step::Proceed(cx.request().clone())
    }
}

struct FragileReader;

impl io::Read for FragileReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        panic!("as asked")
    }
}

/// Checks that `culprit`'s call fails with the panic, and that calls beside and after it do not.
#[track_caller]
fn assert_contained(setup: Setup, builder: Builder, culprit: fn(RequestBuilder) -> RequestBuilder) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let serve = held_at(&gate);
    let server = setup.server(move |exchange| match exchange.target() {
        "/panic" => exchange.reply(401, &[], ""),
        _ => serve(exchange),
    });
    let client = builder.build().unwrap();
    client.get(server.url("/held")).enqueue_to(&outcomes);

    let error = culprit(client.post(server.url("/panic"))).error();
    assert_eq!(error.kind(), ErrorKind::Panic, "{error}");
    assert_mentions(&error, "as asked");
    culprit(client.post(server.url("/panic"))).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Err(ErrorKind::Panic)]);

    gate.open();
    assert_eq!(outcomes.take(1), [Ok("/held".into())]);
    assert_eq!(client.get(server.url("/after")).text(), "/after");
    wait_until_idle(&client);
}

#[apply(once)]
fn a_panic_in_an_interceptor_fails_only_its_call(setup: Setup) {
    for add in [Builder::interceptor, Builder::network_interceptor] {
        let fragile = interceptor(|chain| async move {
            let response = pass_on(&chain).await?;
            panic_if_asked(response.url());
            Ok(response)
        });
        assert_contained(setup, add(setup.builder(), fragile), |request| request);
    }
}

#[apply(once)]
fn a_panic_in_a_stage_fails_only_its_call(setup: Setup) {
    assert_contained(setup, setup.builder().stage(Fragile), |request| request);
}

#[apply(once)]
fn a_panic_in_the_authenticator_fails_only_its_call(setup: Setup) {
    let fragile = authenticator(|_| async { panic!("as asked") });
    assert_contained(setup, setup.builder().authenticator(fragile), |request| request);
}

#[apply(once)]
fn a_panic_in_a_listener_fails_only_its_call(setup: Setup) {
    let fragile = |event: &CallEvent| panic_if_asked(event.request.url());
    assert_contained(setup, setup.builder().event_listener(fragile), |request| request);
}

#[apply(once)]
fn a_panic_in_a_body_fails_only_its_call(setup: Setup) {
    assert_contained(setup, setup.builder(), |request| {
        request.body(Body::from_reader(FragileReader))
    });
    assert_contained(setup, setup.builder(), |request| {
        request.body(Body::from_async_read(futures::io::AllowStdIo::new(FragileReader)))
    });
    assert_contained(setup, setup.builder(), |request| {
        request.body(Body::replayable(|| panic!("as asked")))
    });
}

#[apply(once)]
fn a_panic_in_the_resolver_fails_only_its_call(setup: Setup) {
    let server = setup.server(echo_target);
    let fragile = |host: String| {
        assert!(host != "panic.test", "as asked");
        resolve(host)
    };
    let client = setup.builder().resolver(fragile).build().unwrap();
    assert_mentions(&client.get(server.named_url("panic.test", "/")).error(), "as asked");
    assert_eq!(client.get(server.named_url("fine.test", "/after")).text(), "/after");
}

#[apply(once)]
fn a_panic_in_a_callback_frees_its_permit(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    client.get(server.url("/stalled")).call().enqueue(|_response| panic!("as asked")).unwrap();
    client.get(server.url("/after")).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Ok("/after".into())]);
}

#[apply(once)]
fn a_callback_may_block_and_make_calls_of_its_own(setup: Setup) {
    let (server, outcomes) = (setup.server(echo_target), Outcomes::default());
    let (client, gate) = (setup.builder().max_requests(1).build().unwrap(), Gate::default());
    let (inner, record) = (client.get(server.url("/inner")), record_in(&outcomes));
    let blocked = gate.clone();
    client
        .get(server.url("/outer"))
        .call()
        .enqueue(move |outcome| {
            read(outcome).unwrap();
            blocked.wait();
            record(inner.send().wait());
        })
        .unwrap();
    client.get(server.url("/beside")).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Ok("/beside".into())]);
    gate.open();
    assert_eq!(outcomes.take(1), [Ok("/inner".into())]);
}

#[apply(once)]
fn a_listener_may_use_the_client_but_not_wait_for_it(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let (waited, enqueued) = (Outcomes::default(), Outcomes::default());
    let (inner, url, logs) =
        (client.clone(), server.url("/inner"), (waited.clone(), enqueued.clone()));
    let listener = move |event: &CallEvent| {
        if matches!(event.kind, EventKind::RequestHeadersEnd) {
            record_in(&logs.0)(inner.get(&url).send().wait());
            inner.get(&url).enqueue_to(&logs.1);
        }
    };
    assert_eq!(client.get(server.url("/outer")).event_listener(listener).text(), "/outer");
    assert_eq!(waited.take(1), [Err(ErrorKind::Usage)]);
    assert_eq!(enqueued.take(1), [Ok("/inner".into())]);
}

/// Runs each job on a new thread, and writes down its lane.
struct Recording(Log<Lane>);

impl Executor for Recording {
    fn execute(&self, lane: Lane, job: Job) {
        self.0.push(lane);
        thread::spawn(job);
    }
}

#[apply(once)]
fn lookups_files_and_callbacks_go_through_the_executor(setup: Setup) {
    let (server, lanes, site) = (setup.server(echo_body), Log::default(), Site::default());
    let client = adapter::builder().executor(Recording(lanes.clone())).build().unwrap();
    client.get(server.named_url("localhost", "/")).text();
    assert_eq!(lanes.take(1), [Lane::Io]);

    let outcomes = Outcomes::default();
    client.get(server.url("/")).enqueue_to(&outcomes);
    outcomes.take(1);
    assert_eq!(lanes.take(1), [Lane::Callback]);

    let file = Body::file(site.write("upload", "contents")).unwrap();
    assert_eq!(client.put(server.url("/")).body(file).text(), "contents");
    assert!(lanes.entries().contains(&Lane::Io));
}
