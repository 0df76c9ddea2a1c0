//! A small curl: `cargo run --release --example fetch -- [options] URL…`

mod connection;
mod form;
mod memory;
mod options;
mod output;
mod setup;
mod verbose;

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use futures::{StreamExt, stream};
use options::Options;
use output::Output;
use setup::{PARALLEL_CALLS, Requests};

fn main() -> ExitCode {
    let succeeded = match Options::try_parse() {
        Ok(options) => smol::block_on(fetch_all(&options)).inspect_err(complain).unwrap_or(false),
        Err(usage) => usage.print().is_ok() && !usage.use_stderr(),
    };
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Says whether every call got a whole response. One that fails does not stop the others.
async fn fetch_all(options: &Options) -> Result<bool> {
    let requests = Requests::new(options)?;
    let calls = stream::iter(0..options.urls.len()).map(async |index| {
        let mut output = match options.outputs.get(index) {
            Some(file) if file != "-" => Output::File(file),
            _ if options.parallel && index > 0 => Output::held(),
            _ => Output::Stdout,
        };
        let result = fetch(options, &requests, index, &mut output).await;
        (index, output, result.inspect_err(complain).is_ok())
    });
    let mut calls = calls.buffer_unordered(if options.parallel { PARALLEL_CALLS } else { 1 });

    let (mut finished, mut next, mut all_succeeded) = (HashMap::new(), 0, true);
    while let Some((index, output, succeeded)) = calls.next().await {
        all_succeeded &= succeeded;
        finished.insert(index, output);
        while let Some(output) = finished.remove(&next) {
            output.release().context("cannot write to standard output")?;
            next += 1;
        }
    }
    options.memory.save()?;
    Ok(all_succeeded)
}

async fn fetch(
    options: &Options,
    requests: &Requests,
    index: usize,
    output: &mut Output<'_>,
) -> Result<()> {
    let mut request = requests.to(&options.urls[index]);
    if options.verbose {
        request = request.event_listener(verbose::listener(index + 1));
    }
    let mut response = request.send().await?;
    output.write(&mut response, options.include).await?;
    if options.verbose {
        verbose::show_timings(index + 1, response.timings());
    }
    Ok(())
}

fn complain(error: &anyhow::Error) {
    // An okwire error has its cause in its own text already.
    match error.downcast_ref::<okwire::Error>() {
        Some(error) => eprintln!("fetch: {error}"),
        None => eprintln!("fetch: {error:#}"),
    }
}
