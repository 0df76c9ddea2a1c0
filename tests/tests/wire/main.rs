//! The connection layer against real sockets: HTTP/2 servers, proxies and TLS that we did not write.

mod connections;
mod hpack;
mod http2;
mod proxies;
mod tls;
mod upgrade;

use std::net::{IpAddr, Ipv4Addr};

use okwire_blocking::{Builder, Client, Error};
use okwire_testkit::{Authority, Protocol, Transport};

const LOOPBACK: [IpAddr; 1] = [IpAddr::V4(Ipv4Addr::LOCALHOST)];
const HTTP1: Transport = Transport { protocol: Protocol::Http1, tls: false };
const HTTP1_TLS: Transport = Transport { tls: true, ..HTTP1 };
const HTTP2: Transport = Transport { protocol: Protocol::Http2, tls: false };
const HTTP2_TLS: Transport = Transport { tls: true, ..HTTP2 };

/// A builder that trusts the kit's servers, and finds every name on this machine.
fn builder() -> Builder {
    untrusting().add_root_certificate_pem(Authority::trusted().pem())
}

fn untrusting() -> Builder {
    okwire_blocking::builder().direct().resolver(|_| async { Ok(LOOPBACK.into()) })
}

#[track_caller]
fn text(client: &Client, url: impl AsRef<str>) -> String {
    client.get(url).send().unwrap().text().unwrap()
}

#[track_caller]
fn assert_mentions(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{words:?} is not in {error:?}");
}

/// Larger than any window at its start, and different throughout.
fn large() -> String {
    (0..500_000).map(|line| format!("{line}\n")).collect()
}
