//! What a hub keeps under its lock: the engine, and who waits for which of its events.

use std::collections::HashMap;
use std::sync::Weak;
use std::task::Waker;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use okwire_core::engine::{AlarmId, PipeId};
use okwire_core::{AttemptId, CallId, Engine, Event, Time};

use super::chores::{Chore, Chores};
use super::hooks::{Hooks, Loan};
use super::idle::Idleness;
use super::notices::Notices;
use super::{Carrier, Hub};
use crate::{MaybeSend, Result};

pub(crate) type Outcome = Result<okwire_core::Response>;

pub(crate) struct State {
    pub(crate) engine: Engine<Box<dyn Carrier>>,
    /// Whoever is waiting now, the latest last.
    pub(crate) wakers: IndexMap<Topic, Waker, FixedState>,
    pub(crate) mailboxes: HashMap<CallId, Mailbox, FixedState>,
    pub(crate) hooks: Hooks,
    pub(crate) idleness: Idleness,
    pub(super) hub: Weak<Hub>,
    pub(super) notices: Notices,
    pub(super) scheduled: Option<Time>,
    pub(super) wall_time_due: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Call(CallId),
    Proceed(AttemptId),
    Pipe(PipeId),
    Alarm(AlarmId),
}

/// What has come for a call whose caller still wants it.
#[derive(Default)]
pub(crate) struct Mailbox {
    pub(crate) outcome: Option<Outcome>,
    /// The outcome waits until the listeners have heard this many more events.
    pub(crate) unheard: usize,
    pub(crate) loan: Loan,
    /// Set for an enqueued call, which has no future. It takes the outcome to the executor.
    pub(crate) callback: Option<Box<dyn Callback>>,
}

pub(crate) trait Callback: FnOnce(Outcome) + MaybeSend {}
impl<F: FnOnce(Outcome) + MaybeSend> Callback for F {}

impl State {
    pub(super) fn new(engine: Engine<Box<dyn Carrier>>, hub: Weak<Hub>) -> Self {
        let (wakers, mailboxes, hooks, idleness, notices) = Default::default();
        Self {
            engine,
            wakers,
            mailboxes,
            hooks,
            idleness,
            hub,
            notices,
            scheduled: None,
            wall_time_due: Time::ZERO,
        }
    }

    /// Takes every event of the engine to whoever waits for it.
    pub(super) fn sort_events(&mut self, now: Time, chores: &mut Chores) {
        while let Some(event) = self.engine.poll_event(now) {
            match event {
                Event::Outcome(call, outcome) => match self.mailboxes.get_mut(&call) {
                    Some(mailbox) => {
                        mailbox.outcome = Some(outcome);
                        self.hand_over(call, chores);
                    }
                    None => chores.push(Chore::Drop(Box::new(outcome))),
                },
                Event::Readable(pipe) | Event::Writable(pipe) => {
                    self.wake(Topic::Pipe(pipe), chores)
                }
                Event::Alarm(alarm) => {
                    self.patrol(now, alarm, chores);
                    self.wake(Topic::Alarm(alarm), chores);
                }
                Event::Upload { pipe, source } => chores.push(Chore::Upload(pipe, source)),
                Event::Pump { pipe, body } => chores.push(Chore::Pump(pipe, body)),
                Event::Suspended(suspension) => self.assign(now, suspension, chores),
                Event::Withdrawn(stage) => self.withdraw(stage, chores),
                Event::Notice(event) => self.queue_notice(event),
                Event::Retired(values) => chores.push(Chore::Drop(values)),
                Event::Idle => self.idleness.is_news = self.idleness.on_idle.is_some(),
            }
        }
        self.announce_idleness(chores);
    }

    /// Gives a call's outcome to its caller, if it has one and the listeners are up to date.
    pub(super) fn hand_over(&mut self, call: CallId, chores: &mut Chores) {
        match self.mailboxes.get(&call) {
            Some(Mailbox { outcome: Some(_), unheard: 0, callback: None, .. }) => {
                self.wake(Topic::Call(call), chores)
            }
            Some(Mailbox { outcome: Some(_), unheard: 0, .. }) => {
                if let Some(Mailbox { outcome: Some(outcome), callback: Some(callback), .. }) =
                    self.mailboxes.remove(&call)
                {
                    chores.push(Chore::CallBack(callback, outcome));
                }
            }
            _ => {}
        }
    }

    /// Has `waker` woken when there is news of `topic`.
    pub(crate) fn wait(&mut self, topic: Topic, waker: &Waker) {
        self.wakers
            .entry(topic)
            .and_modify(|known| known.clone_from(waker))
            .or_insert_with(|| waker.clone());
    }

    pub(crate) fn stop_waiting(&mut self, topic: Topic) {
        self.wakers.swap_remove(&topic);
    }

    pub(super) fn wake(&mut self, topic: Topic, chores: &mut Chores) {
        chores.extend(self.wakers.swap_remove(&topic).map(Chore::Wake));
    }
}
