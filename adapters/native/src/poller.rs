//! The client's one poller, and the seat from which one thread at a time turns it.
//!
//! Three kinds of thread want the seat: async callers (`bell`), blocking callers (`blocking`) and the
//! `background` thread. Whoever has it fires the timers too. Nobody keeps it while user code runs.

use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use mio::{Events, Token};
use okwire::driver::Hub;
use okwire_core::Time;

use crate::background::Doze;
use crate::line::Line;
use crate::sockets::Sockets;

const WAKER: Token = Token(usize::MAX);
/// How many sockets one turn serves. Their callers then send their next requests while the other
/// replies are still being read, so the server does not fall asleep and cost a wake-up on each write.
const TURN_SIZE: usize = 16;
/// A turn also ends once it has read this much, so that its callers find it in the processor's cache
/// and hand the buffers back before more are needed.
const TURN_BYTES: usize = 256 << 10;

pub(crate) struct Poller {
    seat: Mutex<Seat>,
    waker: mio::Waker,
    /// The engine's next timer.
    due: AtomicTime,
    /// Until when the thread in the seat means to wait; zero if none is waiting.
    waits_until: AtomicTime,
    pub(crate) line: Line,
    /// How often callers have turned it.
    pub(crate) turns: AtomicU64,
    /// A caller is waiting who could turn it, so the background thread should stand by.
    pub(crate) has_callers: AtomicBool,
    /// The runtime has reported news, or is not watching for any.
    pub(crate) rung: AtomicBool,
    pub(crate) closed: AtomicBool,
    pub(crate) doze: Doze,
    /// Until when the engine would rather not hear of more replies.
    rests_until: AtomicTime,
}

pub(crate) struct Seat {
    poll: mio::Poll,
    events: Events,
    /// How many of the events have been handled.
    served: usize,
}

pub(crate) struct AtomicTime(AtomicU64);

impl Poller {
    pub(crate) fn new(poll: mio::Poll) -> io::Result<Self> {
        Ok(Self {
            waker: mio::Waker::new(poll.registry(), WAKER)?,
            seat: Mutex::new(Seat { poll, events: Events::with_capacity(TURN_SIZE), served: 0 }),
            due: AtomicTime::new(Time::NEVER),
            waits_until: AtomicTime::new(Time::ZERO),
            line: Line::default(),
            turns: AtomicU64::new(0),
            has_callers: AtomicBool::new(false),
            rung: AtomicBool::new(true),
            closed: AtomicBool::new(false),
            doze: Doze::default(),
            rests_until: AtomicTime::new(Time::ZERO),
        })
    }

    pub(crate) fn now(&self) -> Time {
        // One origin for all clients, since they may share a cluster and the times in it.
        static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        ORIGIN.elapsed().into()
    }

    pub(crate) fn due(&self) -> Time {
        self.due.get()
    }

    /// Sets the next timer, and wakes whoever would sleep through it.
    pub(crate) fn schedule(&self, due: Time) {
        self.due.set(due);
        if due < self.waits_until.get() {
            self.interrupt();
        }
        self.doze.rouse_by(due);
    }

    pub(crate) fn close(&self) {
        self.closed.store(true, SeqCst);
        self.interrupt();
        self.doze.rouse_by(Time::ZERO);
    }

    /// Ends the wait of the thread in the seat.
    pub(crate) fn interrupt(&self) {
        // It can only fail if the poller is gone, and then nobody is waiting in it.
        let _ = self.waker.wake();
    }

    pub(crate) fn try_seat(&self) -> Option<MutexGuard<'_, Seat>> {
        match self.seat.try_lock() {
            Ok(seat) => Some(seat),
            Err(TryLockError::Poisoned(seat)) => Some(seat.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Waits for I/O, the next timer or an interruption.
    pub(crate) fn wait(&self, seat: &mut Seat) {
        self.rest().into_iter().for_each(std::thread::sleep);
        // A timer set between these two lines sees that it must interrupt.
        self.waits_until.set(Time::NEVER);
        let due = self.due();
        self.waits_until.set(due);
        seat.poll(due.finite().map(|due| due - self.now()));
        self.waits_until.set(Time::ZERO);
    }

    /// Hands what the last wait or look found to the engine, and gives up the seat.
    pub(crate) fn dispatch(&self, mut seat: MutexGuard<'_, Seat>, hub: &Arc<Hub>) {
        hub.drive(move |sockets: &mut Sockets, now| {
            let (Seat { events, served, .. }, mut read) = (&mut *seat, 0);
            for event in events.iter().skip(*served) {
                *served += 1;
                read += sockets.handle_event(now, event);
                if read >= TURN_BYTES {
                    break;
                }
            }
            let rest = if seat.has_leftovers() || seat.served == TURN_SIZE {
                // Whoever watches the poller would not hear of the others without a new edge.
                self.interrupt();
                None
            } else {
                sockets.wire.end_turn(now)
            };
            self.rests_until.set(rest.unwrap_or(Time::ZERO));
        });
    }

    /// How long to wait before the next turn, if at all.
    pub(crate) fn rest(&self) -> Option<Duration> {
        let until = Some(self.rests_until.get()).filter(|&until| until > Time::ZERO)?;
        Some(until - self.now()).filter(|left| !left.is_zero())
    }

    /// Records that a caller has turned the poller.
    pub(crate) fn note_turn(&self) {
        self.turns.fetch_add(1, Relaxed);
        self.doze.rouse_by(Time::ZERO);
    }

    pub(crate) fn note_caller(&self) {
        if !self.has_callers.load(Relaxed) {
            self.has_callers.store(true, Relaxed);
        }
    }

    /// Wakes a blocking caller to take the seat, if it is free.
    pub(crate) fn offer_seat(&self) {
        if self.line.offer(|| self.try_seat().is_some()) {
            // The background thread may have taken that look at the seat for a caller's wait.
            self.doze.rouse_by(Time::ZERO);
        }
    }
}

impl Seat {
    /// Collects what is ready, without waiting.
    pub(crate) fn look(&mut self) {
        self.poll(Some(Duration::ZERO));
    }

    fn has_leftovers(&self) -> bool {
        self.events.iter().nth(self.served).is_some()
    }

    fn poll(&mut self, timeout: Option<Duration>) {
        if self.has_leftovers() {
            return;
        }
        self.served = 0;
        // A signal is the only failure that a sound poller has, and the next turn tries again.
        if self.poll.poll(&mut self.events, timeout).is_err() {
            self.events.clear();
        }
    }
}

impl AtomicTime {
    pub(crate) fn new(time: Time) -> Self {
        Self(AtomicU64::new(time.as_nanos()))
    }

    pub(crate) fn get(&self) -> Time {
        Time::from_nanos(self.0.load(SeqCst))
    }

    pub(crate) fn set(&self, time: Time) {
        self.0.store(time.as_nanos(), SeqCst);
    }
}
