//! Saves a file. Stop it and run it again, and it carries on: `cargo run --example download -- URL FILE`

use anyhow::{Result, bail};
use okwire_blocking::Transferred;

fn main() -> Result<()> {
    let [_, url, file] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: download URL FILE")
    };
    let show = |Transferred { bytes, total }| match total {
        Some(total) => eprint!("\r{bytes} of {total} bytes"),
        None => eprint!("\r{bytes} bytes"),
    };
    let saved = okwire_blocking::client()?.get(url).on_download_progress(show).download(file)?;
    eprintln!();
    println!("saved {} bytes, resumed {} times", saved.length, saved.resumptions);
    Ok(())
}
