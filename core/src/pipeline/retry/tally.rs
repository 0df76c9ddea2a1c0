//! Judges an attempt's outcome: is it the answer, and if not, may the request be sent again?

use std::time::Duration;

use http::StatusCode;

use super::{Outcome, policy};
use crate::pipeline::{Context, Reason};
use crate::{ErrorKind, Progress, Request};

/// What a request has used up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) retries: u32,
    /// Each of these is granted once, outside the count.
    repeated_on_request: bool,
    replaced_stale_connection: bool,
}

/// Leave to send a request again.
pub(crate) struct Remedy {
    pub(crate) reason: Reason,
    /// Whether it counts as a retry. If not, it is made at once.
    pub(crate) is_counted: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl Tally {
    /// `None` if the outcome is simply the answer; else the remedy, or the reason that there is none.
    pub(crate) fn assess(
        &mut self,
        cx: &mut Context<'_>,
        outcome: &Outcome,
        in_cluster: bool,
    ) -> Option<Result<Remedy, Reason>> {
        let retry = &cx.config().retry;
        let once = |granted: &mut bool| !std::mem::replace(granted, true);
        let (kind, progress, is_counted, retry_after) = match outcome {
            Ok(response) => {
                let status = Some(response.status()).filter(|status| status.as_u16() >= 400)?;
                let retry_after = policy::retry_after(response.headers(), cx.wall_time());
                let is_listed = retry.statuses.contains(&status);
                if let Some(wait) = retry_after.filter(|&wait| wait <= retry.max_retry_after)
                    && is_listed
                    && status == StatusCode::TOO_MANY_REQUESTS
                {
                    cx.pause_origin(cx.now() + wait);
                }
                let is_counted = is_listed || (in_cluster && policy::is_outage(status));
                let is_invited = policy::invites_repeat(status, retry_after) && retry.resends();
                if !(is_counted || (is_invited && once(&mut self.repeated_on_request))) {
                    return None;
                }
                (ErrorKind::Status(status), Progress::ResponseStarted, is_counted, retry_after)
            }
            Err(error) => {
                let is_stale = error.is_stale_connection()
                    && (retry.resends() || error.progress() == Progress::NotSent)
                    && once(&mut self.replaced_stale_connection);
                let could_help =
                    if in_cluster { policy::blames_server } else { policy::is_transient };
                if !(is_stale || could_help(error)) {
                    return Some(Err(Reason::Permanent));
                }
                (error.kind(), error.progress(), !is_stale, None)
            }
        };
        let reason = match policy::is_safe(cx.request(), progress) {
            Err(Reason::MaybeProcessed)
                if cx.request().options().resend_after.is_some_and(|allows| allows(kind)) =>
            {
                Ok(Reason::Allowed)
            }
            Ok(_) if !is_counted && outcome.is_err() => Ok(Reason::StaleConnection),
            verdict => verdict,
        };
        Some(reason.map(|reason| Remedy { reason, is_counted, retry_after }))
    }

    /// The request for the next attempt. Where one pooled connection had died, the rest may have too.
    pub(crate) fn prepare(&self, mut request: Request) -> Request {
        if self.replaced_stale_connection {
            request.options_mut().fresh_connection = true;
        }
        request
    }
}

/// The wait before going back to a server for the `nth` time, if the call can afford it.
pub(crate) fn wait_before(
    cx: &mut Context<'_>,
    nth: u32,
    retry_after: Option<Duration>,
) -> Result<Duration, Reason> {
    let (retry, asked) = (&cx.config().retry, retry_after.unwrap_or_default());
    let wait = retry.backoff_for(nth, cx.random()).max(asked);
    let too_long = asked > retry.max_retry_after || cx.now() + wait >= cx.deadline();
    if too_long { Err(Reason::WaitTooLong) } else { Ok(wait) }
}
