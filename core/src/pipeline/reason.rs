//! Why a request was, or was not, sent again or followed up.

use std::fmt;

/// The reason for a decision, as it appears in events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Sent again: the server provably did not process it.
    NotProcessed,
    /// Sent again: it is idempotent.
    Idempotent,
    /// Sent again: the caller allows that after this outcome.
    Allowed,
    /// Sent to another server too: the first is slow to answer.
    Hedge,
    /// Sent again: a pooled connection had died.
    StaleConnection,
    /// Not sent again: it is not idempotent and may have been processed.
    MaybeProcessed,
    /// Not sent again: its body is a stream that has been read.
    BodySpent,
    /// Not sent again: the same would happen.
    Permanent,
    /// Not sent again: it has had all its attempts.
    AttemptsSpent,
    /// Not sent again: the cluster's budget for retries is used up.
    BudgetSpent,
    /// Not sent again: the wait would pass the deadline or the longest that the policy allows.
    WaitTooLong,
    /// A redirect is followed.
    Redirect,
    /// A redirect is not followed: redirects are off, or it does not name an http or https URL.
    Unfollowable,
    /// Sent again with new credentials.
    Authenticated,
    /// The response is the answer.
    Final,
}

impl Reason {
    /// The reason in words.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NotProcessed => "the server did not process it",
            Self::Idempotent => "it is idempotent",
            Self::Allowed => "the caller allows it",
            Self::Hedge => "the server is slow to answer",
            Self::StaleConnection => "the pooled connection had died",
            Self::MaybeProcessed => "it may have been processed",
            Self::BodySpent => "its body cannot be replayed",
            Self::Permanent => "trying again would not help",
            Self::AttemptsSpent => "it has had all its attempts",
            Self::BudgetSpent => "the budget for retries is spent",
            Self::WaitTooLong => "the wait would be too long",
            Self::Redirect => "it is a redirect",
            Self::Unfollowable => "the redirect cannot be followed",
            Self::Authenticated => "there are new credentials",
            Self::Final => "the response is final",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
