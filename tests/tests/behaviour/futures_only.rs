//! What only async callers have: futures that are dropped, spawned, joined or left unpolled.

use futures::future::{join_all, poll_immediate};
use futures::{AsyncBufReadExt, AsyncReadExt, TryStreamExt};
use http_body_util::BodyExt;

use super::topics::prelude::*;
use super::{block_on, spawn};

#[apply(once)]
fn a_future_that_is_never_polled_sends_nothing(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let _unpolled = client.get(server.url("/unpolled")).send();
    client.get(server.url("/other")).text();
    assert_eq!(server.targets(), ["/other"]);
}

#[apply(everywhere)]
fn dropping_a_future_cancels_its_call(setup: Setup) {
    let hung_up = Gate::default();
    let server = setup.server(noting_hang_up(&hung_up));
    let client = setup.builder().max_requests(1).build().unwrap();
    let [mut running, mut queued] =
        ["/silent", "/queued"].map(|path| client.get(server.url(path)).send());
    assert!(block_on(poll_immediate(&mut running)).is_none());
    assert!(block_on(poll_immediate(&mut queued)).is_none());
    assert_eq!(client.counts(), Counts { running: 1, queued: 1 });
    server.wait_for_requests(1);

    drop((queued, running));
    eventually("the server sees it go", || hung_up.is_open());
    assert_eq!(client.get(server.url("/after")).text(), "/after");
    assert_eq!(server.targets(), ["/silent", "/after"]);
}

#[apply(over_http1)]
fn joined_and_spawned_calls_keep_to_the_limits(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let paths: Vec<_> = (0..200).map(|call| format!("/{call}")).collect();
    let fetch = |path: &String| {
        let request = client.get(server.url(path));
        async { request.send().await.unwrap().text().await.unwrap() }
    };
    assert_eq!(block_on(join_all(paths.iter().map(fetch))), paths);
    assert_eq!(block_on(join_all(paths.iter().map(fetch).map(spawn))), paths);
    assert!(server.connections() <= 5, "{}", server.connections());
}

#[apply(everywhere)]
fn a_blocked_executor_thread_stops_no_other_caller(setup: Setup) {
    let (server, client) = (setup.server(troubled), setup.client());
    let (blocked, released) = (Gate::default(), Gate::default());
    thread::scope(|scope| {
        let _release = OpenOnDrop(released.clone());
        scope.spawn(|| {
            block_on(async {
                // This thread has been doing the I/O, and is the last to have asked to be woken.
                client.get(server.url("/first")).send().await.unwrap().text().await.unwrap();
                let mut pending = client.get(server.url("/silent")).send();
                assert!(poll_immediate(&mut pending).await.is_none());
                blocked.open();
                released.wait();
            });
        });
        blocked.wait();

        let outcomes = Outcomes::default();
        client.get(server.url("/enqueued")).enqueue_to(&outcomes);
        assert_eq!(outcomes.take(1), [Ok("/enqueued".into())]);
        assert_eq!(client.get(server.url("/awaited")).text(), "/awaited");
        assert!(client.get(server.url("/silent")).deadline(SHORT).error().is_timeout());
    });
}

#[apply(once)]
fn a_waiting_caller_is_served_although_a_later_one_has_blocked(setup: Setup) {
    let (gate, client) = (Gate::default(), setup.client());
    let (server, silent) = (setup.server(held_at(&gate)), setup.server(troubled));
    let request = client.get(server.url("/held")).idle_timeout(LONG);
    let waiting = thread::spawn(|| request.text());
    server.wait_for_requests(1);

    let mut never_polled_again = client.get(silent.url("/silent")).idle_timeout(LONG).send();
    assert!(block_on(poll_immediate(&mut never_polled_again)).is_none());
    gate.open();
    assert_eq!(waiting.join().unwrap(), "/held");
}

#[apply(everywhere)]
fn a_body_is_a_stream_a_reader_and_an_http_body(setup: Setup) {
    let text = "a line\n".repeat(50_000);
    let reply = text.clone();
    let (server, client) = (setup.server(move |exchange| exchange.ok(&reply)), setup.client());
    let body = || client.get(server.url("/")).response().into_body();

    assert!(block_on(body().try_collect::<Vec<_>>()).unwrap().concat() == text.as_bytes());
    assert!(block_on(BodyExt::collect(body())).unwrap().to_bytes() == text);
    assert_eq!(block_on(body().lines().try_collect::<Vec<_>>()).unwrap().len(), 50_000);
    let mut read = String::new();
    block_on(body().read_to_string(&mut read)).unwrap();
    assert!(read == text);
}

#[apply(once)]
fn an_interceptor_may_give_up_on_proceed_and_try_something_else(setup: Setup) {
    let server = setup.server(troubled);
    let impatient = interceptor(|chain| async move {
        let first = Box::pin(pass_on(&chain));
        drop(futures::future::select(first, chain.client().sleep(SHORT)).await);
        let mut request = chain.request().clone();
        request.set_url(request.url().join("/second")?);
        chain.proceed(request).await
    });
    let client = setup.builder().interceptor(impatient).build().unwrap();
    assert_eq!(client.get(server.url("/silent")).text(), "/second");
    wait_until_idle(&client);
}

#[apply(once)]
fn a_blocking_interceptor_holds_up_no_async_call(setup: Setup) {
    let (server, gate) = (setup.server(echo_target), Gate::default());
    let slow = gate.clone();
    let blocking = okwire_blocking::interceptor(move |chain| {
        if chain.request().url().path() == "/slow" {
            slow.wait();
        }
        chain.proceed(chain.request().clone())
    });
    let client = setup.builder().interceptor(blocking).build().unwrap();
    let (slow, quick) =
        block_on(futures::future::join(client.get(server.url("/slow")).send(), async {
            let response = client.get(server.url("/quick")).send().await;
            gate.open();
            response
        }));
    assert_eq!((read(slow).unwrap(), read(quick).unwrap()), ("/slow".into(), "/quick".into()));
}
