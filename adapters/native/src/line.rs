//! The blocking callers that are not in the poller's seat, and whose turn it is.
//!
//! They take turns as the tasks of an executor do. One reads for all and wakes those who have news.
//! Until these have run, nobody takes the seat, so their next calls leave together and nobody does
//! I/O under the engine's lock while the rest want it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Duration;

use okwire_core::portable::lock;

/// How long a caller who gives way waits for one that the system does not run.
const LONGEST_YIELD: Duration = Duration::from_millis(4);

/// Names a caller while it waits.
pub(crate) type Ticket = usize;

#[derive(Default)]
pub(crate) struct Line(Mutex<Callers>);

#[derive(Default)]
struct Callers {
    parked: BTreeMap<Ticket, Thread>,
    /// How many have been woken and have not run yet, or are still waking others.
    stirring: usize,
    /// The parked caller who only waits for those.
    yielder: Option<Ticket>,
}

impl Line {
    /// Parks this thread until it is roused, unless `go_on` gives it something to do. That is told
    /// whether the seat may be taken, and cannot miss a [`Self::rouse`] or an [`Self::offer`].
    pub(crate) fn park<T>(&self, me: Ticket, go_on: impl FnOnce(bool) -> Option<T>) -> Option<T> {
        let mut callers = lock(&self.0);
        if let Some(work) = go_on(callers.stirring == 0) {
            return Some(work);
        }
        callers.parked.insert(me, thread::current());
        while callers.parked.contains_key(&me) {
            drop(callers);
            thread::park();
            callers = lock(&self.0);
        }
        settle(callers);
        None
    }

    /// Lets those who have been woken run first.
    pub(crate) fn give_way(&self, me: Ticket) {
        let mut callers = lock(&self.0);
        if callers.stirring == 0 || callers.yielder.is_some() {
            return;
        }
        callers.parked.insert(me, thread::current());
        callers.yielder = Some(me);
        drop(callers);
        thread::park_timeout(LONGEST_YIELD);
        let mut callers = lock(&self.0);
        callers.yielder.take_if(|yielder| *yielder == me);
        if callers.parked.remove(&me).is_none() {
            settle(callers);
        }
    }

    /// Runs `work`, which may rouse callers, and holds back the next turn until it has roused them all.
    pub(crate) fn rousing(&self, work: impl FnOnce()) {
        lock(&self.0).stirring += 1;
        scopeguard::defer!(settle(lock(&self.0)));
        work();
    }

    pub(crate) fn rouse(&self, caller: Ticket) {
        rouse(lock(&self.0), caller);
    }

    /// Rouses a caller to take the seat, if it `is_free` and nobody is on the way to it. Returns
    /// whether `is_free` was asked and said so.
    pub(crate) fn offer(&self, is_free: impl FnOnce() -> bool) -> bool {
        let callers = lock(&self.0);
        let next = callers.parked.keys().next().filter(|_| callers.stirring == 0 && is_free());
        next.copied().map(|next| rouse(callers, next)).is_some()
    }
}

fn rouse(mut callers: MutexGuard<'_, Callers>, caller: Ticket) {
    if let Some(thread) = callers.parked.remove(&caller) {
        callers.stirring += 1;
        drop(callers);
        thread.unpark();
    }
}

/// One fewer is stirring.
fn settle(mut callers: MutexGuard<'_, Callers>) {
    callers.stirring -= 1;
    if callers.stirring == 0
        && let Some(yielder) = callers.yielder.take()
    {
        rouse(callers, yielder);
    }
}
