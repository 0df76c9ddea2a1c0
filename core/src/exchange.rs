//! The narrow interface where the two halves of the core meet.
//!
//! An exchange is one request out, then a head, body parts and an end, or an error that says how
//! far the request got. Above it lies all policy. Below it lies a [`Transport`]: the wire natively,
//! `fetch` in a browser, a script in a test.

use std::ops::DerefMut;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use crate::listener::EventKind;
use crate::message::{Connection, Timings};
use crate::{AttemptId, Config, Error, Request, Response, Time};

/// How many unread body bytes make a buffer full. A transport may stop delivering at this many, and
/// not before.
pub const BODY_BUFFER: usize = 256 << 10;

/// Carries exchanges. After any input, the engine polls for reports until there are none.
pub trait Transport {
    /// Takes an order from the engine.
    fn handle_command(&mut self, now: Time, command: Command);

    /// The next piece of news. Reports on a cancelled exchange are ignored.
    fn poll_report(&mut self, now: Time) -> Option<(AttemptId, Report)>;

    /// When to call [`Self::handle_timeout`].
    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    /// Acts on the timers that are due.
    fn handle_timeout(&mut self, _now: Time) {}

    /// Offers, before a call is started, to let other calls start before anything is written. If this
    /// returns true, call [`Self::close_batch`] once they have had their turn.
    fn open_batch(&mut self, _now: Time) -> bool {
        false
    }

    /// Writes what the batch has held back.
    fn close_batch(&mut self) {}

    /// The machine's network has changed, so no connection made so far is given another exchange.
    fn handle_network_change(&mut self, _now: Time) {}
}

/// An order to a transport.
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Command {
    /// Find a connection for this request and keep it for a later `Send` with the same id.
    Reserve(Order),
    /// Send this request, finding a connection first if none is reserved.
    Send(Order),
    /// The answer to [`Report::BodyWanted`]: more of the request body, perhaps the last of it.
    Body { id: AttemptId, data: Bytes, last: bool },
    /// The reader has taken this many bytes of the response body.
    Release { id: AttemptId, bytes: usize },
    /// Nobody wants the rest. If `drain` is set the exchange is healthy, and a short remainder may be
    /// read away to save the connection.
    Cancel { id: AttemptId, drain: bool },
    /// Close the connections that are not in use.
    EvictIdle,
    /// At this moment, this long had passed since the Unix epoch.
    WallTime(Duration),
}

/// A request for a transport to carry.
#[derive(Clone)]
pub struct Order {
    /// Names the exchange in commands and reports.
    pub id: AttemptId,
    /// What to send.
    pub request: Request,
    /// The settings of its client.
    pub config: Config,
    /// Whether a listener wants [`Report::Event`]s.
    pub observed: bool,
}

/// News of an exchange, in this order: `Connected`, then `Head`, then any `Data` and `End`. `Failed`
/// ends it at any point.
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Report {
    /// A step in finding a connection, for the listeners.
    Event(Box<EventKind>),
    /// The exchange has a way to the server. If it was ordered sent, it is now being sent. A
    /// transport that keeps its connections to itself, as a browser does, has no link to show.
    Connected(Option<Link>),
    /// `100 Continue` came.
    Continue,
    /// There is room for one more [`Command::Body`]. After a `101` head, the body is the request's
    /// [`upgrade`](crate::message::Options::upgrade).
    BodyWanted,
    /// Bytes of a long request left.
    Sent,
    /// A long request is leaving out of the transport's sight, so silence means nothing until the head.
    SendingUnseen,
    /// Bytes came that hold nothing to hand on, such as half a head or a `102`.
    Heard,
    /// The final head. If it is `complete`, it holds its whole body and the exchange is over.
    Head { response: Response, complete: bool },
    /// More of the response body.
    Data(Bytes),
    /// The response body was whole; these are its trailers.
    End(Option<Box<HeaderMap>>),
    /// The exchange is over. The error says how far the request got.
    Failed(Error),
}

/// The connection that an exchange was given.
pub struct Link {
    /// Which one it is.
    pub connection: Arc<Connection>,
    /// What making it took; `None` if it is reused.
    pub dialled: Option<Box<Timings>>,
}

impl<T: Transport + ?Sized> Transport for Box<T> {
    fn handle_command(&mut self, now: Time, command: Command) {
        self.deref_mut().handle_command(now, command);
    }

    fn poll_report(&mut self, now: Time) -> Option<(AttemptId, Report)> {
        self.deref_mut().poll_report(now)
    }

    fn poll_timeout(&self) -> Option<Time> {
        (**self).poll_timeout()
    }

    fn handle_timeout(&mut self, now: Time) {
        self.deref_mut().handle_timeout(now);
    }

    fn open_batch(&mut self, now: Time) -> bool {
        self.deref_mut().open_batch(now)
    }

    fn close_batch(&mut self) {
        self.deref_mut().close_batch();
    }

    fn handle_network_change(&mut self, now: Time) {
        self.deref_mut().handle_network_change(now);
    }
}
