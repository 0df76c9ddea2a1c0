//! Async callers who leave futures unpolled, give up half-way, or use the client from odd places.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::{join_all, poll_immediate};
use futures::{StreamExt, stream};

use super::block_on;
use super::topics::prelude::*;

async fn text(request: RequestBuilder) -> String {
    request.send().await.unwrap().text().await.unwrap()
}

#[apply(once)]
fn a_call_between_the_items_of_a_buffered_stream_gets_its_turn(setup: Setup) {
    let server = setup.server(echo_target);
    let pass = |chain: Chain| async move { pass_on(&chain).await };
    let client = setup.builder().interceptor(pass).build().unwrap();
    let mut items = stream::iter(0..12).map(|_| text(client.get(server.url("/item")))).buffered(10);
    block_on(async {
        while let Some(item) = items.next().await {
            assert_eq!(item + &text(client.get(server.url("/detail"))).await, "/item/detail");
        }
    });
    assert_eq!(server.requests().len(), 24);
}

#[apply(once)]
fn a_body_may_make_calls_of_its_own(setup: Setup) {
    let server = setup.server(|exchange| {
        let body = exchange.read_to_end();
        exchange.ok([exchange.target().as_bytes(), &body].concat());
    });
    let client = setup.builder().max_requests(1).build().unwrap();
    let source = client.get(server.url("/source"));
    let body = Body::from_stream(stream::once(async { source.send().await?.bytes().await }));
    assert_eq!(client.put(server.url("/copy")).body(body).text(), "/copy/source");
}

#[apply(once)]
fn buffering_that_is_given_up_loses_nothing(setup: Setup) {
    let rest = Gate::default();
    let server = setup.server({
        let rest = rest.clone();
        move |exchange| {
            exchange.start(200, &[]);
            exchange.write("abc");
            rest.wait();
            exchange.write("def");
        }
    });
    let client = setup.builder().max_body_size(4).build().unwrap();
    let mut response = client.get(server.url("/")).response();
    for _ in 0..10 {
        assert!(block_on(poll_immediate(response.buffer())).is_none());
        thread::sleep(Duration::from_millis(5));
    }
    rest.open();
    assert_eq!(block_on(response.buffer()).unwrap_err().kind(), ErrorKind::TooLarge);
    let pieces = block_on(response.into_body().map(Result::unwrap).collect::<Vec<_>>());
    assert_eq!(pieces.concat(), b"abcdef");
}

#[apply(once)]
fn the_stream_of_a_cut_body_ends_after_its_error(setup: Setup) {
    let server = setup.raw_server(|peer| {
        peer.read_request()?;
        peer.send("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n")
    });
    let body = setup.client().get(server.url("/")).response().into_body();
    assert!(matches!(&block_on(body.take(3).collect::<Vec<_>>())[..], [Err(_)]));
}

#[apply(once)]
fn a_responses_request_can_be_sent_again_and_is_still_decoded(setup: Setup) {
    let server = setup
        .server(|exchange| exchange.reply(200, &[("content-encoding", "gzip")], gzip(b"text")));
    let pass = |chain: Chain| async move { pass_on(&chain).await };
    for builder in [setup.builder(), setup.builder().network_interceptor(pass)] {
        let client = builder.build().unwrap();
        let mut request = client.get(server.url("/")).response().request().clone();
        assert!(request.headers_mut().is_empty());
        assert_eq!(read(client.new_call(request).execute().wait()).unwrap(), "text");
    }
}

#[apply(once)]
fn a_tag_may_use_the_client_when_it_is_dropped(setup: Setup) {
    struct Tag(Client, Log<Counts>);

    impl Drop for Tag {
        fn drop(&mut self) {
            self.1.push(self.0.counts());
        }
    }

    let (server, client, log) =
        (setup.server(|exchange| exchange.wait_for_hang_up()), setup.client(), Log::default());
    let request = client.get(server.url("/")).tag(Arc::new(Tag(client.clone(), log.clone())));
    assert!(request.deadline(Duration::from_millis(50)).error().is_timeout());
    eventually("the tag is dropped", || log.entries() == [Counts::default()]);
}

#[apply(once)]
fn shutdown_waits_for_callbacks_and_a_callback_may_wait_for_idleness(setup: Setup) {
    let (server, client, done) =
        (setup.server(echo_target), setup.client(), Arc::new(AtomicUsize::new(0)));
    for _ in 0..3 {
        let (inner, done) = (client.clone(), done.clone());
        let callback = move |_| {
            block_on(inner.idle());
            thread::sleep(Duration::from_millis(50));
            done.fetch_add(1, Ordering::SeqCst);
        };
        client.get(server.url("/")).call().enqueue(callback).unwrap();
    }
    block_on(client.shutdown(Duration::from_secs(30)));
    assert_eq!(done.load(Ordering::SeqCst), 3);
}

#[apply(once)]
fn dropping_a_batch_does_not_start_the_rest_of_it(setup: Setup) {
    let server = setup.server(|exchange| exchange.wait_for_hang_up());
    let (client, events) = setup.watched_client();
    let mut batch = join_all((0..30).map(|_| client.post(server.url("/")).send()));
    assert!(block_on(poll_immediate(&mut batch)).is_none());
    drop(batch);
    block_on(client.idle());
    // A pause of the thread may let a few through; without the lingering all 30 are started.
    assert!(events.count("proxySelectStart") < 30);
}

#[apply(once)]
fn a_parsed_url_keeps_its_login(setup: Setup) {
    let server = setup.server(echo_target);
    let url: okwire::Url = server.url("/").replace("://", "://me:pw@").parse().unwrap();
    setup.client().get(&url).text();
    assert_eq!(server.requests()[0].header("authorization"), Some("Basic bWU6cHc="));
}
