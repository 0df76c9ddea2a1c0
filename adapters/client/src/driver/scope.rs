//! What this thread is in the middle of: a hub's lock, a listener, an interceptor.

use std::cell::{Cell, RefCell};

use okwire_core::message::Nesting;

use crate::{Error, ErrorKind, Result};

thread_local! {
    static LOCKED: Cell<bool> = const { Cell::new(false) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static IN_LISTENER: Cell<bool> = const { Cell::new(false) };
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: RefCell<Vec<Box<dyn FnOnce()>>> = const { RefCell::new(Vec::new()) };
    static NESTING: RefCell<Option<Nesting>> = const { RefCell::new(None) };
}

/// Runs `work` now or, if this thread holds a hub's lock, once it has let go. The engine drops users'
/// values, whose own drop may need a hub.
pub fn after_unlock(work: impl FnOnce() + 'static) {
    if LOCKED.get() {
        HAS_DEFERRED.set(true);
        DEFERRED.with_borrow_mut(|deferred| deferred.push(Box::new(work)));
    } else {
        work();
    }
}

/// Runs `work`, which takes and releases a hub's lock, and then whatever had to wait for that.
#[inline]
pub(super) fn locked<T>(work: impl FnOnce() -> T) -> T {
    assert!(!LOCKED.replace(true), "a stage must not use a client: it runs inside one");
    let value = finally(work, || LOCKED.set(false));
    if HAS_DEFERRED.replace(false) {
        DEFERRED.take().into_iter().for_each(|work| work());
    }
    value
}

pub(super) fn in_listener<T>(work: impl FnOnce() -> T) -> T {
    let outer = IN_LISTENER.replace(true);
    finally(work, || IN_LISTENER.set(outer))
}

pub(crate) fn in_callback(work: impl FnOnce()) {
    let outer = IN_CALLBACK.replace(true);
    finally(work, || IN_CALLBACK.set(outer));
}

pub(super) fn is_in_callback() -> bool {
    IN_CALLBACK.get()
}

/// Refuses to wait inside a listener, where every other call's events would wait too.
pub(crate) fn check_may_wait() -> Result<()> {
    if IN_LISTENER.get() {
        return Err(Error::new(
            ErrorKind::Usage,
            "a listener must not wait for a call; use enqueue",
        ));
    }
    Ok(())
}

/// Marks the calls that `work` makes as nested, through whichever clone of a client it makes them.
pub(crate) fn nested<T>(nesting: Option<Nesting>, work: impl FnOnce() -> T) -> T {
    let outer = NESTING.replace(nesting);
    finally(work, || NESTING.set(outer))
}

pub(crate) fn nesting() -> Option<Nesting> {
    NESTING.try_with(|nesting| nesting.borrow().clone()).ok().flatten()
}

/// Runs `after` when `work` returns or panics.
#[inline]
fn finally<T>(work: impl FnOnce() -> T, after: impl FnOnce()) -> T {
    let _guard = scopeguard::guard((), |()| after());
    work()
}
