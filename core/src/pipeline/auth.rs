//! Answers 401s with credentials from the user's authenticator.
//!
//! Calls that were refused for the same credentials at the same origin share one refresh, which runs
//! detached so that it outlives the call that began it. Its result is remembered: a late 401 for the
//! old credentials gets the new ones at once, and requests that bring none start with them.
//! Credentials are never given to a call that said otherwise who it is, by its `Authorization` or
//! any other secret header. Nor can the authenticator go by a call's tags: it is not shown them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};

use super::{Context, Reason, Reply, Stage, Step, Task, Wake};
use crate::listener::EventKind;
use crate::message::{Followed, Tags, headers};
use crate::portable::{AnyValue, lock};
use crate::{AttemptId, Error, Response, Time};

/// How often one request is sent again with other credentials before its 401 stands.
const MAX_ROUNDS: u8 = 3;
/// A refresh this old may be stuck, so those who wait for it start another.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// A refresh this old may be queued behind the calls that wait for it, if the host could not tell
/// that its call was nested. So they give back their permits.
const KEEP_PERMITS: Duration = Duration::from_secs(1);
const MAX_REMEMBERED: usize = 256;

/// The stage for an authenticator. Clients that share it share its credentials.
pub struct Authenticate {
    authenticator: Arc<AnyValue>,
    memory: Mutex<Memory>,
}

/// Credentials, or the lack of them, that an origin refused.
#[derive(Clone, Default, PartialEq)]
struct Refused {
    /// The origin, and the request's other secrets.
    scope: Vec<u8>,
    credentials: Option<HeaderValue>,
}

#[derive(Default)]
struct Memory {
    /// Oldest first.
    replacements: Vec<(Refused, HeaderValue)>,
    refreshes: Vec<Refresh>,
}

struct Refresh {
    refused: Refused,
    began: Time,
    waiters: Vec<AttemptId>,
}

/// A request's dealings with the stage. A spawned refresh keeps its subject here too.
#[derive(Default)]
struct Rounds {
    count: u8,
    /// What the stage put in place of the request's own `Authorization`.
    sent: Option<HeaderValue>,
    challenge: Option<Response>,
    /// While it waits with its permit: when the refresh counts as stuck.
    stuck_at: Option<Time>,
}

type Verdict = Result<Option<HeaderValue>, Error>;

impl Authenticate {
    /// `authenticator` is the host's own value, and comes back in [`Task::Authenticate`].
    pub fn new(authenticator: Arc<AnyValue>) -> Self {
        Self { authenticator, memory: Mutex::default() }
    }

    fn applies(&self, cx: &Context<'_>) -> bool {
        let (options, identity) = (cx.request().options(), Arc::as_ptr(&self.authenticator).addr());
        !options.left_origin
            && cx.config().is_home(cx.request().url())
            && !options.nesting.as_ref().is_some_and(|nesting| nesting.is_inside(identity))
    }

    fn join_refresh(&self, cx: &mut Context<'_>, refused: Refused, challenge: Response) -> Step {
        let mut memory = lock(&self.memory);
        let index = memory.refreshes.iter().position(|refresh| refresh.refused == refused);
        let mut waiters = Vec::new();
        let mut began = None;
        if let Some(refresh) = index.map(|index| memory.refreshes.swap_remove(index)) {
            (waiters, began) = (
                refresh.waiters,
                Some(refresh.began).filter(|&began| cx.now() < began + STUCK_AFTER),
            );
        }
        if began.is_none() {
            let mut shown = challenge.snapshot();
            shown
                .request_mut()
                .into_iter()
                .for_each(|request| request.options_mut().tags = Tags::default());
            cx.spawn(Rounds {
                count: 0,
                sent: refused.credentials.clone(),
                challenge: Some(shown),
                stuck_at: None,
            });
        }
        let began = began.unwrap_or(cx.now());
        waiters.retain(|&waiter| waiter != cx.id());
        waiters.push(cx.id());
        cx.set_timer(began + KEEP_PERMITS);
        cx.state::<Rounds>().stuck_at = Some(began + STUCK_AFTER);
        memory.refreshes.push(Refresh { refused, began, waiters });
        cx.state::<Rounds>().challenge = Some(challenge);
        Step::Wait
    }

    fn finish_refresh(&self, cx: &mut Context<'_>, verdict: Verdict) {
        let refused = last_sent(cx);
        let mut memory = lock(&self.memory);
        let verdict = verdict
            .map(|new| new.filter(|new| Some(new) != refused.credentials.as_ref()).map(sensitive));
        if let Ok(Some(new)) = &verdict {
            memory.replace(&refused, new);
        }
        if let Some(index) = memory.refreshes.iter().position(|refresh| refresh.refused == refused)
        {
            for waiter in memory.refreshes.swap_remove(index).waiters {
                cx.wake::<Verdict>(waiter, verdict.clone());
            }
        }
    }
}

