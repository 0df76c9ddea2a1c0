//! An open WebSocket: messages, pings and the closing handshake.
//!
//! ```text
//! Open ──close()──→ Closing ──the server's Close──→ Closed ──its end, or a timeout──→ Gone
//!   └── the server's Close, which is echoed; a fault ──┘
//! ```

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use chacha20::ChaCha12Rng;
use chacha20::rand_core::Rng;

use super::deflate::Deflater;
use super::frame::{self, MAX_CONTROL_PAYLOAD, Opcode};
use super::inbound::{Inbound, Incoming};
use super::{Close, Fault, Message, WebSocketOptions};
use crate::{Error, ErrorKind, PeerError, Progress, Time, Timer, Url};

/// With this much waiting to be transmitted, the sender should wait.
const FULL_BACKLOG: usize = 64 << 10;
/// A large message leaves in pieces, so that its progress shows.
const MAX_TRANSMIT: usize = 512 << 10;
const NO_CODE: u16 = 1005;

/// The state of one WebSocket. After any input, [`Self::poll_transmit`] as far as there is room, and
/// arrange to call [`Self::handle_timeout`] at [`Self::poll_timeout`].
pub struct Session {
    url: Url,
    phase: Phase,
    outcome: Option<Result<Close, Error>>,
    inbound: Inbound,
    outbox: BytesMut,
    /// The latest ping that came while the outbox was full. Only that one is owed a pong (§5.5.3).
    unanswered: Option<Vec<u8>>,
    deflater: Option<Deflater>,
    rng: ChaCha12Rng,
    /// When the wait of the phase began.
    since: Time,
    max_message_size: usize,
    ping_interval: Duration,
    close_timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Open, with a ping out. This many bytes of the outbox are the ping or ahead of it.
    Pinged {
        ahead: usize,
    },
    Closing,
    Closed,
    Gone,
}

impl Session {
    pub(super) fn new(
        now: Time,
        url: Url,
        options: &WebSocketOptions,
        deflater: Option<Deflater>,
        rng: ChaCha12Rng,
    ) -> Self {
        Self {
            url,
            phase: Phase::Open,
            outcome: None,
            inbound: Inbound::new(options.max_message_size, deflater.is_some()),
            outbox: BytesMut::new(),
            unanswered: None,
            deflater,
            rng,
            since: now,
            max_message_size: options.max_message_size,
            ping_interval: options
                .ping_interval
                .filter(|it| !it.is_zero())
                .unwrap_or(Duration::MAX),
            close_timeout: options.close_timeout,
        }
    }

    /// Queues a message. The queue has no limit of its own: mind [`Self::is_full`].
    pub fn send(&mut self, message: &Message) -> Result<(), Error> {
        if !self.is_open() {
            return Err(self.refusal());
        }
        let opcode = if message.as_text().is_some() { Opcode::Text } else { Opcode::Binary };
        match self.deflater.as_mut().and_then(|deflater| deflater.compress(message.as_bytes())) {
            Some(compressed) => self.queue(opcode, true, &compressed),
            None => self.queue(opcode, false, message.as_bytes()),
        }
        Ok(())
    }

    /// Begins the closing handshake, unless it has begun. Messages may come until the server answers.
    pub fn close(&mut self, now: Time, code: u16, reason: &str) -> Result<(), Error> {
        if !may_be_sent(code) || reason.len() > MAX_CONTROL_PAYLOAD - 2 {
            let rule = "a close takes a code of 1000-1003, 1007-1014 or 3000-4999, and a reason of at most 123 bytes";
            return Err(Error::new(ErrorKind::Usage, rule));
        }
        self.say_goodbye(now, &[&code.to_be_bytes(), reason.as_bytes()].concat());
        Ok(())
    }

    /// Consumes `input` up to the end of the next message.
    pub fn handle_data(&mut self, now: Time, input: &mut Bytes) -> Option<Message> {
        if self.is_open() && !input.is_empty() {
            (self.phase, self.since) = (Phase::Open, self.since.max(now));
        }
        while self.outcome.is_none() {
            match self.inbound.decode(input) {
                Ok(None) => return None,
                Ok(Some(Incoming::Message(message))) => return Some(message),
                Ok(Some(Incoming::Control(Opcode::Ping, payload))) => {
                    self.unanswered = Some(payload);
                    self.answer_ping();
                }
                Ok(Some(Incoming::Control(Opcode::Close, payload))) => match read_close(&payload) {
                    Ok(close) => {
                        self.conclude(now, payload.get(..2).unwrap_or_default(), Ok(close))
                    }
                    Err(fault) => self.reject(now, fault),
                },
                Ok(Some(Incoming::Control(..))) => {}
                Err(fault) => self.reject(now, fault),
            }
        }
        input.clear();
        None
    }

    /// The connection has ended, with this error if it did not end properly.
    pub fn handle_eof(&mut self, error: Option<Error>) {
        let lost =
            Error::new(ErrorKind::ConnectionLost, "the WebSocket ended without a close frame");
        self.abandon(match error {
            Some(error) if matches!(error.kind(), ErrorKind::Peer(PeerError::Truncated)) => lost,
            error => error.unwrap_or(lost),
        });
    }

    /// The host has not been reading, so the server is not to blame for its silence so far.
    pub fn handle_pause(&mut self, now: Time) {
        self.since = now;
    }

