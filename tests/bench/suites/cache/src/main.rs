//! Times a cache hit, in memory and on disk, beside reqwest with `http-cache`; and the opening of a
//! large cache. The program starts itself again for each client.

mod clients;
mod opening;
mod origin;

use anyhow::{Result, ensure};
use bench_harness::{Machine, Options, Series, Table, figure, interleave, output_of};
use bench_measure::{Job, Sample, Shape};
use clap::Parser;
use origin::Origin;

/// Name, bytes in a reply, and calls in flight.
const WORKLOADS: [(&str, usize, usize); 4] = [
    ("hit-1kib-1", 1 << 10, 1),
    ("hit-1kib-32", 1 << 10, 32),
    ("hit-100kib-1", 100 << 10, 1),
    ("hit-4mib-1", 4 << 20, 1),
];
const OPENING: &str = "open-100000";

/// Measures cache hits.
#[derive(Parser)]
#[command(bin_name = "tests/bench/run --suite cache")]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

fn main() -> Result<()> {
    if std::env::var_os(clients::FOLDER).is_some() {
        return bench_measure::main(&clients::ALL);
    }
    let Arguments { options } = Arguments::parse();
    if options.list {
        WORKLOADS
            .iter()
            .map(|workload| workload.0)
            .chain([OPENING])
            .for_each(|name| println!("{name}"));
        return Ok(());
    }
    let machine = Machine::prepare()?;
    println!("{}. Medians of {} interleaved rounds.", machine.describe()?, options.rounds());
    for (name, reply, in_flight) in WORKLOADS {
        if options.wants_workload(name, true) {
            let shape = Shape { reply, in_flight, ..Shape::TINY };
            println!("\n### {name}\n\n{}", hits(&machine, &options, shape)?);
        }
    }
    if options.wants_workload(OPENING, false) {
        println!("\n### {OPENING}\n\n{}", opening::table(options.rounds())?);
    }
    Ok(())
}

fn hits(machine: &Machine, options: &Options, shape: Shape) -> Result<Table> {
    let origin = Origin::start(shape.reply)?;
    let job = serde_json::to_string(&Job {
        shape,
        addresses: vec![origin.address],
        path: "/items/".into(),
        root_certificate: Default::default(),
        duration: options.duration()?,
    })?;
    let names: Vec<_> = clients::ALL
        .iter()
        .map(|client| client.name)
        .filter(|name| options.wants_client(name))
        .collect();
    let results = interleave(&names, options.rounds(), |name| {
        let (folder, before) = (tempfile::tempdir()?, origin.requests());
        let mut command = machine.client(std::env::current_exe()?, 1);
        let output = output_of(command.args([name, &*job]).env(clients::FOLDER, folder.path()))?;
        ensure!(origin.requests() - before == clients::url_count(&shape), "{name} had misses");
        Ok(serde_json::from_str::<Sample>(&output)?)
    });
    let mut table = Table::new(["client", "CPU µs", "p50 µs", "allocations"]);
    for (name, samples) in names.iter().zip(results) {
        let samples = samples?;
        let median = |pick: fn(&Sample) -> f64| figure(Series::of(&samples, pick).median());
        let cpu = Series::of(&samples, |sample| sample.cpu).with_spread();
        table.row(vec![
            name.to_string(),
            cpu,
            median(|sample| sample.p50),
            median(|sample| sample.allocations),
        ]);
    }
    Ok(table)
}
