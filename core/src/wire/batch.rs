//! Lets the calls that start in one turn of the host leave together: over HTTP/2 in one write, and
//! over HTTP/1.1 in one burst, which wakes a sleeping server once instead of once for each.
//!
//! When one read answers 64 callers, each starts its next call a moment after the other. The first
//! opens a batch, lets the rest run, and closes it. A call that is alone opens none.

use std::time::Duration;

use crate::Time;
use crate::util::Key;

/// A batch closes by itself after this long, in case whoever opened it is held up.
const LONGEST: Duration = Duration::from_millis(4);

#[derive(Default)]
pub(super) struct Batch {
    /// Several calls have just ended, or the HTTP/2 connection that acted last has calls in flight.
    pub(super) is_crowded: bool,
    last_freed: Option<Time>,
    open_until: Time,
    /// The sockets whose write waits.
    held: Vec<Key>,
}

impl Batch {
    /// An HTTP/1.1 connection has ended its call. Those of one turn do so at the same time.
    pub(super) fn note_freed(&mut self, now: Time) {
        self.is_crowded = self.last_freed.replace(now) == Some(now);
    }

    pub(super) fn open(&mut self, now: Time) -> bool {
        let opens =
            self.open_until <= now && self.held.is_empty() && std::mem::take(&mut self.is_crowded);
        if opens {
            self.open_until = now + LONGEST;
        }
        opens
    }

    /// Returns whether the socket's write waits for the batch.
    pub(super) fn take(&mut self, now: Time, socket: Key) -> bool {
        let is_open = now < self.open_until;
        self.held.extend(is_open.then_some(socket));
        is_open
    }

    pub(super) fn timer(&self) -> Time {
        if self.held.is_empty() { Time::NEVER } else { self.open_until }
    }

    pub(super) fn close(&mut self) -> impl Iterator<Item = Key> {
        self.open_until = Time::ZERO;
        self.held.drain(..)
    }
}
