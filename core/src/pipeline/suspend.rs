//! How code that the core cannot run takes part: the stage suspends, and the host resumes it.

use std::sync::Arc;

use http::HeaderValue;

use super::{Context, Stage, Step, Wake};
use crate::message::Connection;
use crate::portable::{AnyValue, MaybeSend};
use crate::{Error, Request, Response};

/// What a suspended stage wants of the host.
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Task {
    /// Run this interceptor on this request. Reply with [`Reply::Step`] each time it proceeds, and
    /// once more when it returns. A network interceptor is shown its connection.
    Intercept { interceptor: Arc<AnyValue>, request: Request, connection: Option<Arc<Connection>> },
    /// Hand this to the interceptor as the result of its `proceed`.
    Proceeded(Result<Response, Error>),
    /// Ask this authenticator about this 401. Reply with [`Reply::Credentials`].
    Authenticate { authenticator: Arc<AnyValue>, challenge: Response },
    /// Run this where it may block on a disk, even if the stage is withdrawn. Reply with [`Reply::Done`].
    Io(Box<dyn IoJob>),
}

/// Blocking work that a stage wants done, and what it yields.
pub trait IoJob: FnOnce() -> Box<AnyValue> + MaybeSend {}
impl<F: FnOnce() -> Box<AnyValue> + MaybeSend> IoJob for F {}

/// The host's answer to a [`Task`].
pub enum Reply {
    /// What the interceptor did.
    Step(Step),
    /// A new `Authorization` value, or `None` if the authenticator gives up.
    Credentials(Result<Option<HeaderValue>, Error>),
    /// What a [`Task::Io`] yielded, or why it could not be run.
    Done(Result<Box<AnyValue>, Error>),
}

/// The stage that stands for a `chain.proceed` interceptor: async, blocking or JavaScript. The
/// value is the host's own and comes back in [`Task::Intercept`].
pub struct HostInterceptor(pub Arc<AnyValue>);

impl Task {
    /// The authenticator that this runs, which its nested calls must skip.
    pub(crate) fn authenticator(&self) -> Option<&Arc<AnyValue>> {
        match self {
            Self::Authenticate { authenticator, .. } => Some(authenticator),
            _ => None,
        }
    }
}

impl Stage for HostInterceptor {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let (request, connection) = (cx.request().clone(), cx.connection().cloned());
        cx.suspend(Task::Intercept { interceptor: self.0.clone(), request, connection });
        Step::Wait
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        hand_back(cx, Ok(response))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        hand_back(cx, Err(error))
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let Wake::Resumed(Reply::Step(step)) = wake else { return Step::Wait };
        // An interceptor that stopped waiting for one `proceed` must not get its result for the next.
        cx.cancel_all();
        step
    }
}

fn hand_back(cx: &mut Context<'_>, outcome: Result<Response, Error>) -> Step {
    cx.suspend(Task::Proceeded(outcome));
    Step::Wait
}
