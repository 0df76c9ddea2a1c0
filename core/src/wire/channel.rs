//! A socket's two streams of bytes, with or without TLS in between.

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;

use super::Spares;
use super::outbox::Outbox;
use super::tls::{Handshake, Tls};
use crate::{Error, ErrorKind};

/// More than two layers of TLS hold of what they have taken from the outbox.
const TLS_BACKLOG: u64 = 256 << 10;
/// The most text in one record (RFC 8446 §5.1).
const TLS_RECORD: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Channel {
    pub(super) outbox: Outbox,
    tls: Option<Box<Tls>>,
    /// The TLS with a proxy, once `tls` runs inside it.
    outer: Option<Box<Tls>>,
    writing: Writing,
    /// Nothing follows what is in the outbox, and the peer is to be told so.
    ends_output: bool,
}

#[derive(Default, PartialEq, Eq)]
enum Writing {
    #[default]
    Idle,
    /// An `Action::Write` is on its way.
    Asked,
    /// The host waits for the socket to become writable.
    Blocked,
    Failed,
}

/// How the incoming stream ended.
pub(super) enum Ending {
    /// The peer closed it in good order.
    Closed,
    /// TCP closed with no `close_notify`, so the end may have been cut off.
    Unannounced,
    Broken(io::Error),
    Tls(Error),
}

impl Ending {
    /// The error for an exchange that it cut short. A failure of TLS keeps its own kind.
    pub(super) fn error(&self, kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Error {
        let error = Error::new(kind, message);
        match self {
            Self::Closed => error,
            Self::Unannounced => error.caused_by("TLS was closed without close_notify"),
            // An `io::Error` cannot be cloned, and one ending may cut many exchanges short.
            Self::Broken(cause) => error.caused_by(cause.raw_os_error().map_or_else(
                || io::Error::new(cause.kind(), cause.to_string()),
                io::Error::from_raw_os_error,
            )),
            Self::Tls(error) => error.clone(),
        }
    }
}

impl Channel {
    pub(super) fn secure(&mut self, tls: Tls) {
        self.outer = self.tls.replace(Box::new(tls));
    }

    pub(super) fn handshake(&self) -> Option<Handshake> {
        self.tls.as_ref()?.handshake()
    }

    pub(super) fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// The most that has been read and not yet decrypted: part of a record for each layer.
    pub(super) fn most_held(&self) -> usize {
        self.tls.iter().chain(&self.outer).count() * TLS_RECORD
    }

    /// Whether all that was put in the outbox has left.
    pub(super) fn is_flushed(&self) -> bool {
        self.outbox.is_empty() && !self.tls.iter().chain(&self.outer).any(|tls| tls.wants_write())
    }

    /// Whether all has left that was in the outbox when its [end](Outbox::end) was `mark`.
    pub(super) fn has_sent(&self, mark: u64) -> bool {
        self.is_flushed() || mark + TLS_BACKLOG <= self.outbox.taken()
    }

    /// Whether the host must now be told to write.
    pub(super) fn ask_to_write(&mut self) -> bool {
        let must = self.writing == Writing::Idle && (self.ends_output || !self.is_flushed());
        if must {
            self.writing = Writing::Asked;
        }
        must
    }

    pub(super) fn end_output(&mut self) {
        self.ends_output = true;
    }

    /// Whether the host must now be told to shut the sending side down.
    pub(super) fn ask_to_shut_down(&mut self) -> bool {
        self.writing == Writing::Idle && std::mem::take(&mut self.ends_output)
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.writing == Writing::Blocked
    }

    /// Turns what was read into what the peer said, and perhaps its end.
    pub(super) fn receive(
        &mut self,
        data: Bytes,
        wall_time: Duration,
        spares: &mut Spares,
    ) -> (Bytes, Option<Ending>) {
        self.outer.iter_mut().chain(&mut self.tls).fold(
            (data, None),
            |(data, outer_ending), tls| {
                let (plain, ending) = tls.decrypt(&data, wall_time, spares);
                // A proxy's `close_notify` does not vouch for the end of what the origin sent.
                let outer_ending = outer_ending.map(|ending| match ending {
                    Ending::Closed => Ending::Unannounced,
                    other => other,
                });
                (plain, ending.or(outer_ending))
            },
        )
    }

    pub(super) fn eof(&self) -> Ending {
        if self.tls.is_some() { Ending::Unannounced } else { Ending::Closed }
    }

    /// Writes until nothing is left or the writer would block. Returns how much left, and any failure.
    pub(super) fn transmit(&mut self, writer: &mut dyn Write) -> (usize, Option<io::Error>) {
        if self.writing == Writing::Failed {
            return (0, None);
        }
        let mut total = 0;
        loop {
            if let Some(tls) =
                self.tls.as_mut().filter(|_| self.ends_output && self.outbox.is_empty())
            {
                tls.close();
            }
            if self.is_flushed() {
                break;
            }
            let mut plain = |writer: &mut dyn Write| self.outbox.write_to(writer);
            let written = match (&mut self.tls, &mut self.outer) {
                (Some(tls), Some(outer)) => {
                    outer.write_to(|inner| tls.write_to(plain, inner), writer)
                }
                (Some(tls), None) => tls.write_to(plain, writer),
                (None, _) => plain(writer),
            };
            match written.and_then(|count| {
                if count == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(count) }
            }) {
                Ok(count) => total += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.writing = Writing::Blocked;
                    return (total, None);
                }
                Err(error) => {
                    self.writing = Writing::Failed;
                    return (total, Some(error));
                }
            }
        }
        self.writing = Writing::Idle;
        (total, None)
    }
}
