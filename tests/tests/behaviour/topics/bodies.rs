//! Bodies of every kind, streamed both ways at the slower side's pace.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::prelude::*;

#[apply(everywhere)]
fn every_kind_of_body_arrives_whole(setup: Setup) {
    let (server, client, site) = (setup.server(echo_body), setup.client(), Site::default());
    for length in [0, 1, MIB + 1] {
        let data = pattern(length);
        let parts: Vec<_> = data.chunks(10_000).map(|part| io::Result::Ok(part.to_vec())).collect();
        let reader = || Body::from_reader(io::Cursor::new(data.clone()));
        for (kind, body, is_sized) in [
            ("bytes", Body::from(data.clone()), true),
            ("file", Body::file(site.write("upload", &data)).unwrap(), true),
            ("reader", reader(), false),
            ("sized reader", reader().with_length(length as u64), true),
            ("async reader", Body::from_async_read(futures::io::Cursor::new(data.clone())), false),
            ("stream", Body::from_stream(futures::stream::iter(parts)), false),
        ] {
            let response = client.post(server.url("/")).body(body).response();
            assert!(response.bytes().wait().unwrap() == data, "{kind} of {length}");
            let received = server.requests().pop().unwrap();
            let declared = received.header("content-length").map(|text| text.parse().unwrap());
            assert_eq!(declared, is_sized.then_some(length), "{kind} of {length}");
        }
    }
    assert_eq!(server.connections(), 1);
}

#[apply(everywhere)]
fn a_response_is_read_while_the_request_is_still_being_written(setup: Setup) {
    let server = setup.server(|exchange| {
        exchange.start(200, &[]);
        while let Some(part) = exchange.read() {
            exchange.write(part);
        }
    });
    let (sender, parts) = futures::channel::mpsc::unbounded::<io::Result<&str>>();
    let request = setup.client().post(server.url("/")).body(Body::from_stream(parts));
    let mut response = request.response();
    for part in ["a", "b", "c"] {
        sender.unbounded_send(Ok(part)).unwrap();
        assert_eq!(response.chunk().wait().unwrap().unwrap(), part);
    }
    drop(sender);
    assert_eq!(response.chunk().wait().unwrap(), None);
}

#[apply(everywhere)]
fn a_response_body_can_be_the_next_request_body(setup: Setup) {
    let source = setup.server(|exchange| exchange.ok(pattern(3 * MIB)));
    let (sink, client) = (setup.server(echo_body), setup.client());
    let download = client.get(source.url("/")).response().into_body();
    let response = client.put(sink.url("/")).body(download).response();
    assert!(response.bytes().wait().unwrap() == pattern(3 * MIB));
}

/// More than any kernel's socket buffers hold, and far less than an unchecked producer makes.
const BUFFERS: usize = 64 * MIB;

/// Waits until a producer has begun and then come to a stop, and returns how much it made.
fn level_off(made: &AtomicUsize) -> usize {
    let mut before = 0;
    loop {
        thread::sleep(2 * SHORT);
        let now = made.load(SeqCst);
        assert!(now < BUFFERS, "nothing holds the producer back");
        if now > 0 && now == before {
            return now;
        }
        before = now;
    }
}

#[apply(everywhere)]
fn a_download_goes_no_faster_than_its_reader(setup: Setup) {
    let made = Arc::new(AtomicUsize::new(0));
    let counter = made.clone();
    let server = setup.server(move |exchange| {
        exchange.start(200, &[]);
        while exchange.write([0; 1 << 16]) {
            counter.fetch_add(1 << 16, SeqCst);
        }
    });
    let mut response = setup.client().get(server.url("/")).response();
    let (paused_at, mut read) = (level_off(&made), 0);
    while read < paused_at + MIB {
        read += response.chunk().wait().unwrap().unwrap().len();
    }
}

#[apply(everywhere)]
fn an_upload_goes_no_faster_than_the_server(setup: Setup) {
    let (made, gate) = (Arc::new(AtomicUsize::new(0)), Gate::default());
    let (counter, finished) = (made.clone(), gate.clone());
    let parts = std::iter::repeat_n([0; 1 << 16], 2 * (BUFFERS >> 16)).map(move |part| {
        counter.fetch_add(part.len(), SeqCst);
        io::Result::Ok(part.to_vec())
    });
    let body =
        Body::from_stream(futures::stream::iter(parts.take_while(move |_| !finished.is_open())));
    let server = setup.server(held_at(&gate));
    let finish = start(&Arc::new(setup.client().post(server.url("/held")).body(body).call()));
    level_off(&made);
    gate.open();
    assert_eq!(read(finish()).unwrap(), "/held");
    assert!(server.requests()[0].body.len() >= made.load(SeqCst) - (1 << 16));
}

#[apply(everywhere)]
fn a_failing_source_never_looks_like_a_whole_request(setup: Setup) {
    let done = Log::default();
    let log = done.clone();
    let server = setup.server(move |exchange| {
        echo_body(exchange);
        log.push(());
    });
    let (sender, parts) = futures::channel::mpsc::unbounded();
    sender.unbounded_send(Ok("start")).unwrap();
    let request = setup.client().put(server.url("/")).body(Body::from_stream(parts));
    let finish = start(&Arc::new(request.call()));
    server.wait_for_requests(1);
    sender.unbounded_send(Err(io::Error::other("the disk failed"))).unwrap();

    let error = finish().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Body);
    assert_mentions(&error, "the disk failed");
    done.take(1);
    assert!(!server.requests()[0].complete);
}

#[apply(everywhere)]
fn a_body_that_is_not_of_its_declared_length_fails(setup: Setup) {
    let (server, client) = (setup.server(echo_body), setup.client());
    for declared in [2, 3, 7] {
        let body = one_shot(&["abc", "def"]).with_length(declared);
        let error = client.post(server.url("/")).body(body).error();
        assert_eq!(error.kind(), ErrorKind::Body, "{declared}: {error}");
    }
    assert!(server.requests().iter().all(|request| !request.complete));
}

#[apply(once)]
fn a_missing_file_is_named(_: Setup) {
    let error = Body::file(Site::default().directory().join("absent.bin")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Body);
    assert_mentions(&error, "absent.bin");
}

#[apply(everywhere)]
fn trailers_follow_the_body(setup: Setup) {
    let server = setup.server(|exchange| {
        exchange.start(200, &[("trailer", "x-sum")]);
        exchange.write("body");
        exchange.write_trailers(&[("x-sum", "42")]);
    });
    let mut response = setup.client().get(server.url("/")).header("te", "trailers").response();
    assert_eq!(response.buffer().wait().unwrap(), "body");
    assert_eq!(response.trailers().unwrap()["x-sum"], "42");
    assert_eq!(response.text().wait().unwrap(), "body");
}

#[apply(everywhere)]
fn collecting_has_a_limit_and_streaming_has_none(setup: Setup) {
    let server = setup.server(|exchange| match exchange.target() {
        "/fits" => exchange.ok([b'a'; 1000]),
        "/declared" => exchange.ok([b'a'; 1001]),
        _ => {
            exchange.start(200, &[]);
            while exchange.write([b'a'; 600]) {}
        }
    });
    let client = setup.builder().max_body_size(1000).build().unwrap();
    assert_eq!(client.get(server.url("/fits")).text().len(), 1000);
    for path in ["/declared", "/endless"] {
        let error = client.get(server.url(path)).error();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
        assert_mentions(&error, "max_body_size");
    }
    let (mut response, mut read) = (client.get(server.url("/endless")).response(), 0);
    while read < 10_000 {
        read += response.chunk().wait().unwrap().unwrap().len();
    }
}
