//! The engine's inputs as JavaScript gives them, and the loop that hands out what follows.

use std::sync::Arc;

use okwire_core::dispatcher::{Limits, Priority};
use okwire_core::exchange::{Command, Report};
use okwire_core::fetch::{self, Fetch};
use okwire_core::http::HeaderValue;
use okwire_core::listener::CallEvent;
use okwire_core::message::Nesting;
use okwire_core::pipeline::{Reply, Step, Task};
use okwire_core::{
    AttemptId, CallId, Error, Event, Progress, Settings, Time, Timeouts, Timer, Url,
};
use wasm_bindgen::prelude::*;

use crate::host::{self, Host, Thrown};
use crate::units::{self, count, millis, span, time};
use crate::{Config, Turn, message};

/// One dispatcher with its calls.
#[wasm_bindgen]
pub struct Engine {
    pub(crate) core: okwire_core::Engine<Fetch>,
    pub(crate) now: Time,
    /// For the call that is started next.
    nesting: Option<Nesting>,
    /// For the config that is made next.
    pub(crate) draft: Settings,
}

#[wasm_bindgen]
impl Engine {
    /// `seed` is its only source of chance.
    #[wasm_bindgen(constructor)]
    pub fn new(seed: u32) -> Self {
        Url::set_parser(host::parse_url);
        units::lend_date_parser();
        Self {
            core: okwire_core::Engine::new(Fetch::default(), seed.into()),
            now: Time::ZERO,
            nesting: None,
            draft: Settings::default(),
        }
    }

    /// Tells the time and the date for the inputs that follow.
    pub fn at(&mut self, now: f64, date: f64) {
        self.now = time(now);
        self.core.handle_wall_time(self.now, time(date) - Time::ZERO);
    }

    /// Changes the limits that are set. None may be one under which nothing could run.
    pub fn limit(&mut self, max_requests: f64, max_requests_per_host: f64, max_queued: f64) {
        let old = self.core.limits();
        let _ = self.core.set_limits(Limits {
            max_requests: count(max_requests).unwrap_or(old.max_requests),
            max_requests_per_host: count(max_requests_per_host).or(old.max_requests_per_host),
            max_queued: count(max_queued).unwrap_or(old.max_queued),
        });
    }

    /// How many calls wait, or else how many run.
    pub fn count(&self, queued: bool) -> usize {
        let counts = self.core.counts();
        if queued { counts.queued } else { counts.running }
    }

    /// Marks the next call as made by the code whose turn this is.
    pub fn nest(&mut self, turn: &Turn) {
        self.nesting = Some(turn.0.nesting.clone());
    }

    /// Starts a call, and returns its id. `priority` is 0 for high, 1 for normal and 2 for low.
    pub fn start(
        &mut self,
        host: &Host,
        config: &Config,
        message: JsValue,
        method: &str,
        url: &str,
        headers: &str,
        length: f64,
        is_stream: bool,
        priority: u8,
        skip_queue: bool,
        idempotent: f64,
        long_poll: f64,
        first_byte: f64,
        idle: f64,
        deadline: f64,
        observed: bool,
    ) -> Result<u64, JsValue> {
        let nesting = self.nesting.take();
        let request = message::request(&config.0, message, method, url, headers, length, is_stream);
        let mut request = request.map_err(|error| host.convert(&error))?;
        let options = request.options_mut();
        options.priority = match priority {
            0 => Priority::High,
            1 => Priority::Normal,
            _ => Priority::Low,
        };
        options.idempotent = count(idempotent).map(|word| word == 1);
        options.long_poll = span(long_poll);
        options.timeouts = Timeouts {
            connect: None,
            first_byte: span(first_byte),
            idle: span(idle),
            deadline: span(deadline),
        };
        (options.nesting, options.skip_queue) = (nesting, skip_queue);
        // Events are taken from the engine; the listener only makes it have them.
        options.listener = observed.then(|| Arc::new(|_: &CallEvent| {}) as _);
        Ok(self.core.start(self.now, &config.0, request).to_bits())
    }

    /// Ends a call in whatever state it is.
    pub fn cancel(&mut self, call: u64) {
        self.core.cancel(self.now, CallId::from_bits(call));
    }

    /// Ends a call whose deadline, of this length, began before the call was started here.
    pub fn expire(&mut self, call: u64, deadline: f64) {
        let error = Error::timeout(Timer::Deadline, time(deadline) - Time::ZERO);
        self.core.fail(self.now, CallId::from_bits(call), error);
    }

    /// `fetch` has answered. It `followed` no redirect (0), one within the origin (1) or one away (2).
    pub fn head(
        &mut self,
        call: u64,
        serial: u32,
        response: JsValue,
        status: u16,
        headers: &str,
        followed: u8,
    ) {
        let response = message::response(response, status, headers, followed);
        self.report(call, serial, Report::Head { response, complete: true });
    }

