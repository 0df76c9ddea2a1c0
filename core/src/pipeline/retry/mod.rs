//! Sends a request again when that is safe and could help.
//!
//! `policy` holds the rules, and `tally` applies them to one request's outcomes. The stage here makes
//! one attempt at a time to one URL; `failover` does the same for a cluster. `reconnect` applies
//! the rules to work that spans several calls.

pub(crate) mod policy;
#[cfg(any(feature = "download", feature = "event-stream"))]
pub(crate) mod reconnect;
pub(super) mod tally;

use std::time::Duration;

pub use policy::RetryPolicy;
use tally::{Remedy, Tally};

use super::{Context, Reason, Stage, Step, Wake};
use crate::listener::EventKind;
use crate::{Error, Response};

pub(super) struct Retry;

pub(super) type Outcome = Result<Response, Error>;

impl Stage for Retry {
    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        handle_outcome(cx, Ok(response))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        handle_outcome(cx, Err(error))
    }

    fn on_wake(&self, cx: &mut Context<'_>, _timer: Wake) -> Step {
        send_again(cx)
    }
}

fn handle_outcome(cx: &mut Context<'_>, outcome: Outcome) -> Step {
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
        Ok((reason, tally::wait_before(cx, tally.retries, retry_after)?))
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

/// Tells the listeners whether the request goes again, and why.
pub(super) fn announce(cx: &mut Context<'_>, decision: Result<Reason, Reason>) {
    let (Ok(reason) | Err(reason)) = decision;
    cx.notify(|| EventKind::RetryDecision { retry: decision.is_ok(), reason });
}

/// The last outcome stands. If it is an error, it tells of the earlier ones too.
pub(super) fn give_up(cx: &Context<'_>, outcome: Outcome) -> Step {
    outcome.map_err(|error| cx.with_history(error)).into()
}
