//! The stage that logs in, and sends the token with each call.
//!
//! All calls share one login, which runs detached. It is renewed in the background when nine tenths
//! of the token's life have passed, and after a 403, which is how Nacos refuses an expired token.

use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};

use super::Reply;
use super::reading::Reading;
use crate::message::headers;
use crate::pipeline::{Context, Stage, Step, Wake};
use crate::portable::lock;
use crate::{AttemptId, Error, ErrorKind, Request, Response, Time, Timer};

/// A 403 may mean a lack of permission, so it must not lead to a login on every call.
const BETWEEN_LOGINS: Duration = Duration::from_secs(1);
const DEFAULT_TTL_SECONDS: u64 = 18_000;

pub(super) struct Login {
    request: Request,
    timeout: Duration,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    token: Option<HeaderValue>,
    renew_at: Time,
    expires: Time,
    /// No login starts before this. One that is under way has ended by then.
    next_login: Time,
    is_logging_in: bool,
    waiters: Vec<AttemptId>,
    failure: Option<Error>,
}

/// A call's dealings with the stage. The run that logs in has a [`Reading`] instead.
#[derive(Default)]
struct Visit {
    sent: Option<HeaderValue>,
    /// The 403 that stands if no other token is to be had.
    refusal: Option<Response>,
    was_refused: bool,
}

impl Login {
    pub(super) fn new(request: Request, timeout: Duration) -> Self {
        Self { request, timeout, session: Mutex::default() }
    }

    /// Sends the call with a token that it has not tried, or waits for one if it `may_wait`.
    fn go_on(&self, cx: &mut Context<'_>, may_wait: bool) -> Step {
        let (now, sent) = (cx.now(), cx.state::<Visit>().sent.clone());
        let mut session = lock(&self.session);
        let token =
            session.token.clone().filter(|it| now < session.expires && Some(it) != sent.as_ref());
        if may_wait && session.next_login <= now && (token.is_none() || session.renew_at <= now) {
            (session.is_logging_in, session.next_login) = (true, now + self.timeout);
            cx.spawn(Reading::default());
        }
        if let Some(token) = token {
            let mut request = cx.request().clone();
            request.headers_mut().insert(AUTHORIZATION, token.clone());
            let visit = cx.state::<Visit>();
            (visit.sent, visit.refusal) = (Some(token), None);
            return Step::Proceed(request);
        }
        if may_wait && session.is_logging_in {
            session.waiters.push(cx.id());
            return Step::Wait;
        }
        match (cx.state::<Visit>().refusal.take(), session.failure.clone()) {
            (Some(refusal), _) => Step::Respond(refusal),
            (None, Some(failure)) => Step::Fail(failure),
            (None, None) => Step::Fail(Error::new(ErrorKind::Decode, "the login has expired")),
        }
    }

    fn finish(
        &self,
        cx: &mut Context<'_>,
        outcome: Result<(HeaderValue, Duration), Error>,
    ) -> Step {
        let (now, mut session) = (cx.now(), lock(&self.session));
        (session.is_logging_in, session.next_login) = (false, now + BETWEEN_LOGINS);
        match outcome {
            Ok((token, life)) => {
                let life = life.max(BETWEEN_LOGINS);
                (session.token, session.failure) = (Some(token), None);
                (session.renew_at, session.expires) = (now + (life - life / 10), now + life);
            }
            Err(error) => {
                let failure = Error::new(error.kind(), "the login failed").caused_by(error);
                session.failure = Some(failure);
            }
        }
        std::mem::take(&mut session.waiters).into_iter().for_each(|waiter| cx.wake(waiter, ()));
        Step::finish()
    }
}

impl Stage for Login {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        // The token is for the cluster alone.
        if cx.request().url().is_path() {
            self.go_on(cx, true)
        } else {
            Step::Proceed(cx.request().clone())
        }
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if is_login(cx) {
            Reading::begin(cx, response);
            return self.on_wake(cx, Wake::Readable);
        }
        match cx.existing_state::<Visit>() {
            Some(visit) if response.status() == StatusCode::FORBIDDEN && !visit.was_refused => {
                (visit.was_refused, visit.refusal) = (true, Some(response));
                self.go_on(cx, true)
            }
            _ => Step::Respond(response),
        }
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        if is_login(cx) { self.finish(cx, Err(error)) } else { Step::Fail(error) }
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        match wake {
            Wake::Message(_) => self.go_on(cx, false),
            Wake::Spawned => {
                cx.set_timer(cx.now() + self.timeout);
                Step::Proceed(self.request.clone())
            }
            Wake::Timer => self.finish(cx, Err(Error::timeout(Timer::Deadline, self.timeout))),
            _ => match Reading::poll(cx) {
                Poll::Ready(read) => self
                    .finish(cx, read.and_then(|(head, body)| token_in(&Reply::new(&head, &body)?))),
                Poll::Pending => Step::Wait,
            },
        }
    }
}

fn is_login(cx: &mut Context<'_>) -> bool {
    cx.existing_state::<Reading>().is_some()
}

fn token_in(reply: &Reply) -> Result<(HeaderValue, Duration), Error> {
    let json = reply.json()?;
    // The reply may hold a secret, so it is not quoted.
    let missing = || Error::new(ErrorKind::Decode, "the reply has no accessToken");
    let token = headers::bearer(json["accessToken"].as_str().ok_or_else(missing)?)?;
    Ok((token, Duration::from_secs(json["tokenTtl"].as_u64().unwrap_or(DEFAULT_TTL_SECONDS))))
}
