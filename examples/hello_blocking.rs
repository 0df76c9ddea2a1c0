//! A first program with no runtime: `cargo run --example hello_blocking -- URL`

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: hello_blocking URL")?;
    let client = okwire_blocking::client()?;
    let response = client.get(url).send()?;
    println!("{}", response.status());
    println!("{}", response.text()?);
    Ok(())
}
