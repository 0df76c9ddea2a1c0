//! reqwest on tokio, and on smol the way that smol's users run it: through async-compat.

use anyhow::Result;
use async_compat::Compat;
use bench_measure::{Job, Meter, Reply, forever, lane};
use bytes::Bytes;
use http::HeaderMap;

use crate::{CONNECTION_WINDOW, STREAM_WINDOW, is_http2, tls_config};

pub fn on_tokio(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let caller = forever(Caller::new(job)?);
    crate::on_tokio(job, || lane(meter, |host| caller.call(host)))
}

pub fn on_smol(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let caller = forever(Caller::new(job)?);
    bench_measure::on_smol(job, || Compat::new(lane(meter, |host| caller.call(host))))
}

struct Caller {
    job: &'static Job,
    client: reqwest::Client,
    urls: Vec<reqwest::Url>,
    headers: HeaderMap,
    body: Bytes,
}

impl Caller {
    fn new(job: &'static Job) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .no_proxy()
            .gzip(job.shape.gzip)
            // Another suite turns these features on for the whole workspace.
            .no_brotli()
            .no_zstd()
            .tls_backend_preconfigured(tls_config(job)?)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW);
        let builder = if is_http2(&job.shape) {
            builder.http2_prior_knowledge()
        } else {
            builder.http1_only()
        };
        let client = builder.build()?;
        Ok(Self { job, client, urls: job.urls()?, headers: job.headers(), body: job.body() })
    }

    async fn call(&self, host: usize) -> Result<Reply> {
        let mut request = reqwest::Request::new(self.job.method(), self.urls[host].clone());
        *request.headers_mut() = self.headers.clone();
        if !self.body.is_empty() {
            *request.body_mut() = Some(self.body.clone().into());
        }
        let mut response = self.client.execute(request).await?;
        let status = response.status().as_u16();
        let mut length = 0;
        if self.job.shape.streamed {
            while let Some(chunk) = response.chunk().await? {
                length += chunk.len();
            }
        } else {
            length = response.bytes().await?.len();
        }
        Ok(Reply { status, length })
    }
}
