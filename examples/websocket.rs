//! Sends one message and prints the answer: `cargo run --example websocket -- URL TEXT`

use anyhow::{Result, bail};
use okwire_smol::Close;

fn main() -> Result<()> {
    let [_, url, text] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: websocket URL TEXT")
    };
    smol::block_on(async {
        let mut socket = okwire_smol::client()?.get(url).websocket().await?;
        socket.send(text.as_str()).await?;
        if let Some(answer) = socket.recv().await? {
            println!("{}", String::from_utf8_lossy(answer.as_bytes()));
        }
        println!("closed with {}", socket.close(Close::NORMAL, "").await?.code);
        Ok(())
    })
}
