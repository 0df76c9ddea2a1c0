//! HTTP/2 frames, with calls on streams 1, 3 and 5.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, EXPECT, HeaderValue};
use http::{Method, StatusCode};
use okwire_core::wire::Protocols;

use crate::host::{Host, Seen, bare, get};
use crate::input::{cut, whole};

const PREFACE_LENGTH: usize = 24;
const DATA: u8 = 0;
const WINDOW_UPDATE: u8 = 8;
const UPLOAD: &[u8] = &[0; 70_000];

/// The server's bytes as they are.
pub fn bytes(reply: &[u8]) {
    let [seen, in_pieces] = [whole(reply), cut(reply)].map(|pieces| {
        let mut host = connect();
        (0..2).for_each(|_| host.start(get()));
        host.receive(pieces);
        conclude(&mut host)
    });
    // A faulty `DATA` frame in pieces shows its start before its fault, so only then may they differ.
    for (seen, in_pieces) in seen.iter().zip(&in_pieces) {
        assert_eq!(seen.head, in_pieces.head);
        let is_bodiless = seen.head.as_ref().is_some_and(|(status, _)| {
            matches!(*status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED)
        });
        assert!(seen.body == in_pieces.body || is_bodiless);
    }
}

/// Frames in short form, so that a mutation seldom breaks the framing.
pub fn frames(input: &[u8]) {
    bytes(&spell_out(input).concat());
}

/// The same against a HEAD and two uploads, with time passing and more calls following.
pub fn upload(input: &[u8]) {
    let mut host = connect();
    for method in [Method::POST, Method::PUT, Method::HEAD] {
        let mut request = get();
        if method == Method::PUT {
            request.headers_mut().insert(EXPECT, HeaderValue::from_static("100-continue"));
        }
        request.set_body(if method == Method::HEAD { &[] } else { UPLOAD });
        request.set_method(method);
        host.start(request);
    }
    let mut window = 65_535;
    for frame in spell_out(input) {
        if let [_, _, 4, WINDOW_UPDATE, _, 0, 0, 0, 0, a, b, c, d] = frame[..] {
            window += u32::from_be_bytes([a & 0x7f, b, c, d]) as usize;
        }
        host.receive(vec![frame]);
        host.wait(Duration::from_millis(150));
        assert!(data_sent(&host.sent) <= window, "the client overran the connection's window");
    }
    host.start(get());
    conclude(&mut host);
}

fn connect() -> Host {
    let mut host = Host::new(bare(|wire| {
        (wire.protocols, wire.max_head_size) = (Protocols::Http2PriorKnowledge, 1000);
    }));
    host.start(get());
    host
}

fn conclude(host: &mut Host) -> Vec<Seen> {
    host.hang_up();
    let all = host.finish();
    for (index, seen) in all.iter().enumerate() {
        let response = host.calls[index].response.as_ref();
        if let Seen { head: Some((StatusCode::OK, headers)), body: Some((body, _)) } = seen
            && response.unwrap().request().unwrap().method() != Method::HEAD
            && let Some(Ok(length)) = headers.get(CONTENT_LENGTH).map(HeaderValue::to_str)
            && let Ok(length) = length.parse::<usize>()
        {
            assert_eq!(body.len(), length);
        }
    }
    all
}

/// Each frame is given as a byte each of length, kind, flags and stream, and then its payload.
fn spell_out(mut input: &[u8]) -> Vec<Bytes> {
    let mut frames = Vec::new();
    while let [length, kind, flags, stream, rest @ ..] = input {
        let payload;
        (payload, input) = rest.split_at(rest.len().min((*length).into()));
        let header = [0, 0, payload.len() as u8, *kind, *flags, 0, 0, 0, *stream];
        frames.push([&header, payload].concat().into());
    }
    frames
}

/// How much the first connection's `DATA` frames hold. All that it sent must be whole frames.
fn data_sent(sent: &[u8]) -> usize {
    let (mut rest, mut total) = (&sent[PREFACE_LENGTH..], 0);
    while !rest.is_empty() && !rest.starts_with(&sent[..PREFACE_LENGTH]) {
        let length = u32::from_be_bytes([0, rest[0], rest[1], rest[2]]) as usize;
        total += if rest[3] == DATA { length } else { 0 };
        rest = &rest[9 + length..];
    }
    total
}
