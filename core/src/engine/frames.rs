//! Runs a call's stages.
//!
//! Each time a request reaches a stage, the call gets a frame for it. Frames form a tree, since a
//! stage may have several attempts under way; the leaves are exchanges. A frame goes when its stage
//! has answered, and takes whatever it still had under way with it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::call::Run;
use super::{AttemptId, Context, Event};
use crate::features::CARRIES_BODIES;
use crate::pipeline::{Stage, Step, Wake};
use crate::portable::AnyValue;
use crate::{Error, Progress, Request, Response, Time};

pub(super) struct Frame {
    pub(super) serial: u32,
    pub(super) parent: Parent,
    /// Which stage of the pipeline it runs.
    pub(super) depth: usize,
    pub(super) detached: bool,
    /// The host has been given a task for it, and must be told if that is no longer wanted.
    pub(super) suspended: bool,
    pub(super) request: Request,
    pub(super) timer: Time,
    pub(super) state: Option<Box<AnyValue>>,
}

/// Who gets the outcome of a frame or an exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parent {
    Call,
    Frame(u32),
    Nobody,
}

/// Something queued for a frame or an exchange.
pub(super) enum Input {
    /// The frame has yet to see its request.
    Begin,
    Wake(Wake),
    /// A pipe that it reads has news.
    Readable,
    /// The reader of the pipe that it writes took this many bytes.
    Taken(usize),
    /// The reader of the pipe that it writes is gone.
    Dropped,
    /// The exchange cannot be sent.
    Refused(Error),
    /// The outermost stage failed.
    CallFailed(Error),
}

/// What a stage is called with.
enum Cause {
    Request,
    Outcome(u32, Result<Response, Error>),
    Wake(Wake),
}

/// Where a request that a stage sends on has gone.
pub(super) enum Child {
    Frame(u32),
    Exchange(u32),
}

impl<'a> Run<'a> {
    pub(super) fn handle_input(&mut self, serial: u32, input: Input) {
        match input {
            Input::Begin => self.run_from(serial),
            Input::Wake(wake) => self.drive(serial, Cause::Wake(wake)),
            Input::Refused(error) => self.fail_exchange(serial, error),
            Input::CallFailed(error) => self.fail(error),
            Input::Readable if CARRIES_BODIES => match self.frame(serial) {
                Some(_) => self.drive(serial, Cause::Wake(Wake::Readable)),
                None => self.feed_upload(serial),
            },
            Input::Taken(bytes) if CARRIES_BODIES => self.handle_taken(serial, bytes),
            Input::Dropped if CARRIES_BODIES => self.handle_dropped(serial),
            Input::Readable | Input::Taken(_) | Input::Dropped => {}
        }
    }

    pub(super) fn run_from(&mut self, serial: u32) {
        self.drive(serial, Cause::Request);
    }

    /// Hands the outcome of an exchange to the frame above it.
    pub(super) fn deliver(&mut self, parent: Parent, from: u32, outcome: Result<Response, Error>) {
        if let Parent::Frame(serial) = parent {
            self.drive(serial, Cause::Outcome(from, outcome));
        }
    }

    /// Follows the stages' steps, down and up, until one waits.
    fn drive(&mut self, mut serial: u32, mut cause: Cause) {
        while let Some(frame) = self.frame(serial) {
            let outcome = match self.invoke(self.stage(frame.depth), serial, cause) {
                Step::Wait => return,
                Step::Proceed(request) => match self.descend(serial, request) {
                    Child::Exchange(_) => return,
                    Child::Frame(child) => {
                        (serial, cause) = (child, Cause::Request);
                        continue;
                    }
                },
                Step::Respond(response) => Ok(response),
                Step::Fail(error) => Err(error),
            };
            let Some(frame) = self.remove_frame(serial, None) else { return };
            let outcome = outcome.map(|response| response.answering(frame.request));
            match frame.parent {
                Parent::Frame(parent) => {
                    (serial, cause) = (parent, Cause::Outcome(serial, outcome))
                }
                Parent::Call => return self.answer(outcome),
                Parent::Nobody => return,
            }
        }
    }

    fn invoke(&mut self, stage: &dyn Stage, serial: u32, cause: Cause) -> Step {
        let mut cx = Context::new(self, serial);
        let step = catch_unwind(AssertUnwindSafe(|| match cause {
            Cause::Request => stage.on_request(&mut cx),
            Cause::Wake(wake) => stage.on_wake(&mut cx, wake),
            Cause::Outcome(from, Ok(response)) => stage.on_response(cx.hearing(from), response),
            Cause::Outcome(from, Err(error)) => stage.on_failure(cx.hearing(from), error),
        }));
        step.unwrap_or_else(|panic| Step::Fail(Error::panicked("a stage", &*panic)))
    }

