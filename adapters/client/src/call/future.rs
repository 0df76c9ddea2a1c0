//! Awaiting a call. Its future starts it, polls its interceptors and takes its outcome.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use okwire_core::CallId;
use okwire_core::exchange::Transport;

use super::{Control, start, with_nesting};
use crate::driver::{Mailbox, Mode, Topic, after_unlock, scope};
use crate::{Client, Request, Response, Result};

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

impl ResponseFuture {
    pub(super) fn send<M: Mode>(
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

    /// For adapters: the client that runs it.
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
            let control = self.control.as_deref();
            let call = start(state, now, &self.client, request, control, Mailbox::default());
            state.wait(Topic::Call(call), cx.waker());
            call
        });
        self.step = Step::Started(call);
        Ok(())
    }

    /// Polls the call's interceptors, and takes its outcome if it has come. Sets `yields` if an open
    /// batch is to be held for one more poll.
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

opaque_debug!(ResponseFuture);
