//! okwire, with its default settings.

use anyhow::{Context, Result};
use futures::{FutureExt, SinkExt};
use okwire_smol::{Bytes, Message, Multipart};

use crate::job::{Job, Sample, Work};

fn form(job: &Job) -> Multipart {
    Multipart::new().text("title", "lamp").text("price", "12").file("file", &job.file)
}

pub fn on_smol(job: &Job) -> Result<Sample> {
    let (client, url) = (okwire_smol::client()?, job.url());
    smol::block_on(async {
        match job.work {
            Work::Decode { .. } => {
                job.measure(async || {
                    let (mut response, mut count) = (client.get(&url).send().await?, 0);
                    while let Some(chunk) = response.chunk().await? {
                        count += chunk.len();
                    }
                    Ok(count)
                })
                .await
            }
            Work::Multipart { length } => {
                job.measure(async || {
                    client.post(&url).multipart(form(job)).send().await?.error_for_status()?;
                    Ok(length)
                })
                .await
            }
            Work::Download { .. } => {
                job.measure(
                    async || Ok(client.get(&url).download(&job.file).await?.length as usize),
                )
                .await
            }
            Work::Echo { length, batch } => {
                let (mut socket, payload) =
                    (client.get(&url).websocket().await?, Bytes::from(vec![7; length]));
                job.measure(async || {
                    for _ in 0..batch {
                        socket.feed(Message::Binary(payload.clone())).await?;
                    }
                    socket.flush().await?;
                    let mut count = 0;
                    for _ in 0..batch {
                        count += socket.recv().await?.context("closed")?.as_bytes().len();
                    }
                    Ok(count)
                })
                .await
            }
        }
    })
}

pub fn blocking(job: &Job) -> Result<Sample> {
    let (client, url) = (okwire_blocking::client()?, job.url());
    let mut socket =
        matches!(job.work, Work::Echo { .. }).then(|| client.get(&url).websocket()).transpose()?;
    let payload = Bytes::from(if let Work::Echo { length, .. } = job.work {
        vec![7; length]
    } else {
        Vec::new()
    });
    let measured = job.measure(async || match job.work {
        Work::Decode { .. } => {
            let mut response = client.get(&url).send()?;
            std::iter::from_fn(|| response.chunk().transpose()).map(|chunk| Ok(chunk?.len())).sum()
        }
        Work::Multipart { length } => {
            client.post(&url).multipart(form(job)).send()?.error_for_status()?;
            Ok(length)
        }
        Work::Download { .. } => Ok(client.get(&url).download(&job.file)?.length as usize),
        Work::Echo { batch, .. } => {
            let socket = socket.as_mut().context("no socket")?;
            socket.send_batch(std::iter::repeat_n(payload.clone(), batch))?;
            socket.take(batch).map(|message| Ok(message?.as_bytes().len())).sum()
        }
    });
    measured.now_or_never().context("a blocking client does not wait")?
}
