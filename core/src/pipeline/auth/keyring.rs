//! Gets credentials from the user's authenticator, for a 401 or a 407.
//!
//! Calls that were refused for the same credentials by the same party share one refresh, which runs
//! detached so that it outlives the call that began it. Its result is remembered, so a late refusal
//! of the old credentials gets the new ones at once. Since it serves many calls, the authenticator is
//! not shown the tags of any.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::HeaderValue;

use super::memory::{Memory, Refused};
use crate::engine::EngineId;
use crate::message::Tags;
use crate::pipeline::{Context, Reply, Step, Task, Wake};
use crate::portable::{AnyValue, lock};
use crate::{AttemptId, Error, Response, Time};

/// How often one request asks for other credentials before its refusal stands.
const MAX_ROUNDS: u8 = 3;
/// A refresh this old may be stuck, so those who wait for it start another.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// A refresh this old may be queued behind the calls that wait for it, if the host could not tell
/// that its call was nested. So they give back their permits.
const KEEP_PERMITS: Duration = Duration::from_secs(1);

/// An authenticator, with what it has given and what it is being asked.
pub(crate) struct Keyring {
    authenticator: Arc<AnyValue>,
    shared: Mutex<Shared>,
}

/// One request's dealings with a keyring. Its stage keeps this in its state.
#[derive(Default)]
pub(crate) struct Claim {
    rounds: u8,
    /// What it waits to hear about.
    question: Option<Question>,
    /// While it waits with its permit: when the refresh counts as stuck.
    stuck_at: Option<Time>,
}

/// What a refused request is to do.
#[derive(Clone)]
pub(crate) enum Advice {
    /// Wait, and pass each wake to [`Keyring::handle_wake`].
    Wait,
    SendWith(HeaderValue),
    GiveUp,
    Fail(Error),
}

#[derive(Default)]
struct Shared {
    memory: Memory,
    refreshes: Vec<Refresh>,
}

struct Refresh {
    engine: EngineId,
    refused: Refused,
    began: Time,
    waiters: Vec<AttemptId>,
}

/// It is also the state of the run that asks the authenticator.
struct Question {
    refused: Refused,
    challenge: Response,
}

impl Keyring {
    pub(crate) fn new(authenticator: Arc<AnyValue>) -> Self {
        Self { authenticator, shared: Mutex::default() }
    }

    /// A call that the authenticator makes gets nothing from it, lest each wait for the other.
    pub(crate) fn serves(&self, cx: &Context<'_>) -> bool {
        let nesting = cx.request().options().nesting.as_ref();
        !nesting.is_some_and(|nesting| nesting.is_inside(&self.authenticator))
    }

    /// What the authenticator has given in place of these credentials.
    pub(crate) fn replacement(&self, refused: &Refused) -> Option<HeaderValue> {
        lock(&self.shared).memory.replacement(refused)
    }

    /// Takes a 401 or a 407.
    pub(crate) fn handle_refusal(
        &self,
        cx: &mut Context<'_>,
        claim: &mut Claim,
        refused: Refused,
        challenge: &Response,
    ) -> Advice {
        if claim.rounds == MAX_ROUNDS {
            return Advice::GiveUp;
        }
        claim.rounds += 1;
        if let Some(credentials) = self.replacement(&refused) {
            return Advice::SendWith(credentials);
        }
        let began = self.join_refresh(cx, &refused, challenge);
        cx.set_timer(began + KEEP_PERMITS);
        claim.stuck_at = Some(began + STUCK_AFTER);
        claim.question = Some(Question { refused, challenge: challenge.snapshot() });
        Advice::Wait
    }

    /// Takes a wake of a request that was told to wait.
    pub(crate) fn handle_wake(
        &self,
        cx: &mut Context<'_>,
        claim: &mut Claim,
        wake: Wake,
    ) -> Advice {
        let Some(question) = claim.question.take() else { return Advice::Wait };
        cx.set_timer(Time::NEVER);
        match (wake, claim.stuck_at.take()) {
            (Wake::Message(advice), _) => {
                advice.downcast().map_or(Advice::GiveUp, |advice| *advice)
            }
            (_, Some(stuck_at)) => {
                claim.question = Some(question);
                cx.give_back_permit();
                cx.set_timer(stuck_at);
                Advice::Wait
            }
            (_, None) => self.handle_refusal(cx, claim, question.refused, &question.challenge),
        }
    }

    /// Whether this run of the stage is a refresh. If so, its wakes go to [`Self::refresh`].
    pub(crate) fn is_refresh(cx: &mut Context<'_>) -> bool {
        cx.existing_state::<Question>().is_some()
    }

    /// Asks the authenticator, and then tells the waiters.
    pub(crate) fn refresh(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let question = cx.existing_state::<Question>().expect("a refresh has its question");
        let Wake::Resumed(Reply::Credentials(verdict)) = wake else {
            let (authenticator, challenge) =
                (self.authenticator.clone(), question.challenge.snapshot());
            cx.suspend(Task::Authenticate { authenticator, challenge });
            return Step::Wait;
        };
        let (refused, mut shared) = (question.refused.clone(), lock(&self.shared));
        let advice = match verdict {
            Ok(Some(mut new)) if Some(&new) != refused.credentials.as_ref() => {
                new.set_sensitive(true);
                shared.memory.replace(&refused, &new);
                Advice::SendWith(new)
            }
            Ok(_) => Advice::GiveUp,
            Err(error) => Advice::Fail(error),
        };
        if let Some(refresh) = shared.take_refresh(cx, &refused) {
            refresh.waiters.into_iter().for_each(|waiter| cx.wake(waiter, advice.clone()));
        }
        Step::finish()
    }

    /// Waits for the refresh that is under way, or else for a new one. Returns when that began.
    fn join_refresh(&self, cx: &mut Context<'_>, refused: &Refused, challenge: &Response) -> Time {
        let (now, mut shared) = (cx.now(), lock(&self.shared));
        let running = shared.take_refresh(cx, refused).filter(|it| now < it.began + STUCK_AFTER);
        let mut refresh = running.unwrap_or_else(|| {
            let mut challenge = challenge.snapshot();
            if let Some(request) = challenge.request_mut() {
                request.options_mut().tags = Tags::default();
            }
            cx.spawn(Question { refused: refused.clone(), challenge });
            Refresh {
                engine: cx.engine(),
                refused: refused.clone(),
                began: now,
                waiters: Vec::new(),
            }
        });
        refresh.waiters.push(cx.id());
        let began = refresh.began;
        shared.refreshes.push(refresh);
        began
    }
}

impl Shared {
    fn take_refresh(&mut self, cx: &Context<'_>, refused: &Refused) -> Option<Refresh> {
        let is_it =
            |refresh: &Refresh| refresh.engine == cx.engine() && refresh.refused == *refused;
        let index = self.refreshes.iter().position(is_it)?;
        Some(self.refreshes.swap_remove(index))
    }
}
