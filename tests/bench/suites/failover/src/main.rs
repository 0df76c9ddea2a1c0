//! What callers see while one of three servers, or all of them, fall ill.
//!
//! The load is open-loop: calls start on a fixed schedule, and are timed from when they were due.
//! The callers run side by side, each with three servers of its own.

mod callers;
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_harness::{Machine, Table, figure};
use callers::{Caller, Policy};
use clap::Parser;
use server::{Fate, Illness, Seen, Server};
use smol::Timer;

const GAP: Duration = Duration::from_millis(5);
const CALLS: usize = 6000;
const WELL_FOR: Duration = Duration::from_secs(5);

/// A name, the illness, how many servers get it, and by how much okwire's p99 must beat each baseline's.
const SCENARIOS: [(&str, Illness, usize, f64); 6] = [
    ("dies", Illness::Dies, 1, 0.0),
    ("freezes", Illness::Freezes, 1, 10.0),
    ("503", Illness::Refuses, 1, 0.0),
    ("slows", Illness::Slows, 1, 5.0),
    ("all-503", Illness::Refuses, 3, 0.0),
    ("all-freeze", Illness::Freezes, 3, 0.0),
];

/// Runs each scenario for 30 s, and exits 1 if okwire misses a goal.
#[derive(Parser)]
struct Options {
    /// Only these scenarios
    #[arg(value_parser = SCENARIOS.map(|(name, ..)| name))]
    scenarios: Vec<String>,
}

struct Run {
    failed: usize,
    /// In milliseconds, sorted. A failed call counts with the time that it took to fail.
    latencies: Vec<f64>,
    /// Requests that the servers saw for each call: over the whole run, and over its last half.
    load: f64,
    late_load: f64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("{}", Machine::prepare()?.describe()?);
    let mut all_met = true;
    for (name, illness, ill, factor) in SCENARIOS {
        if !(options.scenarios.is_empty() || options.scenarios.iter().any(|it| it == name)) {
            continue;
        }
        let runs = Policy::ALL
            .map(|policy| std::thread::spawn(move || smol::block_on(run(policy, illness, ill))));
        let runs = runs.into_iter().map(|run| run.join().expect("a run does not panic"));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let ours = &runs[0];
        let is_met = match ill {
            1 => {
                ours.failed == 0
                    && ours.load < 1.1
                    && runs[1..].iter().all(|it| it.p(99) >= factor * ours.p(99))
            }
            _ => ours.late_load <= 1.2,
        };
        println!("\n## {name}{}\n\n{}", if is_met { "" } else { " (goal missed)" }, table(&runs));
        all_met &= is_met;
    }
    ensure!(all_met, "a goal was missed");
    Ok(())
}

async fn run(policy: Policy, illness: Illness, ill: usize) -> Result<Run> {
    let (start, seen) = (Instant::now() + Duration::from_millis(200), Seen::default());
    let mut servers = Vec::new();
    for index in 0..3 {
        let fate = Fate((index < ill).then_some(illness), start + WELL_FOR);
        servers.push(Server::start(fate, seen.clone()).await?);
    }
    let urls = servers.iter().map(|server| format!("http://{}", server.address)).collect();
    let caller = Arc::new(Caller::new(policy, urls)?);

    let mut calls = Vec::new();
    for number in 0..CALLS {
        let (due, caller) = (start + GAP * number as u32, caller.clone());
        Timer::at(due).await;
        calls.push(smol::spawn(async move { (caller.call(number).await, due.elapsed()) }));
    }
    let (mut failed, mut latencies) = (0, Vec::new());
    for call in calls {
        let (succeeded, took) = call.await;
        failed += usize::from(!succeeded);
        latencies.push(took.as_secs_f64() * 1000.0);
    }
    latencies.sort_by(f64::total_cmp);
    let seen = seen.lock().unwrap();
    let load_from =
        |first| seen.iter().filter(|&&call| call >= first).count() as f64 / (CALLS - first) as f64;
    Ok(Run { failed, latencies, load: load_from(0), late_load: load_from(CALLS / 2) })
}

impl Run {
    fn p(&self, percent: usize) -> f64 {
        self.latencies[CALLS * percent / 100 - 1]
    }
}

fn table(runs: &[Run]) -> Table {
    let mut table = Table::new([
        "caller",
        "failed",
        "p50 ms",
        "p99 ms",
        "max ms",
        "p99 / okwire's",
        "requests a call",
        "in the last 15 s",
    ]);
    for (policy, run) in Policy::ALL.into_iter().zip(runs) {
        let mut row = vec![policy.name().to_owned(), run.failed.to_string()];
        row.extend([run.p(50), run.p(99), run.p(100), run.p(99) / runs[0].p(99)].map(figure));
        row.extend([run.load, run.late_load].map(|load| format!("{load:.3}")));
        table.row(row);
    }
    table
}
