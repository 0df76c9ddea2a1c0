//! Servers that break HTTP/2.

use std::cell::RefCell;

use okwire_core::exchange::Transport;
use okwire_core::{ErrorKind, PeerError, Progress};
use okwire_sim::http2::*;
use okwire_sim::ms;

use crate::{URL, seeded_http2, with_http2};

type Script = fn(&mut Server);

/// How the first call fails, and whether the next needs a new connection.
fn outcome(script: Script) -> (ErrorKind, bool) {
    let mut net = with_http2(serving(move |server, request| {
        if request.target == "/" { script(server) } else { site(server, request) }
    }));
    let (bad, good) = (net.fetch(URL), net.fetch("http://a.test/1"));
    assert_eq!((net.status(good), net.elapsed()), (200, ms(0)));
    let outcome = (net.error(bad).kind(), net.dials() > 1);
    net.assert_no_leaks();
    outcome
}

fn with_length(server: &mut Server, length: &str) {
    server.headers(0, &[(":status", "200"), ("content-length", length)]);
    server.data(END_STREAM, b"four");
}

#[test]
fn a_bad_response_fails_its_stream_and_no_more() {
    let cases: [(PeerError, Script); 12] = [
        (PeerError::MalformedHead, |server| server.headers(END_STREAM, &[("a", "b")])),
        (PeerError::MalformedHead, |server| server.headers(END_STREAM, &[(":status", "2x0")])),
        (PeerError::MalformedHead, |server| server.headers(0, &[(":status", "101")])),
        (PeerError::MalformedHead, |server| {
            server.headers(0, &[(":status", "200"), ("Upper", "b")])
        }),
        (PeerError::MalformedHead, |server| {
            server.headers(0, &[(":status", "200"), ("a", "b\r\nc: d")])
        }),
        (PeerError::Truncated, |server| with_length(server, "5")),
        (PeerError::AmbiguousLength, |server| with_length(server, "3")),
        (PeerError::AmbiguousLength, |server| with_length(server, "4, 5")),
        (PeerError::Http2, |server| server.data(0, b"no head")),
        (PeerError::Truncated, |server| {
            server.headers(0, &[(":status", "200")]);
            server.reset(0);
        }),
        (PeerError::HeadTooLarge, |server| {
            (0..9000).for_each(|_| server.headers(0, &[(":status", "103")]))
        }),
        // One entry of the table, named 100 times.
        (PeerError::HeadTooLarge, |server| {
            server.headers(0, &[(":status", "103"), ("bomb", &"x".repeat(3000))]);
            server.frame(HEADERS, END_HEADERS, 1, &[0xbe; 100]);
        }),
    ];
    for (number, (fault, script)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(script), (ErrorKind::Peer(fault), false), "case {number}");
    }
}

#[test]
fn floods_and_broken_frames_end_the_connection() {
    fn flood(server: &mut Server, kind: u8, stream: u32, payload: &[u8]) {
        (0..20_000).for_each(|_| server.frame(kind, 0, stream, payload));
    }
    let cases: [(PeerError, Script); 13] = [
        // A long name would be copied for each of these fields.
        (PeerError::HeadTooLarge, |server| {
            server.headers(0, &[(":status", "103"), (&"x".repeat(3000), "")]);
            server.frame(HEADERS, END_HEADERS, 1, &[0x0f, 0x2f, 0].repeat(20_000));
        }),
        (PeerError::Http2, |server| flood(server, PING, 0, &[0; 8])),
        (PeerError::Http2, |server| flood(server, SETTINGS, 0, &[])),
        (PeerError::Http2, |server| flood(server, WINDOW_UPDATE, 0, &[0, 0, 0, 1])),
        (PeerError::Http2, |server| {
            server.headers(0, &[(":status", "200")]);
            flood(server, DATA, 1, &[]);
        }),
        (PeerError::Http2, |server| {
            server.frame(HEADERS, 0, 1, &[0x88]);
            flood(server, CONTINUATION, 1, &[]);
        }),
        (PeerError::HeadTooLarge, |server| {
            server.frame(HEADERS, 0, 1, &[0x88]);
            flood(server, CONTINUATION, 1, &[0x8f; 100]);
        }),
        (PeerError::Http2, |server| server.frame(HEADERS, END_HEADERS, 1, &[0xff])),
        (PeerError::Http2, |server| server.frame(HEADERS, END_HEADERS, 3, &[0x88])),
        (PeerError::Http2, |server| server.frame(5, END_HEADERS, 1, &[0, 0, 0, 2])),
        (PeerError::Http2, |server| server.frame(WINDOW_UPDATE, 0, 0, &[0x7f, 0xff, 0xff, 0xff])),
        (PeerError::Http2, |server| server.data(0x08, &[9, 0])),
        (PeerError::Http2, |server| server.data(0, &[0; 70_000])),
    ];
    for (number, (fault, script)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(script), (ErrorKind::Peer(fault), true), "case {number}");
    }
}

#[test]
fn data_beyond_the_window_is_not_buffered() {
    let mut net = with_http2(serving(|server, _| {
        server.headers(0, &[(":status", "200")]);
        (0..100).for_each(|_| server.data(0, &[0; 16_384]));
    }));
    let call = net.get(URL);
    net.hold_body(call, true);
    net.run_until_idle();
    net.hold_body(call, false);
    assert_eq!(
        (net.error(call).kind(), net.record(call).body.len()),
        (ErrorKind::Peer(PeerError::Http2), 1 << 20)
    );
}

#[test]
fn random_frames_never_panic_hang_or_leak() {
    for seed in 0..3000 {
        let rng = RefCell::new(fastrand::Rng::with_seed(seed));
        let mut net = seeded_http2(
            seed,
            limited(2, move |server, _, _| {
                let rng = &mut *rng.borrow_mut();
                for _ in 0..3 {
                    let (kind, flags) =
                        (rng.u8(..11), rng.choice([0, 0, 1, 4, 5, 8, 0x24]).unwrap());
                    let length = if rng.u8(..5) == 0 {
                        rng.usize(..9)
                    } else {
                        [3, 1, 5, 4, 6, 4, 8, 8, 4, 1, 0][usize::from(kind)]
                    };
                    let payload = Vec::from_iter((0..length).map(|_| {
                        if kind == HEADERS {
                            0x88
                        } else {
                            rng.choice([0, 0, 0, 0, 1, 3, 4, 7, 0xff]).unwrap()
                        }
                    }));
                    let stream = if matches!(kind, SETTINGS | PING | GOAWAY) {
                        0
                    } else {
                        rng.choice([server.stream, server.stream, 1, 0]).unwrap()
                    };
                    server.frame(kind, flags, stream, &payload);
                }
            })
            .latency(ms(1)),
        );
        let calls = [net.get(URL), net.post(URL, pattern(70_000)), net.get(URL)];
        net.run_until_idle();
        assert!(calls.iter().all(|&call| net.record(call).result.is_some()));
        net.assert_no_leaks();
    }
}

#[test]
fn a_post_that_is_reported_unsent_does_not_leave_with_the_goaway() {
    let mut net = with_http2(serving(|server, _| server.frame(DATA, 0, 0, &[])).latency(ms(5)));
    net.get(URL);
    net.run_for(ms(19));
    let now = net.now();
    assert!(net.engine.transport_mut().open_batch(now));
    let call = net.post(URL, "x");
    net.run_for(ms(100));
    assert_eq!((net.error(call).progress(), net.seen().len()), (Progress::NotSent, 1));
}
