//! The one way in which blocking work leaves the event loop.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use futures::channel::oneshot;

use super::scope;
use crate::{Error, ErrorKind, MaybeSend, MaybeSync, Result};

/// Runs jobs that may block, on threads of its own.
pub trait Executor: MaybeSend + MaybeSync + 'static {
    /// Runs the job soon, on another thread than the caller's.
    fn execute(&self, lane: Lane, job: Job);
}

/// What kind of work a job is, so that one kind need not starve the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The client's own: DNS and files. It waits for no other job.
    Io,
    /// The user's: callbacks, blocking interceptors and readers. It may wait for whole calls.
    User,
}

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
        let outcome = receiver
            .await
            .map_err(|_| Error::new(ErrorKind::Shutdown, "the executor dropped a job"))?;
        Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}
