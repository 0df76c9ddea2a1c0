//! A task, and the handle that tells how it ended.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use okwire::Error;
use okwire_core::portable::lock;

/// A task that a pool has handed back unrun. If it is dropped, its handle says so.
pub struct Task(Box<dyn Work>);

/// The result of a task, to await or to [wait](Self::wait) for. Dropping it does not stop the task.
pub struct TaskHandle<T>(Arc<Slot<T>>);

/// Why a task has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskError {
    /// It was dropped without being run.
    Dropped,
    /// It panicked. The text holds the panic's message.
    Panicked(String),
}

pub(super) trait Work: Any + Send {
    /// False if it caught a panic of its own.
    fn run(self: Box<Self>) -> bool;
}

/// A function whose result someone wants.
pub(super) struct Reported<F, T> {
    pub(super) function: F,
    reporter: Reporter<T>,
}

/// Reports a drop, unless it has reported something else.
struct Reporter<T>(Option<Arc<Slot<T>>>);

struct Slot<T> {
    state: Mutex<SlotState<T>>,
    filled: Condvar,
}

struct SlotState<T> {
    outcome: Option<Result<T, TaskError>>,
    waker: Option<Waker>,
    /// Signalling a condition variable is a system call, even if nobody waits.
    is_waited_on: bool,
}

impl Task {
    pub(super) fn new(work: impl Work) -> Self {
        Self(Box::new(work))
    }

    /// Runs it on this thread, and says whether it returned. A panic goes no further than its handle.
    pub fn run(self) -> bool {
        contain(|| self.0.run()).unwrap_or(false)
    }

    pub(super) fn into_inner<W: Work>(self) -> W {
        let work: Box<dyn Any> = self.0;
        *work.downcast().expect("a pool refuses only the task that it was offered")
    }
}

impl<F: FnOnce() + Send + 'static> Work for F {
    fn run(self: Box<Self>) -> bool {
        self();
        true
    }
}

impl<F, T> Reported<F, T> {
    pub(super) fn new(function: F) -> (Self, TaskHandle<T>) {
        let state = Mutex::new(SlotState { outcome: None, waker: None, is_waited_on: false });
        let slot = Arc::new(Slot { state, filled: Condvar::new() });
        (Self { function, reporter: Reporter(Some(slot.clone())) }, TaskHandle(slot))
    }
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Work for Reported<F, T> {
    fn run(mut self: Box<Self>) -> bool {
        let outcome = catch_unwind(AssertUnwindSafe(self.function))
            .map_err(|panic| TaskError::Panicked(Error::panicked("the task", &*panic).to_string()));
        let has_returned = outcome.is_ok();
        self.reporter.report(outcome);
        has_returned
    }
}

impl<T> Reporter<T> {
    fn report(&mut self, outcome: Result<T, TaskError>) {
        let Some(slot) = self.0.take() else { return };
        let mut state = lock(&slot.state);
        state.outcome = Some(outcome);
        let (waker, is_waited_on) = (state.waker.take(), state.is_waited_on);
        drop(state);
        if is_waited_on {
            slot.filled.notify_one();
        }
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Drop for Reporter<T> {
    fn drop(&mut self) {
        self.report(Err(TaskError::Dropped));
    }
}

impl<T> TaskHandle<T> {
    /// Blocks until the task has ended.
    pub fn wait(self) -> Result<T, TaskError> {
        self.wait_timeout(Duration::MAX).unwrap_or_else(Self::wait)
    }

    /// Blocks until the task has ended. If that takes longer than `timeout`, the handle comes back.
    pub fn wait_timeout(self, timeout: Duration) -> Result<Result<T, TaskError>, Self> {
        let mut state = lock(&self.0.state);
        state.is_waited_on = true;
        let waited = self.0.filled.wait_timeout_while(state, timeout, |it| it.outcome.is_none());
        let outcome = waited.unwrap_or_else(PoisonError::into_inner).0.outcome.take();
        outcome.ok_or(self)
    }

    /// Whether the task has ended, so that waiting would not block.
    pub fn is_finished(&self) -> bool {
        lock(&self.0.state).outcome.is_some()
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = lock(&self.0.state);
        let Some(outcome) = state.outcome.take() else {
            state.waker = Some(cx.waker().clone());
            return Poll::Pending;
        };
        Poll::Ready(outcome)
    }
}

/// Runs the user's code so that no panic leaves it, not even one from dropping a panic's payload.
pub(super) fn contain<T>(code: impl FnOnce() -> T) -> Option<T> {
    let discard = |panic| catch_unwind(AssertUnwindSafe(|| drop(panic))).map_err(std::mem::forget);
    catch_unwind(AssertUnwindSafe(code)).map_err(discard).ok()
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dropped => "the task was dropped without being run",
            Self::Panicked(message) => message,
        })
    }
}

impl std::error::Error for TaskError {}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_finished", &self.is_finished()).finish()
    }
}
