//! What a pool is given beside its sizes: names, stacks and hooks.

use okwire::{Error, ErrorKind, Result};
use okwire_core::workers::Scheduler;

use super::crew::Crew;
use super::{Sizing, Task, WhenFull, WorkerPool};

/// A pool in the making. A panic in a hook is ignored.
#[must_use = "a builder does nothing until it is built"]
pub struct PoolBuilder {
    sizing: Sizing,
    setup: Setup,
}

#[derive(Default)]
pub(super) struct Setup {
    pub(super) name: String,
    pub(super) stack_size: Option<usize>,
    pub(super) on_thread_start: Option<Box<dyn Fn() + Send + Sync>>,
    pub(super) before_task: Option<Box<dyn Fn() + Send + Sync>>,
    pub(super) after_task: Option<Box<dyn Fn(bool) + Send + Sync>>,
    pub(super) on_full: Option<Box<dyn Fn(Task) + Send + Sync>>,
}

impl PoolBuilder {
    pub(super) fn new(sizing: Sizing) -> Self {
        Self { sizing, setup: Setup { name: "worker".into(), ..Setup::default() } }
    }

    /// Names the threads `name-1`, `name-2` and so on. `worker` by default.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.setup.name = name.into();
        self
    }

    /// The size of each thread's stack, in bytes. By default that of any Rust thread.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.setup.stack_size = Some(bytes);
        self
    }

    /// Runs on each thread before its first task: the place to set its priority.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.setup.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on a pool's thread before each task.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.setup.before_task = Some(Box::new(hook));
        self
    }

    /// Runs on a pool's thread after each task, and is told whether that panicked.
    pub fn after_task(mut self, hook: impl Fn(bool) + Send + Sync + 'static) -> Self {
        self.setup.after_task = Some(Box::new(hook));
        self
    }

    /// Takes each task that a full pool would refuse, on the submitter's thread. It may run the
    /// task, keep it or drop it.
    pub fn on_full(mut self, handler: impl Fn(Task) + Send + Sync + 'static) -> Self {
        self.setup.on_full = Some(Box::new(handler));
        self
    }

    /// The pool, which has no thread until it has a task; or an error that names the settings at fault.
    pub fn build(self) -> Result<WorkerPool> {
        self.setup.check(&self.sizing)?;
        Ok(WorkerPool::of(Crew::new(Scheduler::new(self.sizing)?, self.setup)))
    }
}

impl Setup {
    pub(super) fn check(&self, sizing: &Sizing) -> Result<()> {
        let why = if self.name.contains('\0') {
            "name holds a NUL, which no thread's name can"
        } else if self.on_full.is_some() && sizing.when_full != WhenFull::Refuse {
            "on_full would never be called, since when_full is not Refuse"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidSetting, format!("impossible worker pool: {why}")))
    }
}
