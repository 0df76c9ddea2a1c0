//! A call: one request on its way to a response, awaited or called back.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use okwire_core::exchange::Transport;
use okwire_core::{CallId, Time};

use crate::driver::hooks::Loan;
use crate::driver::{Async, Hub, Mailbox, Mode, State, Topic, after_unlock, scope};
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

/// The response to come. The call starts when this is first polled; dropping it cancels the call.
#[must_use = "a call does nothing until it is awaited"]
pub struct ResponseFuture {
    client: Client,
    step: Step,
    control: Option<Arc<Control>>,
    /// It has opened a [batch](Transport::open_batch) and yielded, and closes it when next polled.
    holds_batch: bool,
}

enum Step {
    Unstarted(Result<Request>),
    Started(CallId),
    Finished,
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

impl ResponseFuture {
    fn send<M: Mode>(
        client: Client<M>,
        request: Result<Request>,
        control: Option<Arc<Control>>,
    ) -> M::Sent {
        let request = request.map(|mut request| {
            if M::BLOCKS {
                request.options_mut().skip_queue = true;
            }
            with_nesting(&client, request)
        });
        M::send(Self {
            client: client.into_mode(),
            step: Step::Unstarted(request),
            control,
            holds_batch: false,
        })
    }

    /// Sends a request that no [`Call`] stands for.
    pub(crate) fn send_once<M: Mode>(client: Client<M>, request: Result<Request>) -> M::Sent {
        Self::send(client, request, None)
    }

    /// The client that runs it.
    pub fn client(&self) -> &Client {
        &self.client
    }

    fn begin(&mut self, request: Result<Request>, cx: &Context<'_>) -> Result<()> {
        scope::check_may_wait()?;
        let mut request = request?;
        if request.options().nesting.is_none() {
            request = with_nesting(&self.client, request);
        }
        #[cfg(feature = "tracing")]
        let request = crate::observe::trace::with_caller(request, self.client.config());
        let call = self.client.hub().with(|state, now| {
            self.holds_batch = state.engine.transport_mut().open_batch(now);
            let call = start(
                state,
                now,
                &self.client,
                request,
                self.control.as_deref(),
                Mailbox::default(),
            );
            state.wait(Topic::Call(call), cx.waker());
            call
        });
        self.step = Step::Started(call);
        Ok(())
    }

    /// Polls the call's interceptors, and takes its outcome if it has come.
    fn poll_outcome(
        &self,
        call: CallId,
        cx: &mut Context<'_>,
        yields: &mut bool,
    ) -> Poll<Result<okwire_core::Response>> {
        let (hub, mut hooks, mut is_first) = (self.client.hub(), Vec::new(), true);
        loop {
            let outcome;
            (outcome, hooks) = hub.peek(|state| {
                let mailbox =
                    state.mailboxes.get_mut(&call).expect("a mailbox lasts as long as its future");
                let outcome = mailbox.outcome.take_if(|_| mailbox.unheard == 0);
                // The other calls' interceptors have yet to run too.
                *yields |= mailbox.loan.has_new();
                let hooks = mailbox.loan.exchange(hooks, is_first || outcome.is_some());
                if outcome.is_some() {
                    state.mailboxes.remove(&call);
                    state.stop_waiting(Topic::Call(call));
                } else if hooks.is_empty() {
                    state.wait(Topic::Call(call), cx.waker());
                }
                (outcome, hooks)
            });
            match outcome {
                None if hooks.is_empty() => return Poll::Pending,
                None => hooks.retain_mut(|hook| hook.future.as_mut().poll(cx).is_pending()),
                Some(outcome) => {
                    if !hooks.is_empty() {
                        hub.with_chores(|state, _, chores| state.settle_loan(hooks, chores));
                    }
                    return Poll::Ready(outcome);
                }
            }
            is_first = false;
        }
    }
}

impl Future for ResponseFuture {
    type Output = Result<Response>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let mut yields = matches!(this.step, Step::Unstarted(_));
        let polled = match std::mem::replace(&mut this.step, Step::Finished) {
            Step::Unstarted(request) => this
                .begin(request, cx)
                .map_or_else(|error| Poll::Ready(Err(error)), |()| Poll::Pending),
            Step::Started(call) => {
                this.step = Step::Started(call);
                this.client.hub().platform().assist(this.client.hub());
                this.poll_outcome(call, cx, &mut yields)
            }
            Step::Finished => panic!("a ResponseFuture was polled after it had finished"),
        };
        let hub = this.client.hub();
        if this.holds_batch && yields && polled.is_pending() {
            cx.waker().wake_by_ref();
        } else if std::mem::take(&mut this.holds_batch) {
            hub.with(|state, _| state.engine.transport_mut().close_batch());
        }
        if polled.is_ready() {
            this.step = Step::Finished;
        }
        hub.platform().assist(hub);
        polled.map_ok(|response| Response::from_core(response, &this.client))
    }
}

impl Drop for ResponseFuture {
    fn drop(&mut self) {
        let Step::Started(call) = self.step else { return };
        let (hub, holds_batch) = (self.client.hub().clone(), self.holds_batch);
        after_unlock(move || {
            let mailbox = hub.with(|state, now| {
                if holds_batch {
                    state.engine.transport_mut().close_batch();
                }
                state.engine.abandon(now, call);
                state.stop_waiting(Topic::Call(call));
                state.mailboxes.remove(&call)
            });
            let hooks =
                mailbox.map_or(Vec::new(), |mut mailbox| mailbox.loan.exchange(Vec::new(), true));
            // Besides settling the loan, this lets the engine see that a response has been dropped.
            hub.with_chores(|state, _, chores| state.settle_loan(hooks, chores));
            // It may have been woken to do the I/O that others wait for.
            hub.platform().assist(&hub);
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
