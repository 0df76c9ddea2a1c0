//! The decisions of failover: what is hedged, when a member is left, and what is held against it.

use std::time::Duration;

use http::{Method, StatusCode};

use crate::cluster::{Choice, Cluster, Fitness, Hedging, Lease, Roster, Verdict};
use crate::pipeline::Context;
use crate::pipeline::retry::{Outcome, policy};
use crate::{Error, ErrorKind, Progress, Request};

/// The time that a longer body takes is not the server's.
const SMALL_BODY: u64 = 64 << 10;

/// `None` for a request that is not hedged. Cancelling does not unsend a write, so only reads are.
pub(super) fn hedge_delay(
    cx: &Context<'_>,
    cluster: &Cluster,
    roster: &Roster,
) -> Option<Duration> {
    let request = cx.request();
    let may_race = matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS)
        && can_leave_once_sent(request)
        && is_timed(request)
        && cx.config().retry.resends();
    match cluster.hedging {
        Hedging::Learnt if may_race => Some(roster.hedge_delay()),
        Hedging::After(delay) if may_race => Some(delay),
        _ => None,
    }
}

/// Shortens the waits after which the request could still go to another member.
pub(super) fn hurry(
    cx: &Context<'_>,
    request: &mut Request,
    attempt_timeout: Duration,
    share: Duration,
    can_resend: bool,
) {
    let (client, can_leave) = (&cx.config().timeouts, can_resend && can_leave_once_sent(request));
    let (options, patience) = (request.options_mut(), attempt_timeout.min(share));
    options.patience = Some(patience);
    let timeouts = &mut options.timeouts;
    timeouts.connect = Some(timeouts.connect_limit(client).min(patience));
    if can_leave {
        let usual = timeouts.first_byte_limit(client).min(attempt_timeout);
        timeouts.first_byte = Some(timeouts.first_byte.unwrap_or(usual).min(share));
    }
}

pub(super) fn is_timed(request: &Request) -> bool {
    !request.options().is_held()
        && request.body().length().is_some_and(|length| length <= SMALL_BODY)
}

/// A healthy member that is slow to answer is still a better bet than one that was just ejected.
pub(super) fn is_worth_leaving(lease: &Lease, next: Choice) -> bool {
    next.fitness != Fitness::Resting || lease.fitness != Fitness::Healthy
}

/// The cluster itself sent the call to a doubtful member, so the way to a good one costs it nothing.
/// The cool-downs bound how often that happens.
pub(super) fn is_spent_probe(lease: &Lease, next: Choice) -> bool {
    lease.fitness == Fitness::Probe && next.fitness == Fitness::Healthy
}

/// Such an attempt was no load on any server, so the one that replaces it adds none.
pub(super) fn never_reached_a_server(error: &Error) -> bool {
    error.progress() == Progress::NotSent && error.kind() != ErrorKind::Tls
}

pub(super) fn verdict_on(outcome: &Outcome) -> Verdict {
    match outcome {
        Ok(response) if policy::is_outage(response.status()) => Verdict::Failed,
        Ok(response) if response.status() == StatusCode::TOO_MANY_REQUESTS => Verdict::Failed,
        Ok(response) if response.status().as_u16() >= 400 => Verdict::Declined,
        Ok(_) => Verdict::Answered,
        Err(error) if error.is_blameless() || !policy::blames_server(error) => Verdict::Excused,
        Err(error) if error.is_timeout() || error.progress() == Progress::NotSent => Verdict::Down,
        Err(_) => Verdict::Failed,
    }
}

fn can_leave_once_sent(request: &Request) -> bool {
    request.is_idempotent() && request.body().is_replayable()
}
