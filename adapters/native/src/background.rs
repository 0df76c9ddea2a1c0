//! The thread that turns the poller when no caller does.
//!
//! While callers are turning it, this thread stands by and checks on them every few milliseconds.
//! When they stop, whether because they are done or because their thread is blocked, it takes the seat.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use okwire::driver::Hub;
use okwire_core::Time;

use crate::poller::{AtomicTime, Poller};
use crate::sockets::Sockets;

/// How long callers may leave the poller unturned.
const PATIENCE: Duration = Duration::from_millis(4);
/// The same, while the runtime is watching the poller and has had nothing to report.
const QUIET_PATIENCE: Duration = Duration::from_millis(250);
/// How long it sleeps at a time while a blocking caller has the seat.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// A sleep of the background thread that news can cut short.
pub(crate) struct Doze {
    thread: OnceLock<Thread>,
    /// Zero while it is not dozing.
    until: AtomicTime,
}

pub(crate) fn spawn(poller: Arc<Poller>, hub: Weak<Hub>) -> std::io::Result<()> {
    thread::Builder::new().name("okwire-driver".into()).spawn(move || run(&poller, &hub)).map(drop)
}

fn run(poller: &Poller, hub: &Weak<Hub>) {
    poller.doze.thread.get_or_init(thread::current);
    while !poller.closed.load(SeqCst) {
        if poller.has_callers.swap(false, Relaxed) {
            poller.offer_seat();
            stand_by(poller, hub);
        }
        let Some(mut seat) = poller.try_seat() else {
            // A caller is waiting in the poller, and rouses this thread when it has left the seat.
            doze(poller, poller.now() + LONG_WAIT, || poller.try_seat().is_none());
            poller.note_caller();
            continue;
        };
        if poller.closed.load(SeqCst) {
            return;
        }
        poller.wait(&mut seat);
        with_hub(hub, |hub| poller.dispatch(seat, hub));
    }
}

/// Fires the timers, and returns when the callers cannot be counted on.
fn stand_by(poller: &Poller, hub: &Weak<Hub>) {
    while !poller.closed.load(SeqCst) {
        let (turns, check_at) = (poller.turns.load(Relaxed), poller.now() + PATIENCE);
        while let due = poller.due()
            && due.max(poller.now()) < check_at
        {
            thread::sleep(due - poller.now());
            with_hub(hub, |hub| hub.drive(|_: &mut Sockets, _| ()));
        }
        thread::sleep(check_at - poller.now());
        if poller.turns.load(Relaxed) != turns {
            continue;
        }
        let (until, is_watched) =
            ((poller.now() + QUIET_PATIENCE).min(poller.due()), || !poller.rung.load(SeqCst));
        if !is_watched() || !doze(poller, until, || is_watched() && poller.due() >= until) {
            return;
        }
    }
}

/// Every call's timers hang on this thread, so it outlives a panic in a waker or a drop.
fn with_hub(hub: &Weak<Hub>, work: impl FnOnce(&Arc<Hub>)) {
    if let Some(hub) = hub.upgrade() {
        let _ = catch_unwind(AssertUnwindSafe(|| work(&hub)));
    }
}

/// Sleeps until then, provided that `still` holds once news can reach it. True if it was cut short.
fn doze(poller: &Poller, until: Time, still: impl Fn() -> bool) -> bool {
    poller.doze.until.set(until);
    if still() && !poller.closed.load(SeqCst) {
        thread::park_timeout(until - poller.now());
    }
    poller.doze.until.set(Time::ZERO);
    poller.now() < until
}

impl Doze {
    /// Wakes the thread if it would sleep past `time`.
    pub(crate) fn rouse_by(&self, time: Time) {
        if time < self.until.get()
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }
}

impl Default for Doze {
    fn default() -> Self {
        Self { thread: OnceLock::new(), until: AtomicTime::new(Time::ZERO) }
    }
}
