//! What a hub keeps under its lock: the engine, and who waits for which of its events.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Waker;

use foldhash::fast::FixedState;
use futures::channel::oneshot;
use futures::future::AbortHandle;
use indexmap::IndexMap;
use okwire_core::engine::{AlarmId, PipeId};
use okwire_core::message::Source;
use okwire_core::pipeline::{IoJob, Task};
use okwire_core::{AttemptId, CallId, Engine, Event, Time};

use super::notices::Notices;
use super::tasks::Assignment;
use super::{Carrier, Job};
use crate::{MaybeSend, MaybeSync, Result};

pub(crate) type Outcome = Result<okwire_core::Response>;

pub(crate) struct State {
    pub(crate) engine: Engine<Box<dyn Carrier>>,
    /// Whoever is waiting now, the latest last.
    pub(crate) wakers: IndexMap<Topic, Waker, FixedState>,
    pub(crate) mailboxes: HashMap<CallId, Mailbox, FixedState>,
    /// The interceptors and authenticators that are running.
    pub(crate) hooks: HashMap<AttemptId, Hook, FixedState>,
    pub(crate) idle_waiters: Vec<oneshot::Sender<()>>,
    pub(crate) idle_callback: Option<Arc<dyn IdleCallback>>,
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
    /// Interceptors for the caller's own future to run, which spares them a change of thread.
    pub(crate) assignments: Vec<Assignment>,
    /// Set for an enqueued call, which has no future. It takes the outcome to the executor.
    pub(crate) callback: Option<Box<dyn Callback>>,
}

pub(crate) struct Hook {
    abort: AbortHandle,
    pub(crate) is_proceeding: bool,
    pub(crate) proceeded: Option<Outcome>,
}

pub(crate) trait Callback: FnOnce(Outcome) + MaybeSend {}
impl<F: FnOnce(Outcome) + MaybeSend> Callback for F {}

pub(crate) trait IdleCallback: Fn() + MaybeSend + MaybeSync {}
impl<F: Fn() + MaybeSend + MaybeSync> IdleCallback for F {}

/// Something to do once the lock is released.
pub(super) enum Chore {
    Wake(Waker),
    Execute(Job),
    Io(AttemptId, Box<dyn IoJob>),
    CallBack(Box<dyn Callback>, Outcome),
    Spawn(Assignment),
    Abort(AbortHandle),
    Upload(PipeId, Arc<Source>),
    Pump(PipeId, Box<okwire_core::Body>),
    TellIdle(oneshot::Sender<()>),
}

impl State {
    pub(super) fn new(engine: Engine<Box<dyn Carrier>>) -> Self {
        let (
            wakers,
            mailboxes,
            hooks,
            idle_waiters,
            idle_callback,
            notices,
            scheduled,
            wall_time_due,
        ) = Default::default();
        Self {
            engine,
            wakers,
            mailboxes,
            hooks,
            idle_waiters,
            idle_callback,
            notices,
            scheduled,
            wall_time_due,
        }
    }

    /// Takes every event of the engine to whoever waits for it.
    pub(super) fn sort_events(&mut self, now: Time, chores: &mut Vec<Chore>) {
        while let Some(event) = self.engine.poll_event(now) {
            match event {
                Event::Outcome(call, outcome) => {
                    if let Some(mailbox) = self.mailboxes.get_mut(&call) {
                        // A listener's panic may have got here first.
                        mailbox.outcome.get_or_insert(outcome);
                        self.hand_over(call, chores);
                    }
                }
                Event::Readable(pipe) | Event::Writable(pipe) => {
                    self.wake(Topic::Pipe(pipe), chores)
                }
                Event::Alarm(alarm) => self.wake(Topic::Alarm(alarm), chores),
                Event::Upload { pipe, source } => chores.push(Chore::Upload(pipe, source)),
                Event::Pump { pipe, body } => chores.push(Chore::Pump(pipe, body)),
                Event::Suspended(suspension) => self.assign(suspension, chores),
                Event::Withdrawn(stage) => {
                    chores.extend(self.hooks.remove(&stage).map(|hook| Chore::Abort(hook.abort)));
                    self.wake(Topic::Proceed(stage), chores);
                }
                Event::Notice(event) => self.queue_notice(event),
                Event::Idle if self.engine.is_idle() => {
                    chores.extend(self.idle_waiters.drain(..).map(Chore::TellIdle));
                    chores.extend(
                        self.idle_callback
                            .clone()
                            .map(|callback| Chore::Execute(Box::new(move || callback()))),
                    );
                }
                Event::Idle => {}
            }
        }
    }

    /// Gives a call's outcome to its caller, if it has one and the listeners are up to date.
    pub(super) fn hand_over(&mut self, call: CallId, chores: &mut Vec<Chore>) {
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

    fn assign(
        &mut self,
        suspension: Box<okwire_core::engine::Suspension>,
        chores: &mut Vec<Chore>,
    ) {
        let stage = suspension.stage;
        if let Task::Io(work) = suspension.task {
            return chores.push(Chore::Io(stage, work));
        }
        if let Task::Proceeded(outcome) = suspension.task {
            if let Some(hook) = self.hooks.get_mut(&stage) {
                hook.proceeded = Some(outcome);
            }
            return self.wake(Topic::Proceed(stage), chores);
        }
        let (abort, registration) = AbortHandle::new_pair();
        self.hooks.insert(stage, Hook { abort, is_proceeding: false, proceeded: None });
        match self.mailboxes.get_mut(&stage.call()) {
            Some(mailbox) if mailbox.callback.is_none() && !suspension.detached => {
                mailbox.assignments.push(Assignment { suspension, registration });
                self.wake(Topic::Call(stage.call()), chores);
            }
            _ => chores.push(Chore::Spawn(Assignment { suspension, registration })),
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

    fn wake(&mut self, topic: Topic, chores: &mut Vec<Chore>) {
        chores.extend(self.wakers.swap_remove(&topic).map(Chore::Wake));
    }
}
