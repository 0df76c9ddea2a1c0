//! A pool's settings, the usual choices of them, and which are impossible.

use std::time::Duration;

use crate::{Error, ErrorKind};

/// How many threads and waiting tasks a pool may have. Start from a preset, and change any field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizing {
    /// Threads that are kept however long they are idle. They too start only on demand.
    pub core: usize,
    /// The most threads at once.
    pub max: usize,
    /// How long a thread beyond the core may be idle.
    pub keep_alive: Duration,
    /// Whether `keep_alive` applies to core threads too.
    pub core_times_out: bool,
    /// How many tasks may wait for a busy thread. With 0, each is handed straight to a free one.
    pub queue: usize,
    /// Whether the queue or the threads beyond the core are used first.
    pub growth: Growth,
    /// What becomes of a task for which there is no room.
    pub when_full: WhenFull,
}

/// The order in which a pool grows. An idle thread always comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    /// Java's, for CPU work: core threads, then the queue, then more threads up to the maximum.
    QueueFirst,
    /// Tomcat's, for I/O: threads up to the maximum, then the queue.
    ThreadsFirst,
}

/// What a full pool does with one more task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// Gives it back.
    Refuse,
    /// Runs it on the thread that submits it, which slows that thread down.
    CallerRuns,
    /// Drops it.
    DropNewest,
    /// Takes it, and drops the task that has waited longest for a busy thread.
    DropOldest,
}

impl Sizing {
    /// This many threads, and room for 100,000 tasks to wait.
    pub const fn fixed(threads: usize) -> Self {
        Self {
            core: threads,
            max: threads,
            keep_alive: Duration::from_secs(60),
            core_times_out: false,
            queue: 100_000,
            growth: Growth::QueueFirst,
            when_full: WhenFull::Refuse,
        }
    }

    /// One thread, so that tasks run one at a time and in order.
    pub const fn single() -> Self {
        Self::fixed(1)
    }

    /// As OkHttp's, with a ceiling: no core threads, no queue, and 60 s until an idle thread goes.
    pub const fn cached(ceiling: usize) -> Self {
        Self { core: 0, queue: 0, growth: Growth::ThreadsFirst, ..Self::fixed(ceiling) }
    }

    /// For tasks that compute: N + 1 threads on N processors.
    pub const fn cpu_bound(processors: usize) -> Self {
        Self::fixed(processors.saturating_add(1))
    }

    /// For tasks that wait about as long as they compute: 2N threads on N processors.
    pub const fn io_bound(processors: usize) -> Self {
        Self { growth: Growth::ThreadsFirst, ..Self::fixed(processors.saturating_mul(2)) }
    }

    /// For tasks that typically `wait` and `compute` this long: N × (1 + wait / compute) threads on
    /// N processors, rounded up.
    pub fn for_workload(
        processors: usize,
        wait: Duration,
        compute: Duration,
    ) -> Result<Self, Error> {
        if compute.is_zero() {
            return Err(impossible("compute is 0, so wait / compute has no value".into()));
        }
        let waiting =
            wait.as_nanos().saturating_mul(processors as u128).div_ceil(compute.as_nanos());
        let threads = usize::try_from(waiting).unwrap_or(usize::MAX).saturating_add(processors);
        Ok(Self { core: threads, max: threads, ..Self::io_bound(processors) })
    }

    /// Refuses settings that contradict each other.
    pub fn check(&self) -> Result<(), Error> {
        let Self { core, max, queue, .. } = *self;
        Err(impossible(if max == 0 {
            "max is 0, so no task could run".into()
        } else if core > max {
            format!("core ({core}) is more than max ({max})")
        } else if self.core_times_out && self.keep_alive.is_zero() {
            "core_times_out needs a keep_alive above 0".into()
        } else if queue == 0 && self.when_full == WhenFull::DropOldest {
            "when_full is DropOldest, but with a queue of 0 no task waits".into()
        } else if queue == usize::MAX && self.growth == Growth::QueueFirst && max > core.max(1) {
            format!("max ({max}) is never reached: growth is QueueFirst and queue has no limit")
        } else {
            return Ok(());
        }))
    }

    /// How many threads this many tasks, running and waiting, call for.
    pub(super) fn threads_for(&self, tasks: usize) -> usize {
        let before_queueing = match self.growth {
            Growth::QueueFirst => self.core.max(1),
            Growth::ThreadsFirst => self.max,
        };
        tasks.min(before_queueing).max(tasks.saturating_sub(self.queue)).min(self.max)
    }
}

fn impossible(why: String) -> Error {
    Error::new(ErrorKind::InvalidSetting, format!("impossible worker pool: {why}"))
}
