//! Writes a request. The framing headers come from the body itself, never from the caller.

use std::io::Write;

use bytes::Bytes;
use http::Method;
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TRANSFER_ENCODING};

use crate::Request;
use crate::message::headers;
use crate::wire::outbox::Outbox;

/// What the head commits the exchange to.
pub(super) struct Plan {
    pub(super) chunked: bool,
    pub(super) keep_alive: bool,
    pub(super) expects_continue: bool,
}

pub(super) fn head(request: &Request, out: &mut Vec<u8>) -> Plan {
    let (url, length) = (request.url(), request.content_length());
    let mut plan = Plan { chunked: length.is_none(), keep_alive: true, expects_continue: false };
    out.extend_from_slice(request.method().as_str().as_bytes());
    out.push(b' ');
    out.extend_from_slice(url.target().as_bytes());
    out.extend_from_slice(b" HTTP/1.1\r\n");
    field(
        out,
        "host",
        request.headers().get(HOST).map_or(url.authority().as_bytes(), |host| host.as_bytes()),
    );

    for (name, value) in request.headers_to_send() {
        let has = |token: &[u8]| {
            headers::items(value.as_bytes()).any(|item| item.eq_ignore_ascii_case(token))
        };
        match *name {
            HOST | CONTENT_LENGTH | TRANSFER_ENCODING => continue,
            EXPECT if request.body().is_empty() => continue,
            EXPECT => plan.expects_continue |= has(b"100-continue"),
            CONNECTION => plan.keep_alive &= !has(b"close"),
            _ => {}
        }
        field(out, name.as_str(), value.as_bytes());
    }
    // RFC 9110 §8.6: a length of 0 is stated only where the method gives a body a meaning.
    let expects_body = || {
        !matches!(
            *request.method(),
            Method::GET | Method::HEAD | Method::DELETE | Method::OPTIONS | Method::TRACE
        )
    };
    match length {
        Some(0) if !expects_body() && !request.headers().contains_key(CONTENT_LENGTH) => {}
        Some(length) => {
            write!(out, "content-length: {length}\r\n").expect("a Vec takes every write")
        }
        None => field(out, "transfer-encoding", b"chunked"),
    }
    out.extend_from_slice(b"\r\n");
    plan
}

pub(super) fn body(data: Bytes, last: bool, chunked: bool, outbox: &mut Outbox) {
    if !chunked {
        return outbox.push(data);
    }
    if !data.is_empty() {
        write!(outbox.tail(), "{:x}\r\n", data.len()).expect("a Vec takes every write");
        outbox.push(data);
        outbox.tail().extend_from_slice(b"\r\n");
    }
    if last {
        outbox.tail().extend_from_slice(b"0\r\n\r\n");
    }
}

fn field(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.reserve(name.len() + value.len() + 4);
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}
