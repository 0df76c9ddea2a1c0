//! Ends an exchange that has failed, timed out or is no longer wanted.

use std::time::Duration;

use http::StatusCode;

use super::{Exchange, Incoming, Phase};
use crate::engine::call::Run;
use crate::engine::frames::Parent;
use crate::exchange::Command;
use crate::features::CARRIES_BODIES;
use crate::listener::EventKind;
use crate::pipeline::retry::policy::blames_server;
use crate::{Attempt, Error, ErrorKind, Progress, Time, Timer};

/// A body that has been silent this long when the deadline ends it has stalled.
const STALL: Duration = Duration::from_millis(500);
/// A call that reconnects for ever must not keep every failure.
const MAX_RECORDED: usize = 100;

impl Run<'_> {
    pub(in crate::engine) fn expire_exchanges(&mut self) {
        while let Some(exchange) =
            self.call.work.exchanges.iter().find(|exchange| exchange.timer().0 <= self.env.now)
        {
            let (timer, limit) = match exchange.timer().1 {
                Timer::FirstByte => (Timer::FirstByte, exchange.first_byte_limit),
                _ if exchange.request.options().long_poll.is_some() => {
                    (Timer::LongPoll, exchange.idle_limit)
                }
                idle => (idle, exchange.idle_limit),
            };
            self.abort_exchange(exchange.serial, Error::timeout(timer, limit));
        }
    }

    /// Stops an exchange that its parent no longer wants.
    pub(in crate::engine) fn abandon_exchange(&mut self, serial: u32, why: Error) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        exchange.parent = Parent::Nobody;
        self.abort_exchange(serial, why);
    }

    /// Stops an exchange that the transport still carries, and fails it.
    pub(super) fn abort_exchange(&mut self, serial: u32, error: Error) {
        let Some(progress) = self.exchange_mut(serial).map(|exchange| exchange.progress()) else {
            return;
        };
        self.env.commands.push_back(Command::Cancel { id: self.attempt(serial), drain: false });
        self.fail_exchange(serial, error.reached(progress));
    }

    pub(in crate::engine) fn fail_exchange(&mut self, serial: u32, error: Error) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let error = exchange.name_timer(error).at(exchange.request.url());
        if exchange.progress() < Progress::ResponseStarted {
            self.record(serial, Err(error.clone()));
        }
        self.tell_failure(serial, &error);
        let exchange = self.remove_exchange(serial, error.progress());
        if CARRIES_BODIES && let Phase::Receiving(Incoming { pipe, .. }) = exchange.phase {
            self.blame_member(&exchange, &error);
            self.env.write_pipe(pipe, Err(error));
        } else {
            self.deliver(exchange.parent, serial, Err(error));
        }
        self.tell_released(&exchange);
    }

    /// Lets an exchange outlive its call. To the call's listeners it ends here, as if cancelled.
    pub(in crate::engine) fn detach_exchange(&mut self, serial: u32, parent: Parent) {
        self.tell_failure(serial, &Error::cancelled());
        if self.exchange_mut(serial).is_some_and(|exchange| exchange.connection.is_some()) {
            self.tell(serial, || EventKind::ConnectionReleased);
        }
        if let Some(exchange) = self.exchange_mut(serial) {
            (exchange.parent, exchange.detached) = (parent, true);
        }
    }

    fn tell_failure(&mut self, serial: u32, error: &Error) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let was_sent = exchange.progress() > Progress::NotSent;
        if exchange.upload.is_some() {
            self.tell(serial, || EventKind::RequestFailed(error.clone()));
        }
        if was_sent {
            self.tell(serial, || EventKind::ResponseFailed(error.clone()));
        }
    }

    /// A body fails after the failover stage has gone, so the cluster hears of it from here.
    fn blame_member(&self, exchange: &Exchange, error: &Error) {
        let (now, options) = (self.env.now, exchange.request.options());
        let has_stalled = error.is_timeout()
            && exchange.timer().0 != Time::NEVER
            && exchange.last_heard + STALL <= now;
        if let (Some(cluster), Some(member)) = (&self.config.cluster, options.member)
            && (has_stalled || blames_server(error))
            && !(options.is_held() || error.is_blameless())
        {
            cluster.roster().record_cut(now, member, exchange.opened);
        }
    }

    pub(super) fn record(&mut self, serial: u32, outcome: Result<StatusCode, Error>) {
        let (now, submitted) = (self.env.now, self.call.submitted);
        let has_room = self.call.attempts.len() < MAX_RECORDED;
        if let Some(exchange) = self.exchange_mut(serial).filter(|it| has_room && !it.detached) {
            let (url, opened) = (exchange.request.url().clone(), exchange.opened);
            let (started, took) = (opened - submitted, now - opened);
            self.call.attempts.push(Attempt { url, outcome, started, took });
        }
    }
}

impl Exchange {
    /// Has a timeout that a cluster shortened name the cluster's setting.
    fn name_timer(&self, error: Error) -> Error {
        let options = self.request.options();
        let limit = match error.kind() {
            ErrorKind::Timeout(Timer::Dns | Timer::Connect) => options.timeouts.connect,
            ErrorKind::Timeout(Timer::FirstByte) => options.timeouts.first_byte,
            _ => None,
        };
        match limit.filter(|_| limit == options.patience) {
            Some(limit) => error
                .timed_out("on one server: attempt_timeout, or its share of the deadline,", limit),
            None => error,
        }
    }

    /// How far the request has got, as far as can be told from above.
    fn progress(&self) -> Progress {
        match self.phase {
            Phase::Connecting { .. } | Phase::Reserved => Progress::NotSent,
            Phase::AwaitingHead { .. } => Progress::MaybeProcessed,
            Phase::Receiving(_) => Progress::ResponseStarted,
        }
    }
}
