//! Prints server-sent events, over as many connections as it takes: `cargo run --example events -- URL`

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: events URL")?;
    smol::block_on(async {
        let mut events = okwire_smol::client()?.get(url).event_stream().await?;
        while let Some(event) = events.recv().await? {
            println!("{}: {}", event.name, event.data);
        }
        Ok(())
    })
}