    /// `fetch` has failed. The request is `at_fault` if `fetch` refused it or its body broke. A `strict`
    /// one fails also on some good answers, so its failure is not held against the server.
    pub fn failed(
        &mut self,
        call: u64,
        serial: u32,
        cause: JsValue,
        at_fault: bool,
        online: bool,
        strict: bool,
    ) {
        let error = if at_fault { fetch::refusal() } else { fetch::failure(online) };
        let error = if strict { error.blameless() } else { error };
        self.report(call, serial, Report::Failed(error.caused_by(Thrown(cause))));
    }

    /// An interceptor sends a request on.
    pub fn proceed(
        &mut self,
        turn: &Turn,
        message: JsValue,
        method: &str,
        url: &str,
        headers: &str,
        length: f64,
        is_stream: bool,
    ) {
        let request =
            message::request(&turn.0.config, message, method, url, headers, length, is_stream);
        let step = request.map_or_else(Step::Fail, |mut request| {
            if let Some(given) = turn.request() {
                *request.options_mut() = given.options().clone();
            }
            Step::Proceed(request)
        });
        self.resume(turn, Reply::Step(step));
    }

    /// An interceptor has returned a response.
    pub fn respond(
        &mut self,
        turn: &Turn,
        response: JsValue,
        status: u16,
        headers: &str,
        followed: u8,
    ) {
        let mut response = message::response(response, status, headers, followed);
        if let Task::Proceeded(Ok(given)) = &turn.0.task {
            // It passed on what it was given, which keeps its timings and its request.
            let mut same = given.snapshot();
            std::mem::swap(same.headers_mut(), response.headers_mut());
            response = same.with_body(std::mem::take(response.body_mut()));
        }
        self.resume(turn, Reply::Step(Step::Respond(response)));
    }

    /// An interceptor or authenticator has thrown. If this turn gave it an error, it threw that one.
    pub fn throw(&mut self, turn: &Turn, thrown: JsValue) {
        let error = Error::other(Thrown(thrown));
        let reply = match &turn.0.task {
            Task::Proceeded(Err(given)) => Reply::Step(Step::Fail(given.clone())),
            Task::Authenticate { .. } => Reply::Credentials(Err(error)),
            _ => Reply::Step(Step::Fail(error)),
        };
        self.resume(turn, reply);
    }

    /// An authenticator has returned this `Authorization`, which is empty if it gave up.
    pub fn authorize(&mut self, turn: &Turn, value: &str) {
        let value = HeaderValue::from_str(value).ok().filter(|value| !value.is_empty());
        self.resume(turn, Reply::Credentials(Ok(value)));
    }

    /// The error of a body that passed its deadline, or else its idle timeout.
    pub fn late(&self, host: &Host, deadline: bool, limit: f64) -> JsValue {
        let timer = if deadline { Timer::Deadline } else { Timer::Idle };
        host.convert(
            &Error::timeout(timer, time(limit) - Time::ZERO).reached(Progress::ResponseStarted),
        )
    }

    /// Acts on the timers that are due.
    pub fn tick(&mut self) {
        self.core.handle_timeout(self.now);
    }

    /// Does all that the inputs so far allow, and returns when to [`tick`](Self::tick).
    pub fn drain(&mut self, host: &Host) -> f64 {
        loop {
            if let Some(event) = self.core.poll_event(self.now) {
                hand_out(event, host);
            } else if let Some(command) = self.core.transport_mut().poll_command() {
                self.carry_out(command, host);
            } else {
                return millis(self.core.poll_timeout().unwrap_or(Time::NEVER));
            }
        }
    }

    fn carry_out(&mut self, command: Command, host: &Host) {
        match command {
            Command::Send(order) => {
                let (call, serial) = (order.id.call().to_bits(), order.id.serial());
                message::spend_body(&order.request);
                message::hand_out(&order.request, |message, url, headers| {
                    host.send(call, serial, message, url, headers)
                });
                self.core.transport_mut().handle_started(order.id, order.request.body().length());
            }
            Command::Cancel { id, .. } => host.withdraw(id.call().to_bits(), id.serial()),
            _ => {}
        }
    }

    fn report(&mut self, call: u64, serial: u32, report: Report) {
        self.core
            .transport_mut()
            .handle_report(AttemptId::new(CallId::from_bits(call), serial), report);
    }

    fn resume(&mut self, turn: &Turn, reply: Reply) {
        self.core.resume(self.now, turn.0.stage, reply);
    }
}

fn hand_out(event: Event, host: &Host) {
    match event {
        Event::Outcome(call, Ok(response)) => {
            let timings = response.timings();
            host.list(response.attempts());
            host.resolve(
                call.to_bits(),
                &message::release(&response),
                millis(timings.queue),
                millis(timings.first_byte),
                message::idle_limit(&response),
            );
        }
        Event::Outcome(call, Err(error)) => host.reject(call.to_bits(), host.convert(&error)),
        Event::Suspended(suspension) => Turn(suspension).give_to(host),
        Event::Withdrawn(stage) => host.withdraw(stage.call().to_bits(), stage.serial()),
        Event::Notice(event) => host.tell(&event),
        #[cfg(feature = "cache")]
        event => crate::cache::hand_out(event, host),
        #[cfg(not(feature = "cache"))]
        _ => {}
    }
}
