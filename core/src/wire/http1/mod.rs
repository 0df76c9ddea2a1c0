//! An HTTP/1.1 connection (RFC 9112): one `exchange` after another.

mod body;
mod encode;
mod exchange;
mod head;

use std::io;
use std::time::Duration;

use bytes::Bytes;
pub(super) use encode::field;
use exchange::{Exchange, Outcome};
pub(super) use head::HeadDecoder;

use super::Proxy;
use super::channel::Ending;
use super::session::{Io, Lesson, Seat, Session, Status};
use crate::exchange::Order;
use crate::{AttemptId, Error, ErrorKind, Progress, Time};

/// An idle connection is closed this long before the server says that it would close it.
const KEEP_ALIVE_MARGIN: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    state: State,
    /// The proxy that is sent the requests, if the connection does not lead to the origin.
    forwarder: Option<Proxy>,
    /// When its last exchange ended; `None` if it has finished none.
    last_used: Option<Time>,
    is_retired: bool,
}

enum State {
    Idle { until: Time },
    Reserved(AttemptId),
    Busy(Exchange),
    Spent,
}

impl Connection {
    pub(super) fn new(forwarder: Option<Proxy>) -> Self {
        Self {
            state: State::Idle { until: Time::NEVER },
            forwarder,
            last_used: None,
            is_retired: false,
        }
    }

    fn step(
        &mut self,
        io: &mut Io<'_>,
        act: impl FnOnce(&mut Exchange, &mut Io<'_>) -> Result<Outcome, Error>,
    ) {
        let State::Busy(exchange) = &mut self.state else { return };
        match act(exchange, io) {
            Ok(Outcome::Continues) => {}
            Ok(Outcome::Ended { reusable: false }) => self.state = State::Spent,
            Ok(Outcome::Ended { reusable: true }) => {
                let until = exchange.idle_limit.map_or(Time::NEVER, |limit| {
                    io.now + (limit - KEEP_ALIVE_MARGIN.min(limit / 2))
                });
                (self.state, self.last_used) = (State::Idle { until }, Some(io.now));
                self.is_retired |= until <= io.now;
            }
            Err(error) => self.fail(error, io),
        }
    }

    /// Closes the connection, and fails the exchange that has it.
    fn fail(&mut self, error: Error, io: &mut Io<'_>) {
        let (id, progress) = match std::mem::replace(&mut self.state, State::Spent) {
            State::Reserved(id) => (id, Progress::NotSent),
            State::Busy(exchange) => (exchange.id(), exchange.progress()),
            _ => return,
        };
        let is_stale = self.last_used.is_some() && error.kind() == ErrorKind::ConnectionLost;
        let error = if is_stale { error.on_stale_connection() } else { error };
        io.lesson = self.last_used.is_none().then_some(Lesson::SickAddress);
        io.fail(id, error.reached(progress));
    }
}

impl Session for Connection {
    fn status(&self) -> Status {
        match self.state {
            State::Idle { .. } if !self.is_retired => Status::Idle,
            State::Reserved(_) | State::Busy(_) => Status::Busy,
            State::Idle { .. } | State::Spent => Status::Spent,
        }
    }

    fn has_room(&self) -> bool {
        self.status() == Status::Idle
    }

    fn wants_read(&self) -> bool {
        !matches!(&self.state, State::Busy(exchange) if exchange.is_paused())
    }

    fn owed(&self) -> usize {
        match &self.state {
            State::Busy(exchange) => exchange.owed(),
            _ => 0,
        }
    }

    fn timer(&self) -> Time {
        match &self.state {
            State::Idle { until } => *until,
            State::Busy(exchange) => exchange.timer(),
            _ => Time::NEVER,
        }
    }

    fn retire(&mut self) {
        self.is_retired = true;
    }

    fn reserve(&mut self, attempt: AttemptId, io: &mut Io<'_>) {
        io.seat(Seat { attempt, stream: 0 });
        self.state = State::Reserved(attempt);
    }

    fn send(&mut self, order: &Order, io: &mut Io<'_>) {
        io.seat(Seat { attempt: order.id, stream: 0 });
        io.check_before_sending(&order.request, self.last_used);
        self.state = State::Busy(Exchange::begin(order, self.forwarder.as_ref(), io));
    }

    fn send_body(&mut self, _: Seat, data: Bytes, last: bool, io: &mut Io<'_>) {
        self.step(io, |exchange, io| Ok(exchange.send_body(data, last, io)));
    }

    fn release(&mut self, _: Seat, bytes: usize, _: &mut Io<'_>) {
        if let State::Busy(exchange) = &mut self.state {
            exchange.release(bytes);
        }
    }

    fn cancel(&mut self, _: Seat, is_healthy: bool, io: &mut Io<'_>) {
        match &self.state {
            State::Reserved(_) => {
                (self.state, self.last_used) = (State::Idle { until: Time::NEVER }, Some(io.now))
            }
            State::Busy(_) if is_healthy => self.step(io, |exchange, io| Ok(exchange.drain(io))),
            _ => self.state = State::Spent,
        }
    }

    fn handle_data(&mut self, data: Bytes, io: &mut Io<'_>) {
        match &self.state {
            // On a connection that was idle, what comes before the request has left is no answer to it.
            State::Busy(exchange)
                if self.last_used.is_none() || exchange.progress() > Progress::NotSent =>
            {
                self.step(io, |exchange, io| exchange.handle_data(data, io));
            }
            _ => self.fail(
                Error::new(ErrorKind::ConnectionLost, "the server spoke before it was asked"),
                io,
            ),
        }
    }

    fn handle_written(&mut self, written: usize, error: Option<io::Error>, io: &mut Io<'_>) {
        match (&self.state, error) {
            (State::Busy(_), error) => self
                .step(io, |exchange, io| Ok(exchange.handle_written(written, error.is_some(), io))),
            (_, Some(error)) => self.handle_ending(Ending::Broken(error), io),
            _ => {}
        }
    }

    fn handle_ending(&mut self, ending: Ending, io: &mut Io<'_>) {
        match &self.state {
            State::Busy(_) => self.step(io, |exchange, io| exchange.handle_ending(ending, io)),
            _ => self.fail(
                ending.error(
                    ErrorKind::ConnectionLost,
                    "the connection ended before the request was sent",
                ),
                io,
            ),
        }
    }

    fn handle_timeout(&mut self, io: &mut Io<'_>) {
        match &self.state {
            State::Busy(_) => self.step(io, |exchange, io| Ok(exchange.handle_timeout(io))),
            _ => self.state = State::Spent,
        }
    }
}
