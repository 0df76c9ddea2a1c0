//! A first program on smol: `cargo run --example hello_smol -- URL`

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: hello_smol URL")?;
    smol::block_on(async {
        let client = okwire_smol::client()?;
        let response = client.get(url).send().await?;
        println!("{}", response.status());
        println!("{}", response.text().await?);
        Ok(())
    })
}
