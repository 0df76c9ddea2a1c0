//! Keeps an adapter at work while its server and its process are knocked about, and fails unless the
//! client recovers each time and holds no more at the end than near the start. See README.md.

mod adapter;
mod blows;
mod gauges;
mod ledger;
mod load;
mod nginx;

use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use adapter::Adapter;
use blows::Blow;
use gauges::Reading;
use ledger::Ledger;
use load::Load;
use nginx::Nginx;
use okwire_testkit::eventually;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A blow and the calm after it.
const TURN: Duration = Duration::from_secs(5);
const LEAST_CALM: Duration = Duration::from_secs(2);
const CYCLES_A_MINUTE: usize = 60 / (TURN.as_secs() as usize * Blow::ALL.len());
/// Each leaves the client one more TLS ticket than it used. Its store must be full before the first
/// reading, or filling it would look like a leak.
const WARM_UP_RELOADS: usize = 70;
const DESCRIPTORS: u64 = 512;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let minutes = arguments.first().and_then(|minutes| minutes.parse().ok());
    let adapter = arguments.get(1).map(|name| Adapter::named(name));
    let passed = match (minutes, adapter) {
        (Some(minutes @ 1..), None) => soak_each(minutes),
        (Some(minutes @ 1..), Some(Some(adapter))) => soak(adapter, minutes),
        _ => {
            eprintln!("Usage: okwire-soak MINUTES [smol | async-std | blocking]");
            false
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// All at once, each in a process of its own.
fn soak_each(minutes: usize) -> bool {
    let start = |adapter: Adapter| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&minutes.to_string(), adapter.name()]).spawn().unwrap()
    };
    Adapter::ALL.map(start).map(|mut child| child.wait().unwrap().success()) == [true; 3]
}

fn soak(adapter: Adapter, minutes: usize) -> bool {
    let limit = Rlimit { current: Some(DESCRIPTORS), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    let (mut victim, bystander) = (Nginx::start(100), Nginx::start(u32::MAX));
    let ledger = Arc::new(Ledger::default());
    let load = Load::start(adapter, &victim, &bystander, ledger.clone());
    let start = Instant::now();
    for _ in 0..WARM_UP_RELOADS {
        ledger.during(Blow::Reload, || victim.reload());
        eventually("every route recovers", || ledger.has_recovered());
    }

    let mut readings = Vec::with_capacity(minutes * CYCLES_A_MINUTE);
    for _ in 0..minutes * CYCLES_A_MINUTE {
        let mut peak = Reading::default();
        for blow in Blow::ALL {
            let turn_ends = Instant::now() + TURN;
            ledger.during(blow, || blow.strike(&mut victim));
            let calm_ends = turn_ends.max(Instant::now() + LEAST_CALM);
            while Instant::now() < calm_ends {
                peak = peak.max(Reading::take());
                thread::sleep(Duration::from_millis(100));
            }
            ledger.demand_recovery();
        }
        readings.push(gauges::Cycle { peak, rest: load.at_rest(Reading::take) });
    }
    gauges::growth(&readings).for_each(|growth| ledger.fault(growth));

    let (took, passed) = (start.elapsed(), ledger.is_clean());
    println!(
        "== {} {} in {} s, on {:.1}% of a core\n{ledger}\n{}",
        adapter.name(),
        if passed { "passed" } else { "FAILED" },
        took.as_secs(),
        100.0 * gauges::processor_time().div_duration_f64(took),
        gauges::table(&readings)
    );
    passed
}
