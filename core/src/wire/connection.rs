//! An open connection: lent to one exchange after another, pooled in between, and closed at last.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::channel::{Channel, Ending};
use super::http1::{Exchange, Outcome};
use super::{Action, Place, Reports, Role, SocketId, Wire, WireSettings};
use crate::exchange::{Link, Order, Report};
use crate::message::{Connection, Timings};
use crate::util::Key;
use crate::{AttemptId, Error, ErrorKind, Progress, Time};

/// A connection that has been idle for this long is read before it is written to, in case the host
/// has not been polling.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

pub(super) struct Open {
    endpoint: Key,
    info: Arc<Connection>,
    keep_alive: Duration,
    /// When its last exchange ended; `None` if it has finished none.
    last_used: Option<Time>,
    state: State,
}

enum State {
    Idle,
    Reserved(AttemptId),
    Busy(Exchange),
    /// It has just become free, and is about to be pooled.
    Freed,
    /// It is about to be closed.
    Spent,
}

/// What a connection may touch while it acts.
pub(super) struct Io<'a> {
    pub(super) now: Time,
    pub(super) channel: &'a mut Channel,
    pub(super) reports: &'a mut Reports,
    /// Set to have the socket read before anything else is done with it.
    read_now: bool,
    /// Set when the connection is done with an exchange.
    finished: Option<AttemptId>,
    /// Set when the connection shows that its address is sick.
    blame_route: bool,
}

impl Wire {
    pub(super) fn find_connection(&mut self, now: Time, order: Order, then_send: bool) {
        let endpoint = self.pool.find(order.request.url().origin(), &order.config.wire);
        match endpoint
            .filter(|_| !order.request.options().fresh_connection)
            .and_then(|key| self.pool.check_out(key))
        {
            Some(socket) => self.assign(now, socket, &order, then_send, None),
            None => self.dial(now, order, then_send),
        }
    }

    pub(super) fn assign(
        &mut self,
        now: Time,
        socket: Key,
        order: &Order,
        then_send: bool,
        dialled: Option<Box<Timings>>,
    ) {
        self.places.insert(order.id, Place::Socket(socket));
        self.with_connection(now, socket, |open, io| {
            io.reports.push_back((
                order.id,
                Report::Connected(Some(Link { connection: open.info.clone(), dialled })),
            ));
            open.state = State::Reserved(order.id);
            if then_send {
                open.send(order, io);
            }
        });
    }

    /// Lets a connection act, then does what its new state calls for.
    pub(super) fn with_connection(
        &mut self,
        now: Time,
        key: Key,
        act: impl FnOnce(&mut Open, &mut Io<'_>),
    ) {
        let Some(super::Socket { channel, role: Role::Open(open) }) = self.sockets.get_mut(key)
        else {
            return;
        };
        let (was_paused, was_idle) = (!open.wants_read(), matches!(open.state, State::Idle));
        let mut io = Io {
            now,
            channel,
            reports: &mut self.reports,
            read_now: false,
            finished: None,
            blame_route: false,
        };
        act(open, &mut io);

        if let Some(id) = io.finished {
            self.places.remove(&id);
        }
        if io.blame_route {
            self.routes.record_failure(now, open.info.address);
        }
        let endpoint = open.endpoint;
        if matches!(open.state, State::Spent) {
            return self.close_connection(key, endpoint, was_idle);
        }
        if io.read_now || (was_paused && open.wants_read()) {
            self.actions.push_back(Action::Read(SocketId(key)));
        }
        if io.channel.ask_to_write() {
            self.actions.push_back(Action::Write(SocketId(key)));
        }
        let is_freed = matches!(open.state, State::Freed);
        if is_freed {
            (open.state, open.last_used) = (State::Idle, Some(now));
        }
        self.socket_timers.set(key.index(), open.timer());
        if is_freed && let Some(surplus) = self.pool.check_in(now, endpoint, key) {
            self.evict(surplus);
        }
    }

    pub(super) fn evict_idle(&mut self) {
        self.pool.all_idle().into_iter().for_each(|socket| self.evict(socket));
    }

    fn evict(&mut self, key: Key) {
        if let Role::Open(open) = &self.sockets[key].role {
            self.close_connection(key, open.endpoint, true);
        }
    }

    fn close_connection(&mut self, key: Key, endpoint: Key, was_idle: bool) {
        self.close_socket(key);
        if was_idle {
            self.pool.remove(endpoint, key);
        }
        self.pool.leave(endpoint);
    }
}

impl Open {
    pub(super) fn new(endpoint: Key, info: Connection, settings: &WireSettings) -> Self {
        Self {
            endpoint,
            info: info.into(),
            keep_alive: settings.keep_alive,
            last_used: None,
            state: State::Idle,
        }
    }

