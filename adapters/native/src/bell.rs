//! How async callers turn the poller: the runtime rings when it has news, the ring wakes one waiting
//! caller, and that caller reads for all.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use okwire::driver::{Hub, after_unlock};
use okwire_core::Time;

use crate::Watch;
use crate::alarm::Alarm;
use crate::poller::Poller;

pub(crate) struct Bell {
    watch: Box<dyn Watch>,
    /// During a [rest](Poller::rest) the runtime watches this instead of the poller.
    alarm: Option<Alarm>,
    is_resting: AtomicBool,
    /// The one waker that the runtime is given, whichever caller armed the watch.
    waker: Waker,
}

struct Ring {
    poller: Arc<Poller>,
    hub: Weak<Hub>,
}

impl Bell {
    pub(crate) fn new(
        watch: Box<dyn Watch>,
        alarm: Option<Alarm>,
        poller: Arc<Poller>,
        hub: Weak<Hub>,
    ) -> Self {
        let waker = Arc::new(Ring { poller, hub }).into();
        Self { watch, alarm, is_resting: AtomicBool::new(false), waker }
    }

    /// Turns the poller if the bell has rung, and has the runtime watch it again.
    pub(crate) fn answer(&self, poller: &Poller, hub: &Arc<Hub>) {
        poller.note_caller();
        let has_rung = poller.rung.load(Relaxed) && poller.rung.swap(false, SeqCst);
        if !(has_rung && self.has_news(poller)) {
            return;
        }
        if let Some(mut seat) = poller.try_seat() {
            seat.look();
            poller.dispatch(seat, hub);
            poller.note_turn();
            poller.offer_seat();
        }
        let rest = self.alarm.as_ref().zip(poller.rest());
        self.is_resting.store(rest.is_some_and(|(alarm, rest)| alarm.set(rest).is_ok()), SeqCst);
        if self.has_news(poller) {
            self.waker.wake_by_ref();
        }
    }

    fn has_news(&self, poller: &Poller) -> bool {
        let alarm = self.alarm.as_ref().filter(|_| self.is_resting.load(SeqCst));
        let watch = alarm.map_or(&self.watch, |alarm| &alarm.watch);
        match watch.poll_readable(&mut Context::from_waker(&self.waker)) {
            Poll::Pending => false,
            Poll::Ready(Ok(())) => true,
            // The runtime has shut down, which leaves the work to the background thread.
            Poll::Ready(Err(_)) => {
                poller.rung.store(true, SeqCst);
                poller.doze.rouse_by(Time::ZERO);
                false
            }
        }
    }
}

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.poller.rung.store(true, SeqCst);
        if let Some(hub) = self.hub.upgrade() {
            after_unlock(move || hub.nudge());
        }
        self.poller.doze.rouse_by(Time::ZERO);
    }
}
