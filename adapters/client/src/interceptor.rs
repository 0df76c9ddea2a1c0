//! Interceptors in OkHttp's style: a function that is given a chain, and may `proceed`.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use okwire_core::AttemptId;
use okwire_core::pipeline::{HostInterceptor, Reply, Stage, Step};
use okwire_core::portable::AnyValue;

use crate::driver::{BoxFuture, Topic, after_unlock};
use crate::{
    Client, Connection, Error, ErrorKind, MaybeSend, MaybeSync, Request, Response, Result,
};

/// Sees a request on its way out and its response on the way back. Any closure from a [`Chain`] to a
/// future is one.
///
/// An application interceptor runs once a call, and may proceed any number of times. A network
/// interceptor runs once for each exchange, must proceed exactly once, and must keep the origin.
///
/// ```
/// # fn add(builder: okwire::Builder) -> okwire::Builder {
/// builder.interceptor(|chain: okwire::Chain| async move {
///     let response = chain.proceed(chain.request().clone()).await?;
///     println!("{} {}", response.status(), response.url());
///     Ok(response)
/// })
/// # }
/// ```
pub trait Interceptor: MaybeSend + MaybeSync + 'static {
    /// Handles one request. If this panics, only its call fails.
    fn intercept(&self, chain: Chain) -> impl Future<Output = Result<Response>> + MaybeSend;
}

impl<F, R> Interceptor for F
where
    F: Fn(Chain) -> R + MaybeSend + MaybeSync + 'static,
    R: Future<Output = Result<Response>> + MaybeSend,
{
    fn intercept(&self, chain: Chain) -> impl Future<Output = Result<Response>> + MaybeSend {
        self(chain)
    }
}

/// An interceptor's request, and the rest of the pipeline.
pub struct Chain {
    client: Client,
    stage: AttemptId,
    request: Request,
    connection: Option<Arc<Connection>>,
}

impl Chain {
    /// The request as it reached this interceptor.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The connection, in a network interceptor.
    pub fn connection(&self) -> Option<&Connection> {
        self.connection.as_deref()
    }

    /// The client, for calls of the interceptor's own. They skip the queue, so they cannot deadlock.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Sends a request through the rest of the pipeline. Dropping the future cancels it.
    pub async fn proceed(&self, request: Request) -> Result<Response> {
        let (hub, stage, topic) = (self.client.hub(), self.stage, Topic::Proceed(self.stage));
        hub.with(|state, now| {
            let hook = state.hooks.running.get_mut(&stage).ok_or_else(withdrawn)?;
            if std::mem::replace(&mut hook.is_proceeding, true) {
                return Err(Error::new(
                    ErrorKind::Usage,
                    "an interceptor must wait for one proceed before the next",
                ));
            }
            state.engine.resume(now, stage, Reply::Step(Step::Proceed(request)));
            Ok(())
        })?;
        let given_up = scopeguard::guard(hub, |hub| {
            let hub = hub.clone();
            after_unlock(move || {
                hub.leave(topic, |state, now| {
                    if let Some(hook) = state.hooks.running.get_mut(&stage) {
                        (hook.is_proceeding, hook.proceeded) = (false, None);
                        state.engine.resume(now, stage, Reply::Step(Step::Wait));
                    }
                });
            });
        });
        let outcome = poll_fn(|cx| {
            hub.assisting(|| {
                hub.peek(|state| {
                    let hook = state.hooks.running.get_mut(&stage).ok_or_else(withdrawn)?;
                    let Some(outcome) = hook.proceeded.take() else {
                        state.wait(topic, cx.waker());
                        return Poll::Pending;
                    };
                    hook.is_proceeding = false;
                    Poll::Ready(outcome)
                })
            })
        })
        .await;
        scopeguard::ScopeGuard::into_inner(given_up);
        outcome.map(|response| Response::from_core(response, &self.client))
    }
}

/// An interceptor on another thread can outlive its call, and must not take that for "not sent".
fn withdrawn() -> Error {
    Error::cancelled().reached(crate::Progress::MaybeProcessed)
}

/// [`Interceptor`] as a trait object.
trait Erased: MaybeSend + MaybeSync {
    fn intercept(&self, chain: Chain) -> BoxFuture<'_, Result<Response>>;
}

impl<I: Interceptor> Erased for I {
    fn intercept(&self, chain: Chain) -> BoxFuture<'_, Result<Response>> {
        Box::pin(Interceptor::intercept(self, chain))
    }
}

pub(crate) fn stage(interceptor: impl Interceptor) -> Arc<dyn Stage> {
    Arc::new(HostInterceptor(erase(interceptor)))
}

/// The value that [`run`] takes.
pub(crate) fn erase(interceptor: impl Interceptor) -> Arc<AnyValue> {
    Arc::new(Box::new(interceptor) as Box<dyn Erased>)
}

pub(crate) async fn run(
    interceptor: Arc<AnyValue>,
    client: Client,
    stage: AttemptId,
    request: Request,
    connection: Option<Arc<Connection>>,
) -> Result<Response> {
    let interceptor =
        interceptor.downcast_ref::<Box<dyn Erased>>().expect("it was made by `erase`");
    (**interceptor).intercept(Chain { client, stage, request, connection }).await
}

opaque_debug!(Chain);
