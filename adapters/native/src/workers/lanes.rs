//! The pools that run clients' blocking work: one for each lane, so that no lane can starve another.

use std::sync::{Arc, LazyLock};

use okwire::driver::{BoxFuture, Executor, Job, Lane, Reservation};
use okwire::{Error, ErrorKind, Result};

use super::enqueuer::Enqueuer;
use super::{Place, PoolBuilder, PoolStats, Refusal, Sizing, WorkerPool};

static SHARED: LazyLock<Workers> = LazyLock::new(Workers::separate);

/// The pools of a client, to give to [`Builder::executor`](okwire::Builder::executor).
///
/// A client takes a [place](WorkerPool::reserve) for each job, so a pool's
/// [`WhenFull`](super::WhenFull) never drops its work or runs it on the event loop.
#[derive(Clone, Debug)]
pub struct Workers {
    io: WorkerPool,
    user: WorkerPool,
    callbacks: WorkerPool,
    /// Beside the default `callbacks`: for one whose [`Enqueuer`] may be waiting for it. In the same
    /// queue, it could wait for the threads of those that wait for it.
    nested_callbacks: Option<WorkerPool>,
    tasks: WorkerPool,
}

impl Workers {
    /// The pools of every client that is given no executor.
    pub fn shared() -> Self {
        SHARED.clone()
    }

    /// New pools of the default sizes.
    pub fn separate() -> Self {
        let pool = |name, ceiling, queue| {
            WorkerPool::builder(Sizing { queue, ..Sizing::cached(ceiling) }).name(name)
        };
        let build = |pool: PoolBuilder| pool.build().expect("the default sizes are possible");
        let callbacks = |name, ceiling| build(Enqueuer::track(pool(name, ceiling, 1_000_000)));
        Self {
            io: build(pool("okwire-io", 256, 100_000)),
            // An interceptor holds its thread while inner ones run, so one that queued could wait
            // for those that wait for it. The dispatcher's limits keep this far from its ceiling.
            user: build(pool("okwire-user", 10_000, 0)),
            callbacks: callbacks("okwire-callback", 512),
            nested_callbacks: Some(callbacks("okwire-nested", 4096)),
            // A task has at most one poll waiting, so the calls under way bound this queue.
            tasks: build(pool("okwire-task", 256, usize::MAX)),
        }
    }

    /// Runs all callbacks on this pool. Each enqueued call holds one of its places until its callback
    /// has run.
    pub fn callbacks(self, callbacks: WorkerPool) -> Self {
        Self { callbacks, nested_callbacks: None, ..self }
    }

    /// Runs DNS lookups and file access on this pool.
    pub fn io(self, io: WorkerPool) -> Self {
        Self { io, ..self }
    }

    /// The pool of a lane, to watch or resize.
    pub fn pool(&self, lane: Lane) -> &WorkerPool {
        match lane {
            Lane::Io => &self.io,
            Lane::User => &self.user,
            Lane::Callback => &self.callbacks,
            Lane::Task => &self.tasks,
        }
    }
}

impl Executor for Workers {
    fn execute(&self, lane: Lane, job: Job) {
        run_or_drop(self.pool(lane), job);
    }

    fn reserve(self: Arc<Self>) -> Result<Reservation> {
        let place = reserve_callback(&self.callbacks)?;
        let Some(enqueuer) = Enqueuer::current() else {
            return Ok(Box::new(|job| place.execute(job)));
        };
        Ok(Box::new(move |job| {
            let nested = self.nested_callbacks.as_ref().filter(|_| enqueuer.is_running());
            nested.and_then(|pool| pool.reserve().ok()).unwrap_or(place).execute(job);
        }))
    }

    fn stats(&self, lane: Lane) -> Option<PoolStats> {
        Some(self.pool(lane).stats())
    }
}

/// A lone pool takes the callbacks. The other lanes stay on the shared pools, where callbacks that
/// block cannot starve them.
impl Executor for WorkerPool {
    fn execute(&self, lane: Lane, job: Job) {
        run_or_drop(beside_shared(self, lane), job);
    }

    fn reserve(self: Arc<Self>) -> Result<Reservation> {
        let place = reserve_callback(&self)?;
        Ok(Box::new(|job| place.execute(job)))
    }

    fn stats(&self, lane: Lane) -> Option<PoolStats> {
        Some(beside_shared(self, lane).stats())
    }
}

/// Polls a future on the executor each time it is woken, for a client that has no runtime.
pub(crate) fn spawn(executor: Arc<dyn Executor>, task: BoxFuture<'static, ()>) {
    let schedule =
        move |poll: async_task::Runnable| executor.execute(Lane::Task, Box::new(|| _ = poll.run()));
    let (first_poll, task) = async_task::spawn(task, schedule);
    task.detach();
    first_poll.schedule();
}

fn beside_shared(callbacks: &WorkerPool, lane: Lane) -> &WorkerPool {
    if lane == Lane::Callback { callbacks } else { SHARED.pool(lane) }
}

fn run_or_drop(pool: &WorkerPool, job: Job) {
    if let Ok(place) = pool.reserve() {
        place.execute(job);
    }
}

fn reserve_callback(pool: &WorkerPool) -> Result<Place> {
    pool.reserve().map_err(|refusal| {
        let kind = match refusal {
            Refusal::ShutDown => ErrorKind::Shutdown,
            _ => ErrorKind::QueueFull,
        };
        Error::new(kind, "there is no place for the callback").caused_by(refusal)
    })
}
