use http::Method;
use okwire_core::{CallId, ErrorKind, PeerError, Progress};
use okwire_sim::{Act, Faults, Peer, Reply, Sim, Stream, ms, secs};

use crate::{URL, with_peer, with_replies};

/// Serves these bytes whole, byte by byte and at random cuts, and checks the call each time.
fn however_it_is_cut(bytes: &[u8], check: impl Fn(&mut Sim, CallId)) {
    for (seed, split) in
        [None, Some(1), Some(3), Some(7), Some(20), Some(20), Some(90)].into_iter().enumerate()
    {
        let mut net = Sim::seeded(seed as u64);
        net.host("a.test").address(Peer::scripted([Reply::raw(bytes.to_vec())
            .then(Act::Wait(secs(1)))
            .then(Act::Close)]));
        net.set_faults(Faults { split, ..Faults::default() });
        let call = net.fetch(URL);
        check(&mut net, call);
        net.assert_no_leaks();
    }
}

#[test]
fn reads_what_servers_really_send() {
    let many = format!("HTTP/1.1 200 OK\r\n{}content-length: 3\r\n\r\nabc", "x: y\r\n".repeat(300));
    for (bytes, keeps_connection) in [
        (&b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc"[..], true),
        (b"HTTP/1.1 200\nContent-Length : 3 \n\nabc", true),
        (b"\r\nHTTP/1.1 200 Gr\xfc\xdfe\r\nx: caf\xe9\r\nno colon\r\ncontent-length: 3, 3\r\n\r\nabc", true),
        (b"HTTP/1.1 102 Wait\r\n\r\nHTTP/1.1 103 Hints\r\nlink: </a>\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nabc", true),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1;x=y\r\na\r\n002 \nbc\n0\r\n\r\n", true),
        (b"HTTP/1.0 200 OK\r\nconnection: Keep-Alive\r\ncontent-length: 3\r\n\r\nabc", true),
        (many.as_bytes(), true),
        (b"HTTP/1.0 200 OK\r\ncontent-length: 3\r\n\r\nabc", false),
        (b"HTTP/1.1 200 OK\r\nconnection: x, close\r\ncontent-length: 3\r\n\r\nabc", false),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\ntransfer-encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n", false),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nabcHTTP/1.1 200 OK\r\n\r\n", false),
        (b"HTTP/1.1 200 OK\r\n\r\nabc", false),
    ] {
        however_it_is_cut(bytes, |net, call| {
            assert_eq!(net.text(call), "abc", "{}", bytes.escape_ascii());
            net.run_for(ms(1));
            assert_eq!(net.open_sockets() == 1, keeps_connection, "{}", bytes.escape_ascii());
        });
    }
}

#[test]
fn joins_folded_lines_and_reads_trailers() {
    however_it_is_cut(b"HTTP/1.1 200 OK\r\nx: a\r\n\t b\r\ntransfer-encoding: chunked\r\n\r\n0\r\nsum: 1\r\nsum: 2\r\n\r\n", |net, call| {
        assert_eq!(net.response(call).header(&"x".parse().unwrap()).unwrap(), b"a b");
        assert_eq!(net.response(call).headers()["x"], "a b");
        let trailers = net.record(call).result.clone().unwrap().unwrap().trailers.unwrap();
        assert_eq!(trailers.get_all("sum").iter().collect::<Vec<_>>(), ["1", "2"]);
    });
}

#[test]
fn refuses_what_is_cut_or_in_doubt() {
    use PeerError::*;
    let chunked =
        |rest: &str| format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{rest}");
    let with = |field: &str| format!("HTTP/1.1 200 OK\r\n{field}\r\n\r\nabc");
    for (text, expected) in [
        ("SSH-2.0-OpenSSH\r\n".into(), MalformedHead),
        ("HTTP/1.1 2000 OK\r\n\r\n".into(), MalformedHead),
        ("HTTP/1.1 101 Switching\r\n\r\n".into(), MalformedHead),
        ("HTTP/1.1 200 OK\r\nx: y".into(), Truncated),
        (with("content-length: 4"), Truncated),
        (with("content-length: 3\r\ncontent-length: 2"), AmbiguousLength),
        (with("content-length: +3"), AmbiguousLength),
        (with("content-length:"), AmbiguousLength),
        (with("content-length: 99999999999999999999999"), AmbiguousLength),
        (with("transfer-encoding: gzip, chunked"), AmbiguousLength),
        (chunked("3\r\nabc\r\n"), Truncated),
        (chunked("3\r\nabc\r\n0\r\n"), Truncated),
        (chunked("3\r\nabcd\r\n0\r\n\r\n"), MalformedChunk),
        (chunked("\r\n"), MalformedChunk),
        (chunked("-1\r\n"), MalformedChunk),
        (chunked("10000000000000000\r\n"), MalformedChunk),
        (chunked(&format!("1;{}", "x".repeat(5000))), MalformedChunk),
    ] {
        however_it_is_cut(text.as_bytes(), |net, call| {
            assert_eq!(net.error(call).kind(), ErrorKind::Peer(expected), "{text:.80?}")
        });
    }
}

