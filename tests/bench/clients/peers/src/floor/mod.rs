//! The least that any client must do: `mio`, a canned request, one write and one read.
//!
//! The floor looks at a reply only to find its status and its end, and keeps none of it. What it
//! costs is the kernel's share and, over TLS, that of rustls.

mod http1;
mod http2;
mod socket;

use anyhow::Result;
use bench_measure::{Job, Meter, Shape};

use crate::is_http2;

pub fn supports(shape: &Shape) -> bool {
    let needs_flow_control = is_http2(shape) && shape.upload > 0;
    shape.threads == 1 && !shape.gzip && !needs_flow_control
}

pub fn run(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let network = socket::Network::new(job)?;
    if is_http2(&job.shape) {
        http2::run(job, meter, network)
    } else {
        http1::run(job, meter, network)
    }
}
