//! Running and cancelling calls; cloned and derived clients.

use super::prelude::*;

#[apply(everywhere)]
fn a_get_returns_status_headers_and_body(setup: Setup) {
    let headers = [("x-tag", "one"), ("x-tag", "two")];
    let server = setup.server(move |exchange| exchange.reply(201, &headers, "hello"));
    let response = setup.client().get(server.url("/a?b=c")).response();

    assert_eq!(response.status(), 201);
    assert_eq!(response.headers().get_all("x-tag").iter().collect::<Vec<_>>(), ["one", "two"]);
    assert_eq!(response.content_length(), Some(5));
    assert_eq!(response.url().as_str(), server.url("/a?b=c"));
    assert_eq!(response.version(), server.requests()[0].version);
    let connection = response.connection().unwrap();
    assert_eq!((connection.address, connection.secure), (server.address(), setup.0.tls));
    assert_eq!(response.text().wait().unwrap(), "hello");
}

#[apply(once)]
fn the_default_client_needs_no_settings(setup: Setup) {
    let server = setup.server(echo_target);
    assert_eq!(adapter::client().unwrap().get(server.named_url("localhost", "/a")).text(), "/a");
}

#[apply(everywhere)]
fn an_http_request_becomes_a_call(setup: Setup) {
    let server = setup.server(echo_body);
    let request = http::Request::put(server.url("/")).header("x-a", "1").extension(7_u8);
    let call = setup.client().new_call(request.body("payload").unwrap());
    assert_eq!(call.request().unwrap().tag(), Some(&7_u8));
    assert_eq!(read(call.execute().wait()).unwrap(), "payload");
    let received = &server.requests()[0];
    assert_eq!((&received.method, received.header("x-a")), (&Method::PUT, Some("1")));
}

#[apply(once)]
fn a_call_runs_once_and_its_clone_runs_again(setup: Setup) {
    let (server, outcomes) = (setup.server(echo_target), Outcomes::default());
    let call = setup.client().get(server.url("/a")).call();
    assert!(!call.is_executed());
    assert_eq!(read(call.execute().wait()).unwrap(), "/a");
    assert!(call.is_executed());

    assert_eq!(call.execute().wait().unwrap_err().kind(), ErrorKind::Usage);
    call.enqueue(record_in(&outcomes)).unwrap();
    assert_eq!(outcomes.take(1), [Err(ErrorKind::Usage)]);

    call.cancel();
    assert_eq!(read(call.clone().execute().wait()).unwrap(), "/a");
    assert_eq!(server.requests().len(), 2);
}

#[apply(everywhere)]
fn an_enqueued_call_runs_with_nobody_waiting(setup: Setup) {
    let (server, outcomes) = (setup.server(echo_target), Outcomes::default());
    setup.client().get(server.url("/a")).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Ok("/a".into())]);
}

#[apply(once)]
fn a_call_cancelled_before_it_starts_sends_nothing(setup: Setup) {
    let server = setup.server(echo_target);
    let call = setup.client().get(server.url("/")).call();
    call.cancel();
    assert!(call.is_cancelled());
    let error = call.execute().wait().unwrap_err();
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Cancelled, Progress::NotSent));
    assert_eq!(server.connections(), 0);
}

#[apply(once)]
fn a_queued_call_is_cancelled_without_waiting_for_its_turn(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    client.get(server.url("/silent")).enqueue_to(&Outcomes::default());
    let queued = client.get(server.url("/queued")).call();
    queued.enqueue(record_in(&outcomes)).unwrap();

    queued.cancel();
    assert_eq!(outcomes.take(1), [Err(ErrorKind::Cancelled)]);
    assert_eq!(client.counts(), Counts { running: 1, queued: 0 });
}

/// Runs the request until `event` is heard, cancels it from this thread, and returns its error.
fn cancel_at(event: &str, client: &Client, request: RequestBuilder) -> Error {
    let events = Events::default();
    let call = Arc::new(request.event_listener(events.clone()).call());
    let finish = start(&call);
    events.wait_for(event);
    call.canceller().cancel();
    call.cancel();

    let error = finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    events.wait_for("callFailed");
    assert_eq!(events.count("canceled"), 1);
    wait_until_idle(client);
    error
}

#[apply(once)]
fn a_call_is_cancelled_while_it_resolves(setup: Setup) {
    let builder = setup.builder().resolver(|_| std::future::pending());
    let client = builder.connect_timeout(LONG).build().unwrap();
    let error = cancel_at("dnsStart", &client, client.get("http://slow.okwire.test/"));
    assert_eq!(error.progress(), Progress::NotSent);
}

#[apply(once)]
fn a_call_is_cancelled_while_it_connects(setup: Setup) {
    let (port, client) = (SilentPort::on(LOOPBACK).unwrap(), setup.client());
    let error = cancel_at("connectStart", &client, client.get(port.url("/")).connect_timeout(LONG));
    assert_eq!(error.progress(), Progress::NotSent);
}