#[test]
fn endless_heads_and_trailers_hit_the_limit() {
    let trailers = format!(
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\n{}",
        "x: y\r\n".repeat(50_000)
    );
    let long_value = format!("HTTP/1.1 200 OK\r\nx: {}", "y".repeat(300_000));
    let too_many = format!("HTTP/1.1 200 OK\r\n{}\r\n", "x:\n".repeat(80_000));
    for text in [
        trailers,
        long_value,
        too_many,
        "HTTP/1.1 102 Wait\r\n\r\n".repeat(20_000),
        "\r\n".repeat(200_000),
    ] {
        let mut net = with_replies([Reply::raw(text)]);
        let call = net.fetch(URL);
        assert_eq!(
            (net.error(call).kind(), net.elapsed()),
            (ErrorKind::Peer(PeerError::HeadTooLarge), ms(0))
        );
    }
}

#[test]
fn frames_request_bodies() {
    let mut net = with_replies([Reply::status(200)]);
    let stream = || Stream::default().then(ms(1), "ab").then(secs(100), vec![b'c'; 2 << 20]);
    net.post(URL, "");
    net.post(URL, stream().into_body(None, false));
    net.post(URL, stream().into_body(Some(2 + (2 << 20)), false));
    net.run_until_idle();
    let framing: Vec<_> =
        net.seen().iter().map(|seen| (seen.header("content-length"), seen.body.len())).collect();
    assert_eq!(framing.len(), 3);
    for expected in [(Some("0"), 0), (None, 2 + (2 << 20)), (Some("2097154"), 2 + (2 << 20))] {
        assert!(framing.contains(&expected), "{framing:?}");
    }
}

#[test]
fn a_body_that_fails_or_misses_its_length_never_arrives_whole() {
    let abc = || Stream::default().then(ms(1), "abc");
    for body in [
        abc().into_body(Some(4), true),
        abc().then(ms(1), "d").into_body(Some(3), true),
        abc().then_fail().into_body(None, true),
    ] {
        let mut net = with_replies([Reply::status(200)]);
        let call = net.post(URL, body);
        net.assert_no_leaks();
        assert_eq!(
            (net.error(call).kind(), net.seen().len(), net.dials()),
            (ErrorKind::Body, 0, 1)
        );
    }
}

#[test]
fn expect_waits_for_a_100_or_a_second() {
    let early = |text: &'static str| {
        Peer::handling_heads(move |_| Some(Reply::raw(text).after(ms(5))), |_| Reply::status(200))
    };
    for (text, status, body_sent_at) in [
        ("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n", 200, Some(ms(5))),
        ("HTTP/1.1 103 Hints\r\n\r\n", 200, Some(secs(1))),
        ("HTTP/1.1 401 No\r\ncontent-length: 0\r\n\r\n", 401, None),
    ] {
        let mut net = with_peer(early(text));
        let mut request = net.request(Method::PUT, URL);
        request.set_body("abc");
        request.headers_mut().insert("expect", "100-continue".parse().unwrap());
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!(
            (net.status(call), net.seen().first().map(|seen| seen.at)),
            (status, body_sent_at)
        );
        assert_eq!(net.open_sockets(), usize::from(status == 200));
    }
}

#[test]
fn an_early_refusal_stops_the_upload_and_an_early_success_does_not() {
    for (status, uploads) in [(413, 0), (200, 1)] {
        let mut net = with_peer(
            Peer::handling_heads(move |_| Some(Reply::status(status)), |_| Reply::nothing())
                .latency(ms(1)),
        );
        let call = net.post(URL, vec![0; 8 << 20]);
        net.assert_no_leaks();
        assert_eq!((net.status(call), net.seen().len()), (status, uploads));
    }
}

#[test]
fn a_wrong_content_length_header_is_refused_before_anything_is_sent() {
    let mut net = with_replies([Reply::status(200)]);
    let mut request = net.request(Method::POST, URL);
    request.set_body("abc");
    request.headers_mut().insert("content-length", 2.into());
    let call = net.start(request);
    net.run_until_idle();
    assert_eq!(
        (net.error(call).kind(), net.error(call).progress(), net.dials()),
        (ErrorKind::InvalidRequest, Progress::NotSent, 0)
    );
}
