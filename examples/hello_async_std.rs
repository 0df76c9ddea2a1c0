//! A first program on async-std: `cargo run --example hello_async_std -- URL`

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: hello_async_std URL")?;
    async_std::task::block_on(async {
        let client = okwire_async_std::client()?;
        let response = client.get(url).send().await?;
        println!("{}", response.status());
        println!("{}", response.text().await?);
        Ok(())
    })
}
