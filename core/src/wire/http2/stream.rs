//! One exchange on an HTTP/2 connection: where its two directions stand, and its response.
//!
//! ```text
//! sending:    [Held] → [AwaitingContinue] → [Asked ⇄ Body → Flushing] → Done | Abandoned
//! receiving:  Head (any number of 1xx) → Body → Done
//! ```

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, Version};

use super::head::Block;
use super::window::Window;
use crate::exchange::{Order, Report};
use crate::wire::semantics::malformed;
use crate::wire::session::{Io, Reply};
use crate::{AttemptId, Error, ErrorKind, PeerError, Response};

pub(super) struct Stream {
    pub(super) attempt: AttemptId,
    pub(super) sending: Sending,
    /// How much the peer lets us send. A smaller initial window can make it negative.
    pub(super) send_window: i64,
    /// How many more bytes of heads and trailers it may have.
    pub(super) head_budget: usize,
    /// It is for another origin than the connection was made for.
    pub(super) is_guest: bool,
    pub(super) reply: Reply,
    /// Its response has no body, whatever its `Content-Length` says.
    is_bodiless: bool,
    receiving: Receiving,
    window: Window,
}

pub(super) enum Sending {
    AwaitingContinue,
    /// A body that can be read only once is left alone until the connection has taken the head.
    Held,
    /// The engine has been asked for more.
    Asked,
    Body {
        data: Bytes,
        last: bool,
    },
    /// Its last frame is in the outbox.
    Flushing,
    Done,
    Abandoned,
}

enum Receiving {
    Head,
    Body { remaining: Option<u64>, is_success: bool },
    Done { trailers: Option<Box<HeaderMap>>, is_success: bool },
}

impl Stream {
    pub(super) fn new(order: &Order, send_window: i64, is_guest: bool) -> Self {
        Self {
            attempt: order.id,
            sending: Sending::Done,
            send_window,
            head_budget: order.config.wire.max_head_size,
            is_guest,
            reply: Reply::default(),
            is_bodiless: order.request.method() == Method::HEAD,
            receiving: Receiving::Head,
            window: Window::new(),
        }
    }

    pub(super) fn has_head(&self) -> bool {
        !matches!(self.receiving, Receiving::Head)
    }

    pub(super) fn has_whole_response(&self) -> bool {
        matches!(self.receiving, Receiving::Done { .. })
    }

    /// A refusal stops the upload. A success lets it finish, or its end would be lost in silence.
    pub(super) fn is_over(&self) -> bool {
        let Receiving::Done { is_success, .. } = self.receiving else { return false };
        !is_success || !self.is_sending()
    }

    pub(super) fn is_sending(&self) -> bool {
        !matches!(self.sending, Sending::Done | Sending::Abandoned)
    }

    /// Whether the server has been, or is about to be, told that the request has ended.
    pub(super) fn has_ended_request(&self) -> bool {
        matches!(self.sending, Sending::Flushing | Sending::Done)
    }

    pub(super) fn ask_for_body(&mut self, io: &mut Io<'_>) {
        self.sending = Sending::Asked;
        io.report(self.attempt, Report::BodyWanted);
    }

    pub(super) fn accept_block(
        &mut self,
        mut block: Block,
        is_last: bool,
        io: &mut Io<'_>,
    ) -> Result<(), Error> {
        self.head_budget = block.budget;
        block.fault.take().map_or(Ok(()), Err)?;
        let awaits_continue = matches!(self.sending, Sending::AwaitingContinue);
        let status = match (&self.receiving, block.status) {
            (Receiving::Head, Some(status)) => status,
            (Receiving::Head, None) => return Err(malformed("it has no status")),
            (Receiving::Body { .. }, None) if is_last => {
                return self.end(Some(block.into_fields().to_map()));
            }
            _ => return Err(broken("a header block is out of place")),
        };
        if status.is_informational() {
            if is_last || status == StatusCode::SWITCHING_PROTOCOLS {
                return Err(malformed("its final status is below 200"));
            } else if status == StatusCode::CONTINUE && awaits_continue {
                io.report(self.attempt, Report::Continue);
                self.ask_for_body(io);
            }
            io.report(self.attempt, Report::Heard);
            return Ok(());
        }
        match awaits_continue {
            true if status.is_success() => self.ask_for_body(io),
            true => self.sending = Sending::Abandoned,
            false => {}
        }
        self.is_bodiless |= matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        let remaining = if self.is_bodiless { Some(0) } else { block.length.get()? };
        self.receiving = Receiving::Body { remaining, is_success: status.is_success() };
        self.reply.hold(Response::with_fields(status, Version::HTTP_2, block.into_fields()));
        if is_last { self.end(None) } else { Ok(()) }
    }

    /// `length` is that of the frame, with its padding.
    pub(super) fn accept_data(
        &mut self,
        data: Bytes,
        length: usize,
        is_last: bool,
        io: &mut Io<'_>,
    ) -> Result<(), Error> {
        if self.is_bodiless && self.has_head() && !data.is_empty() {
            // Some servers answer HEAD as they would GET. The stream is reset, and the response stands.
            self.end(None)?;
        }
        let Receiving::Body { remaining, .. } = &mut self.receiving else {
            return Err(broken("data came outside the response's body"));
        };
        self.window
            .receive(length, data.len())
            .ok_or_else(|| broken("it sent more than the window allows"))?;
        if let Some(left) = remaining {
            *left = left.checked_sub(data.len() as u64).ok_or_else(|| {
                Error::new(
                    ErrorKind::Peer(PeerError::AmbiguousLength),
                    "the body is longer than its head says",
                )
            })?;
        }
        if !data.is_empty() {
            self.reply.data(self.attempt, data, io);
        }
        if is_last { self.end(None) } else { Ok(()) }
    }

    /// The reader has taken `bytes`. Returns the credit to give the peer.
    pub(super) fn release(&mut self, bytes: usize) -> Option<usize> {
        let Receiving::Body { remaining, .. } = self.receiving else { return None };
        self.window.release(bytes);
        self.window.grant(remaining)
    }

    /// Reports the end of a whole response.
    pub(super) fn finish(mut self, io: &mut Io<'_>) {
        if let Receiving::Done { trailers, .. } = self.receiving {
            self.reply.end(self.attempt, trailers, io);
        }
    }

    fn end(&mut self, trailers: Option<HeaderMap>) -> Result<(), Error> {
        let Receiving::Body { remaining: None | Some(0), is_success } = self.receiving else {
            return Err(Error::new(
                ErrorKind::Peer(PeerError::Truncated),
                "the body is shorter than its Content-Length",
            ));
        };
        let trailers = trailers.filter(|trailers| !trailers.is_empty()).map(Box::new);
        self.receiving = Receiving::Done { trailers, is_success };
        Ok(())
    }
}

pub(super) fn broken(why: &str) -> Error {
    Error::new(ErrorKind::Peer(PeerError::Http2), format!("the server broke HTTP/2: {why}"))
}
