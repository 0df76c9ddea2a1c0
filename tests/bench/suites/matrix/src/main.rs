//! Runs every client on every workload that it can do, and prints a table for each workload.

mod report;
mod summary;
mod workloads;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use bench_harness::{Machine, Options, Server, interleave, output_of, programs};
use bench_measure::Sample;
use clap::Parser;

/// Measures HTTP clients against nginx and h2o on loopback.
#[derive(Parser)]
#[command(bin_name = "tests/bench/run")]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Write a chart of the summary to this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
}

struct Contender {
    name: String,
    program: PathBuf,
}

fn main() -> Result<()> {
    let Arguments { options, chart } = Arguments::parse();
    let wanted = |name| options.wants_workload(name, workloads::MAIN.contains(&name));
    let chosen: Vec<_> = workloads::ALL.iter().filter(|(name, ..)| wanted(name)).collect();
    ensure!(!chosen.is_empty(), "no workload has such a name; --list prints them");
    if options.list {
        chosen.iter().for_each(|(name, ..)| println!("{name}"));
        return Ok(());
    }

    let machine = Machine::prepare()?;
    let (rounds, duration) = (options.rounds(), options.duration()?);
    println!("{}. Medians of {rounds} interleaved rounds of {duration:?}.", machine.describe()?);
    println!("{}", report::LEGEND);
    let (mut failures, mut lines) = (0, Vec::new());
    for &(name, software, shape) in chosen {
        let server = Server::start(&machine, software, shape)?;
        let job = serde_json::to_string(&server.job(duration))?;
        let contenders = contenders(&options, &job)?;
        let results = interleave(&contenders, rounds, |Contender { name, program }| {
            let output = output_of(machine.client(program, shape.threads).args([name, &job]))?;
            Ok(serde_json::from_str::<Sample>(&output)?)
        });
        println!("\n### {name} ({})\n", software.name());
        let mut rows = Vec::new();
        for (contender, result) in contenders.iter().zip(results) {
            match result {
                Ok(samples) => rows.push(report::Row { client: &contender.name, samples }),
                Err(error) => {
                    println!("**{} failed:** {error:#}\n", contender.name);
                    failures += 1;
                }
            }
        }
        print!("{}", report::table(&rows));
        lines.extend(summary::Line::of(name, &rows));
    }
    print!("\n### Summary\n\n{}", summary::table(&lines));
    if let Some(path) = chart {
        std::fs::write(path, summary::chart(&lines)?)?;
    }
    ensure!(failures == 0, "{failures} of the rows failed");
    Ok(())
}

/// Asks each `client-*` program which of its clients can do the job. The peers come first.
fn contenders(options: &Options, job: &str) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    for program in programs("client-")? {
        let names = output_of(Command::new(&program).args(["list", job]))?;
        let wanted = names.lines().filter(|name| options.wants_client(name));
        contenders
            .extend(wanted.map(|name| Contender { name: name.into(), program: program.clone() }));
    }
    contenders.sort_by_key(|contender| report::is_ours(&contender.name));
    Ok(contenders)
}
