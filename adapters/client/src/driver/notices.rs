//! Delivers events to listeners: in order, by one thread at a time, and outside the lock.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use okwire_core::listener::CallEvent;

use super::chores::Chores;
use super::{Hub, State, scope, spares};
use crate::Error;

thread_local!(static SPARE: Cell<Vec<CallEvent>> = const { Cell::new(Vec::new()) });

#[derive(Default)]
pub(super) struct Notices {
    queue: Vec<CallEvent>,
    /// Some thread is delivering, and will come back for whatever is queued meanwhile.
    busy: bool,
}

impl Notices {
    pub(super) fn are_heard(&self) -> bool {
        self.queue.is_empty() && !self.busy
    }
}

impl State {
    pub(super) fn queue_notice(&mut self, event: CallEvent) {
        if let Some(mailbox) = self.mailboxes.get_mut(&event.call) {
            mailbox.unheard += 1;
        }
        if self.notices.queue.capacity() == 0 {
            self.notices.queue = spares::take(&SPARE);
        }
        self.notices.queue.push(event);
    }

    /// The events that this thread must now [deliver](Hub::deliver).
    pub(super) fn claim_notices(&mut self) -> Option<Vec<CallEvent>> {
        if self.notices.queue.is_empty() || std::mem::replace(&mut self.notices.busy, true) {
            return None;
        }
        Some(std::mem::take(&mut self.notices.queue))
    }
}

impl Hub {
    /// Runs `waiting`, the chores that came with the events, once those have been heard.
    pub(super) fn deliver(self: &Arc<Self>, mut events: Vec<CallEvent>, mut waiting: Chores) {
        loop {
            let hear = |event: CallEvent| {
                let panic = catch_unwind(AssertUnwindSafe(|| event.deliver())).err();
                (event.call, panic.map(|panic| Error::panicked("a listener", &*panic)))
            };
            let heard: Vec<_> =
                scope::in_listener(|| scope::nested(None, || events.drain(..).map(hear).collect()));
            spares::keep(&SPARE, events);
            let ((), chores, more) = self.exchange(|state, now, chores: &mut Chores| {
                state.notices.busy = false;
                for (call, failure) in heard {
                    if let Some(error) = failure.clone() {
                        state.engine.fail(now, call, error);
                    }
                    let Some(mailbox) = state.mailboxes.get_mut(&call) else { continue };
                    mailbox.unheard -= 1;
                    if let Some(error) = failure {
                        let progress = match &mailbox.outcome {
                            Some(Ok(_)) => crate::Progress::ResponseStarted,
                            Some(Err(earlier)) => earlier.progress(),
                            // The engine is about to report the failure itself.
                            None => continue,
                        };
                        mailbox.outcome = Some(Err(error.reached(progress)));
                    }
                    state.hand_over(call, chores);
                }
            });
            self.run(std::mem::take(&mut waiting));
            self.run(chores);
            let Some(more) = more else { return };
            events = more;
        }
    }
}