    /// Sends a request on from a frame: to the next stage, or from the last stage to the transport.
    pub(super) fn descend(&mut self, from: u32, request: Request) -> Child {
        let frame = self.frame(from).expect("a stage that acts has a frame");
        let (depth, detached) = (frame.depth + 1, frame.detached);
        if depth < self.config.stages().len() {
            Child::Frame(self.push_frame(Parent::Frame(from), depth, detached, request))
        } else {
            Child::Exchange(self.send(from, detached, request))
        }
    }

    pub(super) fn push_frame(
        &mut self,
        parent: Parent,
        depth: usize,
        detached: bool,
        request: Request,
    ) -> u32 {
        let (serial, timer) = (self.call.next_serial(), Time::NEVER);
        self.call.work.frames.push(Frame {
            serial,
            parent,
            depth,
            detached,
            suspended: false,
            request,
            timer,
            state: None,
        });
        serial
    }

    /// Removes a frame and all below it. `why` is for the listeners; `None` is a plain cancel.
    fn remove_frame(&mut self, serial: u32, why: Option<&Error>) -> Option<Frame> {
        self.abandon_children(serial, why);
        let frames = &mut self.call.work.frames;
        let index = frames.iter().rposition(|frame| frame.serial == serial)?;
        if index + 1 == frames.len() { frames.pop() } else { Some(frames.remove(index)) }
    }

    /// Stops a frame or an exchange whose outcome is no longer wanted.
    pub(super) fn abandon(&mut self, serial: u32, why: Option<&Error>) {
        let Some(frame) = self.frame(serial) else {
            return self.abandon_exchange(serial, why.cloned().unwrap_or_else(Error::cancelled));
        };
        let (stage, suspended) = (self.stage(frame.depth), frame.suspended);
        // The frame is going whatever the stage does, so a panic has nothing left to fail.
        let _ = catch_unwind(AssertUnwindSafe(|| stage.on_cancel(&mut Context::new(self, serial))));
        self.remove_frame(serial, why);
        if suspended {
            self.env.events.push_back(Event::Withdrawn(self.attempt(serial)));
        }
    }

    pub(super) fn abandon_children(&mut self, serial: u32, why: Option<&Error>) {
        while let Some(child) = self.child_of(serial) {
            self.abandon(child, why);
        }
    }

    pub(super) fn abandon_all(&mut self, detached: bool, why: &Error) {
        while let Some(frame) =
            self.call.work.frames.iter().find(|frame| frame.detached == detached)
        {
            self.abandon(frame.serial, Some(why));
        }
        while let Some(exchange) =
            self.call.work.exchanges.iter().find(|exchange| exchange.detached == detached)
        {
            self.abandon_exchange(exchange.serial, why.clone());
        }
    }

    /// Gives an attempt to another frame, and frees it and all below it from the call's fate.
    pub(super) fn detach(&mut self, serial: u32, parent: Parent) {
        // What has not been sent yet still may be, when the call has long said how far it got.
        self.call.progress = self.call.progress.max(Progress::MaybeProcessed);
        let Some(frame) = self.frame_mut(serial) else {
            return self.detach_exchange(serial, parent);
        };
        (frame.parent, frame.detached) = (parent, true);
        for child in self.children(serial).collect::<Vec<_>>() {
            self.detach(child, Parent::Frame(serial));
        }
    }

    pub(super) fn expire_frames(&mut self) {
        let (call, now) = (self.id, self.env.now);
        for frame in self.call.work.frames.iter_mut().filter(|frame| frame.timer <= now) {
            frame.timer = Time::NEVER;
            self.env
                .inputs
                .push_back((AttemptId { call, serial: frame.serial }, Input::Wake(Wake::Timer)));
        }
    }

    pub(super) fn children(&self, serial: u32) -> impl Iterator<Item = u32> {
        let frames = self.call.work.frames.iter().map(|frame| (frame.serial, frame.parent));
        let exchanges =
            self.call.work.exchanges.iter().map(|exchange| (exchange.serial, exchange.parent));
        frames
            .chain(exchanges)
            .filter(move |(_, parent)| *parent == Parent::Frame(serial))
            .map(|(child, _)| child)
    }

    fn child_of(&self, serial: u32) -> Option<u32> {
        self.children(serial).next()
    }

    fn stage(&self, depth: usize) -> &'a dyn Stage {
        &*self.config.stages()[depth]
    }

    pub(super) fn frame(&self, serial: u32) -> Option<&Frame> {
        self.call.work.frames.iter().rfind(|frame| frame.serial == serial)
    }

    pub(super) fn frame_mut(&mut self, serial: u32) -> Option<&mut Frame> {
        self.call.work.frames.iter_mut().rfind(|frame| frame.serial == serial)
    }
}
