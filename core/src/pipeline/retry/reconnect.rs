//! Whether work that spans several calls, such as an event stream or a download, makes another
//! after one has broken off. The rules are those of a single call's retries.

use std::time::Duration;

use super::{RetryPolicy, policy};
use crate::{Error, ErrorKind, Progress, Request, Response};

/// Counts the calls that have failed in a row.
pub(crate) struct Setbacks {
    policy: RetryPolicy,
    in_a_row: u32,
    rng: fastrand::Rng,
}

/// Why a call gave nothing more, and how long the server asked to be left alone.
pub(crate) struct Setback {
    pub(crate) error: Error,
    retry_after: Duration,
    /// The work knows that this may pass, whatever its kind.
    pub(crate) may_pass: bool,
}

impl Setbacks {
    pub(crate) fn new(policy: RetryPolicy, seed: u64) -> Self {
        Self { policy, in_a_row: 0, rng: fastrand::Rng::with_seed(seed) }
    }

    /// The work has moved forward.
    pub(crate) fn forget(&mut self) {
        self.in_a_row = 0;
    }

    /// Whether it has, since the last failure.
    #[cfg(feature = "download")]
    pub(crate) fn are_forgotten(&self) -> bool {
        self.in_a_row == 0
    }

    /// How long to wait before sending `request` again, or the error that ends the work.
    pub(crate) fn judge(&mut self, request: &Request, setback: Setback) -> Result<Duration, Error> {
        let Setback { error, retry_after, may_pass } = setback;
        self.in_a_row = self.in_a_row.saturating_add(1);
        let could_help = match error.kind() {
            ErrorKind::Status(status) => self.policy.statuses.contains(&status),
            // No other server would help with these, but time may.
            ErrorKind::NoServers | ErrorKind::Proxy | ErrorKind::QueueFull => true,
            _ => may_pass || policy::blames_server(&error),
        };
        if !(could_help && may_repeat(request))
            || self.in_a_row >= self.policy.max_attempts
            || retry_after > self.policy.max_retry_after
        {
            return Err(error.at(request.url()));
        }
        Ok(self.policy.backoff_for(self.in_a_row, self.rng.u64(..)).max(retry_after))
    }
}

impl Setback {
    /// A response with a status that the work cannot use.
    pub(crate) fn refusal(response: &Response, wall_time: Duration) -> Self {
        Self {
            error: Error::status(response.status()).reached(Progress::ResponseStarted),
            retry_after: policy::retry_after(response.headers(), wall_time).unwrap_or_default(),
            may_pass: false,
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, retry_after: Duration::ZERO, may_pass: false }
    }
}

/// Whether a request that the server has answered may be sent again.
pub(crate) fn may_repeat(request: &Request) -> bool {
    policy::is_safe(request, Progress::ResponseStarted).is_ok()
}
