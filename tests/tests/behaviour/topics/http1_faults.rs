//! Malformed, cut and endless HTTP/1 replies: each is a typed error, and none passes as whole.

use PeerError::{AmbiguousLength, HeadTooLarge, MalformedChunk, MalformedHead, Truncated};

use super::prelude::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

#[apply(over_http1)]
fn a_malformed_reply_names_its_fault_and_loses_its_connection(setup: Setup) {
    let client = setup.client();
    let with = |fields: &str| format!("HTTP/1.1 200 OK\r\n{fields}\r\n\r\nok");
    for (reply, fault) in [
        ("SSH-2.0-OpenSSH_9.2\r\n".into(), MalformedHead),
        ("<html>no head</html>".into(), MalformedHead),
        ("HTTP/1.1 2000 OK\r\n\r\n".into(), MalformedHead),
        ("HTTP/1.1 OK\r\n\r\n".into(), MalformedHead),
        ("HTTP/1.1 042 Low\r\n\r\n".into(), MalformedHead),
        ("HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n".into(), MalformedHead),
        (with("Content-Length: 2\r\nContent-Length: 1"), AmbiguousLength),
        (with("Content-Length: 2, 1"), AmbiguousLength),
        (with("Content-Length: -2"), AmbiguousLength),
        (with("Content-Length: 0x2"), AmbiguousLength),
        (with("Content-Length: 99999999999999999999999"), AmbiguousLength),
        (format!("{CHUNKED}zz\r\nok\r\n0\r\n\r\n"), MalformedChunk),
        (format!("{CHUNKED}-2\r\nok\r\n0\r\n\r\n"), MalformedChunk),
        (format!("{CHUNKED}1\r\nok\r\n0\r\n\r\n"), MalformedChunk),
        (format!("{CHUNKED}10000000000000002\r\nok\r\n0\r\n\r\n"), MalformedChunk),
    ] {
        let server = setup.raw_server(always(reply.clone()));
        let error = client.get(server.url("/")).error();
        assert_eq!(error.kind(), ErrorKind::Peer(fault), "{reply:?}: {error}");
        assert_eq!(error.progress(), Progress::ResponseStarted, "{reply:?}");
        eventually("the client closes", || server.finished() == 1);
        assert_eq!(server.connections(), 1, "{reply:?}");
    }
}

#[apply(over_http1)]
fn a_reply_cut_at_any_byte_is_an_error(setup: Setup) {
    let client = setup.client();
    // Once the last chunk's size has come, no data can be missing.
    for reply in [OK.to_owned(), format!("{CHUNKED}2\r\nok\r\n1\r\n!\r\n0")] {
        let length = reply.len();
        let server = setup.raw_server(move |peer| then_close(&reply[..=peer.index()])(peer));
        for sent in 1..length {
            let error = client.get(server.url("/")).error();
            assert_eq!(error.kind(), ErrorKind::Peer(Truncated), "after {sent} bytes: {error}");
        }
    }
}

#[apply(over_http1)]
fn a_reset_does_not_end_a_body_that_has_no_length(setup: Setup) {
    let gate = Gate::default();
    let head_read = gate.clone();
    let server = setup.raw_server(move |peer| {
        then_close("HTTP/1.1 200 OK\r\n\r\nstart")(peer)?;
        head_read.wait();
        peer.reset()
    });
    let mut response = setup.client().get(server.url("/")).response();
    assert_eq!(response.chunk().wait().unwrap().unwrap(), "start");
    gate.open();
    for _every_read in 0..2 {
        assert_eq!(response.chunk().wait().unwrap_err().kind(), ErrorKind::Peer(Truncated));
    }
}

#[apply(over_http1)]
fn an_endless_reply_meets_a_limit(setup: Setup) {
    let client = setup.client();
    for (start, filler, fault) in [
        ("HTTP/1.1 200 ".to_owned(), "a", HeadTooLarge),
        ("HTTP/1.1 200 OK\r\nX-Long: ".into(), "a", HeadTooLarge),
        ("HTTP/1.1 200 OK\r\n".into(), "X-Many: a\r\n", HeadTooLarge),
        (String::new(), "HTTP/1.1 102 Processing\r\n\r\n", HeadTooLarge),
        (String::new(), "\r\n", HeadTooLarge),
        (format!("{CHUNKED}0\r\n"), "X-Trailer: a\r\n", HeadTooLarge),
        (format!("{CHUNKED}1;"), "a", MalformedChunk),
        (CHUNKED.into(), "0", MalformedChunk),
    ] {
        let script = then_close(start.clone());
        let server = setup.raw_server(move |peer| {
            script(peer)?;
            loop {
                peer.send(filler.repeat(4096))?;
            }
        });
        let error = client.get(server.url("/")).error();
        assert_eq!(error.kind(), ErrorKind::Peer(fault), "{start:?}, then {filler:?}: {error}");
    }
}

#[apply(once)]
fn a_huge_declared_length_reserves_nothing(setup: Setup) {
    let server =
        setup.raw_server(always("HTTP/1.1 200 OK\r\nContent-Length: 9000000000000000000\r\n\r\n"));
    assert_eq!(setup.client().get(server.url("/")).error().kind(), ErrorKind::TooLarge);
}
