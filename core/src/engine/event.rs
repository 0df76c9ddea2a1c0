//! What the engine hands to its host, and the ids in it.

use std::sync::Arc;

use super::PipeId;
use crate::listener::CallEvent;
use crate::message::{Nesting, Source};
use crate::pipeline::Task;
use crate::util::Key;
use crate::{Body, Config, Error, Request, Response};

/// Something for the host to do or know.
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Event {
    /// A call has its response, or has failed.
    Outcome(CallId, Result<Response, Error>),
    /// A body that had nothing to read now has.
    Readable(PipeId),
    /// Read `source` from its start and write it to `pipe`.
    Upload { pipe: PipeId, source: Arc<Source> },
    /// A stage reads a body that only the host can: read `body` and write it to `pipe`.
    Pump { pipe: PipeId, body: Box<Body> },
    /// A pipe that was full has room, or a pipe has closed.
    Writable(PipeId),
    /// A stage waits for the host to do a task and [resume](super::Engine::resume) it.
    Suspended(Suspension),
    /// A stage that was suspended is no longer wanted. Its task can be dropped.
    Withdrawn(AttemptId),
    /// Call [`CallEvent::deliver`] on this.
    Notice(CallEvent),
    /// An alarm's time has come.
    Alarm(AlarmId),
    /// What a finished call held of the user's. Drop it where the user's code may run.
    Retired(Box<(Config, Request)>),
    /// The last call has ended.
    Idle,
}

/// A stage's request to the host.
#[non_exhaustive]
pub struct Suspension {
    /// Whom to resume.
    pub stage: AttemptId,
    /// What to do.
    pub task: Task,
    /// The settings of the stage's client.
    pub config: Config,
    /// What to put in the options of any call that the task makes.
    pub nesting: Nesting,
    /// Whether the stage carries on when its call has ended.
    pub detached: bool,
}

/// Names a call. It is never mistaken for a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) Key);

/// Names one request's way down from a stage: a run of the next stage or, at the bottom, an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub(super) call: CallId,
    pub(super) serial: u32,
}

/// Tells an engine from the others that are alive. Its ids mean nothing to them, so work that calls wait
/// for is shared only within it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct EngineId(pub(super) usize);

/// Names an alarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AlarmId(pub(super) Key);

impl CallId {
    /// The id as a number, for logs.
    pub fn to_bits(self) -> u64 {
        self.0.bits()
    }

    /// The reverse of [`Self::to_bits`], for a host that keeps ids in another language.
    pub fn from_bits(bits: u64) -> Self {
        Self(Key::from_bits(bits))
    }
}

impl AttemptId {
    /// Puts [`Self::call`] and [`Self::serial`] together again.
    pub fn new(call: CallId, serial: u32) -> Self {
        Self { call, serial }
    }

    /// The call that it belongs to.
    pub fn call(self) -> CallId {
        self.call
    }

    /// Tells it from the other attempts of its call. Later attempts have higher numbers.
    pub fn serial(self) -> u32 {
        self.serial
    }
}
