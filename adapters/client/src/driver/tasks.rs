//! Runs the user's code for the engine: interceptors, authenticators and streamed request bodies.
//! A panic in any of them fails only the calls that it serves.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::{AbortRegistration, Abortable};
use okwire_core::AttemptId;
use okwire_core::engine::{PipeId, Room, Suspension};
use okwire_core::message::{Nesting, Source};
use okwire_core::pipeline::{Reply, Task};

use super::{BoxFuture, Hub, Topic, scope};
use crate::{Body, Client, Error, ErrorKind, Result, authenticator, interceptor};

/// A suspended stage's task, not yet begun.
pub(crate) struct Assignment {
    pub(super) suspension: Box<Suspension>,
    pub(super) registration: AbortRegistration,
}

impl Assignment {
    pub(crate) fn stage(&self) -> AttemptId {
        self.suspension.stage
    }

    /// Does the task and resumes its stage, unless the stage is withdrawn first.
    pub(crate) fn run(self, hub: Arc<Hub>) -> BoxFuture<'static, ()> {
        let Suspension { stage, task, config, nesting, .. } = *self.suspension;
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
                Task::Proceeded(_) => {
                    unreachable!("the result of a proceed goes to the interceptor that is running")
                }
            };
            hub.with(|state, now| {
                state.hooks.remove(&stage);
                state.engine.resume(now, stage, reply);
            });
        };
        Box::pin(Abortable::new(work, self.registration).map(drop))
    }
}

/// Polls user code with its nesting marked on the thread, and turns its panic into an error.
async fn guarded<T>(
    culprit: &str,
    nesting: Option<Nesting>,
    code: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut code = pin!(AssertUnwindSafe(code).catch_unwind());
    let outcome = poll_fn(|cx| scope::nested(nesting.clone(), || code.as_mut().poll(cx))).await;
    outcome.unwrap_or_else(|panic| Err(Error::panicked(culprit, &*panic)))
}

/// Copies a request body into its pipe as fast as the pipe takes it.
pub(super) async fn upload(hub: Arc<Hub>, pipe: PipeId, source: Arc<Source>) {
    /// A source that is always ready must not keep the executor's thread to itself.
    const PARTS_PER_POLL: usize = 32;

    let copy = async {
        let mut body = Body::open(&source, &hub);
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
                    let part =
                        std::task::ready!(body.poll_part(cx)).map_err(|error| {
                            match error.kind() {
                                ErrorKind::Body => error,
                                _ => Error::new(ErrorKind::Body, "the request body failed")
                                    .caused_by(error),
                            }
                        })?;
                    hub.with(|state, now| state.engine.write_pipe(now, pipe, Ok(part)));
                }
                cx.waker().wake_by_ref();
                Poll::Pending
            })
        })
        .await
    };
    let failure = guarded("the request body", None, copy).await.err();
    hub.with(|state, now| {
        state.stop_waiting(Topic::Pipe(pipe));
        failure.map(|error| state.engine.write_pipe(now, pipe, Err(error)))
    });
}