    /// Pings, or gives up, if it is time. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Time) {
        let timeout = |what, limit: Duration| {
            Error::new(
                ErrorKind::Timeout(Timer::Idle),
                format!("timed out waiting for {what} is {limit:?}"),
            )
        };
        match self.phase {
            _ if self.poll_timeout().is_none_or(|due| now < due) => {}
            Phase::Open => {
                self.queue(Opcode::Ping, false, b"");
                (self.phase, self.since) = (Phase::Pinged { ahead: self.outbox.len() }, now);
            }
            Phase::Pinged { .. } => {
                self.abandon(timeout("a pong: ping_interval", self.ping_interval))
            }
            _ => self.abandon(timeout("the server to close: close_timeout", self.close_timeout)),
        }
    }

    /// When to call [`Self::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Time> {
        match self.phase {
            Phase::Open | Phase::Pinged { .. } => (self.since + self.ping_interval).finite(),
            Phase::Closing | Phase::Closed => (self.since + self.close_timeout).finite(),
            Phase::Gone => None,
        }
    }

    /// The next bytes to send.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Bytes> {
        let bytes = match self.outbox.len() {
            0 => return None,
            1..=MAX_TRANSMIT => std::mem::take(&mut self.outbox),
            _ => self.outbox.split_to(MAX_TRANSMIT / 2),
        };
        // The server cannot answer what has not left yet.
        match &mut self.phase {
            Phase::Open | Phase::Pinged { ahead: 0 } => {}
            Phase::Pinged { ahead } => {
                (*ahead, self.since) = (ahead.saturating_sub(bytes.len()), now)
            }
            _ => self.since = now,
        }
        self.answer_ping();
        Some(bytes.freeze())
    }

    /// Whether there is nothing to transmit.
    pub fn is_flushed(&self) -> bool {
        self.outbox.is_empty()
    }

    /// Whether the sender should wait before the next message.
    pub fn is_full(&self) -> bool {
        self.outbox.len() >= FULL_BACKLOG
    }

    /// How it ended: with the server's close, or with an error. No message follows this.
    pub fn outcome(&self) -> Option<&Result<Close, Error>> {
        self.outcome.as_ref()
    }

    /// Whether the connection has no more use.
    pub fn is_gone(&self) -> bool {
        self.phase == Phase::Gone
    }

    /// Why a message cannot be sent any more.
    pub fn refusal(&self) -> Error {
        let closed = |message| self.blame(Error::new(ErrorKind::ConnectionLost, message));
        match &self.outcome {
            Some(Err(error)) => error.clone(),
            Some(Ok(Close { code, .. })) => {
                closed(format!("the WebSocket was closed with code {code}"))
            }
            None => closed("the WebSocket is closing".into()),
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Pinged { .. })
    }

    fn queue(&mut self, opcode: Opcode, is_compressed: bool, payload: &[u8]) {
        frame::encode(
            opcode,
            is_compressed,
            payload,
            self.rng.next_u32().to_ne_bytes(),
            &mut self.outbox,
        );
    }

    fn answer_ping(&mut self) {
        if self.is_open()
            && !self.is_full()
            && let Some(payload) = self.unanswered.take()
        {
            self.queue(Opcode::Pong, false, &payload);
        }
    }

    fn say_goodbye(&mut self, now: Time, payload: &[u8]) {
        if self.is_open() {
            self.queue(Opcode::Close, false, payload);
            (self.phase, self.since) = (Phase::Closing, now);
        }
    }

    fn conclude(&mut self, now: Time, goodbye: &[u8], outcome: Result<Close, Error>) {
        self.say_goodbye(now, goodbye);
        (self.phase, self.since, self.outcome) =
            (Phase::Closed, self.since.max(now), Some(outcome));
    }

    fn reject(&mut self, now: Time, fault: Fault) {
        let broken = |how| {
            Error::new(
                ErrorKind::Peer(PeerError::WebSocket),
                format!("the server broke the WebSocket protocol: {how}"),
            )
        };
        let (code, error): (u16, _) = match fault {
            Fault::Protocol(how) => (1002, broken(how)),
            Fault::NotUtf8 => (1007, broken("a text is not UTF-8")),
            Fault::TooLarge => {
                let message = format!(
                    "a message is too large: max_message_size is {} bytes",
                    self.max_message_size
                );
                (1009, Error::new(ErrorKind::TooLarge, message))
            }
        };
        self.conclude(now, &code.to_be_bytes(), Err(self.blame(error)));
    }

    fn abandon(&mut self, error: Error) {
        self.phase = Phase::Gone;
        self.outcome = self.outcome.take().or(Some(Err(self.blame(error))));
    }

    fn blame(&self, error: Error) -> Error {
        error.at(&self.url).reached(Progress::ResponseStarted)
    }
}

fn read_close(payload: &[u8]) -> Result<Close, Fault> {
    let (code, reason) = match payload.split_first_chunk() {
        Some((&code, reason)) if may_be_sent(u16::from_be_bytes(code)) => {
            (u16::from_be_bytes(code), reason)
        }
        None if payload.is_empty() => (NO_CODE, payload),
        _ => return Err(Fault::Protocol("a close frame has an invalid code")),
    };
    Ok(Close { code, reason: str::from_utf8(reason).map_err(|_| Fault::NotUtf8)?.into() })
}

/// §7.4, and the codes registered since.
fn may_be_sent(code: u16) -> bool {
    matches!(code, 1000..=1003 | 1007..=1014 | 3000..=4999)
}
