//! HTTP/1 heads, trailers and chunk lines.

use okwire::{ErrorKind, PeerError};

use crate::{
    LITTLE, OK, answering, assert_refused, builder, capped, client, endless, fetch, reply,
};

const TOO_LARGE: ErrorKind = ErrorKind::Peer(PeerError::HeadTooLarge);
const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

#[test]
fn a_head_or_trailers_without_end() {
    capped(LITTLE, || {
        for (start, unit) in [
            ("", "\r\n"),
            ("", "HTTP/1.1 103 Early Hints\r\n\r\n"),
            ("HTTP/1.1 200 ", "a"),
            (OK, "a"),
            (OK, "a:\n"),
            ("HTTP/1.1 200 OK\r\na: b\r\n", " folded\r\n"),
            (&format!("{CHUNKED}0\r\n"), "a:\n"),
        ] {
            assert_refused(fetch(&client(), &endless(start, unit)), TOO_LARGE, "max_head_size");
        }
    });
}

#[test]
fn too_many_fields() {
    capped(LITTLE, || {
        let head = |count: usize| answering(move |_| reply(200, &"a:\n".repeat(count - 1), ""));
        fetch(&client(), &head(3000)).unwrap();
        assert_refused(fetch(&client(), &head(3001)), TOO_LARGE, "3,000");
    });
}

#[test]
fn a_chunk_line_without_end() {
    capped(LITTLE, || {
        for (start, unit) in [("", "0"), ("1;", "a")] {
            let outcome = fetch(&client(), &endless([CHUNKED, start].concat(), unit));
            assert_refused(outcome, ErrorKind::Peer(PeerError::MalformedChunk), "4 KiB");
        }
    });
}

#[test]
fn a_proxys_answer_without_end() {
    capped(LITTLE, || {
        for (start, unit) in [(OK, "a:\n"), ("", "HTTP/1.1 100 Continue\r\n\r\n")] {
            let proxy = endless(start, unit);
            let client = builder().proxy(proxy.url("")).build().unwrap();
            assert_refused(client.get("https://a.test/").send(), ErrorKind::Proxy, "max_head_size");
        }
    });
}
