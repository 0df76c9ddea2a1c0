//! Sends a path to the members of a cluster, one after another or side by side, until one answers.
//!
//! `rounds` is one request's way through the list, and `rules` holds its decisions. What is known of
//! each member, and the choice between them, is in [`cluster`](crate::cluster). Whether an outcome allows
//! another attempt at all is judged as in `retry`, which also handles this client's absolute URLs.

mod rounds;
mod rules;

use rounds::Rounds;

use super::retry::Retry;
use super::{Context, Stage, Step, Wake};
use crate::cluster::Cluster;
use crate::{Error, Response};

/// Takes the place of [`Retry`] in a client that has a server list.
pub(super) struct Failover;

impl Stage for Failover {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let Some(cluster) = cluster_of(cx) else { return Retry.on_request(cx) };
        cx.with_state(|rounds: &mut Rounds, cx| rounds.begin(cx, cluster))
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        let Some(cluster) = cluster_of(cx) else { return Retry.on_response(cx, response) };
        cx.with_state(|rounds: &mut Rounds, cx| rounds.handle_outcome(cx, cluster, Ok(response)))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        let Some(cluster) = cluster_of(cx) else { return Retry.on_failure(cx, error) };
        cx.with_state(|rounds: &mut Rounds, cx| rounds.handle_outcome(cx, cluster, Err(error)))
    }

    fn on_wake(&self, cx: &mut Context<'_>, timer: Wake) -> Step {
        let Some(cluster) = cluster_of(cx) else { return Retry.on_wake(cx, timer) };
        cx.with_state(|rounds: &mut Rounds, cx| rounds.handle_timer(cx, cluster))
    }

    fn on_cancel(&self, cx: &mut Context<'_>) {
        if let Some(cluster) = cluster_of(cx) {
            cx.with_state(|rounds: &mut Rounds, cx| rounds.abandon(cx, cluster));
        }
    }
}

fn cluster_of<'a>(cx: &Context<'a>) -> Option<&'a Cluster> {
    cx.config().cluster_for(cx.request().url())
}
