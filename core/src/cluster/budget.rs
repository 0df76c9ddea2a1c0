//! Limits the attempts that calls may add to their first, so that an outage is not amplified.

use std::time::Duration;

use crate::Time;

/// The balance is kept in hundredths of an attempt.
const ATTEMPT: u32 = 100;
/// After this long without a call that wanted to pay, the trouble is over and the reserve is whole.
const CALM: Duration = Duration::from_secs(10);

pub(crate) struct Budget {
    percent: u32,
    reserve: u32,
    balance: u32,
    last_wanted: Time,
}

/// What an extra attempt is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// The call would fail without it.
    Retry,
    /// The call would only be slower. It leaves half of the reserve to retries.
    Hedge,
}

impl Budget {
    pub(super) fn new(percent: u32, reserve: u32) -> Self {
        let reserve = reserve.saturating_mul(ATTEMPT);
        Self { percent, reserve, balance: reserve, last_wanted: Time::ZERO }
    }

    /// Adds one call's share.
    pub(crate) fn earn(&mut self, now: Time) {
        let floor = if self.last_wanted + CALM <= now { self.reserve } else { 0 };
        let earned = self.balance.saturating_add(self.percent);
        self.balance = earned.min(self.reserve.max(ATTEMPT)).max(floor);
    }

    pub(crate) fn affords(&self, need: Need) -> bool {
        let kept = if need == Need::Hedge { self.reserve.saturating_sub(ATTEMPT) / 2 } else { 0 };
        self.balance >= kept + ATTEMPT
    }

    /// Pays for one attempt, if it can.
    pub(crate) fn spend(&mut self, now: Time, need: Need) -> bool {
        let granted = self.affords(need);
        self.balance -= if granted { ATTEMPT } else { 0 };
        self.last_wanted = now;
        granted
    }
}
