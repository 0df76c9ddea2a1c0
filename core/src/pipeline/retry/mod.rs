//! Sends a request again when that is safe and could help.
//!
//! `policy` holds the rules and `setback` applies them to an outcome. A call to a URL has one attempt
//! at a time, and is handled here; a call to a cluster is handled by `failover`.

mod failover;
pub(crate) mod policy;
mod setback;

use std::time::Duration;

use failover::Failover;
pub use policy::RetryPolicy;
use setback::{Remedy, Tally};

use super::{Context, Reason, Stage, Step, Wake};
use crate::listener::EventKind;
use crate::{Error, Response};

pub(super) struct Retry;

type Outcome = Result<Response, Error>;

impl Stage for Retry {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        Failover::with(cx, Failover::begin).unwrap_or_else(|| Step::Proceed(cx.request().clone()))
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        handle_outcome(cx, Ok(response))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        handle_outcome(cx, Err(error))
    }

    fn on_wake(&self, cx: &mut Context<'_>, _timer: Wake) -> Step {
        Failover::with(cx, Failover::handle_timer).unwrap_or_else(|| send_again(cx))
    }

    fn on_cancel(&self, cx: &mut Context<'_>) {
        Failover::with(cx, Failover::abandon);
    }
}

fn handle_outcome(cx: &mut Context<'_>, outcome: Outcome) -> Step {
    if cx.config().cluster_for(cx.request().url()).is_some() {
        return Failover::with(cx, |failover, cx, cluster| failover.hear(cx, cluster, outcome))
            .expect("the call has a cluster");
    }
    if outcome.as_ref().is_ok_and(|response| response.status().as_u16() < 400) {
        return outcome.into();
    }
    let mut tally = cx.existing_state::<Tally>().map_or_else(Tally::default, |tally| *tally);
    let Some(remedy) = tally.assess(cx, &outcome, false) else { return outcome.into() };
    let decision = remedy.and_then(|Remedy { reason, is_counted, retry_after }| {
        if !is_counted {
            return Ok((reason, Duration::ZERO));
        }
        tally.retries += 1;
        if tally.retries >= cx.config().retry.max_attempts {
            return Err(Reason::AttemptsSpent);
        }
        Ok((reason, setback::wait_before(cx, tally.retries, retry_after)?))
    });
    *cx.state() = tally;
    announce(cx, decision.map(|(reason, _)| reason));
    match decision {
        Ok((_, Duration::ZERO)) => send_again(cx),
        Ok((_, wait)) => {
            cx.set_timer(cx.now() + wait);
            Step::Wait
        }
        Err(_) => give_up(cx, outcome),
    }
}

fn send_again(cx: &mut Context<'_>) -> Step {
    let request = cx.request().clone();
    Step::Proceed(cx.state::<Tally>().prepare(request))
}

fn announce(cx: &mut Context<'_>, decision: Result<Reason, Reason>) {
    let (Ok(reason) | Err(reason)) = decision;
    cx.notify(|| EventKind::RetryDecision { retry: decision.is_ok(), reason });
}

/// The last outcome stands. If it is an error, it tells of the earlier ones too.
fn give_up(cx: &Context<'_>, outcome: Outcome) -> Step {
    outcome.map_err(|error| cx.with_history(error)).into()
}
