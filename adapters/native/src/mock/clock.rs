//! The virtual clock, and the thread that moves it when everyone waits.
//!
//! It counts the actors that could still do something at the present time: callers inside
//! `block_on`, and the executor's jobs. An actor counts from the moment it is woken or queued, not
//! from when its thread runs, so a slow machine changes nothing. Callers on other executors cannot
//! be counted; for them, real silence has to do.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use okwire::driver::{Hub, Job};
use okwire_core::Time;
use okwire_core::mock::Playback;
use okwire_core::portable::lock;

/// The silence after which callers that cannot be counted are taken to be waiting.
const SILENCE: Duration = Duration::from_millis(2);
/// The same for a job that has not returned, or a caller that has not come for its news. Either is
/// probably about to act, but may be waiting for something that only time will bring.
const LONG_SILENCE: Duration = Duration::from_secs(1);

thread_local! {
    /// The clock for which this thread is acting, and as what.
    static ACTING: Cell<Option<(*const Clock, Role)>> = const { Cell::new(None) };
}

/// Keeps the clock's thread going.
pub(super) struct Keeper(pub(super) Arc<Clock>);

#[derive(Default)]
pub(super) struct Clock {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    now: Time,
    /// Each hub, and its next timer.
    hubs: Vec<(Weak<Hub>, Time)>,
    /// Those who want the clock to stop at a time, once all that is due then has happened.
    pauses: Vec<(Time, Waker)>,
    /// By role, the actors that are not waiting.
    acting: [usize; 2],
    /// The callers inside `block_on`, acting or waiting.
    callers: usize,
    /// Grows with every sign of life.
    stirs: u64,
    is_closed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Caller,
    Job,
}

/// Counts an actor until it is dropped.
pub(super) struct Act(Arc<Clock>, Role);

/// Wakes one `block_on`. Its flags change under the clock's lock.
struct Signal {
    clock: Arc<Clock>,
    role: Role,
    is_woken: AtomicBool,
    is_waiting: AtomicBool,
    woken: Condvar,
}

impl Keeper {
    pub(super) fn start() -> Arc<Self> {
        let clock = Arc::<Clock>::default();
        let keeper = Arc::new(Self(clock.clone()));
        let thread = thread::Builder::new().name("okwire-mock-clock".into());
        thread.spawn(move || clock.run()).expect("the mock's clock needs a thread");
        keeper
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.change(|state| state.is_closed = true);
    }
}

impl Clock {
    pub(super) fn now(&self) -> Time {
        lock(&self.state).now
    }

    /// Notes a sign of life, and tells the time.
    pub(super) fn stir(&self) -> Time {
        let mut state = lock(&self.state);
        state.stirs += 1;
        state.now
    }

    pub(super) fn enrol(&self, hub: Weak<Hub>) -> usize {
        let hubs = &mut lock(&self.state).hubs;
        hubs.push((hub, Time::NEVER));
        hubs.len() - 1
    }

    pub(super) fn schedule(&self, hub: usize, due: Time) {
        self.change(|state| state.hubs[hub].1 = due);
    }

    /// Counts one more caller, who is acting.
    pub(super) fn caller(self: &Arc<Self>) -> Act {
        Act::begin(self, Role::Caller)
    }

    /// Has the clock wait for a job, from now until it has run or been dropped.
    pub(super) fn watch(self: &Arc<Self>, job: Job) -> Job {
        let act = Act::begin(self, Role::Job);
        Box::new(move || act.perform(job))
    }

    /// Blocks until the clock has moved on by `span`, and all that is due by then has happened.
    pub(super) fn advance(self: &Arc<Self>, span: Duration) {
        let mut span = Some(span);
        // Nothing but the pause has this waker, so a second poll means that it is over.
        self.block_on(&mut |cx| {
            let Some(span) = span.take() else { return Poll::Ready(()) };
            self.change(|state| state.pauses.push((state.now + span, cx.waker().clone())));
            Poll::Pending
        });
    }

