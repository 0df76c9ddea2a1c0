//! Says how much of a large body is worth waking the host for, while the body comes fast.
//!
//! The mark is never more than the server still owes, so the end of a body is not kept waiting. It
//! grows with what has come without a lull, and falls back to one byte at the first lull.

use std::time::Duration;

use crate::Time;

/// How long bytes may lie unread below the mark.
const LULL: Duration = Duration::from_millis(5);
/// A lower mark would spare hardly a wake-up.
const LOWEST: usize = 32 << 10;
/// Above this the kernel would need a larger buffer, and the reader would wait for its first bytes.
const HIGHEST: usize = 512 << 10;

#[derive(Default)]
pub(super) struct Torrent {
    /// The bytes that have come since the last lull.
    run: usize,
    last_read: Time,
    mark: Option<usize>,
}

impl Torrent {
    pub(super) fn note_read(&mut self, now: Time, bytes: usize) {
        (self.run, self.last_read) = (self.run_at(now).saturating_add(bytes), now);
    }

    /// The new mark, if it has changed. `owed` is how many more bytes are sure to come.
    pub(super) fn move_mark(&mut self, now: Time, owed: usize) -> Option<usize> {
        let mark = (owed >= LOWEST && self.run_at(now) >= LOWEST)
            .then(|| self.run.saturating_mul(4).min(owed).min(HIGHEST));
        (std::mem::replace(&mut self.mark, mark) != mark).then(|| mark.unwrap_or(1))
    }

    /// When the mark falls, unless more is read.
    pub(super) fn timer(&self) -> Time {
        self.mark.map_or(Time::NEVER, |_| self.last_read + LULL)
    }

    fn run_at(&self, now: Time) -> usize {
        if now < self.last_read + LULL { self.run } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: u64) -> Time {
        Duration::from_millis(millis).into()
    }

    #[test]
    fn the_mark_grows_with_the_flow_and_falls_at_a_lull() {
        let mut torrent = Torrent::default();
        for (time, bytes, mark) in [
            (0, 20 << 10, None),
            (4, 20 << 10, Some(160 << 10)),
            (8, 1 << 20, Some(HIGHEST)),
            (9, 1, None),
        ] {
            torrent.note_read(at(time), bytes);
            assert_eq!(torrent.move_mark(at(time), usize::MAX), mark);
        }
        assert_eq!(torrent.timer(), at(14));
        assert_eq!(torrent.move_mark(at(14), usize::MAX), Some(1));
        assert_eq!(torrent.timer(), Time::NEVER);
    }

    #[test]
    fn the_mark_is_never_more_than_is_owed() {
        let mut torrent = Torrent::default();
        torrent.note_read(at(0), 1 << 20);
        assert_eq!(torrent.move_mark(at(0), 40_000), Some(40_000));
        assert_eq!(torrent.move_mark(at(0), 100), Some(1));
    }
}
