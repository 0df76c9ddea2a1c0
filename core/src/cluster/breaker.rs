//! One server's circuit breaker.
//!
//! A healthy server is ejected by three strikes in a row, or at once when it is down. After a
//! cool-down it gets one probe, which restores it or ejects it for twice as long.

use std::time::Duration;

use crate::Time;

const STRIKES: u8 = 3;
/// Every body that is cut follows a good head, so cuts are scored apart: each adds this much and each
/// good head takes 1 off. Three in a row reach the limit, as does more than one in four for long.
const CUT: u8 = 4;
const CUT_LIMIT: u8 = 10;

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
    cuts: u8,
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
    /// Its head was good, but its body broke off or stalled.
    Cut,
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
        self.cuts = match mark {
            Mark::Good => self.cuts.saturating_sub(1),
            Mark::Cut => (self.cuts + CUT).min(CUT_LIMIT),
            _ => self.cuts,
        };
        // An attempt from before the last change tells of the time before it. A cut may be that of
        // the very probe whose head restored the server.
        if started < self.changed && mark != Mark::Cut {
            return;
        }
        match (mark, self.is_ejected) {
            (Mark::Cut, _) if self.is_ejected || self.cuts < CUT_LIMIT => {}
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
