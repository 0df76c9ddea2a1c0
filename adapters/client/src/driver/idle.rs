//! Says when a client has nothing left to do: no call, no event unheard and no callback unfinished.

use std::sync::Arc;

use futures::channel::oneshot;

use super::chores::{Chore, Chores};
use super::{State, scope};
use crate::{MaybeSend, MaybeSync};

#[derive(Default)]
pub(crate) struct Idleness {
    /// The callbacks that have been enqueued and have not returned.
    pub(crate) callbacks: usize,
    pub(crate) on_idle: Option<Arc<dyn IdleCallback>>,
    /// The last call has ended, and `on_idle` has not been told.
    pub(super) is_news: bool,
    /// Each with whether it is itself a callback, which cannot wait for callbacks to return.
    pub(super) waiters: Vec<(oneshot::Sender<()>, bool)>,
}

pub(crate) trait IdleCallback: Fn() + MaybeSend + MaybeSync {}
impl<F: Fn() + MaybeSend + MaybeSync> IdleCallback for F {}

impl State {
    pub(crate) fn wait_until_idle(&mut self, waiter: oneshot::Sender<()>) {
        self.idleness.waiters.retain(|(waiter, _)| !waiter.is_canceled());
        self.idleness.waiters.push((waiter, scope::is_in_callback()));
    }

    #[inline]
    pub(super) fn announce_idleness(&mut self, chores: &mut Chores) {
        let Idleness { callbacks, on_idle, is_news, waiters } = &mut self.idleness;
        if (waiters.is_empty() && !*is_news) || !self.engine.is_idle() || !self.notices.are_heard()
        {
            return;
        }
        let told = waiters.extract_if(.., |(_, is_callback)| *callbacks == 0 || *is_callback);
        chores.extend(told.map(|(waiter, _)| Chore::TellIdle(waiter)));
        if *callbacks == 0 && std::mem::take(is_news) {
            chores.extend(
                on_idle.clone().map(|callback| Chore::Execute(Box::new(move || callback()))),
            );
        }
    }
}
