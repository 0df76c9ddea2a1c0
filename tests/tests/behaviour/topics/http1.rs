//! HTTP/1 as servers really send it, and the bytes that we send them.

use super::prelude::*;

/// Replies that all mean "ok", after which the connection can be used again.
const REUSABLE: &[&[u8]] = &[
    b"HTTP/1.1 200 Tr\xE8s bien\r\nX-Name: caf\xE9\r\nContent-Length: 2\r\n\r\nok",
    b"HTTP/1.1 200\r\ncontent-length:2\r\n\r\nok",
    b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
    b"HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\nX-Spaced : c\r\nContent-Length: 2 \r\n\r\nok",
    b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2, 2\r\n\r\nok",
    b"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nok",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n\
      HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n01;a=\"b\"\r\no\r\n1 \r\nk\r\n0\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 1\r\n\r\n",
];

#[apply(over_http1)]
fn plain_meanings_are_read_whole_or_a_byte_at_a_time(setup: Setup) {
    let client = setup.client();
    for reply in REUSABLE {
        let server = setup.raw_server(move |peer| {
            then_close(reply)(peer)?;
            peer.read_request()?;
            peer.trickle(reply, Duration::from_micros(100))
        });
        for _ in 0..2 {
            let response = client.get(server.url("/")).response();
            assert!(response.status() == 200 && !response.headers().contains_key("link"));
            assert_eq!(response.text().wait().unwrap(), "ok", "{}", reply.escape_ascii());
        }
        assert_eq!(server.connections(), 1, "{}", reply.escape_ascii());
    }
}

#[apply(once)]
fn header_values_keep_their_bytes(setup: Setup) {
    let (latin, folded) =
        (setup.raw_server(always(REUSABLE[0])), setup.raw_server(always(REUSABLE[3])));
    let client = setup.client();
    assert_eq!(client.get(latin.url("/")).response().headers()["x-name"].as_bytes(), b"caf\xE9");
    assert_eq!(client.get(folded.url("/")).response().headers()["x-folded"], "a b");
}

#[apply(once)]
fn a_large_head_within_the_limit_is_read(setup: Setup) {
    let fields: String = (0..1000).map(|index| format!("X-{index}: {:200}.\r\n", 0)).collect();
    let server = setup.raw_server(then_close(format!("HTTP/1.1 200 OK\r\n{fields}\r\n")));
    assert_eq!(setup.client().get(server.url("/")).response().headers().len(), 1000);
}

#[apply(over_http1)]
fn a_body_with_no_length_ends_with_the_connection(setup: Setup) {
    let server = setup.raw_server(then_close("HTTP/1.0 200 OK\r\n\r\nall of it"));
    assert_eq!(setup.client().get(server.url("/")).text(), "all of it");
}

#[apply(over_http1)]
fn a_connection_in_doubt_is_not_used_again(setup: Setup) {
    let client = setup.client();
    for reply in [
        "HTTP/1.1 200 OK\r\nConnection: x-a, Close\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno",
    ] {
        let server = setup.raw_server(always(reply));
        assert_eq!([(); 2].map(|()| client.post(server.url("/")).text()), ["ok", "ok"]);
        assert_eq!(server.connections(), 2, "{reply:?}");
    }
    let server = setup.raw_server(always(OK));
    client.get(server.url("/")).header("connection", "close").text();
    eventually("the client closes, as it said it would", || server.finished() == 1);
}

#[apply(over_http1)]
fn some_replies_have_no_body_whatever_their_headers_say(setup: Setup) {
    let client = setup.client();
    for (method, reply) in [
        (Method::HEAD, "HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n"),
        (
            Method::HEAD,
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Encoding: gzip\r\n\r\n",
        ),
        (Method::GET, "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"),
        (Method::GET, "HTTP/1.1 204 No Content\r\n\r\n"),
    ] {
        let server = setup.raw_server(always(reply));
        assert_eq!(
            [(); 2].map(|()| client.request(method.clone(), server.url("/")).text()),
            ["", ""]
        );
        assert_eq!(server.connections(), 1, "{reply:?}");
    }
}

