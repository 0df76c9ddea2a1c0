//! One call's life: queued, running, answered, ended.
//!
//! A call is answered when its outermost stage is, and ends when its bodies have arrived or been
//! dropped too. Work that a stage has detached may outlive it.

use std::time::Duration;

use super::calls::Env;
use super::exchanges::Exchange;
use super::frames::{Frame, Input, Parent};
use super::{AttemptId, CallId, Event, PipeId};
use crate::dispatcher::{Applicant, Ticket};
use crate::features::{CARRIES_BODIES, SEES_ALL_HEADERS};
use crate::listener::{CallEvent, EventKind};
use crate::message::Nesting;
use crate::{Attempt, Config, Error, ErrorKind, Progress, Request, Response, Time, Timer};

pub(super) struct Call {
    pub(super) request: Request,
    phase: Phase,
    ticket: Option<Ticket>,
    pub(super) submitted: Time,
    pub(super) queued_for: Duration,
    pub(super) deadline: Time,
    /// The furthest that any of its exchanges has got.
    pub(super) progress: Progress,
    /// Its exchanges that came to nothing.
    pub(super) attempts: Vec<Attempt>,
    /// What its answer's body arrives through. If that is cut the call has failed, whatever became of
    /// the bodies of its other attempts.
    pub(super) body: Option<PipeId>,
    pub(super) observed: bool,
    last_serial: u32,
    pub(super) work: Work,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Queued,
    Running,
    Answered,
    Ended,
}

/// What a call has under way.
#[derive(Default)]
pub(super) struct Work {
    pub(super) frames: Vec<Frame>,
    pub(super) exchanges: Vec<Exchange>,
}

/// A call while it acts, with all that it may touch.
pub(super) struct Run<'a> {
    pub(super) id: CallId,
    pub(super) config: &'a Config,
    pub(super) call: &'a mut Call,
    pub(super) env: &'a mut Env,
}

impl Work {
    pub(super) fn exchange_mut(&mut self, serial: u32) -> Option<&mut Exchange> {
        self.exchanges.iter_mut().find(|exchange| exchange.serial == serial)
    }
}

