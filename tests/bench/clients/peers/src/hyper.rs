//! hyper with hyper-util's pool, on tokio.

use anyhow::Result;
use bench_measure::{Job, Meter, Reply, forever, lane};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;

use crate::{CONNECTION_WINDOW, STREAM_WINDOW, is_http2, on_tokio, tls_config};

pub fn run(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    if job.shape.tls {
        run_over(HttpsConnector::from((tcp, tls_config(job)?)), job, meter)
    } else {
        run_over(tcp, job, meter)
    }
}

fn run_over<C>(connector: C, job: &'static Job, meter: &'static Meter) -> Result<()>
where
    C: Connect + Clone + Send + Sync + 'static,
{
    let client = forever(
        Client::builder(TokioExecutor::new())
            .http2_only(is_http2(&job.shape))
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .build::<_, Full<Bytes>>(connector),
    );
    let urls = forever(job.urls::<http::Uri>()?);
    let (headers, body) = (forever(job.headers()), forever(job.body()));
    let call = move |host: usize| async move {
        let mut request = http::Request::new(Full::new(body.clone()));
        *request.method_mut() = job.method();
        *request.uri_mut() = urls[host].clone();
        *request.headers_mut() = headers.clone();
        let mut response = client.request(request).await?;
        let status = response.status().as_u16();
        let mut length = 0;
        if job.shape.streamed {
            while let Some(frame) = response.frame().await {
                length += frame?.data_ref().map_or(0, Bytes::len);
            }
        } else {
            length = response.collect().await?.to_bytes().len();
        }
        Ok(Reply { status, length })
    };
    on_tokio(job, || lane(meter, call))
}