    pub(super) fn wants_read(&self) -> bool {
        !matches!(&self.state, State::Busy(exchange) if exchange.is_paused())
    }

    fn timer(&self) -> Time {
        match (&self.state, self.last_used) {
            (State::Idle, Some(since)) => since + self.keep_alive,
            (State::Busy(exchange), _) => exchange.timer(),
            _ => Time::NEVER,
        }
    }

    pub(super) fn send(&mut self, order: &Order, io: &mut Io<'_>) {
        // If the server has closed it, finding out before the first write keeps the request provably unsent.
        let could_resend = || order.request.is_idempotent() && order.request.body().is_replayable();
        io.read_now =
            self.last_used.is_some_and(|since| since + TRUSTED_FOR < io.now || !could_resend());
        self.state = State::Busy(Exchange::begin(order, io));
    }

    pub(super) fn send_body(&mut self, data: Bytes, last: bool, io: &mut Io<'_>) {
        self.step(io, |exchange, io| Ok(exchange.send_body(data, last, io)));
    }

    pub(super) fn release(&mut self, bytes: usize) {
        if let State::Busy(exchange) = &mut self.state {
            exchange.release(bytes);
        }
    }

    pub(super) fn cancel(&mut self, drain: bool, io: &mut Io<'_>) {
        match &self.state {
            State::Reserved(_) => self.state = State::Freed,
            State::Busy(_) if drain => self.step(io, |exchange, io| Ok(exchange.drain(io))),
            _ => self.state = State::Spent,
        }
    }

    pub(super) fn handle_data(&mut self, data: Bytes, io: &mut Io<'_>) {
        match &self.state {
            _ if data.is_empty() => {}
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

    pub(super) fn handle_written(
        &mut self,
        written: usize,
        error: Option<io::Error>,
        io: &mut Io<'_>,
    ) {
        match (&self.state, error) {
            (State::Busy(_), error) => self
                .step(io, |exchange, io| Ok(exchange.handle_written(written, error.is_some(), io))),
            (_, Some(error)) => self.handle_ending(Ending::Broken(error), io),
            _ => {}
        }
    }

    pub(super) fn handle_ending(&mut self, ending: Ending, io: &mut Io<'_>) {
        match &self.state {
            State::Busy(_) => self.step(io, |exchange, io| exchange.handle_ending(ending, io)),
            _ => self.fail(
                ending.into_error(
                    ErrorKind::ConnectionLost,
                    "the connection ended before the request was sent",
                ),
                io,
            ),
        }
    }

    pub(super) fn handle_timeout(&mut self, io: &mut Io<'_>) {
        match &self.state {
            State::Busy(_) => self.step(io, |exchange, io| Ok(exchange.handle_timeout(io))),
            _ => self.state = State::Spent,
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
            Ok(Outcome::Ended { reusable }) => {
                io.finished = Some(exchange.id());
                self.state = if reusable { State::Freed } else { State::Spent };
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
        (io.finished, io.blame_route) = (Some(id), self.last_used.is_none());
        io.reports.push_back((id, Report::Failed(error.reached(progress))));
    }
}
