//! The rules of sending again: whether it is safe, whether it could help, and how long to wait.

use std::time::Duration;

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};

use crate::message::headers;
use crate::pipeline::Reason;
use crate::{Error, ErrorKind, Progress, Request, Time, Timer};

/// When a request is sent again. Whatever is set here, that happens only if it is safe: the request
/// provably was not processed or is idempotent, and its body can be replayed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RetryPolicy {
    /// Attempts in all, the first included; in a cluster, at least one for each of up to 10 members.
    /// 3 by default.
    pub max_attempts: u32,
    /// The wait before the first retry. It doubles each time, and up to half is taken off at random.
    /// 100 ms by default.
    pub backoff: Duration,
    /// The longest back-off. 5 s by default.
    pub max_backoff: Duration,
    /// The longest `Retry-After` that is waited out. 60 s by default.
    pub max_retry_after: Duration,
    /// The statuses that are retried. None by default.
    pub statuses: Vec<StatusCode>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_attempts: 3,
            backoff: Duration::from_millis(100),
            max_backoff: Duration::from_secs(5),
            max_retry_after: Duration::from_secs(60),
            statuses: Vec::new(),
        }
    }
}

impl RetryPolicy {
    /// Sends nothing twice.
    pub fn never() -> Self {
        Self::default().max_attempts(1)
    }

    /// Also retries 408, 429, 500, 502, 503 and 504.
    pub fn on_transient_statuses() -> Self {
        Self::default()
            .statuses([408, 429, 500, 502, 503, 504].into_iter().flat_map(StatusCode::from_u16))
    }

    /// Sets the number of attempts in all.
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        Self { max_attempts, ..self }
    }

    /// Sets the first back-off and the longest.
    pub fn backoff(self, backoff: Duration, max_backoff: Duration) -> Self {
        Self { backoff, max_backoff, ..self }
    }

    /// Sets the longest `Retry-After` that is waited out.
    pub fn max_retry_after(self, max_retry_after: Duration) -> Self {
        Self { max_retry_after, ..self }
    }

    /// Sets the statuses that are retried.
    pub fn statuses(self, statuses: impl IntoIterator<Item = StatusCode>) -> Self {
        Self { statuses: statuses.into_iter().collect(), ..self }
    }

    /// Whether a request that a server has seen may ever be sent again.
    pub(crate) fn resends(&self) -> bool {
        self.max_attempts > 1
    }

    /// The wait before retry number `retry`, counted from 1.
    pub(crate) fn backoff_for(&self, retry: u32, random: u64) -> Duration {
        let full =
            self.backoff.saturating_mul(1 << retry.saturating_sub(1).min(31)).min(self.max_backoff);
        let nanos = Time::from(full).as_nanos();
        Duration::from_nanos(nanos - random % (nanos / 2 + 1))
    }
}

/// Whether a request that got this far may be sent again.
pub(crate) fn is_safe(request: &Request, progress: Progress) -> Result<Reason, Reason> {
    match progress {
        _ if !request.body().can_send() => Err(Reason::BodySpent),
        Progress::NotSent | Progress::RefusedByPeer => Ok(Reason::NotProcessed),
        _ if request.is_idempotent() => Ok(Reason::Idempotent),
        _ => Err(Reason::MaybeProcessed),
    }
}

/// Whether the same server might do better next time.
pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Connect | ErrorKind::ConnectionLost)
        || error.progress() == Progress::RefusedByPeer
}

/// Whether the server, or the way to it, is at fault, so that another might do better.
pub(crate) fn blames_server(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Dns | ErrorKind::Tls | ErrorKind::Peer(_) => true,
        ErrorKind::Timeout(timer) => timer != Timer::Deadline,
        _ => is_transient(error),
    }
}

/// Whether a status sends a call on to the next member of a cluster.
pub(crate) fn is_outage(status: StatusCode) -> bool {
    matches!(status.as_u16(), 500 | 502 | 503 | 504)
}

/// Whether the server asks for the request again at once: a 408, or a 503 with `Retry-After: 0`.
pub(super) fn invites_repeat(status: StatusCode, retry_after: Option<Duration>) -> bool {
    match status {
        StatusCode::REQUEST_TIMEOUT => retry_after.is_none_or(|wait| wait.is_zero()),
        StatusCode::SERVICE_UNAVAILABLE => retry_after == Some(Duration::ZERO),
        _ => false,
    }
}

/// The wait that `Retry-After` asks for. A date is measured against the server's own `Date` if it
/// sent one, so that a wrong clock on either side does no harm.
pub(crate) fn retry_after(headers: &HeaderMap, wall_time: Duration) -> Option<Duration> {
    let date = headers::date;
    let value = headers.get(RETRY_AFTER)?;
    match headers::number(value.as_bytes()) {
        Some(seconds) => Some(Duration::from_secs(seconds)),
        None => {
            Some(date(value)?.saturating_sub(headers.get(DATE).and_then(date).unwrap_or(wall_time)))
        }
    }
}