    pub(super) fn block_on(self: &Arc<Self>, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>) {
        let Some((_, role)) = ACTING.get().filter(|(clock, _)| *clock == Arc::as_ptr(self)) else {
            return self.caller().perform(|| self.block_on(poll));
        };
        let (is_woken, is_waiting, woken) = Default::default();
        let signal = Arc::new(Signal { clock: self.clone(), role, is_woken, is_waiting, woken });
        let waker = Waker::from(signal.clone());
        while poll(&mut Context::from_waker(&waker)).is_pending() {
            signal.wait();
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        state.stirs += 1;
        self.changed.notify_one();
    }

    fn run(&self) {
        let mut state = lock(&self.state);
        while !state.is_closed {
            let [callers, jobs] = state.acting;
            let may_move;
            (state, may_move) = if callers > 0 || state.next() == Time::NEVER {
                (self.changed.wait(state).unwrap_or_else(PoisonError::into_inner), false)
            } else if jobs > 0 {
                self.stays_silent(state, LONG_SILENCE)
            } else if state.callers > 0 {
                (state, true)
            } else {
                self.stays_silent(state, SILENCE)
            };
            if may_move {
                Self::step(state);
                state = lock(&self.state);
            }
        }
    }

    /// Whether nothing stirs for this long, while someone waits.
    fn stays_silent<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        span: Duration,
    ) -> (MutexGuard<'a, State>, bool) {
        let (stirs, hubs, has_caller) = (state.stirs, state.hubs.clone(), state.callers > 0);
        // A hub's lock is taken before the clock's, never after.
        drop(state);
        let waits: Vec<_> =
            hubs.iter().filter_map(|(hub, _)| Some(hub.upgrade()?.waits())).collect();
        let is_awaited = has_caller || waits.iter().any(|waits| waits.has_waiters);
        let span = if is_awaited && waits.iter().any(|waits| waits.has_news) {
            LONG_SILENCE
        } else {
            span
        };
        // A caller who takes its news does not signal, so a long silence is kept in short pieces.
        let mut state = lock(&self.state);
        for _ in 0..span.div_duration_f32(SILENCE) as u32 {
            let waited = self.changed.wait_timeout_while(state, SILENCE, |it| it.stirs == stirs);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            if state.stirs != stirs {
                return (state, false);
            }
        }
        (state, is_awaited)
    }

    /// Jumps to the next timer or pause, and sets it off.
    fn step(mut state: MutexGuard<'_, State>) {
        let next = state.next();
        state.now = state.now.max(next);
        if let Some((hub, _)) = state.hubs.iter().find(|(_, due)| *due == next).cloned() {
            drop(state);
            hub.upgrade().inspect(|hub| hub.drive(|_: &mut Playback, _| {}));
        } else if let Some(index) = state.pauses.iter().position(|(until, _)| *until == next) {
            let (_, waker) = state.pauses.remove(index);
            drop(state);
            waker.wake();
        }
    }
}

impl State {
    fn next(&self) -> Time {
        let timers = self.hubs.iter().map(|(_, due)| *due);
        timers.chain(self.pauses.iter().map(|(until, _)| *until)).min().unwrap_or(Time::NEVER)
    }
}

impl Act {
    fn begin(clock: &Arc<Clock>, role: Role) -> Self {
        clock.change(|state| {
            state.acting[role as usize] += 1;
            state.callers += usize::from(role == Role::Caller);
        });
        Self(clock.clone(), role)
    }

    pub(super) fn perform<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = ACTING.replace(Some((Arc::as_ptr(&self.0), self.1)));
        let _restore = scopeguard::guard(outer, |outer| ACTING.set(outer));
        work()
    }
}

impl Drop for Act {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.acting[self.1 as usize] -= 1;
            state.callers -= usize::from(self.1 == Role::Caller);
        });
    }
}

impl Signal {
    fn wait(&self) {
        let mut state = lock(&self.clock.state);
        if !self.is_woken.load(Relaxed) {
            self.is_waiting.store(true, Relaxed);
            state.acting[self.role as usize] -= 1;
            state.stirs += 1;
            self.clock.changed.notify_one();
            let waited = self.woken.wait_while(state, |_| self.is_waiting.load(Relaxed));
            state = waited.unwrap_or_else(PoisonError::into_inner);
        }
        self.is_woken.store(false, Relaxed);
        drop(state);
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.clock.change(|state| {
            self.is_woken.store(true, Relaxed);
            if self.is_waiting.swap(false, Relaxed) {
                state.acting[self.role as usize] += 1;
                self.woken.notify_one();
            }
        });
    }
}
