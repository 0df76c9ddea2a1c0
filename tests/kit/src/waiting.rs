//! Ordering between a test and its servers, without sleeping for a guessed time.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long a test waits for something that should happen at once. Only a failing test waits it
/// out, so it is long enough for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Waits until `condition` holds, and panics with `what` if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Holds threads back until it is opened. Clones are the same gate.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    /// Lets everyone through, now and later.
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    /// Whether [`open`](Self::open) has been called.
    pub fn is_open(&self) -> bool {
        *self.0.0.lock().unwrap()
    }

    /// Blocks until the gate is open.
    pub fn wait(&self) {
        let (open, changed) = &*self.0;
        drop(changed.wait_while(open.lock().unwrap(), |open| !*open).unwrap());
    }
}

/// A list that other threads append to and a test reads. Clones are the same list.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Log<T> {
    /// Appends `entry` and returns its position.
    pub fn push(&self, entry: T) -> usize {
        let mut entries = self.lock();
        entries.push(entry);
        entries.len() - 1
    }

    /// How many entries there are.
    pub fn count(&self) -> usize {
        self.lock().len()
    }

    /// A copy of the entries so far.
    pub fn entries(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.lock().clone()
    }

    /// Waits until there are at least `count` entries, then removes and returns them all.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<T> {
        eventually(&format!("there are {count} entries"), || self.count() >= count);
        std::mem::take(&mut self.lock())
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}
