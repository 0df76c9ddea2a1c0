//! WebSocket (RFC 6455) with `permessage-deflate` (RFC 7692), above a call that has switched protocols.
//!
//! A [`Handshake`] prepares the request, which goes through the pipeline like any other, and checks the
//! `101`. The [`Session`] that it yields turns messages into bytes and back. `frame` is the framing,
//! `inbound` puts messages together, an [`Inbox`] keeps them for the user, and `deflate` is the extension.

mod deflate;
mod frame;
mod handshake;
mod inbound;
mod inbox;
mod session;

use std::time::Duration;

use bytes::Bytes;
pub use handshake::Handshake;
pub use inbox::Inbox;
pub use session::Session;

/// A whole message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// Text.
    Text(String),
    /// Bytes.
    Binary(Bytes),
}

/// What one side said as it closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Close {
    /// The status code (RFC 6455 §7.4): 1000 for a normal close, and 1005 if none was given.
    pub code: u16,
    /// The reason, often empty.
    pub reason: String,
}

/// The settings of one WebSocket.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WebSocketOptions {
    /// The subprotocols to offer, best first.
    pub protocols: Vec<String>,
    /// Whether to offer `permessage-deflate`. On by default.
    pub compression: bool,
    /// The most bytes in one incoming message, after decompression. 16 MiB by default.
    pub max_message_size: usize,
    /// After this long without a byte from the server it is pinged, and after as long again it counts
    /// as gone. 30 s by default.
    pub ping_interval: Option<Duration>,
    /// How long the server has to answer a close. 10 s by default.
    pub close_timeout: Duration,
}

impl Default for WebSocketOptions {
    fn default() -> Self {
        Self {
            protocols: Vec::new(),
            compression: true,
            max_message_size: 16 << 20,
            ping_interval: Some(Duration::from_secs(30)),
            close_timeout: Duration::from_secs(10),
        }
    }
}

impl WebSocketOptions {
    /// Offers one more subprotocol.
    pub fn protocol(mut self, name: impl Into<String>) -> Self {
        self.protocols.push(name.into());
        self
    }

    /// Sets whether to offer `permessage-deflate`.
    pub fn compression(self, compression: bool) -> Self {
        Self { compression, ..self }
    }

    /// Sets the most bytes in one incoming message.
    pub fn max_message_size(self, max_message_size: usize) -> Self {
        Self { max_message_size, ..self }
    }

    /// Sets the silence after which the server is pinged; `None` for never.
    pub fn ping_interval(self, interval: impl Into<Option<Duration>>) -> Self {
        Self { ping_interval: interval.into(), ..self }
    }

    /// Sets how long the server has to answer a close.
    pub fn close_timeout(self, close_timeout: Duration) -> Self {
        Self { close_timeout, ..self }
    }
}

impl Close {
    /// The code of a close after the connection has served its purpose.
    pub const NORMAL: u16 = 1000;
    /// The code with which a WebSocket that is dropped closes.
    pub const GOING_AWAY: u16 = 1001;
}

impl Message {
    /// Its payload, whichever kind it is.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }

    /// Its text, if it is text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Binary(_) => None,
        }
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Bytes> for Message {
    fn from(bytes: Bytes) -> Self {
        Self::Binary(bytes)
    }
}

impl From<Vec<u8>> for Message {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Binary(bytes.into())
    }
}

/// How the server broke the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Protocol(&'static str),
    NotUtf8,
    TooLarge,
}
