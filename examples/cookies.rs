//! Keeps a session from one run to the next: `cargo run --example cookies -- URL FILE`

use anyhow::{Result, bail};
use okwire_blocking::CookieJar;

fn main() -> Result<()> {
    let [_, url, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: cookies URL FILE")
    };
    let jar = CookieJar::new();
    jar.load(file)?;
    let client = okwire_blocking::builder().cookies(jar.clone()).build()?;
    println!("{}", client.get(url).send()?.text()?);
    jar.save(file)?;
    Ok(())
}
