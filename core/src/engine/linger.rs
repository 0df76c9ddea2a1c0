//! Holds on to the permits of abandoned calls for a moment.
//!
//! A caller who drops a batch of calls drops them one by one. If each permit went straight to the
//! next in the queue, every call of the batch would be started, and a POST sent, just to be dropped.

use std::time::Duration;

use crate::Time;
use crate::dispatcher::Ticket;

/// The permits go back when no call has been abandoned for this long, or after the longest wait.
const PAUSE: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Lingering {
    permits: Vec<Ticket>,
    first: Time,
    latest: Time,
}

impl Lingering {
    pub(super) fn note(&mut self, now: Time, permit: Option<Ticket>) {
        if self.permits.is_empty() {
            self.first = now;
        }
        self.latest = now;
        self.permits.extend(permit);
    }

    pub(super) fn count(&self) -> usize {
        self.permits.len()
    }

    pub(super) fn due(&self) -> Time {
        if self.permits.is_empty() {
            Time::NEVER
        } else {
            (self.latest + PAUSE).min(self.first + LONGEST)
        }
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<Ticket> {
        if self.due() <= now { self.permits.pop() } else { None }
    }
}
