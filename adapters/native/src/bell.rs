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
    /// The watch has reported news that no turn has followed. It may not report that again.
    owes_turn: AtomicBool,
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
        Self { watch, alarm, is_resting: false.into(), owes_turn: false.into(), waker }
    }

    /// Turns the poller if the bell has rung, and has the runtime watch it again.
    pub(crate) fn answer(&self, poller: &Poller, hub: &Arc<Hub>) {
        poller.note_caller();
        let has_rung = poller.rung.load(Relaxed) && poller.rung.swap(false, SeqCst);
        if !(has_rung && (self.owes_turn.swap(false, SeqCst) || self.has_news(poller))) {
            return;
        }
        if let Some(mut seat) = poller.try_seat() {
            seat.look();
            poller.dispatch(seat, hub);
            poller.note_turn();
            poller.offer_seat();
        } else {
            // Whoever has the seat may have looked before the news came.
            self.owes_turn.store(true, SeqCst);
            poller.rung.store(true, SeqCst);
        }
        let rest = self.alarm.as_ref().zip(poller.rest());
        self.is_resting.store(rest.is_some_and(|(alarm, rest)| alarm.set(rest).is_ok()), SeqCst);
        if self.has_news(poller) {
            self.owes_turn.store(true, SeqCst);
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    /// How many turns there have been after `answer`, with a watch that reports each edge only once.
    fn turns_after(edges: usize, answer: impl FnOnce(&Poller, &dyn Fn())) -> u64 {
        let (client, edges) = (crate::client().unwrap(), AtomicUsize::new(edges));
        let watch = Box::new(move |_: &mut Context<'_>| {
            let edge = edges.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
            edge.map_or(Poll::Pending, |_| Poll::Ready(Ok(())))
        });
        let poller = Arc::new(Poller::new(mio::Poll::new().unwrap()).unwrap());
        let bell = Bell::new(watch, None, poller.clone(), Weak::new());
        answer(&poller, &|| bell.answer(&poller, client.hub()));
        poller.turns.load(SeqCst)
    }

    #[test]
    fn news_that_comes_during_a_turn_gets_another() {
        assert_eq!(turns_after(2, |_, answer| (0..3).for_each(|_| answer())), 2);
    }

    #[test]
    fn news_that_finds_the_seat_taken_gets_a_turn_later() {
        let turns = turns_after(1, |poller, answer| {
            let seat = poller.try_seat();
            answer();
            drop(seat);
            answer();
            answer();
        });
        assert_eq!(turns, 1);
    }
}