impl Call {
    pub(super) fn new(now: Time, config: &Config, mut request: Request) -> Self {
        if SEES_ALL_HEADERS {
            config.add_headers_to(&mut request);
        }
        Self {
            phase: Phase::Running,
            ticket: None,
            submitted: now,
            queued_for: Duration::ZERO,
            deadline: now + request.options().timeouts.deadline_limit(&config.timeouts),
            progress: Progress::NotSent,
            attempts: Vec::new(),
            body: None,
            observed: !config.listeners.is_empty() || request.options().listener.is_some(),
            last_serial: 0,
            work: Work::default(),
            request,
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Makes one attempt's error speak for all so far.
    pub(super) fn with_history(&self, error: Error) -> Error {
        error.reached(self.progress).after(self.attempts.clone())
    }

    pub(super) fn take_permit(&mut self) -> Option<Ticket> {
        self.ticket.take_if(|ticket| matches!(ticket, Ticket::Running { .. }))
    }

    pub(super) fn next_serial(&mut self) -> u32 {
        self.last_serial = self.last_serial.wrapping_add(1);
        self.last_serial
    }
}

impl Run<'_> {
    pub(super) fn submit(&mut self, failure: Option<Error>) {
        if failure.as_ref().is_some_and(|error| error.kind() == ErrorKind::Cancelled) {
            self.notify(|| EventKind::Canceled);
        }
        self.notify(|| EventKind::CallStart);
        match failure.map_or_else(|| self.ask_dispatcher(), Err) {
            Err(error) => self.fail(error),
            Ok(ticket @ Some(Ticket::Queued { .. })) => {
                (self.call.ticket, self.call.phase) = (ticket, Phase::Queued);
                self.notify(|| EventKind::DispatcherQueueStart);
            }
            Ok(ticket) => self.begin(ticket),
        }
    }

    /// Asks the dispatcher for a ticket, if the call needs one.
    fn ask_dispatcher(&mut self) -> Result<Option<Ticket>, Error> {
        let (url, options) = (self.call.request.url(), self.call.request.options());
        if options.nesting.as_ref().is_some_and(Nesting::is_too_deep) {
            return Err(Error::new(
                ErrorKind::Usage,
                "calls nest over 16 deep: an interceptor runs itself",
            ));
        }
        if self.call.deadline <= self.env.now {
            return Err(self.deadline_error());
        }
        if options.is_held() {
            return Ok(None);
        }
        let cluster = self.config.cluster_for(url);
        let applicant = Applicant {
            call: self.id,
            origin: self.config.origin_of(url),
            servers: cluster.map_or(1, |cluster| cluster.size().max(1)),
            rate: self.config.rate_limit,
            priority: options.priority,
            skip_queue: options.skip_queue,
            is_nested: options.nesting.is_some(),
        };
        self.env.dispatcher.admit(self.env.now, applicant).map(Some)
    }

    pub(super) fn promote(&mut self, ticket: Ticket) {
        self.call.queued_for = self.env.now - self.call.submitted;
        self.notify(|| EventKind::DispatcherQueueEnd);
        self.begin(Some(ticket));
    }

    fn begin(&mut self, ticket: Option<Ticket>) {
        (self.call.ticket, self.call.phase) = (ticket, Phase::Running);
        self.call.work = self.env.spare_work.pop().unwrap_or_default();
        let first = self.push_frame(Parent::Call, 0, false, self.call.request.clone());
        self.run_from(first);
    }

    /// Takes the outcome of the outermost stage.
    pub(super) fn answer(&mut self, outcome: Result<Response, Error>) {
        match outcome {
            Ok(response) => {
                self.call.phase = Phase::Answered;
                if CARRIES_BODIES {
                    // A body of the host's making is taken to draw on the latest that came.
                    let latest = self.call.body.filter(|_| response.body().is_hosted());
                    self.call.body = response.arrives_through().or(latest);
                }
                let options = self.call.request.options();
                if options.open_ended && options.timeouts.deadline.is_none() {
                    self.call.deadline = Time::NEVER;
                }
                // A browser has the connection, and shares it out by its own rules.
                if cfg!(target_family = "wasm") {
                    self.give_back_ticket();
                }
                let response = response.after(std::mem::take(&mut self.call.attempts));
                #[cfg(feature = "progress")]
                let response =
                    crate::message::progress::watch_download(&self.call.request, response);
                self.env.events.push_back(Event::Outcome(self.id, Ok(response)));
            }
            // Deferred, so that the exchange that failed is heard releasing its connection first.
            Err(error) => self.env.inputs.push_front((self.attempt(0), Input::CallFailed(error))),
        }
    }

    /// Ends the call from outside.
    pub(super) fn abort(&mut self, error: Error) {
        if !self.call.has_ended() && error.kind() == ErrorKind::Cancelled {
            self.notify(|| EventKind::Canceled);
        }
        self.fail(error);
    }

    pub(super) fn abort_with_detached(&mut self, error: Error) {
        self.fail(error.clone());
        self.abandon_all(true, &error);
    }

    pub(super) fn fail(&mut self, error: Error) {
        if self.call.has_ended() {
            return;
        }
        let error = error.at(self.call.request.url());
        self.abandon_all(false, &error);
        let error = self.call.with_history(error);
        let phase = self.call.phase;
        if phase == Phase::Queued {
            self.notify(|| EventKind::DispatcherQueueEnd);
        }
        if phase != Phase::Answered {
            self.env.events.push_back(Event::Outcome(self.id, Err(error.clone())));
        }
        self.end(EventKind::CallFailed(error));
    }

    fn end(&mut self, last_event: EventKind) {
        self.notify(|| last_event);
        (self.call.phase, self.call.deadline) = (Phase::Ended, Time::NEVER);
        self.give_back_ticket();
        self.env.unfinished -= 1;
        if self.env.unfinished == 0 {
            self.env.events.push_back(Event::Idle);
        }
    }

    /// Tells the dispatcher how the call's host is reached.
    pub(super) fn note_multiplexed(&mut self, multiplexed: bool) {
        if let Some(ticket) = &self.call.ticket {
            self.env.dispatcher.set_multiplexed(ticket, multiplexed);
        }
    }

    pub(super) fn give_back_ticket(&mut self) {
        if let Some(ticket) = self.call.ticket.take() {
            self.env.dispatcher.give_back(ticket);
        }
    }

    /// Ends the call if it is done. Returns when it next needs its timer, or `None` if nothing of it is left.
    pub(super) fn review(&mut self) -> Option<Time> {
        if self.call.phase == Phase::Answered
            && self.call.work.exchanges.iter().all(|exchange| exchange.detached)
        {
            let cut = self.call.body.and_then(|pipe| self.env.pipe_failure(pipe));
            self.end(cut.map_or(EventKind::CallEnd, EventKind::CallFailed));
        }
        let Work { frames, exchanges } = &self.call.work;
        if self.call.has_ended() && frames.is_empty() && exchanges.is_empty() {
            if frames.capacity() > 0 {
                self.env.spare_work.push(std::mem::take(&mut self.call.work));
            }
            return None;
        }
        let timers = frames
            .iter()
            .map(|frame| frame.timer)
            .chain(exchanges.iter().map(|exchange| exchange.timer().0));
        Some(timers.fold(self.call.deadline.min(self.permit_expiry()), Time::min))
    }

    /// When a caller who leaves a full buffer unread loses the permit.
    fn permit_expiry(&self) -> Time {
        if !CARRIES_BODIES || self.call.ticket.is_none() {
            return Time::NEVER;
        }
        self.call.work.exchanges.iter().map(Exchange::permit_expiry).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn handle_timeout(&mut self) {
        if self.call.deadline <= self.env.now {
            self.fail(self.deadline_error());
        }
        if self.permit_expiry() <= self.env.now {
            self.give_back_ticket();
        }
        self.expire_exchanges();
        self.expire_frames();
    }

    fn deadline_error(&self) -> Error {
        Error::timeout(Timer::Deadline, self.call.deadline - self.call.submitted)
    }

    pub(super) fn attempt(&self, serial: u32) -> AttemptId {
        AttemptId { call: self.id, serial }
    }

    /// Tells the listeners, if there are any, of something that concerns the whole call.
    #[inline]
    pub(super) fn notify(&mut self, kind: impl FnOnce() -> EventKind) {
        if self.call.observed {
            self.push_notice(None, self.call.request.clone(), kind());
        }
    }

    pub(super) fn push_notice(
        &mut self,
        attempt: Option<AttemptId>,
        request: Request,
        kind: EventKind,
    ) {
        if !self.call.has_ended() {
            let (config, listener) =
                (self.config.clone(), self.call.request.options().listener.clone());
            let event = CallEvent {
                call: self.id,
                attempt,
                at: self.env.now,
                request,
                kind,
                config,
                listener,
            };
            self.env.events.push_back(Event::Notice(event));
        }
    }
}
