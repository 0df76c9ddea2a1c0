//! The contract between an open connection and the HTTP version that it speaks.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use super::channel::{Channel, Ending};
use super::rest::Rest;
use super::{Place, Reports};
use crate::exchange::{Order, Report};
use crate::util::{Key, Map};
use crate::{AttemptId, Error, Request, Response, Time};

/// A connection that has been idle for this long is read before it is written to, in case the host
/// has not been polling.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

/// An HTTP version's side of a connection. The commands are those of an exchange.
pub(super) trait Session: Send {
    fn status(&self) -> Status;
    /// Whether it would take another exchange.
    fn has_room(&self) -> bool;
    fn wants_read(&self) -> bool {
        true
    }
    /// How many more bytes the server has promised to send without being asked.
    fn owed(&self) -> usize {
        0
    }
    fn timer(&self) -> Time;

    /// Takes no more exchanges, and lets those that it has finish.
    fn retire(&mut self);
    fn reserve(&mut self, attempt: AttemptId, io: &mut Io<'_>);
    fn send(&mut self, order: &Order, io: &mut Io<'_>);
    fn send_body(&mut self, seat: Seat, data: Bytes, last: bool, io: &mut Io<'_>);
    fn release(&mut self, seat: Seat, bytes: usize, io: &mut Io<'_>);
    fn cancel(&mut self, seat: Seat, is_healthy: bool, io: &mut Io<'_>);

    fn handle_data(&mut self, data: Bytes, io: &mut Io<'_>);
    fn handle_written(&mut self, written: usize, error: Option<io::Error>, io: &mut Io<'_>);
    fn handle_ending(&mut self, ending: Ending, io: &mut Io<'_>);
    fn handle_timeout(&mut self, io: &mut Io<'_>);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Idle,
    Busy,
    /// It is to be closed.
    Spent,
}

/// An exchange on its connection.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) attempt: AttemptId,
    /// 0 unless it has an HTTP/2 stream.
    pub(super) stream: u32,
}

/// What a session has found out that matters to other connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lesson {
    /// It failed before it had served anything.
    SickAddress,
    /// The server does not serve all the hosts that its certificate names.
    Misdirected,
    Http1Required,
}

/// What a session may touch while it acts, and what it leaves for the wire to do.
pub(super) struct Io<'a> {
    pub(super) now: Time,
    /// Since when the connection has been in the pool, if it was there until now.
    pub(super) idle_since: Option<Time>,
    pub(super) channel: &'a mut Channel,
    pub(super) reports: &'a mut Reports,
    pub(super) places: &'a mut Map<AttemptId, Place>,
    pub(super) rest: &'a mut Rest,
    pub(super) socket: Key,

    /// The socket is to be read before it is written to.
    pub(super) read_now: bool,
    /// The outbox is worth one try before a spent connection is closed.
    pub(super) has_last_word: bool,
    pub(super) stream_limit: Option<usize>,
    pub(super) lesson: Option<Lesson>,
}

impl Io<'_> {
    pub(super) fn seat(&mut self, Seat { attempt, stream }: Seat) {
        self.places.insert(attempt, Place::Socket { key: self.socket, stream, since: self.now });
    }

    pub(super) fn report(&mut self, attempt: AttemptId, report: Report) {
        self.reports.push_back((attempt, report));
    }

    pub(super) fn fail(&mut self, attempt: AttemptId, error: Error) {
        self.finish(attempt, Report::Failed(error));
    }

    /// If the server has closed the connection, finding out before the first write keeps the request
    /// provably unsent.
    pub(super) fn check_before_sending(&mut self, request: &Request, idle_since: Option<Time>) {
        let could_resend = || request.is_idempotent() && request.body().is_replayable();
        self.read_now =
            idle_since.is_some_and(|since| since + TRUSTED_FOR < self.now || !could_resend());
    }

    fn finish(&mut self, attempt: AttemptId, last: Report) {
        if let Some(Place::Socket { since, .. }) = self.places.remove(&attempt) {
            self.rest.note_end(self.now - since);
        }
        self.report(attempt, last);
    }
}

/// Reports a response. Its head is held back while the input lasts: if the body ends there too, one
/// report has it all.
#[derive(Default)]
pub(super) struct Reply(Option<Response>);

impl Reply {
    pub(super) fn hold(&mut self, response: Response) {
        self.0 = Some(response);
    }

    pub(super) fn data(&mut self, attempt: AttemptId, data: Bytes, io: &mut Io<'_>) {
        match self.0.as_mut().map(Response::body_mut) {
            Some(body) if body.as_bytes().is_some_and(Bytes::is_empty) => *body = data.into(),
            _ => {
                self.flush(attempt, io);
                io.report(attempt, Report::Data(data));
            }
        }
    }

    pub(super) fn flush(&mut self, attempt: AttemptId, io: &mut Io<'_>) {
        if let Some(response) = self.0.take() {
            io.report(attempt, Report::Head { response, complete: false });
        }
    }

    pub(super) fn end(
        &mut self,
        attempt: AttemptId,
        trailers: Option<Box<HeaderMap>>,
        io: &mut Io<'_>,
    ) {
        match self.0.take_if(|_| trailers.is_none()) {
            Some(response) => io.finish(attempt, Report::Head { response, complete: true }),
            None => {
                self.flush(attempt, io);
                io.finish(attempt, Report::End(trailers));
            }
        }
    }
}
