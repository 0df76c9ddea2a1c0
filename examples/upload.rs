//! Posts a form with a file, and shows its progress: `cargo run --example upload -- URL FILE [--gzip]`

use anyhow::{Result, bail};
use okwire_blocking::{Compression, Multipart};

fn main() -> Result<()> {
    let [_, url, file, flags @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: upload URL FILE [--gzip]")
    };
    let form = Multipart::new().text("comment", "sent with okwire").file("file", file);
    let mut request = okwire_blocking::client()?
        .post(url)
        .multipart(form)
        .on_upload_progress(|sent| eprint!("\r{} bytes sent", sent.bytes));
    if flags == ["--gzip"] {
        request = request.compress(Compression::Gzip);
    }
    let answer = request.send()?.error_for_status()?.text()?;
    eprintln!();
    println!("{answer}");
    Ok(())
}
