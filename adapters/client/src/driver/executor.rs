//! The one way in which blocking work leaves the event loop.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use futures::channel::oneshot;
use okwire_core::workers::PoolStats;

use super::scope;
use crate::{Error, ErrorKind, MaybeSend, MaybeSync, Result};

/// Runs jobs that may block, on threads of its own.
pub trait Executor: MaybeSend + MaybeSync + 'static {
    /// Runs the job soon, on another thread than the caller's, or drops it if there is no room.
    fn execute(&self, lane: Lane, job: Job);

    /// Keeps room for one job of [`Lane::Callback`]. An executor that may drop jobs must implement
    /// this, so that a call is refused before it is sent instead of losing its callback afterwards.
    fn reserve(self: Arc<Self>) -> Result<Reservation> {
        Ok(Box::new(move |job| self.execute(Lane::Callback, job)))
    }

    /// The figures of the pool that serves a lane, if one does.
    fn stats(&self, _lane: Lane) -> Option<PoolStats> {
        None
    }
}

/// What kind of work a job is, so that no kind need starve another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The client's own: DNS and files. It waits for no other job.
    Io,
    /// The user's code inside a call: blocking interceptors, authenticators and readers. It may wait
    /// for later jobs of this lane, so it must never queue behind earlier ones.
    User,
    /// The callbacks of enqueued calls, and the idle callback. They may wait for whole calls.
    Callback,
    /// One poll of a background future, for a client that has no runtime. It does not block.
    Task,
}

/// Room for one job, which it runs when called. Dropping it gives the room back.
#[cfg(not(target_family = "wasm"))]
pub type Reservation = Box<dyn FnOnce(Job) + Send>;
/// Room for one job, which it runs when called. Dropping it gives the room back.
#[cfg(target_family = "wasm")]
pub type Reservation = Box<dyn FnOnce(Job)>;

/// A piece of blocking work.
#[cfg(not(target_family = "wasm"))]
pub type Job = Box<dyn FnOnce() + Send>;
/// A piece of blocking work.
#[cfg(target_family = "wasm")]
pub type Job = Box<dyn FnOnce()>;

/// Runs `work` on the executor as part of the code that asks for it: calls that it makes are nested
/// if the asker's are, and its panic is the asker's.
pub fn unblock<T, F>(
    executor: &dyn Executor,
    lane: Lane,
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F>
where
    T: MaybeSend + 'static,
    F: FnOnce() -> T + MaybeSend + 'static,
{
    let (sender, receiver) = oneshot::channel();
    let nesting = scope::nesting();
    executor.execute(
        lane,
        Box::new(move || {
            drop(sender.send(catch_unwind(AssertUnwindSafe(|| scope::nested(nesting, work)))))
        }),
    );
    async {
        let outcome = receiver.await.map_err(|_| dropped())?;
        Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// The error of a job that the executor had no room for.
pub(super) fn dropped() -> Error {
    Error::new(ErrorKind::QueueFull, "the worker pool is full or shut down")
}
