//! The whole client with every feature on, against callers, hosts, servers and networks that all act
//! at random. `OKWIRE_SEEDS=A..B` picks the seeds; `../../README.md` has the method.
//!
//! A seed makes a `plan`, and from that the `servers` and the `clients`. The `world` then takes random
//! steps, in which `callers` start calls and the `host` does the tasks of suspended stages. At the end
//! the `checks` compare what each caller got with what the servers did.

mod callers;
mod checks;
mod clients;
mod coverage;
mod host;
mod plan;
mod servers;
mod world;

use std::cell::Cell;
use std::panic;

use world::World;

const QUICK_RUN: std::ops::Range<u64> = 0..2000;
/// One seed in this many is run twice.
const REPLAY_EVERY: u64 = 16;

thread_local!(static PANICS: Cell<u32> = const { Cell::new(0) });

#[test]
fn the_invariants_hold() {
    // The engine catches a panic in a stage, and in some places has nobody to tell.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANICS.set(PANICS.get() + 1);
        report(info);
    }));
    let seeds = std::env::var("OKWIRE_SEEDS").map_or(QUICK_RUN, |seeds| {
        let (first, end) = seeds.split_once("..").expect("OKWIRE_SEEDS is A..B");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let failed: Vec<u64> = seeds.clone().filter(|&seed| !passes(seed)).take(10).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    coverage::print();
    if seeds.end - seeds.start >= QUICK_RUN.end {
        coverage::assert_whole();
    }
}

fn passes(seed: u64) -> bool {
    let outcome = panic::catch_unwind(|| {
        let trace = run(seed);
        if seed.is_multiple_of(REPLAY_EVERY) {
            let again = coverage::unrecorded(|| run(seed));
            trace.iter().zip(&again).for_each(|(a, b)| assert_eq!(a, b, "the replay differs"));
            assert_eq!(trace.len(), again.len(), "the replay differs");
        }
    });
    PANICS.replace(0) == 0 && outcome.is_ok()
}

/// Plays and checks one seed. Returns its trace, if it is one that is replayed.
fn run(seed: u64) -> Vec<String> {
    let mut world = World::new(seed);
    world.play();
    if std::env::var_os("OKWIRE_TRACE").is_some() {
        world.trace().iter().for_each(|line| println!("{line}"));
    }
    checks::all(&world);
    let trace = if seed.is_multiple_of(REPLAY_EVERY) { world.trace() } else { Vec::new() };
    checks::nothing_is_left(world);
    trace
}
