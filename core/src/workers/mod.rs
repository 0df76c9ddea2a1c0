//! The rules of a worker pool, after Java's `ThreadPoolExecutor`: when a thread starts, when a task
//! waits or is turned away, and when a thread retires. The threads themselves are the host's.
//!
//! [`Sizing`] holds the settings and their presets; [`Scheduler`] applies them.

mod scheduler;
mod sizing;

use std::fmt;
use std::time::Duration;

pub use scheduler::{Admission, Next, Scheduler, Summons, Worker};
pub use sizing::{Growth, Sizing, WhenFull};

/// Why a pool did not take a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// Every thread is busy and the queue is at its limit.
    Full,
    /// The pool has been shut down.
    ShutDown,
    /// The pool has no thread, and the system would not start one.
    NoThread,
}

/// A pool at one instant. Each task that it took is `queued`, `active`, `completed` or `dropped`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Threads, busy or not.
    pub threads: usize,
    /// Threads that are running a task.
    pub active: usize,
    /// The most threads that it has had at once.
    pub largest: usize,
    /// Tasks that have not begun, including those for which a thread is on its way.
    pub queued: usize,
    /// Places that are kept for tasks to come.
    pub reserved: usize,
    /// Tasks that have returned or panicked.
    pub completed: u64,
    /// Tasks and reservations that it did not take, whatever then became of them.
    pub rejected: u64,
    /// Tasks that it took and never began: pushed out by a newer one, or returned at shutdown.
    pub dropped: u64,
    /// The time from submission to start, summed over all tasks that have begun.
    pub waited: Duration,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the worker pool's threads are all busy and its queue is full",
            Self::ShutDown => "the worker pool has been shut down",
            Self::NoThread => "the system would not start a thread for the worker pool",
        })
    }
}

impl std::error::Error for Refusal {}