#[apply(over_http1)]
fn a_stream_is_chunked_and_an_empty_part_does_not_end_it(setup: Setup) {
    let (server, client) = (setup.raw_server(always(OK)), setup.client());
    client.post(server.url("/a?b")).body(one_shot(&["", "0123456789", ""])).text();
    client.post(server.url("/empty")).text();

    let [chunked, empty] = &server.heads()[..] else { panic!("two requests were sent") };
    assert!(chunked.starts_with(&format!("POST /a?b HTTP/1.1\r\nhost: {}\r\n", server.address())));
    assert!(chunked.contains("transfer-encoding: chunked") && !chunked.contains("content-length"));
    assert!(empty.contains("content-length: 0\r\n"));
    let sent = String::from_utf8(server.received().concat()).unwrap();
    assert_eq!(sent, format!("{chunked}a\r\n0123456789\r\n0\r\n\r\n{empty}"));
}

fn expecting(setup: Setup, server: &RawServer) -> RequestBuilder {
    setup.client().post(server.url("/")).header("expect", "100-continue").body("payload")
}

#[apply(over_http1)]
fn expect_sends_the_body_on_a_100_or_after_a_silence(setup: Setup) {
    for interim in ["HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n", ""] {
        let server = setup.raw_server(move |peer| {
            let head = peer.read_head()?;
            peer.send(interim)?;
            peer.read_body(&head)?;
            peer.send(OK)
        });
        let began = Instant::now();
        assert_eq!(expecting(setup, &server).text(), "ok");
        assert!(server.received()[0].ends_with(b"\r\n\r\npayload"));
        assert!(!interim.is_empty() || began.elapsed() >= Duration::from_secs(1));
    }
}

#[apply(over_http1)]
fn expect_keeps_the_body_back_from_a_refusal(setup: Setup) {
    let server = setup.raw_server(|peer| {
        peer.read_head()?;
        peer.send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")?;
        peer.wait_for_close()
    });
    let began = Instant::now();
    assert_eq!(expecting(setup, &server).response().status(), 401);
    let was_in_time = began.elapsed() < Duration::from_secs(1);
    eventually("the connection is closed", || server.finished() == 1);
    assert!(!was_in_time || server.received()[0] == server.heads()[0].as_bytes());
}

#[apply(over_http1)]
fn a_413_during_a_large_upload_is_the_answer(setup: Setup) {
    const REFUSAL: &str =
        "HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno";
    let endings: [fn(&mut Peer) -> io::Result<()>; 3] = [|_| Ok(()), Peer::reset, Peer::freeze];
    let client = setup.client();
    for ending in endings {
        let server = setup.raw_server(move |peer| {
            peer.read_head()?;
            peer.read_bytes(100_000)?;
            peer.send(REFUSAL)?;
            ending(peer)
        });
        for body in [Body::from(vec![0; 100 * MIB]), Body::from_reader(io::repeat(0))] {
            let response = client.post(server.url("/")).body(body).response();
            assert_eq!(response.status(), 413);
            assert_eq!(response.text().wait().unwrap(), "no");
        }
    }
}

#[apply(over_http1)]
fn an_early_success_does_not_cut_the_upload_short(setup: Setup) {
    let server = setup.raw_server(|peer| {
        let head = peer.read_head()?;
        peer.send(OK)?;
        peer.read_body(&head).map(drop)
    });
    assert_eq!(setup.client().put(server.url("/")).body(pattern(16 * MIB)).text(), "ok");
    eventually("the server has read it all", || server.finished() == 1);
    assert!(server.received()[0].ends_with(&pattern(16 * MIB)));
}

#[apply(over_http1)]
fn a_few_bytes_after_a_burst_reach_the_reader_without_the_rest(setup: Setup) {
    let (burst, gate) = (MIB, Gate::default());
    let server = setup.raw_server({
        let gate = gate.clone();
        move |peer| {
            peer.read_request()?;
            peer.send(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 2 * burst))?;
            peer.send(pattern(burst))?;
            peer.trickle("abc", Duration::from_millis(1))?;
            gate.wait();
            peer.send(pattern(burst - 3))?;
            peer.read_request()?;
            peer.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        }
    });
    let client = setup.client();
    let (mut response, mut read) = (client.get(server.url("/")).response(), Vec::new());
    while read.len() < burst + 3 {
        read.extend(response.chunk().wait().unwrap().unwrap());
    }
    assert!(read.ends_with(b"abc"));
    gate.open();
    assert_eq!(response.bytes().wait().unwrap().len(), burst - 3);
    assert_eq!(client.get(server.url("/")).response().text().wait().unwrap(), "ok");
    assert_eq!(server.connections(), 1);
}
