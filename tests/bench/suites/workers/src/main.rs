//! The worker pool beside the `blocking` and `threadpool` crates, and the cost of a long queue of
//! enqueued calls and of watching them. Each measurement is a process of its own, so no pool's
//! threads outlive its turn.

mod enqueue;
mod pools;

use std::process::Command;

use anyhow::Result;
use bench_harness::{Machine, Options, Series, Server, Software, Table, interleave, output_of};
use bench_measure::Shape;
use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const CHILD: &str = "--measure";

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

/// Two figures, whose meaning the workload's headings give.
type Sample = [f64; 2];

fn main() -> Result<()> {
    if let [_, child, workload, contender] = &std::env::args().collect::<Vec<_>>()[..]
        && child == CHILD
    {
        let sample = match workload.parse() {
            Ok(url) => enqueue::measure(&url, contender)?,
            Err(_) => pools::measure(workload, contender)?,
        };
        println!("{}", serde_json::to_string(&sample)?);
        return Ok(());
    }

    let (Arguments { options }, machine) = (Arguments::parse(), Machine::prepare()?);
    let program = std::env::current_exe()?;
    println!("{}", machine.describe()?);
    for (name, headings, _) in pools::WORKLOADS {
        if announce(&options, name) {
            let child = || machine.client(&program, 2);
            compare(&options, child, name, headings, &pools::NAMES)?;
        }
    }
    for (name, contenders) in [
        ("enqueue", &["1000", "100000"][..]),
        ("watching", &["unwatched", "log-basic", "log-body", "har"]),
    ] {
        if announce(&options, name) {
            let server = Server::start(&machine, Software::Nginx, Shape::TINY)?;
            let url = server.job(options.duration()?).urls::<String>()?.remove(0);
            let headings = ["µs a call", "CPU µs a call"];
            compare(&options, || machine.client(&program, 1), &url, headings, contenders)?;
        }
    }
    Ok(())
}

/// Whether to run a workload.
fn announce(options: &Options, name: &str) -> bool {
    options.wants_workload(name, true).then(|| println!("\n## {name}\n")).is_some() && !options.list
}

/// Prints each contender's figures, and their ratios to the first's.
fn compare(
    options: &Options,
    child: impl Fn() -> Command,
    workload: &str,
    headings: [&str; 2],
    contenders: &[&str],
) -> Result<()> {
    let results = interleave(contenders, options.rounds(), |contender| {
        Ok(serde_json::from_str::<Sample>(&output_of(child().args([CHILD, workload, contender]))?)?)
    });
    let results = results.into_iter().collect::<Result<Vec<_>>>()?;
    let mut table = Table::new(["", headings[0], "ratio", headings[1], "ratio"]);
    for (contender, samples) in contenders.iter().zip(&results) {
        let cells = (0..2).flat_map(|column| {
            let [own, first] = [samples, &results[0]].map(|it| Series::of(it, |it| it[column]));
            [own.with_spread(), format!("{:.2}", own.over(&first).median())]
        });
        table.row([contender.to_string()].into_iter().chain(cells).collect());
    }
    print!("{table}");
    Ok(())
}

/// Runs `work`, and returns the µs of time and of CPU that each of its `count` parts took.
fn cost_of(count: usize, work: impl FnOnce()) -> Sample {
    let cpu = || {
        let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask about itself");
        (usage.user_time() + usage.system_time()).num_microseconds() as f64
    };
    let (start, cpu_before) = (std::time::Instant::now(), cpu());
    work();
    [start.elapsed().as_secs_f64() * 1e6, cpu() - cpu_before].map(|total| total / count as f64)
}
