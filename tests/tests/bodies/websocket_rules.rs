//! WebSocket's rules on exact bytes and a made-up clock.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use okwire::pipeline::{Context, Stage, Step};
use okwire::{Bytes, ErrorKind, Message, PeerError, Request, StatusCode, Time, WebSocketOptions};
use okwire_core::websocket::{Handshake, Session};
use sha1::{Digest, Sha1};

/// Accepts every handshake, with these headers in place of the proper ones.
struct Accept(Vec<(&'static str, &'static str)>);

impl Stage for Accept {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let key = cx.request().headers()["sec-websocket-key"].as_bytes();
        let proof = BASE64_STANDARD
            .encode(Sha1::digest([key, b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat()));
        let proper = [
            ("upgrade", "WebSocket"),
            ("connection", "keep-alive, Upgrade"),
            ("sec-websocket-accept", &proof),
        ];
        let mut response = okwire_core::Response::new(StatusCode::SWITCHING_PROTOCOLS);
        for &(name, value) in proper.iter().chain(&self.0) {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        Step::Respond(response)
    }
}

fn handshake(headers: &[(&'static str, &'static str)]) -> okwire::Result<Session> {
    thread_local!(static CLIENT: okwire_blocking::Client = crate::client());
    let mut request = Request::get("ws://a.test/")?;
    let options = WebSocketOptions::default().max_message_size(1000);
    let handshake = Handshake::new(&mut request, options, [1; 32])?;
    let client =
        CLIENT.with(|client| client.new_builder().stage(Accept(headers.into())).build())?;
    handshake.accept(Time::ZERO, client.new_call(request).execute()?.head())
}

fn open() -> Session {
    handshake(&[("sec-websocket-extensions", "permessage-deflate")]).unwrap()
}

fn at(seconds: u64) -> Time {
    Duration::from_secs(seconds).into()
}

fn feed(session: &mut Session, now: Time, bytes: &[u8]) -> Vec<Message> {
    let mut input = Bytes::copy_from_slice(bytes);
    std::iter::from_fn(|| session.handle_data(now, &mut input)).collect()
}

/// The first byte and the unmasked payload of each short frame that is due.
fn sent(session: &mut Session, now: Time) -> Vec<(u8, Vec<u8>)> {
    let (mut bytes, mut frames) = (session.poll_transmit(now).unwrap_or_default(), Vec::new());
    while !bytes.is_empty() {
        let frame = bytes.split_to(6 + usize::from(bytes[1] ^ 0x80));
        frames.push((
            frame[0],
            frame[6..].iter().zip(frame[2..6].iter().cycle()).map(|(a, b)| a ^ b).collect(),
        ));
    }
    frames
}

#[test]
fn a_wrong_handshake_is_refused() {
    for header in [
        ("upgrade", "h2c"),
        ("connection", "close"),
        ("sec-websocket-accept", "AAAAAAAAAAAAAAAAAAAAAAAAAAA="),
        ("sec-websocket-protocol", "unasked"),
        ("sec-websocket-extensions", "x-other"),
        ("sec-websocket-extensions", "permessage-deflate, permessage-deflate"),
        ("sec-websocket-extensions", "permessage-deflate; client_max_window_bits=16"),
        (
            "sec-websocket-extensions",
            "permessage-deflate; server_no_context_takeover; server_no_context_takeover",
        ),
    ] {
        let kind = handshake(&[header]).err().map(|error| error.kind());
        assert_eq!(kind, Some(ErrorKind::Peer(PeerError::WebSocket)), "{header:?}");
    }
    assert!(
        handshake(&[(
            "sec-websocket-extensions",
            "permessage-deflate;client_max_window_bits=\"10\""
        )])
        .is_ok()
    );
}

#[test]
fn frames_mean_the_same_however_they_are_cut() {
    // The compressed ones are RFC 7692 §7.2.3's ways to write "Hello".
    let bytes = [
        &b"\x01\x03Hel\x89\x02hi\x00\x00\x80\x7e\x00\x02lo"[..],
        b"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00",
        b"\xc1\x05\xf2\x00\x11\x00\x00",
        b"\x41\x03\xf2\x48\xcd\x8a\x00\x80\x04\xc9\xc9\x07\x00",
        b"\xc1\x08\xf3\x48\xcd\xc9\xc9\x07\x00\x00",
        b"\xc1\x0b\x00\x05\x00\xfa\xffHello\x00",
        b"\x81\x7f\0\0\0\0\0\0\0\x05Hello",
        b"\x88\x00\x81\x04late",
    ]
    .concat();
    for piece in 1..bytes.len() {
        let mut session = open();
        let messages: Vec<_> =
            bytes.chunks(piece).flat_map(|input| feed(&mut session, at(0), input)).collect();
        assert_eq!(messages, vec![Message::from("Hello"); 7], "pieces of {piece}");
        assert_eq!(sent(&mut session, at(0)), [(0x8a, b"hi".to_vec()), (0x88, Vec::new())]);
        assert_eq!(session.outcome().unwrap().as_ref().unwrap().code, 1005);
    }
}

#[test]
fn a_faulty_frame_fails_the_socket_with_its_code() {
    for (bytes, code) in [
        (&b"\x83\x00"[..], 1002u16),
        (b"\xa1\x00", 1002),
        (b"\x81\x80\0\0\0\0", 1002),
        (b"\x09\x00", 1002),
        (b"\x89\x7e\x00\x7e", 1002),
        (b"\xc9\x00", 1002),
        (b"\x80\x00", 1002),
        (b"\x01\x00\x81\x00", 1002),
        (b"\x88\x01\x03", 1002),
        (b"\x88\x02\x03\xed", 1002),
        (b"\xc1\x02\xff\xff", 1002),
        (b"\x81\x01\xff", 1007),
        (b"\x88\x03\x03\xe8\xff", 1007),
        (b"\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff", 1009),
        (b"\x02\x01a\x80\x7e\x03\xe8", 1009),
    ] {
        let mut session = open();
        assert_eq!(feed(&mut session, at(0), bytes), []);
        assert!(session.outcome().unwrap().is_err() && session.send(&"a".into()).is_err());
        assert_eq!(sent(&mut session, at(0)), [(0x88, code.to_be_bytes().into())], "{bytes:x?}");
    }
}

#[test]
fn noise_never_panics_or_passes_the_limit() {
    let starts = [0x00, 0x01, 0x02, 0x42, 0x80, 0x82, 0x88, 0x89, 0xc1, 0xc2];
    for seed in 0..3000 {
        let (mut rng, mut session) = (fastrand::Rng::with_seed(seed), open());
        while session.outcome().is_none() {
            let length = rng.u8(..40);
            let mut frame = vec![rng.choice(starts).unwrap(), length];
            frame.extend((0..length + rng.u8(..20) / 19).map(|_| rng.u8(..)));
            assert!(
                feed(&mut session, at(0), &frame)
                    .iter()
                    .all(|message| message.as_bytes().len() <= 1000)
            );
        }
    }
}

#[test]
fn a_flood_of_pings_cannot_grow_the_outbox() {
    let mut session = open();
    feed(&mut session, at(0), &[&b"\x89\x01a".repeat(100_000)[..], b"\x89\x01z"].concat());
    assert!(sent(&mut session, at(0)).len() < 10_000);
    assert_eq!(sent(&mut session, at(0)), [(0x8a, b"z".to_vec())]);
}

#[test]
fn silence_is_pinged_and_then_given_up() {
    let mut session = open();
    assert_eq!(session.poll_timeout(), Some(at(30)));
    session.handle_timeout(at(30));
    assert_eq!(sent(&mut session, at(30)), [(0x89, Vec::new())]);
    feed(&mut session, at(31), b"\x8a\x00");
    assert_eq!(session.poll_timeout(), Some(at(61)));

    // A ping behind a large message is not late while that message is moving.
    session.send(&(0..900_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>().into()).unwrap();
    session.handle_timeout(at(61));
    for now in [80, 100, 120] {
        session.handle_timeout(at(now));
        assert!(session.poll_transmit(at(now)).is_some());
    }
    assert_eq!((session.outcome().is_none(), session.poll_timeout()), (true, Some(at(150))));
    session.handle_timeout(at(150));
    assert!(session.is_gone() && session.refusal().is_timeout());
}

#[test]
fn a_close_waits_for_its_answer_but_not_for_ever() {
    let mut session = open();
    assert_eq!(session.close(at(0), 1005, "").unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(session.close(at(0), 1000, &"x".repeat(124)).unwrap_err().kind(), ErrorKind::Usage);
    session.close(at(1), 1000, "bye").unwrap();
    assert_eq!(sent(&mut session, at(1)), [(0x88, b"\x03\xe8bye".to_vec())]);
    assert_eq!(feed(&mut session, at(9), b"\x81\x04last"), ["last".into()]);
    session.handle_timeout(at(11));
    assert!(session.refusal().to_string().contains("close_timeout is 10s"));
}
