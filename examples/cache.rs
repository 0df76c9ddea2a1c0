//! Fetches a URL twice through a cache on disk: `cargo run --example cache -- FOLDER URL`

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (folder, url) =
        arguments.next().zip(arguments.next()).context("usage: cache FOLDER URL")?;
    let cache = okwire_blocking::disk_cache(folder, 256 << 20)?;
    let client = okwire_blocking::builder().cache(cache.clone()).build()?;
    for _ in 0..2 {
        let response = client.get(&url).send()?;
        let how = response.cache_status().context("a GET passes through the cache")?;
        println!("{}: {} bytes", how.as_str(), response.bytes()?.len());
    }
    println!("it holds {:?} in {} bytes", cache.urls()?, cache.size()?);
    Ok(())
}