impl Stage for Authenticate {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let request = cx.request();
        if self.applies(cx) && !request.headers().contains_key(AUTHORIZATION) {
            let known = lock(&self.memory).replacement(&scope(cx), None);
            if let Some(credentials) = known {
                return send_with(cx, credentials);
            }
        }
        Step::Proceed(cx.request().clone())
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if response.status() != StatusCode::UNAUTHORIZED
            || response.followed() == Followed::Away
            || !self.applies(cx)
            || cx.state::<Rounds>().count >= MAX_ROUNDS
        {
            return Step::Respond(response);
        }
        let refused = last_sent(cx);
        let known = lock(&self.memory).replacement(&refused.scope, refused.credentials.as_ref());
        match known {
            Some(credentials) => follow_up(cx, credentials, response),
            None => self.join_refresh(cx, refused, response),
        }
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let challenge = cx.state::<Rounds>().challenge.take();
        match (wake, challenge) {
            (Wake::Spawned, Some(challenge)) => {
                cx.suspend(Task::Authenticate {
                    authenticator: self.authenticator.clone(),
                    challenge,
                });
                Step::Wait
            }
            (Wake::Resumed(Reply::Credentials(verdict)), _) => {
                self.finish_refresh(cx, verdict);
                Step::finish()
            }
            (Wake::Message(verdict), Some(challenge)) => {
                match verdict.downcast::<Verdict>().map(|verdict| *verdict) {
                    Ok(Ok(Some(credentials))) => follow_up(cx, credentials, challenge),
                    Ok(Err(error)) => Step::Fail(error),
                    _ => Step::Respond(challenge),
                }
            }
            (Wake::Timer, Some(challenge)) => {
                if let Some(stuck_at) = cx.state::<Rounds>().stuck_at.take() {
                    cx.state::<Rounds>().challenge = Some(challenge);
                    cx.give_back_permit();
                    cx.set_timer(stuck_at);
                    return Step::Wait;
                }
                cx.state::<Rounds>().count += 1;
                self.on_response(cx, challenge)
            }
            _ => Step::Wait,
        }
    }
}

impl Memory {
    fn replacement(&self, scope: &[u8], credentials: Option<&HeaderValue>) -> Option<HeaderValue> {
        let (_, new) = &self.replacements[self.position(scope, credentials)?];
        (Some(new) != credentials).then(|| new.clone())
    }

    /// Records `new` for what was refused, and for whatever that had itself replaced.
    fn replace(&mut self, refused: &Refused, new: &HeaderValue) {
        let Refused { scope, credentials } = refused;
        self.take(scope, credentials.as_ref());
        self.replacements.push((refused.clone(), new.clone()));
        for (old, value) in &mut self.replacements {
            if old.scope == *scope && Some(&*value) == credentials.as_ref() {
                *value = new.clone();
            }
        }
        // "No credentials" goes last, so that a long run of refreshes never pushes it out.
        if let Some(anonymous) = self.take(scope, None) {
            self.replacements.push(anonymous);
        }
        if self.replacements.len() > MAX_REMEMBERED {
            self.replacements.remove(0);
        }
    }

    fn take(
        &mut self,
        scope: &[u8],
        credentials: Option<&HeaderValue>,
    ) -> Option<(Refused, HeaderValue)> {
        Some(self.replacements.remove(self.position(scope, credentials)?))
    }

    fn position(&self, scope: &[u8], credentials: Option<&HeaderValue>) -> Option<usize> {
        let mut all = self.replacements.iter();
        all.rposition(|(old, _)| old.scope == scope && old.credentials.as_ref() == credentials)
    }
}

fn last_sent(cx: &mut Context<'_>) -> Refused {
    let credentials = cx
        .state::<Rounds>()
        .sent
        .clone()
        .or_else(|| cx.request().headers().get(AUTHORIZATION).cloned());
    Refused { scope: scope(cx), credentials }
}

fn scope(cx: &Context<'_>) -> Vec<u8> {
    let mut scope = cx.config().origin_of(cx.request().url()).as_bytes().to_vec();
    for (name, value) in cx.request().headers() {
        if name != AUTHORIZATION && headers::is_secret(name, value) {
            scope.push(b'\n');
            scope.extend_from_slice(value.as_bytes());
        }
    }
    scope
}

/// A body that is spent cannot go again, nor a write that was redirected before the 401. But the
/// caller's next try has the new credentials.
fn follow_up(cx: &mut Context<'_>, credentials: HeaderValue, challenge: Response) -> Step {
    let was_processed = challenge.followed() != Followed::Nowhere && !cx.request().is_idempotent();
    if was_processed || !cx.request().body().can_send() {
        return Step::Respond(challenge);
    }
    cx.set_timer(Time::NEVER);
    cx.state::<Rounds>().count += 1;
    let step = send_with(cx, credentials);
    if let Step::Proceed(next) = &step {
        let (status, reason) = (StatusCode::UNAUTHORIZED, Reason::Authenticated);
        cx.notify(|| EventKind::FollowUpDecision { status, next: Some(next.clone()), reason });
    }
    step
}

fn send_with(cx: &mut Context<'_>, credentials: HeaderValue) -> Step {
    let mut request = cx.request().clone();
    request.headers_mut().insert(AUTHORIZATION, credentials.clone());
    cx.state::<Rounds>().sent = Some(credentials);
    Step::Proceed(request)
}

fn sensitive(mut value: HeaderValue) -> HeaderValue {
    value.set_sensitive(true);
    value
}
