//! Server-sent events.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use okwire::{Error, ErrorKind, EventStreamOptions, Request, RetryPolicy, StatusCode, Timer};
use okwire_core::event_stream::{Next, Subscription};
use okwire_testkit::{Gate, RawServer, eventually};

use crate::{builder, client, serve};

const EVENTS: [(&str, &str); 1] = [("content-type", "Text/Event-Stream; charset=utf-8")];
const CHUNKED: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

fn opened(options: EventStreamOptions) -> Subscription {
    let mut subscription = Subscription::new(Request::get("http://a.test/").unwrap(), options, 1);
    subscription.handle_head(&head(200, EVENTS[0]), Duration::ZERO).unwrap();
    subscription
}

fn head(status: u16, (name, value): (&'static str, &str)) -> okwire_core::Response {
    let mut response = okwire_core::Response::new(StatusCode::from_u16(status).unwrap());
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}

#[test]
fn events_are_the_same_however_the_bytes_are_cut() {
    let text = "\u{feff}: hi\r\ndata:één\r\ndata\r\ndata:  2\r\n\r\nevent: tick\rid: 7\rdata: b\r\rid\nother: x\ndata: c\n\ndata: half";
    for seed in 0..200 {
        let (mut rng, mut rest) = (fastrand::Rng::with_seed(seed), okwire::Bytes::from(text));
        let (mut subscription, mut events) = (opened(EventStreamOptions::default()), Vec::new());
        while !rest.is_empty() {
            let mut input = rest.split_to(rng.usize(1..=rest.len().min(seed as usize + 1)));
            while let Some(event) = subscription.decode(&mut input).unwrap() {
                events.push(format!("{} {:?} {:?}", event.name, event.id, event.data));
            }
        }
        let expected =
            [r#"message None "één\n\n 2""#, r#"tick Some("7") "b""#, r#"message None "c""#];
        assert_eq!(events, expected, "seed {seed}");
    }
}

#[test]
fn waits_grow_while_a_server_is_down_and_respect_its_word() {
    let wait = |next| match next {
        Next::Reconnect(wait) => wait.as_millis(),
        other => panic!("{other:?}"),
    };
    let refused = || Error::new(ErrorKind::Connect, "refused");
    let mut subscription = opened(EventStreamOptions::default());
    assert_eq!(wait(subscription.handle_end()), 1000);
    for longest in [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000] {
        assert!((longest / 2..=longest).contains(&wait(subscription.handle_failure(refused()))));
    }
    let busy = subscription.handle_head(&head(503, ("retry-after", "120")), Duration::ZERO);
    assert_eq!(wait(busy.unwrap_err()), 120_000);

    subscription.handle_head(&head(200, EVENTS[0]), Duration::ZERO).unwrap();
    assert!(wait(subscription.handle_failure(refused())) >= 15_000, "a head alone is no progress");
    subscription.handle_head(&head(200, EVENTS[0]), Duration::from_secs(60)).unwrap();
    assert!(wait(subscription.handle_failure(refused())) <= 1000, "a connection that lasted is");
    for kind in [
        ErrorKind::NoServers,
        ErrorKind::Proxy,
        ErrorKind::QueueFull,
        ErrorKind::Decode,
        ErrorKind::Timeout(Timer::Deadline),
    ] {
        assert!(wait(subscription.handle_failure(Error::new(kind, ""))) >= 1000);
    }
    subscription.decode(&mut "retry: 0\ndata: a\n\n".into()).unwrap();
    assert!(wait(subscription.handle_failure(refused())) <= 1000, "and so is an event");
    assert_eq!(wait(subscription.handle_end()), 100);
    subscription.decode(&mut "retry: 45000\n".into()).unwrap();
    assert_eq!(wait(subscription.handle_end()), 45_000);
    assert_eq!(wait(subscription.handle_failure(refused())), 45_000);
    assert!(matches!(subscription.handle_failure(Error::cancelled()), Next::Fail(_)));
    let once = EventStreamOptions::default().reconnect(RetryPolicy::never());
    assert!(matches!(opened(once).handle_end(), Next::Finish));
}

#[test]
fn a_stream_resumes_from_the_last_whole_event() {
    let server = serve(|exchange| match exchange.index % 4 {
        0 => exchange.reply(200, &EVENTS, "retry: 1\nid: één\ndata: a\n\nid: 2\ndata: half"),
        1 => exchange.reply(502, &[], ""),
        2 => exchange.reply(200, &EVENTS, "id: 2\ndata: b\n\n"),
        _ => exchange.reply(204, &[], ""),
    });
    let request = client().get(server.url("/")).header("last-event-id", "0");
    let blocking: Vec<_> =
        request.event_stream().unwrap().map(|event| event.unwrap().data).collect();
    assert_eq!(blocking, ["a", "b"]);
    let ids = server.requests().into_iter().map(|request| request.headers["last-event-id"].clone());
    assert_eq!(ids.collect::<Vec<_>>(), ["0", "één", "één", "2"]);
    assert_eq!(server.requests()[0].header("accept"), Some("text/event-stream"));

    smol::block_on(async {
        let events =
            okwire_smol::client().unwrap().get(server.url("/")).event_stream().await.unwrap();
        assert_eq!(
            events.map_ok(|event| event.data).try_collect::<Vec<_>>().await.unwrap(),
            blocking
        );
    });
}

#[test]
fn a_cut_stream_is_reopened_unless_that_would_repeat_a_write() {
    let server = RawServer::start(None, |peer| {
        peer.read_request()?;
        peer.send([CHUNKED, "9\r\ndata: a\n\n\r\n"].concat())
    });
    let mut events = client().post(server.url("/")).body("prompt").event_stream().unwrap();
    assert_eq!(events.recv().unwrap().unwrap().data, "a");
    assert!(matches!(events.recv().unwrap_err().kind(), ErrorKind::Peer(_)));
    assert_eq!((events.recv().unwrap(), server.heads().len()), (None, 1));

    assert_eq!(client().get(server.url("/")).event_stream().unwrap().take(2).flatten().count(), 2);

    let server = serve(|exchange| exchange.reply(200, &EVENTS, "data: a\n\n"));
    assert_eq!(client().post(server.url("/")).event_stream().unwrap().count(), 1);
}

#[test]
fn what_is_no_event_stream_is_refused_with_the_cause() {
    let server = serve(|exchange| match exchange.target() {
        "/page" => exchange.reply(200, &[("content-type", "text/html")], "<p>"),
        "/large" => exchange.reply(200, &EVENTS, "data: 0123456789\n".repeat(10)),
        _ => exchange.reply(503, &[], ""),
    });
    let error = client().get(server.url("/page")).event_stream().unwrap_err();
    assert!(error.to_string().contains("\"text/html\", not text/event-stream"), "{error}");
    let error = client().get(server.url("/")).event_stream().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Status(StatusCode::SERVICE_UNAVAILABLE));
    let small = EventStreamOptions::default().max_event_size(50);
    let mut events = client().get(server.url("/large")).event_stream_with(small).unwrap();
    assert_eq!(events.recv().unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_quiet_stream_holds_no_permit_and_outlives_the_clients_timeouts() {
    let gate = Gate::default();
    let speak = gate.clone();
    let server = serve(move |exchange| {
        exchange.start(200, &EVENTS);
        speak.wait();
        exchange.write("data: late\n\n");
        exchange.wait_for_hang_up();
    });
    let limit = Duration::from_secs(2);
    let client = builder().max_requests(1).idle_timeout(limit).deadline(limit).build().unwrap();
    let client: okwire::Client = client.into_mode();
    let once = || EventStreamOptions::default().reconnect(RetryPolicy::never());
    smol::block_on(async {
        let mut patient = client.get(server.url("/")).event_stream_with(once()).await.unwrap();
        let request = client.get(server.url("/")).idle_timeout(limit + limit / 10);
        let mut impatient = request.event_stream_with(once()).await.unwrap();
        assert_eq!(impatient.recv().await.unwrap_err().kind(), ErrorKind::Timeout(Timer::Idle));
        gate.open();
        assert_eq!(patient.next().await.unwrap().unwrap().data, "late");
    });
    eventually("dropping a stream closes it", || server.open_connections() == 0);
}

#[test]
fn a_large_event_does_not_make_later_ones_large() {
    let mut subscription = opened(EventStreamOptions::default());
    let mut input =
        format!("id: 1\r\ndata: {}\r\n\r\ndata: small\r\n\r\n", "x".repeat(1 << 20)).into();
    assert_eq!(subscription.decode(&mut input).unwrap().unwrap().data.len(), 1 << 20);
    let small = subscription.decode(&mut input).unwrap().unwrap();
    assert_eq!((&*small.data, small.id.as_deref()), ("small", Some("1")));
    assert!(small.data.capacity() <= 256);
}
