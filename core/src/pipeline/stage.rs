//! The contract between the engine and a stage.

use super::{Context, Reply};
use crate::portable::{AnyValue, MaybeSend, MaybeSync};
use crate::{Error, Request, Response};

/// An interceptor as a pure function from an event to a [`Step`].
///
/// One value serves all calls; what it remembers of one request goes in [`Context::state`]. It runs
/// inside the engine, so it must not block or call the client. If it panics, its call fails.
///
/// ```
/// use okwire_core::pipeline::{Context, Stage, Step};
///
/// struct RequestId;
///
/// impl Stage for RequestId {
///     fn on_request(&self, cx: &mut Context<'_>) -> Step {
///         let mut request = cx.request().clone();
///         request.headers_mut().insert("x-request-id", cx.random().into());
///         Step::Proceed(request)
///     }
/// }
/// ```
pub trait Stage: MaybeSend + MaybeSync + 'static {
    /// A request has arrived: [`Context::request`].
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        Step::Proceed(cx.request().clone())
    }

    /// An attempt that this stage sent on has a response. Dropping it frees its connection.
    fn on_response(&self, _cx: &mut Context<'_>, response: Response) -> Step {
        Step::Respond(response)
    }

    /// An attempt that this stage sent on has failed.
    fn on_failure(&self, _cx: &mut Context<'_>, error: Error) -> Step {
        Step::Fail(error)
    }

    /// Something that the stage waited for has happened.
    fn on_wake(&self, _cx: &mut Context<'_>, _wake: Wake) -> Step {
        Step::Wait
    }

    /// The stage will not be asked for its answer: the call or the stage above has given up.
    fn on_cancel(&self, _cx: &mut Context<'_>) {}
}

/// What a stage does next.
#[derive(Debug)]
pub enum Step {
    /// Send this request on to the next stage.
    Proceed(Request),
    /// Answer with this response. Attempts that are still under way are cancelled.
    Respond(Response),
    /// Fail. Attempts that are still under way are cancelled.
    Fail(Error),
    /// Wait for an attempt, a timer, the host or another stage.
    Wait,
}

/// Why a stage is woken.
#[non_exhaustive]
pub enum Wake {
    /// The time given to [`Context::set_timer`] has come.
    Timer,
    /// The host has replied to [`Context::suspend`].
    Resumed(Reply),
    /// Another run of a stage sent this with [`Context::wake`].
    Message(Box<AnyValue>),
    /// This run was made by [`Context::spawn`] or [`Context::detach`].
    Spawned,
    /// A body given to [`Context::read`] may have more.
    Readable,
    /// A body made by [`Context::spawn_writer`] was read from, or dropped.
    Writable,
    /// The connection for the network interceptors is ready.
    #[doc(hidden)]
    Connected,
}

impl Step {
    /// Ends a [spawned](Context::spawn) run, whose answer nobody hears.
    pub fn finish() -> Self {
        Self::Fail(Error::cancelled())
    }
}

impl From<Result<Response, Error>> for Step {
    fn from(outcome: Result<Response, Error>) -> Self {
        outcome.map_or_else(Self::Fail, Self::Respond)
    }
}
