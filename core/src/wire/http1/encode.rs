//! Writes a request. The framing headers come from the body itself, never from the caller.

use std::io::Write;

use bytes::Bytes;
use http::header::{
    CONNECTION, CONTENT_LENGTH, EXPECT, HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING,
};

use crate::Request;
use crate::wire::outbox::Outbox;
use crate::wire::{Proxy, semantics};

/// What the head commits the exchange to.
pub(super) struct Plan {
    pub(super) chunked: bool,
    pub(super) keep_alive: bool,
    pub(super) expects_continue: bool,
}

/// A proxy that forwards the request is sent the whole URL (RFC 9112 §3.2.2).
pub(super) fn head(request: &Request, forwarder: Option<&Proxy>, out: &mut Vec<u8>) -> Plan {
    let (url, length) = (request.url(), request.content_length());
    let mut plan = Plan { chunked: length.is_none(), keep_alive: true, expects_continue: false };
    out.extend_from_slice(request.method().as_str().as_bytes());
    out.push(b' ');
    out.extend_from_slice(if forwarder.is_some() { url.as_str() } else { url.target() }.as_bytes());
    out.extend_from_slice(b" HTTP/1.1\r\n");
    field(out, "host", semantics::authority(request));
    let credentials =
        |proxy| request.headers().get(PROXY_AUTHORIZATION).or(Proxy::authorization(proxy));
    if let Some(credentials) = forwarder.and_then(credentials) {
        field(out, "proxy-authorization", credentials.as_bytes());
    }

    for (name, value) in request.headers_to_send() {
        match *name {
            HOST | CONTENT_LENGTH | PROXY_AUTHORIZATION | TRANSFER_ENCODING => continue,
            EXPECT if request.body().is_empty() => continue,
            EXPECT => plan.expects_continue |= semantics::lists(value, "100-continue"),
            CONNECTION => plan.keep_alive &= !semantics::lists(value, "close"),
            _ => {}
        }
        field(out, name.as_str(), value.as_bytes());
    }
    if let Some(length) = semantics::length_to_state(request) {
        write!(out, "content-length: {length}\r\n").expect("a Vec takes every write");
    } else if plan.chunked {
        field(out, "transfer-encoding", b"chunked");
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

pub(crate) fn field(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.reserve(name.len() + value.len() + 4);
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}
