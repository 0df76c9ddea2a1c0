//! HTTP/2's header blocks, floods and windows.

use okwire::{Bytes, ErrorKind, PeerError, Result};
use okwire_testkit::{RawServer, eventually};

use crate::{LITTLE, assert_refused, builder, capped, fetch, flood};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const CONTINUATION: u8 = 9;
const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const STATUS_200: &[u8] = b"\x88";
const BROKEN: ErrorKind = ErrorKind::Peer(PeerError::Http2);

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
}

/// Reads up to the first request, and nothing after it.
fn endless(start: Vec<u8>, unit: Vec<u8>) -> RawServer {
    RawServer::start(None, move |peer| {
        peer.read_bytes(24)?;
        while let [_, high, low, kind, ..] = peer.read_bytes(9)?[..]
            && kind != HEADERS
        {
            peer.read_bytes(u16::from_be_bytes([high, low]).into())?;
        }
        peer.send([frame(SETTINGS, 0, 0, b""), start.clone()].concat())?;
        flood(peer, &unit)
    })
}

fn meet(start: Vec<u8>, unit: Vec<u8>) -> Result<Bytes> {
    fetch(&builder().http2_prior_knowledge().build()?, &endless(start, unit))
}

#[test]
fn header_blocks_without_end() {
    capped(LITTLE, || {
        // A field of 2,175 bytes enters the table. After that, one byte stands for it.
        let entry = [STATUS_200, b"\x40\x01a\x7f\x80\x10", &[b'a'; 2175]].concat();
        let bomb = [entry, vec![0xbe; 60_000]].concat();
        for (start, unit) in [
            (frame(HEADERS, 0, 1, STATUS_200), frame(CONTINUATION, 0, 1, &[0x90; 1000])),
            (Vec::new(), frame(HEADERS, END_HEADERS, 1, b"\x08\x03103")),
            (Vec::new(), frame(HEADERS, END_HEADERS, 1, &bomb)),
        ] {
            let too_large = ErrorKind::Peer(PeerError::HeadTooLarge);
            assert_refused(meet(start, unit), too_large, "max_head_size");
        }
    });
}

#[test]
fn frames_that_carry_nothing() {
    capped(LITTLE, || {
        let head = || frame(HEADERS, END_HEADERS, 1, STATUS_200);
        for (start, unit) in [
            (Vec::new(), frame(PING, 0, 0, &[0; 8])),
            (Vec::new(), frame(SETTINGS, 0, 0, b"")),
            (Vec::new(), frame(0xff, 0, 0, b"")),
            (frame(HEADERS, 0, 1, STATUS_200), frame(CONTINUATION, 0, 1, b"")),
            (head(), frame(DATA, 0, 1, b"")),
            (head(), frame(DATA, PADDED, 1, &[0])),
        ] {
            assert_refused(meet(start, unit), BROKEN, "floods");
        }
    });
}

#[test]
fn a_frame_of_the_greatest_length() {
    capped(LITTLE, || assert_refused(meet(Vec::new(), vec![0xff]), BROKEN, "a frame is too large"));
}

#[test]
fn a_body_that_ignores_its_window() {
    capped(LITTLE, || {
        let head = frame(HEADERS, END_HEADERS, 1, STATUS_200);
        let server = endless(head, frame(DATA, 0, 1, &[0; 16_000]));
        let client = builder().http2_prior_knowledge().build().unwrap();
        let unread = client.get(server.url("/")).send().unwrap();
        eventually("the stream is reset", || client.stats().connections.unwrap().idle == 1);
        assert_refused(unread.bytes(), BROKEN, "window");
    });
}