#[apply(over_tls)]
fn a_call_is_cancelled_during_the_handshake(setup: Setup) {
    let (server, client) = (RawServer::start(None, Peer::wait_for_close), setup.client());
    let request = client.get(format!("https://{}/", server.address())).connect_timeout(LONG);
    cancel_at("secureConnectStart", &client, request);
    eventually("the socket is closed", || server.finished() == 1);
}

#[apply(everywhere)]
fn a_call_is_cancelled_while_it_uploads(setup: Setup) {
    let (server, client) = (setup.server(echo_body), setup.client());
    let source_dropped = Gate::default();
    let sentinel = OpenOnDrop(source_dropped.clone());
    let source = futures::stream::poll_fn(move |_| {
        let _ = &sentinel;
        std::task::Poll::<Option<io::Result<Vec<u8>>>>::Pending
    });
    let request = client.post(server.url("/")).body(Body::from_stream(source));
    cancel_at("requestBodyStart", &client, request);
    eventually("the source is dropped", || source_dropped.is_open());
    assert!(server.requests().iter().all(|request| !request.complete));
}

#[apply(everywhere)]
fn a_call_is_cancelled_while_it_awaits_the_head(setup: Setup) {
    let hung_up = Gate::default();
    let server = setup.server(noting_hang_up(&hung_up));
    let call = Arc::new(setup.client().post(server.url("/silent")).call());
    let finish = start(&call);
    server.wait_for_requests(1);
    call.cancel();

    let error = finish().unwrap_err();
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Cancelled, Progress::MaybeProcessed));
    eventually("the server sees it go", || hung_up.is_open());
}

#[apply(once)]
fn a_call_is_cancelled_while_it_backs_off(setup: Setup) {
    let server = setup.server(|exchange| exchange.reply(503, &[], ""));
    let policy = RetryPolicy::on_transient_statuses().backoff(LONG, LONG);
    let client = setup.builder().retry(policy).build().unwrap();
    cancel_at("retryDecision", &client, client.get(server.url("/")));
    assert_eq!(server.requests().len(), 1);
}

#[apply(everywhere)]
fn cancelling_after_the_head_fails_the_body(setup: Setup) {
    let hung_up = Gate::default();
    let server = setup.server(noting_hang_up(&hung_up));
    let call = setup.client().get(server.url("/stalled")).call();
    let mut response = call.execute().wait().unwrap();
    assert_eq!(response.chunk().wait().unwrap().unwrap(), "start");

    let reader = thread::spawn(move || response.chunk().wait());
    call.cancel();
    assert_eq!(reader.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    eventually("the server sees it go", || hung_up.is_open());
}

#[apply(everywhere)]
fn cancelling_a_finished_call_harms_no_other(setup: Setup) {
    let (server, client) = (setup.server(troubled), setup.client());
    let finished = client.get(server.url("/a")).call();
    assert_eq!(read(finished.execute().wait()).unwrap(), "/a");
    let mut next = client.get(server.url("/stalled")).response();
    finished.cancel();
    assert_eq!(next.chunk().wait().unwrap().unwrap(), "start");
    assert_eq!(client.counts().running, 1);
}

#[apply(everywhere)]
fn clones_and_derived_clients_share_the_pool(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let derived = client.new_builder().default_header("x-derived", "yes").build().unwrap();
    for client in [client.clone(), derived, client] {
        client.get(server.url("/")).text();
    }
    let requests = server.requests();
    let marks: Vec<_> = requests.iter().map(|request| request.header("x-derived")).collect();
    assert_eq!(marks, [None, Some("yes"), None]);
    assert_eq!(server.connections(), 1);
}

#[apply(once)]
fn a_derived_client_shares_the_dispatcher(setup: Setup) {
    let (gate, outcomes) = (Gate::default(), Outcomes::default());
    let server = setup.server(held_at(&gate));
    let client = setup.builder().max_requests(1).build().unwrap();
    let derived = client.new_builder().build().unwrap();
    client.get(server.url("/held")).enqueue_to(&outcomes);
    derived.get(server.url("/derived")).enqueue_to(&outcomes);
    assert_eq!(client.counts(), Counts { running: 1, queued: 1 });
    gate.open();
    assert!(outcomes.take(2).iter().all(Result::is_ok));
}

#[apply(everywhere)]
fn many_callers_each_get_their_own_answer(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    thread::scope(|scope| {
        for caller in 0..8 {
            let (server, client) = (&server, &client);
            scope.spawn(move || {
                for target in (0..40).map(|call| format!("/{caller}/{call}")) {
                    assert_eq!(client.get(server.url(&target)).text(), target);
                }
            });
        }
    });
    assert_eq!(server.requests().len(), 320);
    wait_until_idle(&client);
}
