//! Who is woken when a WebSocket has news.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use futures::task::AtomicWaker;
use okwire_core::portable::lock;

/// Takes the call's wake-ups to the users who wait, or else to the keeper.
#[derive(Default)]
pub(super) struct Bell {
    rings: AtomicUsize,
    users: Mutex<Vec<Waker>>,
    /// A user is at the link, and will notice a ring without being woken.
    is_attended: AtomicBool,
    keeper: AtomicWaker,
    /// The keeper will look in within a round without being woken.
    is_on_rounds: AtomicBool,
    was_used: AtomicBool,
    is_deserted: AtomicBool,
}

impl Bell {
    pub(super) fn rings(&self) -> usize {
        self.rings.load(SeqCst)
    }

    /// Has a user woken by the first ring after this many.
    pub(super) fn wait(&self, rings: usize, waker: &Waker) {
        let mut users = lock(&self.users);
        if self.rings() != rings {
            drop(users);
            waker.wake_by_ref();
        } else if !users.iter().any(|user| user.will_wake(waker)) {
            users.push(waker.clone());
        }
    }

    /// Runs a user's work at the link.
    pub(super) fn attend<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_attended.store(true, Relaxed);
        let value = work();
        self.is_attended.store(false, Relaxed);
        value
    }

    /// A user who has read one message may not be back for the ping behind it.
    pub(super) fn note_use(&self) {
        if !self.was_used.load(SeqCst) {
            self.was_used.store(true, SeqCst);
        }
        if !self.is_on_rounds.load(SeqCst) {
            self.keeper.wake();
        }
    }

    pub(super) fn alert_all(&self) {
        self.wake_users();
        self.keeper.wake();
    }

    /// The last user has gone. This may run under any lock, so the keeper does the closing.
    pub(super) fn desert(&self) {
        self.is_deserted.store(true, SeqCst);
        self.keeper.wake();
    }

    pub(super) fn is_deserted(&self) -> bool {
        self.is_deserted.load(SeqCst)
    }

    /// Has the keeper woken by any use, until it says that it is on its rounds.
    pub(super) fn call_keeper_with(&self, waker: &Waker) {
        self.keeper.register(waker);
        self.set_on_rounds(false);
    }

    pub(super) fn set_on_rounds(&self, is_on_rounds: bool) {
        self.is_on_rounds.store(is_on_rounds, SeqCst);
    }

    /// Whether there has been a use since this was last asked.
    pub(super) fn take_use(&self) -> bool {
        self.was_used.swap(false, SeqCst)
    }

    /// Says whether there were any.
    pub(super) fn wake_users(&self) -> bool {
        self.rings.fetch_add(1, SeqCst);
        let users = std::mem::take(&mut *lock(&self.users));
        users.into_iter().map(Waker::wake).count() > 0
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // A user who is woken may have stopped waiting, so that counts as no more than a use.
        if self.wake_users() || self.is_attended.load(Relaxed) {
            self.note_use()
        } else {
            self.keeper.wake()
        }
    }
}
