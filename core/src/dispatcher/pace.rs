//! When an origin's next call may start: its rate limit, and any pause that it has asked for.

use std::time::Duration;

use crate::Time;

/// A timer may fire this late without costing the queue its rate.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// How often calls to one origin may start. Those that come too soon wait in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    interval: Duration,
    burst: u32,
}

impl RateLimit {
    /// At most `calls` in each `period`, evenly spaced.
    ///
    /// # Panics
    /// If `calls` is 0.
    pub fn new(calls: u32, period: Duration) -> Self {
        let interval = period.checked_div(calls).expect("a rate limit allows at least one call");
        Self { interval, burst: 1 }
    }

    /// Lets this many calls start at once after a lull. 1 by default.
    pub fn burst(self, burst: u32) -> Self {
        Self { burst, ..self }
    }
}

/// The generic cell rate algorithm (ITU-T I.371), with a pause on top.
#[derive(Default)]
pub(super) struct Pace {
    /// When the calls so far would have been through, had they been evenly spaced.
    busy_until: Time,
    opens: Time,
}

impl Pace {
    /// No call starts before this.
    pub(super) fn opens(&self) -> Time {
        self.opens
    }

    /// Whether forgetting it would change nothing.
    pub(super) fn is_at_rest(&self, now: Time) -> bool {
        self.busy_until.max(self.opens) <= now
    }

    pub(super) fn pause(&mut self, until: Time) {
        self.opens = self.opens.max(until);
    }

    /// Counts a call that starts now.
    pub(super) fn count(&mut self, now: Time, rate: RateLimit, has_waited: bool) {
        let earlier = |time: Time, span| Time::from(time - Time::from(span));
        let slack = if has_waited { TIMER_SLACK } else { Duration::ZERO };
        self.busy_until = self.busy_until.max(earlier(now, slack)) + rate.interval;
        let ahead = rate.interval.saturating_mul(rate.burst.saturating_sub(1));
        self.pause(earlier(self.busy_until, ahead));
    }
}
