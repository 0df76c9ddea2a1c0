//! The usual choices, on tokio's current-thread runtime and with `TCP_NODELAY`.

use std::net::TcpStream;

use anyhow::{Context, Result, bail};
use futures::{FutureExt, SinkExt, StreamExt};
use reqwest::multipart::Form;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio_tungstenite::tungstenite::{self, Bytes, Message};

use crate::job::{Job, Sample, Work};

fn on_tokio(work: impl Future<Output = Result<Sample>>) -> Result<Sample> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

pub fn reqwest(job: &Job) -> Result<Sample> {
    let (client, url) = (reqwest::Client::builder().no_proxy().build()?, job.url());
    on_tokio(job.measure(async || {
        if let Work::Multipart { length } = job.work {
            let form = Form::new()
                .text("title", "lamp")
                .text("price", "12")
                .file("file", &job.file)
                .await?;
            client.post(&url).multipart(form).send().await?.error_for_status()?;
            return Ok(length);
        }
        let mut file = match job.work {
            Work::Download { .. } => {
                Some(BufWriter::with_capacity(1 << 20, tokio::fs::File::create(&job.file).await?))
            }
            _ => None,
        };
        let (mut response, mut count) = (client.get(&url).send().await?, 0);
        while let Some(chunk) = response.chunk().await? {
            count += chunk.len();
            if let Some(file) = &mut file {
                file.write_all(&chunk).await?;
            }
        }
        if let Some(file) = &mut file {
            file.flush().await?;
            file.get_ref().sync_data().await?;
        }
        Ok(count)
    }))
}

pub fn tokio_tungstenite(job: &Job) -> Result<Sample> {
    let Work::Echo { length, batch } = job.work else { bail!("it only echoes") };
    let payload = Bytes::from(vec![7; length]);
    on_tokio(async {
        let (mut socket, _) =
            tokio_tungstenite::connect_async_with_config(job.url(), None, true).await?;
        job.measure(async || {
            for _ in 0..batch {
                socket.feed(Message::Binary(payload.clone())).await?;
            }
            socket.flush().await?;
            let mut count = 0;
            for _ in 0..batch {
                count += socket.next().await.context("closed")??.len();
            }
            Ok(count)
        })
        .await
    })
}

pub fn tungstenite(job: &Job) -> Result<Sample> {
    let Work::Echo { length, batch } = job.work else { bail!("it only echoes") };
    let (stream, payload) = (TcpStream::connect(&job.address)?, Bytes::from(vec![7; length]));
    stream.set_nodelay(true)?;
    let (mut socket, _) = tungstenite::client(job.url(), stream)?;
    let measured = job.measure(async || {
        for _ in 0..batch {
            socket.write(Message::Binary(payload.clone()))?;
        }
        socket.flush()?;
        (0..batch).map(|_| Ok(socket.read()?.len())).sum()
    });
    measured.now_or_never().context("a blocking client does not wait")?
}
