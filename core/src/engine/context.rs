//! What a stage may see and do while it runs.

use std::any::Any;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::call::Run;
use super::frames::{Child, Frame, Input, Parent};
use super::pipes::Party;
use super::{AttemptId, EngineId, Event, PipeId, Suspension};
use crate::listener::EventKind;
use crate::message::{Connection, Leaf, Nesting, Part};
use crate::pipeline::{Task, Wake};
use crate::portable::{MaybeSend, MaybeSync};
use crate::{Body, Config, Error, Request, Time};

/// A stage's view of one request that has reached it.
pub struct Context<'a> {
    run: Run<'a>,
    serial: u32,
    heard: Option<u32>,
}

impl<'a> Context<'a> {
    pub(super) fn new(run: &'a mut Run<'_>, serial: u32) -> Self {
        Self {
            run: Run { id: run.id, config: run.config, call: run.call, env: run.env },
            serial,
            heard: None,
        }
    }

    #[cfg(feature = "cache")]
    pub(crate) fn reborrow(&mut self) -> Context<'_> {
        Context { heard: self.heard, ..Context::new(&mut self.run, self.serial) }
    }

    pub(super) fn hearing(&mut self, from: u32) -> &mut Self {
        self.heard = Some(from);
        self
    }

    /// The request as it reached this stage.
    pub fn request(&self) -> &Request {
        &self.frame().request
    }

    /// The settings of the call's client.
    pub fn config(&self) -> &'a Config {
        self.run.config
    }

    /// Names this run of the stage, for [`Self::wake`].
    pub fn id(&self) -> AttemptId {
        self.run.attempt(self.serial)
    }

    /// The attempt whose response or failure the stage is being given.
    pub fn attempt(&self) -> Option<AttemptId> {
        Some(self.run.attempt(self.heard?))
    }

    /// The connection, for a network interceptor.
    pub fn connection(&self) -> Option<&Arc<Connection>> {
        self.run.reservation_above(self.serial)?.connection.as_ref()
    }

    /// The time.
    pub fn now(&self) -> Time {
        self.run.env.now
    }

    /// The time since the Unix epoch.
    pub fn wall_time(&self) -> Duration {
        self.run.env.wall.at(self.now())
    }

    /// When the call will be failed; [`Time::NEVER`] if it has no deadline.
    pub fn deadline(&self) -> Time {
        if self.frame().detached { Time::NEVER } else { self.run.call.deadline }
    }

    /// A number from the engine's seeded generator. Not for secrets.
    pub fn random(&mut self) -> u64 {
        self.run.env.rng.u64(..)
    }

    /// What the stage remembers about this request, made on first use. A stage keeps one type here.
    pub fn state<T: Any + Default + MaybeSend + MaybeSync>(&mut self) -> &mut T {
        let state = self.frame_mut().state.get_or_insert_with(|| Box::<T>::default());
        state.downcast_mut().expect("a stage keeps one type of state")
    }

    /// The state, if it has been made. Asking costs no allocation.
    pub fn existing_state<T: Any>(&mut self) -> Option<&mut T> {
        self.frame_mut().state.as_mut()?.downcast_mut()
    }

    /// Lends `act` the state together with the context.
    pub(crate) fn with_state<T: Any + Default + MaybeSend + MaybeSync, R>(
        &mut self,
        act: impl FnOnce(&mut T, &mut Self) -> R,
    ) -> R {
        let mut state = self.frame_mut().state.take().unwrap_or_else(|| Box::<T>::default());
        let result = act(state.downcast_mut().expect("a stage keeps one type of state"), self);
        self.frame_mut().state = Some(state);
        result
    }

    /// Sends a request on beside any others. Its outcome comes to `on_response` or `on_failure`.
    pub fn start(&mut self, request: Request) -> AttemptId {
        match self.run.descend(self.serial, request) {
            Child::Exchange(serial) => self.run.attempt(serial),
            Child::Frame(serial) => self.queue(serial, Input::Begin),
        }
    }

    /// Stops an attempt of this stage. No outcome of it follows.
    pub fn cancel(&mut self, attempt: AttemptId) {
        if self.owns(attempt) {
            self.run.abandon(attempt.serial, None);
        }
    }

    /// Stops every attempt of this stage.
    pub fn cancel_all(&mut self) {
        self.run.abandon_children(self.serial, None);
    }

    /// Makes a second run of this stage that outlives the call, with the same request and this
    /// state. It starts with [`Wake::Spawned`], and what it answers in the end goes nowhere.
    pub fn spawn<T: Any + MaybeSend + MaybeSync>(&mut self, state: T) -> AttemptId {
        let (depth, request) = (self.frame().depth, self.request().clone());
        let twin = self.run.push_frame(Parent::Nobody, depth, true, request);
        self.run.frame_mut(twin).expect("it was just made").state = Some(Box::new(state));
        self.queue(twin, Input::Wake(Wake::Spawned))
    }

    /// Lets an attempt of this stage outlive the call. Its outcome goes to a [spawned](Self::spawn) run.
    pub fn detach<T: Any + MaybeSend + MaybeSync>(
        &mut self,
        attempt: AttemptId,
        state: T,
    ) -> AttemptId {
        let twin = self.spawn(state);
        if self.owns(attempt) {
            self.run.detach(attempt.serial, Parent::Frame(twin.serial));
        }
        twin
    }

    /// Asks for [`Wake::Timer`] at this time, in place of any asked for before. [`Time::NEVER`] clears it.
    pub fn set_timer(&mut self, at: Time) {
        self.frame_mut().timer = at;
    }

    pub(crate) fn engine(&self) -> EngineId {
        EngineId(self.run.env.pipes.address())
    }

    /// Lets another call run in this one's place. This one carries on without a permit.
    pub(crate) fn give_back_permit(&mut self) {
        self.run.give_back_ticket();
    }

    /// Sends [`Wake::Message`] to a run of a stage in any call of this engine. It is lost if that run
    /// has finished.
    pub fn wake<T: Any + MaybeSend + MaybeSync>(&mut self, stage: AttemptId, message: T) {
        self.run.env.inputs.push_back((stage, Input::Wake(Wake::Message(Box::new(message)))));
    }

    /// Gives the host a task. Its reply comes as [`Wake::Resumed`].
    pub fn suspend(&mut self, task: Task) {
        self.frame_mut().suspended = true;
        let nesting =
            Nesting::within(self.run.call.request.options().nesting.as_ref(), task.authenticator());
        let (stage, config, detached) = (self.id(), self.config().clone(), self.frame().detached);
        let suspension = Suspension { stage, task, config, nesting, detached };
        self.run.env.events.push_back(Event::Suspended(suspension));
    }

    /// Tells the host that the task given to [`Self::suspend`] is no longer wanted.
    pub fn withdraw(&mut self) {
        if std::mem::take(&mut self.frame_mut().suspended) {
            self.run.env.events.push_back(Event::Withdrawn(self.id()));
        }
    }

    /// Reads the next part of a body. After `Pending`, [`Wake::Readable`] says when to try again.
    pub fn read(&mut self, body: &mut Body) -> Poll<Result<Part, Error>> {
        if body.is_hosted() {
            let piped = self.run.env.pipes.open(Party::Host);
            let pipe = piped.id();
            let body = Box::new(std::mem::replace(body, Body::from_pipe(piped)));
            self.run.env.events.push_back(Event::Pump { pipe, body });
        }
        let reader = Party::Attempt(self.id());
        body.read(&mut |leaf| match leaf {
            Leaf::Pipe(pipe) => self.run.env.read_pipe(pipe, reader),
            Leaf::Host(_) => unreachable!("a host's body has just been given a pipe"),
        })
    }

    /// [Spawns](Self::spawn) a run that [writes](Self::write) a body, and returns both. That run
    /// gets [`Wake::Writable`], and must end the body even if it is cancelled.
    pub fn spawn_writer<T: Any + MaybeSend + MaybeSync>(
        &mut self,
        state: impl FnOnce(PipeId) -> T,
    ) -> (AttemptId, Body) {
        let writer = self.spawn(());
        let reader = self.run.env.pipes.open(Party::Stage(writer));
        let frame = self.run.frame_mut(writer.serial).expect("it was just made");
        frame.state = Some(Box::new(state(reader.id())));
        (writer, Body::from_pipe(reader))
    }

    /// Adds to a body made by [`Self::spawn_writer`]. It takes whatever it is given, so mind its backlog.
    pub fn write(&mut self, pipe: PipeId, part: Result<Part, Error>) {
        self.run.env.write_pipe(pipe, part);
    }

    /// How many written bytes are unread. `None` once the body has its end or has been dropped.
    pub fn backlog(&self, pipe: PipeId) -> Option<usize> {
        self.run.env.pipes.backlog(pipe)
    }

    /// Tells the call's listeners. `kind` is not called if there are none.
    #[inline]
    pub fn notify(&mut self, kind: impl FnOnce() -> EventKind) {
        if self.run.call.observed && !self.frame().detached {
            self.run.notify(kind);
        }
    }

    /// Adds to an error the call's attempts so far, and the furthest that any of them got.
    pub(crate) fn with_history(&self, error: Error) -> Error {
        self.run.call.with_history(error)
    }

    /// Keeps the queued calls to the request's origin from starting until this time.
    pub(crate) fn pause_origin(&mut self, until: Time) {
        let url = self.request().url().clone();
        self.run.env.dispatcher.pause(self.run.config.origin_of(&url), until);
    }

    /// Finds a connection for the request. [`Wake::Connected`] or a failure follows.
    pub(crate) fn reserve_connection(&mut self) {
        self.run.reserve(self.serial, self.frame().detached, self.request().clone());
    }

    /// Whether a reserved connection has carried nothing.
    pub(crate) fn has_unused_connection(&self) -> bool {
        self.run.reservation_above(self.serial).is_some_and(|exchange| exchange.is_reserved())
    }

    fn queue(&mut self, serial: u32, input: Input) -> AttemptId {
        let id = self.run.attempt(serial);
        self.run.env.inputs.push_back((id, input));
        id
    }

    fn owns(&self, attempt: AttemptId) -> bool {
        attempt.call == self.run.id
            && self.run.children(self.serial).any(|child| child == attempt.serial)
    }

    fn frame(&self) -> &Frame {
        self.run.frame(self.serial).expect("a stage that runs has a frame")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.run.frame_mut(self.serial).expect("a stage that runs has a frame")
    }
}
