//! Whether the callback that enqueued a call is still running, and so may be waiting for it.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use super::PoolBuilder;

thread_local! {
    static RUNS_CALLBACKS: Cell<bool> = const { Cell::new(false) };
    /// Lives from a callback's first `enqueue` to its end.
    static RUNNING: RefCell<Option<Arc<()>>> = const { RefCell::new(None) };
}

pub(super) struct Enqueuer(Weak<()>);

impl Enqueuer {
    /// Has the tasks of this pool count as callbacks.
    pub(super) fn track(pool: PoolBuilder) -> PoolBuilder {
        pool.on_thread_start(|| RUNS_CALLBACKS.set(true)).after_task(|_| RUNNING.set(None))
    }

    /// The callback that this thread is running, if any.
    pub(super) fn current() -> Option<Self> {
        let current = || RUNNING.with_borrow_mut(|it| Arc::downgrade(it.get_or_insert_default()));
        RUNS_CALLBACKS.get().then(current).map(Self)
    }

    pub(super) fn is_running(&self) -> bool {
        self.0.strong_count() > 0
    }
}
