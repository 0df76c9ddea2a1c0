//! ureq: one agent, and a thread for each call in flight.

use anyhow::Result;
use bench_measure::{Job, Meter, Reply, Shape, drain, on_threads};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub fn supports(shape: &Shape) -> bool {
    !crate::is_http2(shape) && shape.suits_threads()
}

pub fn run(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let root = Certificate::from_pem(&std::fs::read(&job.root_certificate)?)?;
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crate::provider())
        .root_certs(RootCerts::new_with_certs(&[root]))
        .build();
    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .tls_config(tls)
        .max_idle_connections(job.shape.in_flight * job.shape.hosts)
        .max_idle_connections_per_host(job.shape.in_flight)
        .build()
        .new_agent();
    let (urls, headers, body) = (job.urls::<http::Uri>()?, job.headers(), job.body());
    on_threads(job, meter, |host| {
        let mut request = http::Request::new(());
        *request.method_mut() = job.method();
        *request.uri_mut() = urls[host].clone();
        *request.headers_mut() = headers.clone();
        let mut response = if body.is_empty() {
            agent.run(request)
        } else {
            agent.run(request.map(|()| &body[..]))
        }?;
        let length = if job.shape.streamed {
            drain(response.body_mut().as_reader())?
        } else {
            response.body_mut().read_to_vec()?.len()
        };
        Ok(Reply { status: response.status().as_u16(), length })
    })
}
