//! Sends ten requests a second to some servers, and prints the client's state each second.
//!
//! `cargo run --example stats -- SECONDS URL…`

use std::time::Duration;

use anyhow::Context;
use okwire::cache::Cache;

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let seconds: u32 = arguments.next().context("usage: stats SECONDS URL…")?.parse()?;
    let client =
        okwire_blocking::builder().servers(arguments).cache(Cache::memory(16 << 20)).build()?;

    for _ in 0..seconds {
        for _ in 0..10 {
            client.get("/").call().enqueue(|outcome| {
                if let Err(error) = outcome.and_then(|response| response.bytes()) {
                    eprintln!("{error}");
                }
            })?;
            client.sleep(Duration::from_millis(100))?;
        }
        println!("{}\n", client.stats());
    }
    Ok(())
}
