//! How much a peer may send on one stream (RFC 9113 §5.2).
//!
//! Credit comes back as the body is read, so a body that nobody reads holds no more than its window.
//! The window starts small and grows only while the reader keeps up, which is when it is the limit.

use crate::exchange::BODY_BUFFER;

pub(super) const INITIAL: usize = 4 * BODY_BUFFER;
/// Enough for 1 Gbit/s over 100 ms.
const LARGEST: usize = 16 << 20;
/// How many bytes the window grows by for each byte read.
const GROWTH: usize = 3;

pub(super) struct Window {
    size: usize,
    /// What the peer may still send.
    credit: usize,
    unread: usize,
    read: usize,
}

impl Window {
    pub(super) fn new() -> Self {
        Self { size: INITIAL, credit: INITIAL, unread: 0, read: 0 }
    }

    /// Counts a frame of `length` bytes, of which `content` are for the reader. `None` if it overruns.
    pub(super) fn receive(&mut self, length: usize, content: usize) -> Option<()> {
        self.credit = self.credit.checked_sub(length)?;
        self.unread += content;
        Some(())
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.unread = self.unread.saturating_sub(bytes);
        self.read = (self.read + bytes).min(LARGEST);
        if self.unread == 0 {
            self.size = (INITIAL + GROWTH * self.read).min(LARGEST);
        }
    }

    /// The credit to give now, if it is worth a frame and the `remaining` body needs any.
    pub(super) fn grant(&mut self, remaining: Option<u64>) -> Option<usize> {
        let owed = self.size - self.credit - self.unread;
        if owed < self.size / 8 || remaining.is_some_and(|left| left <= self.credit as u64) {
            return None;
        }
        self.credit += owed;
        Some(owed)
    }
}
