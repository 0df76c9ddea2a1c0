//! How blocking callers turn the poller: one waits in it and reads for all, and the rest are parked.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use okwire::driver::Hub;

use crate::poller::Poller;

thread_local! {
    /// The signal of this thread's last wait, to spare the next an allocation.
    static SPARE: Cell<Option<Arc<Signal>>> = const { Cell::new(None) };
}

struct Signal {
    poller: Weak<Poller>,
    thread: Thread,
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
            Arc::new(Signal {
                poller: Arc::downgrade(poller),
                thread: thread::current(),
                woken,
                seated,
            })
        });
    signal.woken.store(false, SeqCst);
    let waker = Waker::from(signal.clone());
    let mut has_waited = false;
    while poll(&mut Context::from_waker(&waker)).is_pending() {
        has_waited = true;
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
    fn wait(&self, poller: &Poller, hub: &Arc<Hub>) {
        poller.note_caller();
        let seat = poller.try_seat().or_else(|| {
            poller.join_line(&self.thread);
            // The seat may have been left just before the line was joined.
            let seat = poller.try_seat();
            if seat.is_none() && !self.woken.load(SeqCst) {
                thread::park();
            }
            poller.leave_line(&self.thread);
            seat
        });
        let Some(mut seat) = seat else { return };
        self.seated.store(true, SeqCst);
        if self.woken.load(SeqCst) {
            seat.look();
        } else {
            poller.wait(&mut seat);
        }
        self.seated.store(false, SeqCst);
        poller.dispatch(seat, hub);
        poller.note_turn();
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        if self.seated.load(SeqCst)
            && let Some(poller) = self.poller.upgrade()
        {
            poller.interrupt();
        } else {
            self.thread.unpark();
        }
    }
}
