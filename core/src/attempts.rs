//! The record of a call's attempts that came to nothing.

use std::fmt;
use std::time::Duration;

use http::StatusCode;

use crate::{Error, Time, Url};

/// One exchange that failed, was cancelled, or was answered with a 4xx or 5xx.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// What was asked for, of which server.
    pub url: Url,
    /// The status, or why there was none.
    pub outcome: Result<StatusCode, Error>,
    /// How long after the start of the call it began.
    pub started: Duration,
    /// How long it lasted.
    pub took: Duration,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = Time::from(self.took).as_nanos() / 1_000_000;
        write!(f, "{} after {millis} ms: ", self.url.origin())?;
        match &self.outcome {
            Ok(status) => write!(f, "status {}", status.as_str()),
            Err(error) => error.describe(f),
        }
    }
}
