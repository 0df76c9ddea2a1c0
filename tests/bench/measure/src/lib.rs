//! What every measured client shares: the job, the meter and the program around them.
//!
//! A client program lists its [`Client`]s and calls [`main`]. A client keeps `in_flight` [`Lane`]s
//! busy for ever; the [`Meter`] checks each reply, prints a [`Sample`] and ends the process.

mod allocations;
mod histogram;
mod job;
mod lanes;
mod meter;

pub use histogram::Histogram;
pub use job::{Job, Protocol, REPLY_HEADERS, REQUEST_HEADERS, Shape};
pub use lanes::{Reply, drain, lane, on_smol, on_threads};
pub use meter::{Lane, Meter, Sample, peak_megabytes};

use anyhow::{Context, Result, bail};

/// One way of making calls: a row of the table.
pub struct Client {
    pub name: &'static str,
    pub supports: fn(&Shape) -> bool,
    /// Makes calls until the meter ends the process, so it returns only with an error.
    pub run: fn(&'static Job, &'static Meter) -> Result<()>,
}

/// Serves `PROGRAM list JOB`, which names the clients that can do a job, and `PROGRAM CLIENT JOB`.
pub fn main(clients: &[Client]) -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, job] = &arguments[..] else { bail!("start this program through tests/bench/run") };
    let job: &Job = forever(serde_json::from_str(job)?);
    let mut able = clients.iter().filter(|client| (client.supports)(&job.shape));
    if name == "list" {
        able.for_each(|client| println!("{}", client.name));
        return Ok(());
    }
    let client = able.find(|client| client.name == name).context("no such client for this job")?;
    (client.run)(job, Meter::start(job))?;
    bail!("the client stopped before it was measured")
}

/// Keeps a value until the process ends, so that lanes share it without counting references.
pub fn forever<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Ends the process from any task or thread: one failed call voids the measurement.
pub fn fail(error: impl Into<anyhow::Error>) -> ! {
    eprintln!("{:#}", error.into());
    std::process::exit(1)
}
