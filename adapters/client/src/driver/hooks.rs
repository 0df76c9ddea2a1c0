//! Keeps track of the interceptors and authenticators that are running, and of who polls them.
//!
//! An awaited call's interceptors are polled by its own future, which spares them a change of
//! thread. A caller may leave that future unpolled while it waits for another call, so a patrol hands
//! the interceptors of a quiet future to the runtime.

use std::collections::HashMap;
use std::time::Duration;

use foldhash::fast::FixedState;
use futures::future::AbortHandle;
use okwire_core::engine::{AlarmId, Suspension};
use okwire_core::pipeline::Task;
use okwire_core::{AttemptId, CallId, Time};

use super::chores::{Chore, Chores};
use super::state::Outcome;
use super::{BoxFuture, State, Topic, tasks};

const PATROL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) running: HashMap<AttemptId, Hook, FixedState>,
    /// The calls whose futures have been lent interceptors.
    borrowers: Vec<CallId>,
    patrol: Option<AlarmId>,
}

pub(crate) struct Hook {
    abort: AbortHandle,
    pub(crate) is_proceeding: bool,
    pub(crate) proceeded: Option<Outcome>,
}

/// The interceptors that a call's future polls, while it is not polling them.
#[derive(Default)]
pub(crate) struct Loan {
    futures: Vec<Lent>,
    standing: Standing,
    /// One of the futures has never been polled.
    has_new: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    NothingLent,
    Polled,
    /// Not polled since the last patrol.
    Quiet,
    /// The runtime polls this call's interceptors.
    Recalled,
}

pub(crate) struct Lent {
    stage: AttemptId,
    pub(crate) future: BoxFuture<'static, ()>,
}

impl Loan {
    /// For a call that has no future.
    pub(crate) fn none() -> Self {
        Self { standing: Standing::Recalled, ..Self::default() }
    }

    pub(crate) fn has_new(&self) -> bool {
        self.has_new
    }

    /// Takes back what was polled. Returns what to poll next: all of it if `all`, or if any is new.
    pub(crate) fn exchange(&mut self, polled: Vec<Lent>, all: bool) -> Vec<Lent> {
        if self.futures.is_empty() {
            self.futures = polled;
        } else {
            self.futures.extend(polled);
        }
        if self.standing == Standing::Quiet {
            self.standing = Standing::Polled;
        }
        if std::mem::take(&mut self.has_new) || all {
            std::mem::take(&mut self.futures)
        } else {
            Vec::new()
        }
    }
}

impl State {
    pub(super) fn assign(&mut self, now: Time, suspension: Suspension, chores: &mut Chores) {
        let (stage, detached) = (suspension.stage, suspension.detached);
        match suspension.task {
            Task::Io(work) => return chores.push(Chore::Io(stage, work)),
            Task::Proceeded(outcome) => {
                if let Some(hook) = self.hooks.running.get_mut(&stage) {
                    hook.proceeded = Some(outcome);
                }
                return self.wake(Topic::Proceed(stage), chores);
            }
            _ => {}
        }
        let (abort, registration) = AbortHandle::new_pair();
        self.hooks.running.insert(stage, Hook { abort, is_proceeding: false, proceeded: None });
        let hub = self.hub.upgrade().expect("whoever gives the engine an input holds the hub");
        let future = tasks::hook(hub, suspension, registration);

        let loan = self.mailboxes.get_mut(&stage.call()).map(|mailbox| &mut mailbox.loan);
        let Some(loan) = loan.filter(|loan| !detached && loan.standing != Standing::Recalled)
        else {
            return chores.push(Chore::Spawn(future));
        };
        if loan.standing == Standing::NothingLent {
            loan.standing = Standing::Polled;
            self.hooks.borrowers.push(stage.call());
            self.hooks.patrol.get_or_insert_with(|| self.engine.set_alarm(now + PATROL_INTERVAL));
        }
        loan.futures.push(Lent { stage, future });
        loan.has_new = true;
        self.wake(Topic::Call(stage.call()), chores);
    }

    pub(super) fn withdraw(&mut self, stage: AttemptId, chores: &mut Chores) {
        chores.extend(self.hooks.running.remove(&stage).map(|hook| Chore::Abort(hook.abort)));
        self.wake(Topic::Proceed(stage), chores);
    }

    /// Runs the patrol, if the alarm is its own.
    pub(super) fn patrol(&mut self, now: Time, alarm: AlarmId, chores: &mut Chores) {
        if self.hooks.patrol.take_if(|own| *own == alarm).is_none() {
            return;
        }
        self.hooks.borrowers.retain(|call| {
            let Some(loan) = self.mailboxes.get_mut(call).map(|mailbox| &mut mailbox.loan) else {
                return false;
            };
            // A future that is polling its interceptors just now has them all.
            if loan.standing == Standing::Polled || loan.futures.is_empty() {
                loan.standing = Standing::Quiet;
                return true;
            }
            loan.standing = Standing::Recalled;
            chores.extend(loan.futures.drain(..).map(|lent| Chore::Spawn(lent.future)));
            false
        });
        if !self.hooks.borrowers.is_empty() {
            self.hooks.patrol = Some(self.engine.set_alarm(now + PATROL_INTERVAL));
        }
    }

    /// Of a finished call's interceptors, has the runtime take those that a stage has detached.
    pub(crate) fn settle_loan(&self, lent: Vec<Lent>, chores: &mut Chores) {
        chores.extend(lent.into_iter().map(|Lent { stage, future }| {
            if self.hooks.running.contains_key(&stage) {
                Chore::Spawn(future)
            } else {
                Chore::Drop(Box::new(future))
            }
        }));
    }
}
