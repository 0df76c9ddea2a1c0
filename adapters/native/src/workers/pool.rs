//! The pool as its users hold it.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use okwire_core::workers::Admission;

use super::crew::{Crew, Rules};
use super::task::{Reported, Work};
use super::{PoolBuilder, PoolStats, Refusal, Sizing, Task, TaskHandle};

/// A pool of threads. Clones share it; when the last is dropped it [shuts down](Self::shutdown).
#[derive(Clone)]
pub struct WorkerPool(Arc<Owner>);

/// The threads hold the crew too, so it cannot tell by itself that its users have gone.
struct Owner(Arc<Crew>);

/// A task that the pool did not take.
pub struct Refused<F> {
    /// The function, as it was submitted.
    pub task: F,
    /// Why.
    pub reason: Refusal,
}

/// Room for one task, whatever happens to the pool meanwhile. Dropping it gives the room back.
#[must_use = "a place is given back when it is dropped"]
pub struct Place(Option<Arc<Crew>>);

impl WorkerPool {
    /// A pool of these sizes, with no hooks.
    pub fn new(sizing: Sizing) -> okwire::Result<Self> {
        Self::builder(sizing).build()
    }

    /// A builder for a pool of these sizes.
    pub fn builder(sizing: Sizing) -> PoolBuilder {
        PoolBuilder::new(sizing)
    }

    pub(super) fn of(crew: Arc<Crew>) -> Self {
        Self(Arc::new(Owner(crew)))
    }

    /// Runs a function whose result nobody needs.
    pub fn execute<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), Refused<F>> {
        self.offer(task)
    }

    /// Runs a function, and returns a handle to its result.
    pub fn submit<T, F>(&self, task: F) -> Result<TaskHandle<T>, Refused<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (work, handle) = Reported::new(task);
        self.offer(work)
            .map_err(|Refused { task, reason }| Refused { task: task.function, reason })?;
        Ok(handle)
    }

    /// Takes a place now for a task that comes later. A full pool refuses, whatever its
    /// [`WhenFull`](super::WhenFull). It does not terminate while a place is held.
    pub fn reserve(&self) -> Result<Place, Refusal> {
        let (reserved, served) = self.crew().offer(Rules::reserve);
        served.map_err(|_| Refusal::NoThread).and(reserved)?;
        Ok(Place(Some(self.crew().clone())))
    }

    /// Its sizes.
    pub fn sizing(&self) -> Sizing {
        self.crew().rules().sizing()
    }

    /// Changes its sizes. No running task is disturbed, and no waiting one is dropped.
    pub fn resize(&self, sizing: Sizing) -> okwire::Result<()> {
        self.crew().setup.check(&sizing)?;
        self.crew().tell(|rules| rules.resize(sizing))
    }

    /// Its figures, all of one instant.
    pub fn stats(&self) -> PoolStats {
        self.crew().rules().stats()
    }

    /// Refuses new tasks and finishes those that it has. It does not wait for them.
    pub fn shutdown(&self) {
        self.crew().tell(Rules::shutdown);
    }

    /// Refuses new tasks and returns those that have not begun. Those that have begun run on.
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.crew().tell(Rules::shutdown_now)
    }

    /// Whether it refuses new tasks.
    pub fn is_shut_down(&self) -> bool {
        self.crew().rules().is_shut_down()
    }

    /// Blocks until it is shut down and its last task has ended. False if `timeout` passed first.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.crew().await_termination(timeout)
    }

    /// Ready once it is shut down and its last task has ended.
    pub fn terminated(&self) -> impl Future<Output = ()> + use<> {
        let crew = self.crew().clone();
        poll_fn(move |cx| crew.poll_termination(cx.waker()))
    }

    fn offer<W: Work>(&self, work: W) -> Result<(), Refused<W>> {
        let (crew, task) = (self.crew(), Task::new(work));
        let now = crew.now();
        let admission = match crew.offer(|rules| rules.submit(now, task)) {
            (_, Err(Some(task))) => Admission::Refused(task, Refusal::NoThread),
            (admission, _) => admission,
        };
        match (admission, &crew.setup.on_full) {
            (Admission::Accepted | Admission::Drop(_), _) => {}
            (Admission::RunHere(task), _) => _ = task.run(),
            (Admission::Refused(task, Refusal::Full), Some(handler)) => handler(task),
            (Admission::Refused(task, reason), _) => {
                return Err(Refused { task: task.into_inner(), reason });
            }
        }
        Ok(())
    }

    fn crew(&self) -> &Arc<Crew> {
        &self.0.0
    }
}

impl Place {
    /// Runs a function on the pool. No newer task can push it out.
    pub fn execute(mut self, task: impl FnOnce() + Send + 'static) {
        let crew = self.0.take().expect("a place has its pool until it is used");
        let (now, task) = (crew.now(), Task::new(task));
        crew.tell(|rules| rules.fill(now, task));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(crew) = &self.0 {
            crew.tell(Rules::release);
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.tell(Rules::shutdown);
    }
}

impl fmt::Debug for WorkerPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerPool").field(&self.crew().setup.name).field(&self.stats()).finish()
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Place").finish_non_exhaustive()
    }
}

impl<F> fmt::Debug for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Refused").field(&self.reason).finish()
    }
}

impl<F> fmt::Display for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)
    }
}

impl<F> std::error::Error for Refused<F> {}
