//! One server's circuit breaker.
//!
//! A healthy server is ejected by three strikes in a row, or at once when it is down. After a
//! cool-down it gets one probe, which restores it or ejects it for twice as long.

use std::time::Duration;

use crate::Time;

const STRIKES: u8 = 3;

/// How long a server stays ejected: the first time, and at most.
#[derive(Clone, Copy)]
pub(super) struct CoolDown {
    pub(super) first: Duration,
    pub(super) longest: Duration,
}

#[derive(Default)]
pub(super) struct Breaker {
    is_ejected: bool,
    strikes: u8,
    /// When it was last ejected or restored.
    changed: Time,
    /// The length of the last ejection.
    rest: Duration,
}

/// What an attempt says of its server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Good,
    Strike,
    Down,
}

impl Breaker {
    pub(super) fn is_ejected(&self) -> bool {
        self.is_ejected
    }

    /// Whether this many cool-downs have passed since it was ejected.
    pub(super) fn has_rested(&self, now: Time, times: u32) -> bool {
        self.changed + self.rest.saturating_mul(times) <= now
    }

    /// Takes the mark of an attempt that began at `started`.
    pub(super) fn record(&mut self, now: Time, started: Time, mark: Mark, cool_down: CoolDown) {
        // An attempt from before the last change tells of the time before it.
        if started < self.changed {
            return;
        }
        match (mark, self.is_ejected) {
            (Mark::Good, false) => self.strikes = 0,
            (Mark::Good, true) => (self.is_ejected, self.strikes, self.changed) = (false, 0, now),
            (Mark::Strike, false) if self.strikes + 1 < STRIKES => self.strikes += 1,
            // It was tried early, for want of any other. That is no probe.
            (_, true) if !self.has_rested(started, 1) => {}
            _ => self.eject(now, cool_down),
        }
    }

    fn eject(&mut self, now: Time, CoolDown { first, longest }: CoolDown) {
        let has_relapsed = self.is_ejected || now < self.changed + longest;
        let doubled = if has_relapsed { self.rest.saturating_mul(2) } else { Duration::ZERO };
        (self.is_ejected, self.changed, self.rest) = (true, now, doubled.min(longest).max(first));
    }
}
