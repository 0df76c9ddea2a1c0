//! A thread keeps the last list of each kind that it has emptied, so that the next allocates nothing.

use std::cell::Cell;
use std::thread::LocalKey;

/// A longer list came from a burst, and is not worth its memory.
const MAX_CAPACITY: usize = 256;

type Spare<T> = LocalKey<Cell<Vec<T>>>;

pub(super) fn take<T>(spare: &'static Spare<T>) -> Vec<T> {
    spare.try_with(Cell::take).unwrap_or_default()
}

pub(super) fn keep<T>(spare: &'static Spare<T>, emptied: Vec<T>) {
    if (1..=MAX_CAPACITY).contains(&emptied.capacity()) {
        _ = spare.try_with(|spare| spare.set(emptied));
    }
}
