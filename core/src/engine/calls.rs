//! The table of calls, and the loop that moves work between them, the dispatcher and the transport.

use std::collections::VecDeque;
use std::time::Duration;

use super::call::{Call, Run, Work};
use super::frames::Input;
use super::linger::Lingering;
use super::pipes::Pipes;
use super::{AlarmId, AttemptId, CallId, Event};
use crate::dispatcher::{Counts, Dispatcher};
use crate::exchange::{Command, Transport};
use crate::time::WallClock;
use crate::util::{Arena, Timers};
use crate::{Config, Error, Request, Time};

pub(super) struct Calls {
    table: Arena<(Config, Call)>,
    /// One timer a call: the earliest of all that it waits for.
    timers: Timers,
    alarms: Arena<()>,
    alarm_timers: Timers,
    lingering: Lingering,
    /// Set by a shutdown: when the calls that are left get failed.
    closing: Option<Time>,
    pub(super) env: Env,
}

/// What all calls share.
pub(super) struct Env {
    pub(super) now: Time,
    pub(super) wall: WallClock,
    pub(super) rng: fastrand::Rng,
    pub(super) dispatcher: Dispatcher,
    pub(super) pipes: Pipes,
    /// Calls that have not sent their last event.
    pub(super) unfinished: usize,
    /// The emptied lists of finished calls, so that a new call allocates none.
    pub(super) spare_work: Vec<Work>,
    pub(super) inputs: VecDeque<(AttemptId, Input)>,
    pub(super) commands: VecDeque<Command>,
    pub(super) events: VecDeque<Event>,
}

impl Calls {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let env = Env {
            now: Time::ZERO,
            wall: WallClock::default(),
            dispatcher: Dispatcher::new(rng.u64(..)),
            rng,
            pipes: Pipes::default(),
            unfinished: 0,
            spare_work: Vec::new(),
            inputs: VecDeque::new(),
            commands: VecDeque::new(),
            events: VecDeque::new(),
        };
        Self {
            table: Arena::default(),
            timers: Timers::default(),
            alarms: Arena::default(),
            alarm_timers: Timers::default(),
            lingering: Lingering::default(),
            closing: None,
            env,
        }
    }

    /// Moves the clock on. It never goes back, though two threads may bring their readings out of order.
    pub(super) fn at(&mut self, now: Time) -> &mut Self {
        self.env.now = self.env.now.max(now);
        self
    }

    pub(super) fn start(
        &mut self,
        config: &Config,
        request: Request,
        failure: Option<Error>,
    ) -> CallId {
        // A call that is finishing may need a nested one to do so.
        let refused = self
            .closing
            .is_some_and(|end| request.options().nesting.is_none() || end <= self.env.now);
        let failure = failure.or_else(|| refused.then(Error::shut_down));
        let id =
            CallId(self.table.insert((config.clone(), Call::new(self.env.now, config, request))));
        self.env.unfinished += 1;
        self.run(id, |run| run.submit(failure));
        id
    }

    /// Lets a call act, then puts its timer right or forgets it.
    pub(super) fn run(&mut self, id: CallId, act: impl FnOnce(&mut Run<'_>)) {
        let Some((config, call)) = self.table.get_mut(id.0) else { return };
        act(&mut Run { id, config, call, env: &mut self.env });
        self.review(id);
    }

    fn review(&mut self, id: CallId) {
        let (config, call) = &mut self.table[id.0];
        let due = Run { id, config, call, env: &mut self.env }.review();
        self.timers.set(id.0.index(), due.unwrap_or(Time::NEVER));
        if due.is_none()
            && let Some((config, call)) = self.table.remove(id.0)
        {
            if config.is_last() || call.request.holds_foreign_values() {
                self.env.events.push_back(Event::Retired(Box::new((config, call.request))));
            }
            if self.closing.is_some() && self.table.is_empty() {
                self.env.commands.push_back(Command::EvictIdle);
            }
        }
    }

    /// Works until nothing is left to do without a new input.
    pub(super) fn settle(&mut self, transport: &mut dyn Transport) {
        let now = self.env.now;
        loop {
            self.env.close_dropped_pipes();
            if let Some(command) = self.env.commands.pop_front() {
                transport.handle_command(now, command);
            } else if let Some((id, input)) = self.env.inputs.pop_front() {
                self.run(id.call, |run| run.handle_input(id.serial, input));
            } else if let Some((call, ticket)) = self.env.dispatcher.poll_ready(now) {
                // Ahead of the transport, so that the calls that one read lets run leave in one write.
                self.run(call, |run| run.promote(ticket));
            } else if let Some((id, report)) = transport.poll_report(now) {
                self.run(id.call, |run| run.handle_report(id.serial, report));
            } else {
                return;
            }
        }
    }

    pub(super) fn abandon(&mut self, id: CallId) {
        let is_awaited = self.env.dispatcher.counts().queued > 0;
        let call = self.table.get_mut(id.0).filter(|_| is_awaited);
        self.lingering.note(self.env.now, call.and_then(|(_, call)| call.take_permit()));
        self.run(id, |run| run.abort(Error::cancelled()));
    }

    pub(super) fn counts(&self) -> Counts {
        let counts = self.env.dispatcher.counts();
        Counts { running: counts.running - self.lingering.count(), ..counts }
    }

    pub(super) fn abort_where(
        &mut self,
        chosen: &mut dyn FnMut(&Request) -> bool,
        error: &Error,
    ) -> usize {
        let calls =
            self.table.iter().filter(|(_, (_, call))| !call.has_ended() && chosen(&call.request));
        let calls: Vec<CallId> = calls.map(|(key, _)| CallId(key)).collect();
        for &call in &calls {
            self.run(call, |run| run.abort(error.clone()));
        }
        calls.len()
    }

    pub(super) fn shutdown(&mut self, grace: Duration) {
        self.closing = Some(self.closing.unwrap_or(Time::NEVER).min(self.env.now + grace));
        self.env.commands.push_back(Command::EvictIdle);
    }

    pub(super) fn set_alarm(&mut self, at: Time) -> AlarmId {
        let key = self.alarms.insert(());
        self.alarm_timers.set(key.index(), at);
        AlarmId(key)
    }

    pub(super) fn cancel_alarm(&mut self, AlarmId(key): AlarmId) {
        if self.alarms.remove(key).is_some() {
            self.alarm_timers.set(key.index(), Time::NEVER);
        }
    }

    pub(super) fn handle_timeout(&mut self) {
        let now = self.env.now;
        while let Some(index) = self.timers.pop_due(now) {
            self.run(CallId(self.table.key_at(index)), |run| run.handle_timeout());
        }
        while let Some(permit) = self.lingering.pop_due(now) {
            self.env.dispatcher.give_back(permit);
        }
        while let Some(index) = self.alarm_timers.pop_due(now) {
            let key = self.alarms.key_at(index);
            self.alarms.remove(key);
            self.env.events.push_back(Event::Alarm(AlarmId(key)));
        }
        if self.closing.is_some_and(|end| end <= now) {
            let calls: Vec<CallId> = self.table.iter().map(|(key, _)| CallId(key)).collect();
            for call in calls {
                self.run(call, |run| run.abort_with_detached(Error::shut_down()));
            }
        }
    }

    pub(super) fn next_timeout(&self) -> Time {
        let closing = self.closing.filter(|_| !self.table.is_empty());
        let timers = self.timers.next().min(self.alarm_timers.next()).min(self.lingering.due());
        timers.min(self.env.dispatcher.next_timeout()).min(closing.unwrap_or(Time::NEVER))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty() && self.env.pipes.is_empty()
    }
}
