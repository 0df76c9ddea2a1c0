//! A call: one request on its way to a response. It is called back here, or awaited in `future`.

mod future;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use future::ResponseFuture;
use okwire_core::{CallId, Time};

use crate::driver::hooks::Loan;
use crate::driver::{Async, Hub, Mailbox, Mode, State, after_unlock, scope};
use crate::{Client, Error, ErrorKind, MaybeSend, Request, Response, Result};

/// A request that is ready to run, once. A clone is a fresh call of the same request.
pub struct Call<M = Async> {
    client: Client<M>,
    request: Result<Request>,
    control: Arc<Control>,
}

/// Cancels one [`Call`] from anywhere.
#[derive(Clone)]
pub struct Canceller {
    hub: Arc<Hub>,
    control: Arc<Control>,
}

/// What a call, its future and its cancellers share. `id` and `cancelled` change under the hub's lock.
#[derive(Default)]
struct Control {
    executed: OnceLock<()>,
    cancelled: OnceLock<()>,
    id: OnceLock<CallId>,
}

impl<M: Mode> Call<M> {
    pub(crate) fn new(client: Client<M>, request: Result<Request>) -> Self {
        Self { client, request, control: Arc::default() }
    }

    /// The request, unless it was bad.
    pub fn request(&self) -> Option<&Request> {
        self.request.as_ref().ok()
    }

    /// Runs the call, up to the head of its final response.
    pub fn execute(&self) -> M::Sent {
        ResponseFuture::send(self.client.clone(), self.claim(), Some(self.control.clone()))
    }

    /// Queues the call. `callback` runs exactly once, on the executor, where it may block.
    ///
    /// Its place there is reserved now. The only error is that the executor has none: the call has
    /// then not been used, and `callback` is dropped. Any other failure goes to `callback`.
    pub fn enqueue(
        &self,
        callback: impl FnOnce(Result<M::Response>) + MaybeSend + 'static,
    ) -> Result<()> {
        let (client, hub) = (self.client.clone().into_mode::<Async>(), self.client.hub());
        let run = hub.platform().executor().clone().reserve()?;
        hub.peek(|state| state.idleness.callbacks += 1);
        let pending = scopeguard::guard(hub.clone(), |hub| {
            after_unlock(move || hub.with(|state, _| state.idleness.callbacks -= 1));
        });
        let callback = move |outcome: Result<okwire_core::Response>| {
            let outcome = outcome.map(|response| Response::from_core(response, &client));
            let outcome = || outcome.map(|response| M::response(client, response));
            run(Box::new(|| {
                let _pending = pending;
                scope::in_callback(|| callback(outcome()));
            }));
        };
        match self.claim().map(|request| with_nesting(&self.client, request)) {
            Ok(request) => {
                #[cfg(feature = "tracing")]
                let request = crate::observe::trace::with_caller(request, self.client.config());
                let mailbox = Mailbox {
                    callback: Some(Box::new(callback)),
                    loan: Loan::none(),
                    ..Mailbox::default()
                };
                hub.with(|state, now| {
                    start(state, now, &self.client, request, Some(&self.control), mailbox)
                });
            }
            Err(error) => callback(Err(error)),
        }
        Ok(())
    }

    /// Ends the call in whatever state it is, reading its body included. Doing so again does nothing.
    pub fn cancel(&self) {
        self.canceller().cancel();
    }

    /// A handle that cancels this call.
    pub fn canceller(&self) -> Canceller {
        Canceller { hub: self.client.hub().clone(), control: self.control.clone() }
    }

    /// Whether it has been executed or enqueued.
    pub fn is_executed(&self) -> bool {
        self.control.executed.get().is_some()
    }

    /// Whether [`Self::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.control.cancelled.get().is_some()
    }

    fn claim(&self) -> Result<Request> {
        let used =
            |()| Error::new(ErrorKind::Usage, "a call runs only once; clone it to run it again");
        self.control.executed.set(()).map_err(used).and_then(|()| self.request.clone())
    }
}

impl Canceller {
    /// As [`Call::cancel`].
    pub fn cancel(&self) {
        let Self { hub, control } = self.clone();
        after_unlock(move || {
            hub.with(|state, now| {
                if let (Ok(()), Some(&call)) = (control.cancelled.set(()), control.id.get()) {
                    state.engine.cancel(now, call);
                }
            });
        });
    }
}

fn start<M>(
    state: &mut State,
    now: Time,
    client: &Client<M>,
    request: Request,
    control: Option<&Control>,
    mailbox: Mailbox,
) -> CallId {
    let call = match control.and_then(|control| control.cancelled.get()) {
        Some(()) => state.engine.start_failed(now, client.config(), request, Error::cancelled()),
        None => state.engine.start(now, client.config(), request),
    };
    if let Some(control) = control {
        control.id.get_or_init(|| call);
    }
    state.mailboxes.insert(call, mailbox);
    call
}

/// Records whether the request is being made from an interceptor or an authenticator.
fn with_nesting<M>(client: &Client<M>, mut request: Request) -> Request {
    let nesting = scope::nesting().or_else(|| client.nesting().cloned());
    if nesting.is_some() || request.options().nesting.is_some() {
        request.options_mut().nesting = nesting;
    }
    request
}

impl<M: Mode> Clone for Call<M> {
    fn clone(&self) -> Self {
        Self::new(self.client.clone(), self.request.clone())
    }
}

impl<M> fmt::Debug for Call<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.request).finish()
    }
}

opaque_debug!(Canceller);
