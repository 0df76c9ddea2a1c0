//! Tends a WebSocket while its users are elsewhere, so that pings are sent and answered, and closes it
//! when they have gone.
//!
//! Handing each message over from a task of ours would cost more than the message. So users read and
//! write for themselves, and the keeper only looks in a few times a second while they are active. At
//! a quiet socket it sleeps until bytes come or the session's timer is due.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use okwire_core::portable::lock;

use super::link::Socket;
use crate::driver::BoxFuture;
use crate::{Client, Time};

const ROUND: Duration = Duration::from_millis(200);

pub(super) async fn keep(client: Client, socket: Arc<Socket>) {
    let (bell, mut alarm) = (&socket.bell, None::<(Time, BoxFuture<'static, ()>)>);
    poll_fn(|cx| {
        bell.call_keeper_with(cx.waker());
        // The latest waiter is the one asked to do the I/O, and that should be a user, not the alarm.
        alarm.take_if(|(_, sleep)| sleep.poll_unpin(cx).is_ready());
        let mut link = lock(&socket.link);
        if bell.is_deserted() {
            link.go_away();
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
        if bell.take_use() {
            due = due.min(now + ROUND);
        }
        // An alarm that comes too early costs one look, which is less than moving it each time.
        if alarm.as_ref().is_none_or(|(at, _)| due < *at) {
            alarm = Some((due, client.sleep(due - now)));
            cx.waker().wake_by_ref();
        }
        let is_soon = alarm.as_ref().is_some_and(|(at, _)| *at <= now + ROUND);
        bell.set_on_rounds(is_soon);
        Poll::Pending
    })
    .await;
}
