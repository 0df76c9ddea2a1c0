//! Tends a WebSocket while its users are elsewhere, so that pings are sent and answered, and closes it
//! when they have gone.
//!
//! Handing each message over from a task of ours would cost more than the message. So users read and
//! write for themselves, and the keeper only looks in a few times a second while they are active. At
//! a quiet socket it sleeps until bytes come or the session's timer is due.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use futures::task::AtomicWaker;
use okwire_core::portable::lock;

use super::link::Socket;
use crate::driver::BoxFuture;
use crate::{Client, Time};

const ROUND: Duration = Duration::from_millis(200);
const GOING_AWAY: u16 = 1001;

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

pub(super) async fn keep(client: Client, socket: Arc<Socket>) {
    let (bell, mut alarm) = (&socket.bell, None::<(Time, BoxFuture<'static, ()>)>);
    poll_fn(|cx| {
        bell.keeper.register(cx.waker());
        bell.is_on_rounds.store(false, SeqCst);
        // The latest waiter is the one asked to do the I/O, and that should be a user, not the alarm.
        alarm.take_if(|(_, sleep)| sleep.poll_unpin(cx).is_ready());
        let mut link = lock(&socket.link);
        if bell.is_deserted.load(SeqCst) {
            link.discard();
            link.close(GOING_AWAY, "").expect("the code is a valid one");
        }
        let has_news = link.tend();
        let (now, is_gone) = (link.now(), link.session.is_gone());
        let mut due = link.session.poll_timeout().unwrap_or(Time::NEVER);
        drop(link);
        if has_news {
            bell.wake_users();
        }
        if is_gone {
            return Poll::Ready(());
        }
        if bell.was_used.swap(false, SeqCst) {
            due = due.min(now + ROUND);
        }
        // An alarm that comes too early costs one look, which is less than moving it each time.
        if alarm.as_ref().is_none_or(|(at, _)| due < *at) {
            alarm = Some((due, client.sleep(due - now)));
            cx.waker().wake_by_ref();
        }
        let is_soon = alarm.as_ref().is_some_and(|(at, _)| *at <= now + ROUND);
        bell.is_on_rounds.store(is_soon, SeqCst);
        Poll::Pending
    })
    .await;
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

    pub(super) fn desert(&self) {
        self.is_deserted.store(true, SeqCst);
        self.keeper.wake();
    }

    /// Says whether there were any.
    fn wake_users(&self) -> bool {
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
