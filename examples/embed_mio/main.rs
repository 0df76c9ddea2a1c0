//! The bare core in a `mio` loop, with no runtime and no thread:
//! `cargo run --example embed_mio -- URL [ROOTS.pem]`
//!
//! Redirects, retries, decoding, timeouts, TLS and the pool are all in the engine.

mod event_loop;

use std::io::Write;
use std::task::Poll;

use anyhow::{Context, Result};
use event_loop::EventLoop;
use okwire_core::message::Part;
use okwire_core::wire::{TlsConfig, WireSettings};
use okwire_core::{Config, Event, Request, Settings};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let url = arguments.next().context("usage: embed_mio URL [ROOTS.pem]")?;
    let tls = match arguments.next() {
        Some(file) => TlsConfig::with_roots(TlsConfig::parse_certificates(&std::fs::read(file)?)?)?,
        None => okwire_native::system_tls(&[])?,
    };
    let mut settings = Settings::default();
    settings.wire = WireSettings::with_tls(tls).into();

    let mut host = EventLoop::new()?;
    host.engine.start(host.now, &Config::new(settings), Request::get(&url)?);
    let mut response = loop {
        if let Event::Outcome(_, outcome) = host.next_event()? {
            break outcome?;
        }
    };
    println!("{}", response.status());
    loop {
        match host.engine.read(host.now, response.body_mut())? {
            Poll::Ready(Part::Data(data)) => std::io::stdout().write_all(&data)?,
            Poll::Ready(Part::End(_)) => return Ok(()),
            Poll::Pending => while !matches!(host.next_event()?, Event::Readable(_)) {},
        }
    }
}
