//! The worker pool: its rules against a model, its threads, and the client's work on it.

mod lanes;
mod rules;
mod stress;
mod threads;

use std::time::Duration;

use okwire_blocking::workers::{Growth, Sizing, WhenFull};

/// Any possible sizing, small enough that every limit is met.
fn random_sizing(rng: &mut fastrand::Rng) -> Sizing {
    use WhenFull::*;
    loop {
        let sizing = Sizing {
            core: rng.usize(0..4),
            max: rng.usize(1..6),
            keep_alive: Duration::from_millis(rng.u64(0..4)),
            core_times_out: rng.bool(),
            queue: rng.usize(0..5),
            growth: rng.choice([Growth::QueueFirst, Growth::ThreadsFirst]).unwrap(),
            when_full: rng.choice([Refuse, CallerRuns, DropNewest, DropOldest]).unwrap(),
        };
        if sizing.check().is_ok() {
            return sizing;
        }
    }
}
