//! Sends a request again when that is safe and could help, and moves it on within a cluster.

mod policy;

use std::time::Duration;

pub use policy::RetryPolicy;

use super::{Context, Reason, Stage, Step, Wake};
use crate::cluster::Cluster;
use crate::listener::EventKind;
use crate::{Error, Progress, Request, Response};

pub(super) struct Retry;

#[derive(Default)]
struct Attempts {
    /// How many have failed.
    failed: u32,
    /// The member of the cluster that has the current one.
    member: usize,
    /// Each of these is granted once, outside the count.
    repeated_on_request: bool,
    replaced_stale_connection: bool,
}

impl Stage for Retry {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        match cluster_of(cx) {
            Some(cluster) => {
                cx.state::<Attempts>().member = cluster.current();
                Step::Proceed(next_attempt(cx))
            }
            None => Step::Proceed(cx.request().clone()),
        }
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        let status = response.status();
        let moves_on = cluster_of(cx).is_some() && policy::is_outage(status);
        if status.as_u16() < 400 {
            return Step::Respond(response);
        }
        let retry_after = policy::retry_after(response.headers(), cx.wall_time());
        let decision = if moves_on || cx.config().retry.statuses.contains(&status) {
            decide(cx, Progress::ResponseStarted, retry_after)
        } else if policy::invites_repeat(status, retry_after)
            && cx.config().retry.max_attempts > 1
            && !std::mem::replace(&mut cx.state::<Attempts>().repeated_on_request, true)
        {
            policy::is_safe(cx.request(), Progress::ResponseStarted)
                .map(|reason| (reason, Duration::ZERO))
        } else {
            return Step::Respond(response);
        };
        act(cx, decision, Step::Respond(response))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        let could_help = if cluster_of(cx).is_some() {
            policy::blames_server(&error)
        } else {
            policy::is_transient(&error)
        };
        let decision = if error.is_stale_connection()
            && (cx.config().retry.max_attempts > 1 || error.progress() == Progress::NotSent)
            && !std::mem::replace(&mut cx.state::<Attempts>().replaced_stale_connection, true)
        {
            policy::is_safe(cx.request(), error.progress())
                .map(|_| (Reason::StaleConnection, Duration::ZERO))
        } else if could_help {
            decide(cx, error.progress(), None)
        } else {
            Err(Reason::Permanent)
        };
        act(cx, decision, Step::Fail(error))
    }

    fn on_wake(&self, cx: &mut Context<'_>, _timer: Wake) -> Step {
        Step::Proceed(next_attempt(cx))
    }
}

/// Counts a failed attempt, and says whether to make another and after how long.
fn decide(
    cx: &mut Context<'_>,
    progress: Progress,
    retry_after: Option<Duration>,
) -> Result<(Reason, Duration), Reason> {
    let (policy, cluster, random) = (&cx.config().retry, cluster_of(cx), cx.random());
    let attempts = cx.state::<Attempts>();
    attempts.failed += 1;
    if let Some(cluster) = cluster {
        attempts.member = cluster.move_on_from(attempts.member);
    }
    let (failed, members) = (attempts.failed, cluster.map_or(1, Cluster::size) as u32);
    let reason = policy::is_safe(cx.request(), progress)?;
    if failed >= attempt_limit(cx) {
        return Err(Reason::AttemptsSpent);
    }
    if !failed.is_multiple_of(members) {
        return Ok((reason, Duration::ZERO));
    }
    let wait = policy.backoff_for(failed / members, random).max(retry_after.unwrap_or_default());
    let too_long = retry_after.is_some_and(|wait| wait > policy.max_retry_after)
        || cx.now() + wait >= cx.deadline();
    if too_long { Err(Reason::WaitTooLong) } else { Ok((reason, wait)) }
}

fn act(
    cx: &mut Context<'_>,
    decision: Result<(Reason, Duration), Reason>,
    otherwise: Step,
) -> Step {
    let (Ok((reason, _)) | Err(reason)) = decision;
    cx.notify(|| EventKind::RetryDecision { retry: decision.is_ok(), reason });
    match decision {
        Ok((_, Duration::ZERO)) => Step::Proceed(next_attempt(cx)),
        Ok((_, wait)) => {
            cx.set_timer(cx.now() + wait);
            Step::Wait
        }
        Err(_) => otherwise,
    }
}

fn next_attempt(cx: &mut Context<'_>) -> Request {
    let (mut request, limit) = (cx.request().clone(), attempt_limit(cx));
    let &mut Attempts { failed, member, replaced_stale_connection, .. } = cx.state();
    if replaced_stale_connection {
        request.options_mut().fresh_connection = true;
    }
    if let Some(cluster) = cluster_of(cx) {
        request.set_url(cluster.url_at(member, request.url()));
        if cluster.size() > 1 && failed + 1 < limit {
            cluster.hurry(&mut request, &cx.config().timeouts);
        }
    }
    request
}

fn attempt_limit(cx: &Context<'_>) -> u32 {
    cx.config().retry.max_attempts.max(cluster_of(cx).map_or(1, Cluster::size) as u32)
}

fn cluster_of<'a>(cx: &Context<'a>) -> Option<&'a Cluster> {
    cx.config().cluster.as_ref().filter(|_| cx.request().url().is_path())
}
