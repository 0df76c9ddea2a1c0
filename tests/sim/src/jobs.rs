//! The executor for blocking jobs. Each runs some time after it is given and is heard of some time
//! after that, so that jobs overtake each other and their news can be out of date.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use okwire_core::pipeline::{IoJob, Reply};
use okwire_core::wire::Wire;
use okwire_core::{AttemptId, Engine, Time};

thread_local!(pub(crate) static IS_IN_JOB: Cell<bool> = const { Cell::new(false) });

pub(crate) struct Jobs {
    rng: fastrand::Rng,
    /// The longest that either step takes.
    pub(crate) max_delay: Duration,
    agenda: BTreeMap<(Time, AttemptId, u64), Step>,
}

enum Step {
    Run(Box<dyn IoJob>),
    Report(Reply),
}

impl Jobs {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            max_delay: crate::ms(2),
            agenda: BTreeMap::new(),
        }
    }

    pub(crate) fn add(&mut self, now: Time, stage: AttemptId, job: Box<dyn IoJob>) {
        self.schedule(now, stage, Step::Run(job));
    }

    pub(crate) fn next_at(&self) -> Time {
        self.agenda.first_key_value().map_or(Time::NEVER, |(&(at, ..), _)| at)
    }

    /// Takes the steps that are due.
    pub(crate) fn advance(&mut self, now: Time, engine: &mut Engine<Wire>) {
        while let Some(due) = self.agenda.first_entry().filter(|next| next.key().0 <= now) {
            match due.remove_entry() {
                ((_, stage, _), Step::Run(job)) => {
                    IS_IN_JOB.set(true);
                    let yielded = job();
                    IS_IN_JOB.set(false);
                    self.schedule(now, stage, Step::Report(Reply::Done(Ok(yielded))))
                }
                ((_, stage, _), Step::Report(reply)) => engine.resume(now, stage, reply),
            }
        }
    }

    fn schedule(&mut self, now: Time, stage: AttemptId, step: Step) {
        let at = now + self.max_delay.mul_f64(self.rng.f64());
        self.agenda.insert((at, stage, self.rng.u64(..)), step);
    }
}
