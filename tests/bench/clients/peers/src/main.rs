//! The clients that okwire is compared with, each with its best settings.

mod floor;
mod hyper;
mod reqwest;
mod ureq;

use std::sync::Arc;

use anyhow::Result;
use bench_measure::{Client, Job, Protocol, Shape};
use rustls::pki_types::{CertificateDer, pem::PemObject};

const CLIENTS: &[Client] = &[
    Client { name: "floor", supports: floor::supports, run: floor::run },
    // hyper does not decode bodies.
    Client { name: "hyper", supports: |shape| !shape.gzip, run: hyper::run },
    Client { name: "reqwest/tokio", supports: |_| true, run: reqwest::on_tokio },
    Client { name: "reqwest/smol", supports: |_| true, run: reqwest::on_smol },
    Client { name: "ureq", supports: ureq::supports, run: ureq::run },
];

/// HTTP/2 receive windows that never make the server wait on loopback.
/// Frames stay at 16 KiB: larger ones cost hyper more.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 1 << 30;

fn main() -> Result<()> {
    bench_measure::main(CLIENTS)
}

/// rustls on aws-lc-rs, trusting the job's authority and offering only the job's protocol.
fn tls_config(job: &Job) -> Result<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(&job.root_certificate)?)?;
    let mut config = rustls::ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![if is_http2(&job.shape) { "h2" } else { "http/1.1" }.into()];
    Ok(config)
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

fn is_http2(shape: &Shape) -> bool {
    shape.protocol == Protocol::Http2
}

/// Spawns each lane as a task. One thread gets the current-thread runtime, tokio's cheapest.
fn on_tokio<F>(job: &Job, lane: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let runtime = match job.shape.threads {
        1 => tokio::runtime::Builder::new_current_thread().enable_all().build(),
        n => tokio::runtime::Builder::new_multi_thread().worker_threads(n).enable_all().build(),
    }?;
    for _ in 0..job.shape.in_flight {
        runtime.spawn(lane());
    }
    runtime.block_on(std::future::pending())
}
