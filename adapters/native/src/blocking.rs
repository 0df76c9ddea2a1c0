//! How blocking callers turn the poller: one waits in it and reads for all, and the rest are parked.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use okwire::driver::Hub;

use crate::line::Ticket;
use crate::poller::Poller;

thread_local! {
    /// The signal of this thread's last wait, to spare the next an allocation.
    static SPARE: Cell<Option<Arc<Signal>>> = const { Cell::new(None) };
}

struct Signal {
    poller: Weak<Poller>,
    woken: AtomicBool,
    /// The thread is waiting in the poller, where an unpark would not reach it.
    seated: AtomicBool,
}

pub(crate) fn block_on(
    poller: &Arc<Poller>,
    hub: &Arc<Hub>,
    poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>,
) {
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let signal =
        spare.filter(|signal| signal.poller.as_ptr() == Arc::as_ptr(poller)).unwrap_or_else(|| {
            let (woken, seated) = Default::default();
            Arc::new(Signal { poller: Arc::downgrade(poller), woken, seated })
        });
    signal.woken.store(false, SeqCst);
    let waker = Waker::from(signal.clone());
    let mut has_waited = false;
    while poll(&mut Context::from_waker(&waker)).is_pending() {
        has_waited = true;
        // A future that wakes itself is yielding.
        if signal.woken.load(SeqCst) {
            poller.line.give_way(signal.ticket());
        }
        while !signal.woken.swap(false, SeqCst) {
            signal.wait(poller, hub);
        }
    }
    if has_waited {
        poller.offer_seat();
    }
    let _ = SPARE.try_with(|spare| spare.set(Some(signal)));
}

impl Signal {
    fn ticket(&self) -> Ticket {
        std::ptr::from_ref(self).addr()
    }

    fn wait(&self, poller: &Poller, hub: &Arc<Hub>) {
        poller.note_caller();
        let seat = poller.line.park(self.ticket(), |may_sit| match self.woken.load(SeqCst) {
            true => Some(None),
            false => may_sit.then(|| poller.try_seat()).flatten().map(Some),
        });
        let Some(mut seat) = seat.flatten() else { return };
        self.seated.store(true, SeqCst);
        if self.woken.load(SeqCst) {
            seat.look();
        } else {
            poller.wait(&mut seat);
        }
        self.seated.store(false, SeqCst);
        poller.line.rousing(|| poller.dispatch(seat, hub));
        poller.note_turn();
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        let Some(poller) = self.poller.upgrade() else { return };
        if self.seated.load(SeqCst) {
            poller.interrupt();
        } else {
            poller.line.rouse(self.ticket());
        }
    }
}
