//! Whether a hub's callers are waiting, for a platform whose clock moves only when they are.

use super::{Hub, Mailbox};

/// What a hub knows of its callers.
#[derive(Clone, Copy, Debug)]
pub struct Waits {
    /// A future or a callback is waiting for the hub.
    pub has_waiters: bool,
    /// A caller has been woken to something that it has not yet come for.
    pub has_news: bool,
}

impl Hub {
    /// What it knows of its callers at this instant.
    pub fn waits(&self) -> Waits {
        let has_mail = |it: &Mailbox| it.outcome.is_some() || it.loan.has_new();
        self.peek(|state| Waits {
            has_waiters: !state.wakers.is_empty()
                || !state.idleness.waiters.is_empty()
                || state.mailboxes.values().any(|mailbox| mailbox.callback.is_some()),
            has_news: state.mailboxes.values().any(has_mail)
                || state.hooks.running.values().any(|hook| hook.proceeded.is_some()),
        })
    }
}
