//! Runs the user's code for the engine: interceptors, authenticators and streamed request bodies.
//! A panic in any of them fails only the calls that it serves.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::{AbortRegistration, Abortable};
use okwire_core::AttemptId;
use okwire_core::engine::{PipeId, Room, Suspension};
use okwire_core::message::{Nesting, Source};
use okwire_core::pipeline::{IoJob, Reply, Task};

use super::{BoxFuture, Hub, Job, Topic, scope};
use crate::{Body, Client, Error, ErrorKind, Result, authenticator, interceptor};

/// Does a suspended stage's task and resumes the stage, unless it is withdrawn first.
pub(super) fn hook(
    hub: Arc<Hub>,
    suspension: Suspension,
    registration: AbortRegistration,
) -> BoxFuture<'static, ()> {
    let Suspension { stage, task, config, nesting, .. } = suspension;
    let work = async move {
        let client = Client::nested(hub.clone(), config, nesting.clone());
        let reply = match task {
            Task::Intercept { interceptor, request, connection } => {
                let run = interceptor::run(interceptor, client, stage, request, connection);
                let outcome = guarded("an interceptor", Some(nesting), run).await;
                Reply::Step(outcome.map(|response| response.into_core(&hub)).into())
            }
            Task::Authenticate { authenticator, challenge } => {
                let run = authenticator::run(authenticator, client, challenge);
                Reply::Credentials(guarded("the authenticator", Some(nesting), run).await)
            }
            Task::Proceeded(_) | Task::Io(_) => unreachable!("it runs no hook"),
        };
        hub.with(|state, now| {
            state.hooks.running.remove(&stage);
            state.engine.resume(now, stage, reply);
        });
    };
    Box::pin(Abortable::new(work, registration).map(drop))
}

/// Does a stage's blocking work and resumes the stage, also if the executor drops the job.
pub(super) fn io(hub: Arc<Hub>, stage: AttemptId, work: Box<dyn IoJob>) -> Job {
    let mut reply = scopeguard::guard(None, move |done: Option<_>| {
        let reply = Reply::Done(done.unwrap_or_else(|| Err(super::executor::dropped())));
        hub.with(|state, now| state.engine.resume(now, stage, reply));
    });
    Box::new(move || {
        let done = catch_unwind(AssertUnwindSafe(work));
        reply.replace(done.map_err(|panic| Error::panicked("a stage's job", &*panic)));
    })
}

/// Polls user code with its nesting marked on the thread, and turns its panic into an error.
pub(crate) async fn guarded<T>(
    culprit: &str,
    nesting: Option<Nesting>,
    code: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut code = pin!(AssertUnwindSafe(code).catch_unwind());
    let outcome = poll_fn(|cx| scope::nested(nesting.clone(), || code.as_mut().poll(cx))).await;
    outcome.unwrap_or_else(|panic| Err(Error::panicked(culprit, &*panic)))
}

/// Copies a request body into its pipe.
pub(super) async fn upload(hub: Arc<Hub>, pipe: PipeId, source: Arc<Source>) {
    #[cfg(feature = "websocket")]
    if let Some(outlet) = source.object().downcast_ref::<super::outlet::Outlet>() {
        return outlet.open(pipe);
    }
    let blame = |error: Error| match error.kind() {
        ErrorKind::Body => error,
        _ => Error::new(ErrorKind::Body, "the request body failed").caused_by(error),
    };
    fill(&hub, pipe, "the request body", || Body::open(&source, &hub), blame).await;
}

/// Copies a response body into the pipe through which a stage reads it.
pub(super) async fn pump(hub: Arc<Hub>, pipe: PipeId, body: okwire_core::Body) {
    fill(&hub, pipe, "the response body", || Body::from_core(body, &hub), |error| error).await;
}

/// Copies a body into a pipe as fast as the pipe takes it.
async fn fill(
    hub: &Arc<Hub>,
    pipe: PipeId,
    culprit: &str,
    open: impl FnOnce() -> Body,
    blame: fn(Error) -> Error,
) {
    /// A source that is always ready must not keep the executor's thread to itself.
    const PARTS_PER_POLL: usize = 32;

    let copy = async {
        let mut body = open();
        poll_fn(|cx| {
            hub.assisting(|| {
                for _ in 0..PARTS_PER_POLL {
                    // It waits on the pipe also while it waits on the source, to hear if the pipe closes.
                    let room = hub.peek(|state| {
                        state.wait(Topic::Pipe(pipe), cx.waker());
                        state.engine.pipe_room(pipe)
                    });
                    match room {
                        Room::Closed => return Poll::Ready(Ok(())),
                        Room::Full => return Poll::Pending,
                        Room::Open => {}
                    }
                    let part = std::task::ready!(body.poll_part(cx)).map_err(blame)?;
                    hub.with(|state, now| state.engine.write_pipe(now, pipe, Ok(part)));
                }
                cx.waker().wake_by_ref();
                Poll::Pending
            })
        })
        .await
    };
    // The call holds its permit while it waits for this body, so calls that the body makes must not queue.
    let failure = guarded(culprit, Some(Nesting::default()), copy).await.err();
    hub.leave(Topic::Pipe(pipe), |state, now| {
        failure.map(|error| state.engine.write_pipe(now, pipe, Err(error)))
    });
}
