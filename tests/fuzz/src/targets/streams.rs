//! WebSocket frames and server-sent events.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use okwire_core::Time;
use okwire_core::event_stream::{EventStreamOptions, Subscription};
use okwire_core::websocket::{Handshake, Session, WebSocketOptions};
use sha1::{Digest, Sha1};

use crate::host::{Host, bare, get};
use crate::input::{cut, split, whole};

const LIMIT: usize = 1000;

/// The server's `Sec-WebSocket-Extensions`, a line break, and its frames.
pub fn websocket(input: &[u8]) {
    let (extensions, frames) = split(input, b'\n');
    let [at_once, in_pieces] = [whole(frames), cut(frames)].map(|pieces| {
        let (mut session, mut messages) = (open(extensions)?, Vec::new());
        for mut piece in pieces {
            messages.extend(std::iter::from_fn(|| session.handle_data(Time::ZERO, &mut piece)));
            assert!(piece.is_empty());
        }
        assert!(messages.iter().all(|message| message.as_bytes().len() <= LIMIT));
        session.handle_eof(None);
        Some((messages, session.outcome().unwrap().clone().ok()))
    });
    assert_eq!(at_once, in_pieces);
}

fn open(extensions: &[u8]) -> Option<Session> {
    let (mut request, options) = (get(), WebSocketOptions::default().max_message_size(LIMIT));
    request.options_mut().upgrade = Some(Arc::default());
    let handshake = Handshake::new(&mut request, options, [0; 32]).unwrap();
    let key = request.headers()["sec-websocket-key"].as_bytes();
    let proof = Sha1::digest([key, b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat());
    let head = format!(
        "HTTP/1.1 101 \r\nupgrade: websocket\r\nconnection: upgrade\r\n\
         sec-websocket-accept: {}\r\nsec-websocket-extensions: ",
        BASE64_STANDARD.encode(proof)
    );
    let mut host = Host::new(bare(|_| {}));
    host.start(request);
    host.receive(whole(&[head.as_bytes(), extensions, b"\r\n\r\n"].concat()));
    handshake.accept(Time::ZERO, host.last_call().response.as_ref()?).ok()
}

pub fn events(input: &[u8]) {
    let read = |pieces: Vec<Bytes>| {
        let options = EventStreamOptions::default().max_event_size(LIMIT);
        let (mut stream, mut events) = (Subscription::new(get(), options, 0), Vec::new());
        for mut piece in pieces {
            while let Some(event) = stream.decode(&mut piece).ok()? {
                // Each byte that is not UTF-8 becomes three.
                assert!(event.data.len().max(event.name.len()) <= 3 * LIMIT);
                events.push(event);
            }
        }
        Some((events, stream.request().headers().clone()))
    };
    assert_eq!(read(whole(input)), read(cut(input)));
}
