//! Answers 401s with credentials from the user's authenticator.
//!
//! The `keyring` gets them, once for many calls, and keeps them in its `memory`; requests that bring
//! none start with them. They are never given to a call that said otherwise who it is, by its
//! `Authorization` or any other secret header.

mod keyring;
mod memory;

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
pub(crate) use keyring::{Advice, Claim, Keyring};
pub(crate) use memory::Refused;

use super::{Context, Reason, Stage, Step, Wake};
use crate::listener::EventKind;
use crate::message::{Followed, headers};
use crate::portable::AnyValue;
use crate::{Request, Response};

/// The stage for an authenticator. Clients that share it share its credentials.
pub struct Authenticate(Keyring);

/// A request's dealings with the stage.
#[derive(Default)]
struct Visit {
    claim: Claim,
    /// What the stage put in place of the request's own `Authorization`.
    sent: Option<HeaderValue>,
    /// The 401 that stands if no other credentials are to be had.
    challenge: Option<Response>,
}

impl Authenticate {
    /// `authenticator` is the host's own value, and comes back in
    /// [`Task::Authenticate`](super::Task::Authenticate).
    pub fn new(authenticator: Arc<AnyValue>) -> Self {
        Self(Keyring::new(authenticator))
    }

    fn applies(&self, cx: &Context<'_>) -> bool {
        let request = cx.request();
        !request.options().left_origin && cx.config().is_home(request.url()) && self.0.serves(cx)
    }
}

impl Stage for Authenticate {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        if self.applies(cx)
            && !cx.request().headers().contains_key(AUTHORIZATION)
            && let Some(credentials) = self.0.replacement(&refused(cx, None))
        {
            let request = cx.request().clone();
            return Step::Proceed(cx.state::<Visit>().sign(request, credentials));
        }
        Step::Proceed(cx.request().clone())
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if response.status() != StatusCode::UNAUTHORIZED
            || response.followed() == Followed::Away
            || !self.applies(cx)
        {
            return Step::Respond(response);
        }
        cx.with_state(|visit: &mut Visit, cx| {
            let sent = visit.sent.as_ref().or(cx.request().headers().get(AUTHORIZATION));
            let refused = refused(cx, sent.cloned());
            let advice = self.0.handle_refusal(cx, &mut visit.claim, refused, &response);
            visit.follow(cx, advice, response)
        })
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        if Keyring::is_refresh(cx) {
            return self.0.refresh(cx, wake);
        }
        cx.with_state(|visit: &mut Visit, cx| {
            let Some(challenge) = visit.challenge.take() else { return Step::Wait };
            let advice = self.0.handle_wake(cx, &mut visit.claim, wake);
            visit.follow(cx, advice, challenge)
        })
    }
}

impl Visit {
    fn follow(&mut self, cx: &mut Context<'_>, advice: Advice, challenge: Response) -> Step {
        match advice {
            Advice::Wait => {
                self.challenge = Some(challenge);
                Step::Wait
            }
            Advice::SendWith(credentials) if may_go_again(cx.request(), &challenge) => {
                let next = self.sign(cx.request().clone(), credentials);
                let (status, reason) = (StatusCode::UNAUTHORIZED, Reason::Authenticated);
                cx.notify(|| EventKind::FollowUpDecision {
                    status,
                    next: Some(next.clone()),
                    reason,
                });
                Step::Proceed(next)
            }
            Advice::SendWith(_) | Advice::GiveUp => Step::Respond(challenge),
            Advice::Fail(error) => Step::Fail(error),
        }
    }

    fn sign(&mut self, mut request: Request, credentials: HeaderValue) -> Request {
        request.headers_mut().insert(AUTHORIZATION, credentials.clone());
        self.sent = Some(credentials);
        request
    }
}

/// A body that is spent cannot, nor a write that was redirected before the 401. But the caller's next
/// try has the new credentials.
fn may_go_again(request: &Request, challenge: &Response) -> bool {
    request.body().can_send()
        && (challenge.followed() == Followed::Nowhere || request.is_idempotent())
}

/// These credentials, at the request's origin and beside its other secrets.
fn refused(cx: &Context<'_>, credentials: Option<HeaderValue>) -> Refused {
    let mut scope = cx.config().origin_of(cx.request().url()).as_bytes().to_vec();
    for (name, value) in cx.request().headers() {
        if name != AUTHORIZATION && headers::is_secret(name, value) {
            scope.push(b'\n');
            scope.extend_from_slice(value.as_bytes());
        }
    }
    Refused { scope, credentials }
}
