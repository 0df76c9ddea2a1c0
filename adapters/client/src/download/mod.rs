//! Downloads to a file: makes the calls that a [`Download`] asks for, and writes their bodies.

mod draft;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use draft::Draft;
use futures::future::join;
use okwire_core::download::{Download, Verdict};
use okwire_core::message::Watcher;

use crate::driver::{Hub, Lane, Mode, unblock};
use crate::series::Series;
use crate::{
    Body, Client, Error, ErrorKind, HeaderMap, Request, RequestBuilder, Response, Result, Time,
};

/// How much is gathered for one write, while the one before it is under way.
const BATCH_BYTES: usize = 1 << 20;
/// Each chunk may pin a larger buffer that it was cut from.
const BATCH_CHUNKS: usize = 64;

/// A finished download.
#[derive(Debug)]
#[non_exhaustive]
pub struct Downloaded {
    /// The length of the file.
    pub length: u64,
    /// How many times it carried on from bytes that were there already.
    pub resumptions: u32,
    /// The headers of the last response.
    pub headers: HeaderMap,
}

impl<M: Mode> RequestBuilder<M> {
    /// Saves the body of a successful response as `path`, which appears or is replaced only when all of it is
    /// there. A transfer that breaks is resumed, and so is one that an earlier run left unfinished.
    ///
    /// ```no_run
    /// # async fn run(client: okwire::Client) -> okwire::Result<()> {
    /// let saved = client.get("https://example.com/disk.img").download("disk.img").await?;
    /// println!("{} bytes", saved.length);
    /// # Ok(()) }
    /// ```
    pub fn download(self, path: impl Into<PathBuf>) -> M::Done<'static, Downloaded> {
        let ((client, request), path) = (self.into_parts(), path.into());
        let disk = Disk { hub: client.hub().clone(), path, blocks: M::BLOCKS };
        M::finish(&client.hub().clone(), async move {
            Transfer::begin(client, disk, request?).await?.run().await
        })
    }
}

struct Transfer {
    client: Client,
    series: Series,
    disk: Disk,
    draft: Arc<Draft>,
    download: Download,
    watcher: Option<Arc<dyn Watcher>>,
    resumptions: u32,
}

/// Does the file work: on the executor, unless the caller has a thread to block.
struct Disk {
    hub: Arc<Hub>,
    path: PathBuf,
    blocks: bool,
}

impl Transfer {
    async fn begin(client: Client, disk: Disk, mut request: Request) -> Result<Self> {
        // The watcher hears of the whole file, not of each call's share.
        let (hub, watcher) = (client.hub(), request.options_mut().watchers.download.take());
        let series = Series::begin(hub, request.clone());
        let mut download =
            Download::new(hub.platform().now(), client.config(), request, hub.random())?;
        let (draft, record, length) = disk.run(Draft::open).await?;
        download.restore(&record, length);
        Ok(Self { client, series, disk, draft: Arc::new(draft), download, watcher, resumptions: 0 })
    }

    async fn run(mut self) -> Result<Downloaded> {
        let headers = loop {
            let wait = match self.series.send(&self.client, self.download.request(self.now())).await
            {
                Ok(mut response) => match self.take(&mut response).await? {
                    Some(wait) => wait,
                    None => break std::mem::take(response.headers_mut()),
                },
                Err(error) => self.download.handle_failure(self.now(), error)?,
            };
            self.series.pause(wait).await;
        };
        let Self { disk, draft, download, resumptions, .. } = self;
        disk.run(move |_| draft.publish()).await?;
        Ok(Downloaded { length: download.so_far().bytes, resumptions, headers })
    }

    /// Returns the wait before the next call, or `None` if the file is whole.
    async fn take(&mut self, response: &mut Response) -> Result<Option<Duration>> {
        let (draft, wall_time) = (self.draft.clone(), self.client.hub().platform().wall_time());
        match self.download.handle_head(self.now(), wall_time, response.head())? {
            Verdict::AskAgain(wait) => return Ok(Some(wait)),
            Verdict::Keep => return Ok(None),
            Verdict::Replace => {
                let record = self.download.record();
                self.disk.run(move |_| draft.restart(&record)).await?;
            }
            Verdict::Append(offset) => {
                self.resumptions += 1;
                self.disk.run(move |_| draft.cut(offset)).await?;
            }
        }
        if let Err(error) = self.copy(response.body_mut()).await? {
            return self.download.handle_failure(self.now(), error).map(Some);
        }
        let before = self.download.so_far();
        let wait = self.download.handle_end(self.now())?;
        if before != self.download.so_far() || before.total == Some(0) {
            report(&self.watcher, &self.download);
        }
        Ok(wait)
    }

    /// Writes all that arrives, and returns how the body ended.
    async fn copy(&mut self, body: &mut Body) -> Result<Result<()>> {
        let Self { disk, draft, download, watcher, .. } = self;
        let (mut batch, mut ending) = (Vec::new(), None);
        while ending.is_none() || !batch.is_empty() {
            let (draft, chunks) = (draft.clone(), std::mem::take(&mut batch));
            let write = async {
                if chunks.is_empty() {
                    Ok(())
                } else {
                    disk.run(move |_| draft.append(&chunks)).await
                }
            };
            let gather = async {
                while ending.is_none() && !is_full(&batch) {
                    match body.chunk().await {
                        Ok(Some(chunk)) => {
                            download.handle_data(chunk.len())?;
                            report(watcher, download);
                            batch.push(chunk);
                        }
                        other => ending = Some(other.map(drop)),
                    }
                }
                Ok(())
            };
            let (written, gathered) = join(write, gather).await;
            written.and(gathered)?;
        }
        Ok(ending.expect("the loop runs until there is one"))
    }

    fn now(&self) -> Time {
        self.client.hub().platform().now()
    }
}

impl Disk {
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = if self.blocks {
            work(&self.path)
        } else {
            let (executor, path) = (self.hub.platform().executor(), self.path.clone());
            unblock(&**executor, Lane::Io, move || work(&path)).await?
        };
        outcome.map_err(|error| {
            Error::new(ErrorKind::File, format!("cannot download to {}", self.path.display()))
                .caused_by(error)
        })
    }
}

fn is_full(batch: &[Bytes]) -> bool {
    batch.len() >= BATCH_CHUNKS || batch.iter().map(Bytes::len).sum::<usize>() >= BATCH_BYTES
}

fn report(watcher: &Option<Arc<dyn Watcher>>, download: &Download) {
    if let Some(watcher) = watcher {
        watcher(download.so_far());
    }
}
