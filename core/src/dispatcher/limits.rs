//! How many calls may run and wait.

use crate::{Error, ErrorKind};

const PER_HOST: usize = 5;
const LEFT_FOR_OTHERS: usize = 4;

/// How many calls may run and wait. Raising a limit starts queued calls at once; lowering one stops
/// nothing that runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Running calls in all.
    pub max_requests: usize,
    /// Running calls for one scheme, host and port. A cluster gets this many for each member.
    /// `None` is 5, or all but 4 of the total for a host whose calls cost no connection each: one
    /// that speaks HTTP/2, and any in a browser.
    pub max_requests_per_host: Option<usize>,
    /// Waiting calls. One more is refused.
    pub max_queued: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_requests: 64, max_requests_per_host: None, max_queued: 100_000 }
    }
}

impl Limits {
    /// Refuses limits under which nothing could run.
    pub fn check(&self) -> Result<(), Error> {
        let fault = match self {
            Self { max_requests: 0, .. } => "max_requests must be at least 1",
            Self { max_requests_per_host: Some(0), .. } => {
                "max_requests_per_host must be at least 1"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidSetting, fault))
    }

    /// Whether an origin that has this many calls running on this many servers may start another.
    pub(super) fn allow_host(&self, running: usize, servers: usize, multiplexed: bool) -> bool {
        let limit = self.max_requests_per_host.unwrap_or(PER_HOST).saturating_mul(servers);
        let is_lifted = multiplexed && self.max_requests_per_host.is_none();
        running < limit || (is_lifted && running + LEFT_FOR_OTHERS < self.max_requests)
    }
}
