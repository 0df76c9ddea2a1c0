//! The engine, shared between callers and a platform.

use std::any::Any;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;
use std::time::Duration;

use okwire_core::listener::CallEvent;
use okwire_core::portable::lock;
use okwire_core::{Engine, Time};

use super::chores::Chores;
use super::{Carrier, Platform, State, Topic, scope};
use crate::{Error, ErrorKind, Result};

/// How often the engine is told the date, which may jump.
const WALL_TIME_INTERVAL: Duration = Duration::from_secs(1);

/// One engine with its platform. Clients, calls and bodies keep it alive; its platform must hold it
/// only weakly.
pub struct Hub {
    state: Mutex<State>,
    platform: Box<dyn Platform>,
}

impl Hub {
    /// A hub with what `build` makes. `seed` is the engine's source of chance.
    pub fn new(
        seed: u64,
        build: impl FnOnce(&Weak<Self>) -> (Box<dyn Platform>, Box<dyn Carrier>),
    ) -> Arc<Self> {
        Arc::new_cyclic(|hub| {
            let (platform, carrier) = build(hub);
            Self {
                state: Mutex::new(State::new(Engine::new(carrier, seed), hub.clone())),
                platform,
            }
        })
    }

    /// The platform.
    pub fn platform(&self) -> &dyn Platform {
        &*self.platform
    }

    /// Gives the transport some input, fires the timers that are due, and does all that follows.
    ///
    /// # Panics
    /// If `T` is not the type of the hub's carrier.
    pub fn drive<T: Carrier>(self: &Arc<Self>, input: impl FnOnce(&mut T, Time)) {
        self.with(|state, now| {
            let carrier: &mut dyn Any = &mut **state.engine.transport_mut();
            input(carrier.downcast_mut().expect("a platform knows its own carrier"), now);
            if state.scheduled.is_some_and(|due| due <= now) {
                state.engine.handle_timeout(now);
            }
        });
    }

    /// A seed for another machine of the core. Not for secrets.
    pub fn random(&self) -> u64 {
        self.peek(|state| state.engine.random())
    }

    /// Wakes the caller who began to wait most recently, so that it [assists](Platform::assist).
    pub fn nudge(&self) {
        if let Some((_, waker)) = self.peek(|state| state.wakers.pop()) {
            waker.wake();
        }
    }

    /// Blocks the thread on a future, doing the hub's I/O meanwhile.
    pub fn block_on<T>(self: &Arc<Self>, future: impl Future<Output = T>) -> Result<T> {
        scope::check_may_wait()?;
        let (mut future, mut output) = (pin!(future), None);
        self.platform
            .block_on(self, &mut |cx| future.as_mut().poll(cx).map(|value| output = Some(value)));
        output.ok_or_else(|| Error::new(ErrorKind::Usage, "this platform cannot block"))
    }

    /// Runs one poll of a future that waits on the hub. I/O that is ready may hold its answer, and
    /// I/O that became ready while it registered has had nobody to wake.
    #[inline]
    pub(crate) fn assisting<T>(self: &Arc<Self>, poll: impl FnOnce() -> Poll<T>) -> Poll<T> {
        self.platform.assist(self);
        let polled = poll();
        self.platform.assist(self);
        polled
    }

    /// As [`Self::with`], for a caller who stops waiting for `topic`. It may have been
    /// [nudged](Self::nudge) to do the I/O that others wait for, so it does that as it goes.
    pub(crate) fn leave<T>(
        self: &Arc<Self>,
        topic: Topic,
        input: impl FnOnce(&mut State, Time) -> T,
    ) -> T {
        let value = self.with(|state, now| {
            state.stop_waiting(topic);
            input(state, now)
        });
        self.platform.assist(self);
        value
    }

    /// Looks at the state without giving the engine any input.
    #[inline]
    pub(crate) fn peek<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        scope::locked(|| look(&mut lock(&self.state)))
    }

    /// Gives the engine some input, and does all that follows.
    #[inline]
    pub(crate) fn with<T>(self: &Arc<Self>, input: impl FnOnce(&mut State, Time) -> T) -> T {
        self.with_chores(|state, now, _| input(state, now))
    }

    /// As [`Self::with`], for an input that has chores of its own.
    #[inline]
    pub(crate) fn with_chores<T>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut State, Time, &mut Chores) -> T,
    ) -> T {
        let (value, chores, notices) = self.exchange(input);
        match notices {
            Some(notices) => self.deliver(notices, chores),
            None if chores.is_empty() => {}
            None => self.run(chores),
        }
        value
    }

    /// The part of [`Self::with`] that holds the lock.
    #[inline]
    pub(super) fn exchange<T>(
        &self,
        input: impl FnOnce(&mut State, Time, &mut Chores) -> T,
    ) -> (T, Chores, Option<Vec<CallEvent>>) {
        let mut chores = Chores::default();
        let (value, notices) = self.peek(|state| {
            let now = self.read_clocks(state);
            let value = input(state, now, &mut chores);
            self.settle(state, now, &mut chores);
            (value, state.claim_notices())
        });
        (value, chores, notices)
    }

    fn read_clocks(&self, state: &mut State) -> Time {
        let now = self.platform.now();
        if state.wall_time_due <= now {
            state.wall_time_due = now + WALL_TIME_INTERVAL;
            state.engine.handle_wall_time(now, self.platform.wall_time());
        }
        now
    }

    fn settle(&self, state: &mut State, now: Time, chores: &mut Chores) {
        state.sort_events(now, chores);
        let due = state.engine.poll_timeout();
        if std::mem::replace(&mut state.scheduled, due) != due {
            self.platform.schedule(due);
        }
    }
}
