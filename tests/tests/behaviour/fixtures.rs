//! Handlers, data and observers that are the same for every adapter.

use std::future::{Ready, ready};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use flate2::Compression;
use okwire::{Body, CallEvent, EventKind, Listener, Reason};
use okwire_testkit::{Exchange, Gate, Log, Peer, eventually};

/// A timeout that is meant to fire.
pub const SHORT: Duration = Duration::from_millis(150);
/// A timeout that is meant not to.
pub const LONG: Duration = Duration::from_secs(600);
pub const MIB: usize = 1 << 20;
pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Knows the names under `.test`, all of which are this machine, and asks nobody.
pub fn resolve(host: String) -> Ready<io::Result<Vec<IpAddr>>> {
    let addresses = host.ends_with(".test").then(|| vec![LOOPBACK]);
    ready(addresses.ok_or_else(|| io::Error::other("no such host")))
}

/// Answers with the request's path and query.
pub fn echo_target(exchange: &mut Exchange) {
    let target = exchange.target().to_owned();
    exchange.ok(target);
}

/// Answers with the request's body.
pub fn echo_body(exchange: &mut Exchange) {
    let body = exchange.read_to_end();
    exchange.ok(body);
}

/// Never answers `/silent`, never finishes the body of `/stalled`, and echoes any other target.
pub fn troubled(exchange: &mut Exchange) {
    match exchange.target() {
        "/silent" => {}
        "/stalled" => {
            exchange.start(200, &[]);
            exchange.write("start");
        }
        _ => return echo_target(exchange),
    }
    exchange.wait_for_hang_up();
}

/// As [`troubled`], and opens the gate when a handler is done.
pub fn noting_hang_up(gate: &Gate) -> impl Fn(&mut Exchange) + use<> {
    let gate = gate.clone();
    move |exchange| {
        troubled(exchange);
        gate.open();
    }
}

/// Echoes each target, those that start with `/held` only once the gate is open.
pub fn held_at(gate: &Gate) -> impl Fn(&mut Exchange) + use<> {
    let gate = gate.clone();
    move |exchange| {
        if exchange.target().starts_with("/held") {
            gate.wait();
        }
        echo_target(exchange);
    }
}

/// Answers `/STATUS?LOCATION` with that redirect, and echoes any other target.
pub fn redirecting(exchange: &mut Exchange) {
    let target = exchange.target()[1..].to_owned();
    match target.split_once('?').and_then(|(status, to)| Some((status.parse().ok()?, to))) {
        Some((status, location)) => exchange.reply(status, &[("location", location)], "moved"),
        None => echo_target(exchange),
    }
}

/// A script that answers every request on its connection with these bytes.
pub fn always<B: AsRef<[u8]>>(reply: B) -> impl Fn(&mut Peer) -> io::Result<()> {
    move |peer| {
        loop {
            peer.read_request()?;
            peer.send(&reply)?;
        }
    }
}

/// A script that answers one request with these bytes and closes.
pub fn then_close<B: AsRef<[u8]>>(reply: B) -> impl Fn(&mut Peer) -> io::Result<()> {
    move |peer| {
        peer.read_request()?;
        peer.send(&reply)
    }
}

/// Bytes whose period is prime, so that a lost, repeated or swapped buffer shows.
pub fn pattern(length: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..=250).collect();
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    bytes
}

pub fn gzip(data: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A body of unknown length that can be sent only once.
pub fn one_shot(parts: &'static [&'static str]) -> Body {
    Body::from_stream(futures::stream::iter(parts.iter().copied().map(io::Result::Ok)))
}

/// Opens its gate when it is dropped.
pub struct OpenOnDrop(pub Gate);

impl Drop for OpenOnDrop {
    fn drop(&mut self) {
        self.0.open();
    }
}

/// A listener that remembers what it hears.
#[derive(Clone, Default)]
pub struct Events {
    names: Log<&'static str>,
    retries: Log<(bool, Reason)>,
}

impl Listener for Events {
    fn on_event(&self, event: &CallEvent) {
        if let EventKind::RetryDecision { retry, reason } = event.kind {
            self.retries.push((retry, reason));
        }
        self.names.push(event.kind.name());
    }
}

impl Events {
    pub fn count(&self, name: &str) -> usize {
        self.names.entries().into_iter().filter(|heard| *heard == name).count()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        eventually(&format!("{name} is heard"), || self.count(name) > 0);
    }

    /// Waits for a call to end, then returns and forgets its events.
    #[track_caller]
    pub fn of_call(&self) -> Vec<&'static str> {
        eventually("the call ends", || self.count("callEnd") + self.count("callFailed") > 0);
        self.names.take(0)
    }

    pub fn retries(&self) -> Vec<(bool, Reason)> {
        self.retries.entries()
    }
}
