//! Decoding, multipart uploads, downloads and WebSocket, beside reqwest and tungstenite.

mod job;
mod ours;
mod peers;
mod server;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use bench_harness::{Machine, Options, Series, Table, figure, interleave, output_of};
use clap::Parser;
use job::{Coding, GIB, Job, Sample, Work};

type Run = fn(&Job) -> Result<Sample>;

fn workloads() -> Vec<(String, Work)> {
    let mut all = Vec::new();
    for coding in [Coding::Gzip, Coding::Brotli, Coding::Zstd] {
        for (size, length) in [("2kib", 2 << 10), ("1mib", 1 << 20), ("1gib", GIB)] {
            all.push((format!("{}-{size}", coding.name()), Work::Decode { coding, length }));
        }
    }
    let others = [
        ("multipart-4kib", Work::Multipart { length: 4 << 10 }),
        ("multipart-16mib", Work::Multipart { length: 16 << 20 }),
        ("multipart-1gib", Work::Multipart { length: GIB }),
        ("download-1gib", Work::Download { length: GIB }),
        ("echo-32b", Work::Echo { length: 32, batch: 1 }),
        ("echo-32b-x100", Work::Echo { length: 32, batch: 100 }),
        ("echo-256kib", Work::Echo { length: 256 << 10, batch: 1 }),
    ];
    all.extend(others.map(|(name, work)| (name.into(), work)));
    all
}

/// The first is the one that the others are compared with.
fn clients(work: Work) -> Vec<(&'static str, Run)> {
    let peers: &[(_, Run)] = match work {
        Work::Echo { .. } => {
            &[("tokio-tungstenite", peers::tokio_tungstenite), ("tungstenite", peers::tungstenite)]
        }
        _ => &[("reqwest/tokio", peers::reqwest)],
    };
    [peers, &[("okwire/smol", ours::on_smol), ("okwire/blocking", ours::blocking)]].concat()
}

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Be this client, or the server, of the job given as JSON
    #[arg(long, hide = true, num_args = 2)]
    child: Vec<String>,
}

fn main() -> Result<()> {
    let Arguments { options, child } = Arguments::parse();
    if let [name, job] = &child[..] {
        let job: Job = serde_json::from_str(job)?;
        let Some((_, run)) = clients(job.work).into_iter().find(|(own, _)| own == name) else {
            return server::run(&job);
        };
        println!("{}", serde_json::to_string(&run(&job)?)?);
        return Ok(());
    }
    let (machine, mut has_failed) = (Machine::prepare()?, false);
    for (name, work) in workloads() {
        match options.wants_workload(&name, !work.is_huge()) {
            true if options.list => println!("{name}"),
            true => has_failed |= !compare(&machine, &options, &name, work)?,
            false => {}
        }
    }
    ensure!(!has_failed, "a client failed");
    Ok(())
}

/// Prints one workload's table, and says whether every client got through.
fn compare(machine: &Machine, options: &Options, name: &str, work: Work) -> Result<bool> {
    let (program, folder) = (std::env::current_exe()?, tempfile::tempdir()?);
    let mut job = Job {
        work,
        address: String::new(),
        file: folder.path().join("file.json"),
        duration: options.duration()?,
    };
    let mut server = machine.server(&program);
    server.args(["--child", "server", &serde_json::to_string(&job)?]);
    // It ends when its input does.
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    job.address = BufReader::new(server.stdout.take().context("no pipe")?)
        .lines()
        .next()
        .context("no server")??;

    let names: Vec<_> = clients(work)
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| options.wants_client(name))
        .collect();
    let results = interleave(&names, options.rounds(), |name| {
        let output = output_of(machine.client(&program, 1).args([
            "--child",
            name,
            &serde_json::to_string(&job)?,
        ]))?;
        Ok(serde_json::from_str::<Sample>(&output)?)
    });
    server.wait()?;

    let mut table =
        Table::new([name, "CPU µs", "per CPU-second, to the first", "per second", "peak MB"]);
    let cpu = |samples: &[Sample]| Series::of(samples, |sample| sample.cpu);
    let first = results.iter().flatten().next().map(|samples| cpu(samples));
    for (name, result) in names.iter().zip(&results) {
        table.row(match (result, &first) {
            (Ok(samples), Some(first)) => vec![
                name.to_string(),
                cpu(samples).with_spread(),
                figure(first.over(&cpu(samples)).median()),
                figure(Series::of(samples, |sample| sample.per_second).median()),
                figure(Series::of(samples, |sample| sample.peak_megabytes).median()),
            ],
            _ => vec![format!("{name}: {:?}", result.as_ref().err())],
        });
    }
    println!("{table}");
    Ok(results.iter().all(Result::is_ok))
}
