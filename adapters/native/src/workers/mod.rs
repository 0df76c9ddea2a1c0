//! A thread pool after Java's `ThreadPoolExecutor`: a bounded queue, a choice of what to do when it
//! is full, and sizes that change live. Clients run their blocking work on it, and it is as useful
//! without them.
//!
//! ```
//! use okwire_native::workers::{Sizing, WhenFull, WorkerPool, processors};
//!
//! let sizing = Sizing { when_full: WhenFull::CallerRuns, ..Sizing::cpu_bound(processors()) };
//! let pool = WorkerPool::builder(sizing).name("sums").build()?;
//! let sum = pool.submit(|| (1..=100).sum::<u32>())?;
//! assert_eq!(sum.wait()?, 5050);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The rules are [`okwire_core::workers`]; this module gives them threads. [`Workers`] is a
//! client's set of pools.

mod builder;
mod crew;
mod enqueuer;
mod lanes;
mod pool;
mod task;

pub use builder::PoolBuilder;
pub use lanes::Workers;
pub(crate) use lanes::spawn;
pub use okwire::driver::Lane;
pub use okwire_core::workers::{Growth, PoolStats, Refusal, Sizing, WhenFull};
pub use pool::{Place, Refused, WorkerPool};
pub use task::{Task, TaskError, TaskHandle};

/// How many processors this process may use: the N of [`Sizing`]'s presets.
pub fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
