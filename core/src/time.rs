//! The core's own monotonic time. An `Instant` can only come from a real clock; this can be made up.

use std::ops::{Add, Sub};
use std::time::Duration;

/// A moment, counted from an origin that the host chooses. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The origin.
    pub const ZERO: Self = Self(0);
    /// Later than any moment that will come.
    pub const NEVER: Self = Self(u64::MAX);

    /// The moment this many nanoseconds after the origin.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the origin.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// `None` for [`Time::NEVER`].
    pub fn finite(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }
}

impl From<Duration> for Time {
    #[inline]
    fn from(since_origin: Duration) -> Self {
        let whole = since_origin.as_secs().saturating_mul(1_000_000_000);
        Self(whole.saturating_add(since_origin.subsec_nanos().into()))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(Self::from(span).0))
    }
}

impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// Tells the date from a [`Time`], given one reading of both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WallClock {
    pub(crate) read_at: Time,
    pub(crate) since_epoch: Duration,
}

impl WallClock {
    pub(crate) fn at(&self, now: Time) -> Duration {
        self.since_epoch.saturating_add(now - self.read_at)
    }
}
