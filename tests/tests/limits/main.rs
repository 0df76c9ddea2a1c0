//! Every stated limit, pushed far past or without end, under the default settings.
//!
//! Each test runs in a process of its own, whose memory and CPU time the kernel caps. CPU time,
//! unlike the clock, does not run faster on a loaded machine.
#![cfg(target_os = "linux")]

mod bodies;
mod calls;
mod heads;
mod http2;
mod lists;
mod stores;
mod streams;

use std::process::Command;
use std::{env, io, thread};

use okwire::{Bytes, Error, ErrorKind, Result};
use okwire_blocking::{Builder, Client};
use okwire_testkit::{Peer, RawServer};

/// Enough for a client, a server, their threads' stacks, and small buffers.
const LITTLE: usize = 64;
const CPU_SECONDS: u32 = 20;
const OK: &str = "HTTP/1.1 200 OK\r\n";

/// Runs the calling test again in a process that may have this many MiB, and there does `work`.
fn capped(mebibytes: usize, work: impl FnOnce()) {
    if env::var_os("OKWIRE_CAPPED").is_some() {
        return work();
    }
    let caps = format!("ulimit -d {} && ulimit -t {CPU_SECONDS} && ulimit -c 0", mebibytes << 10);
    let output = Command::new("sh")
        .args(["-c", &format!("{caps} && exec \"$@\""), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        // A backtrace takes more memory than the cap allows.
        .envs([("OKWIRE_CAPPED", "1"), ("RUST_BACKTRACE", "0")])
        .output()
        .unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(report.contains("1 passed"), "{} (SIGKILL is the CPU cap): {errors}", output.status);
}

fn builder() -> Builder {
    okwire_blocking::builder().direct()
}

fn client() -> Client {
    builder().build().unwrap()
}

/// Sends `unit` again and again, until the client hangs up.
fn flood(peer: &mut Peer, unit: &[u8]) -> io::Result<()> {
    let block = unit.repeat((64usize << 10).div_ceil(unit.len()));
    loop {
        peer.send(&block)?;
    }
}

/// Answers a request with `start`, and then `unit` without end.
fn endless(start: impl AsRef<[u8]>, unit: impl AsRef<[u8]>) -> RawServer {
    let (start, unit) = (start.as_ref().to_vec(), unit.as_ref().to_vec());
    RawServer::start(None, move |peer| {
        peer.read_request()?;
        peer.send(&start)?;
        flood(peer, &unit)
    })
}

/// Answers each request with what `reply` makes of its number on the connection.
fn answering<T: AsRef<[u8]>>(reply: impl Fn(usize) -> T + Send + Sync + 'static) -> RawServer {
    RawServer::start(None, move |peer| {
        (0..).try_for_each(|number| peer.read_request().and_then(|_| peer.send(reply(number))))
    })
}

/// A response with these header lines and this body.
fn reply(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} \r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

fn fetch(client: &Client, server: &RawServer) -> Result<Bytes> {
    client.get(server.url("/")).send()?.bytes()
}

/// The error is of this kind, and its text names the limit.
#[track_caller]
fn assert_refused<T>(outcome: Result<T, Error>, kind: ErrorKind, limit: &str) {
    let Err(error) = outcome else { panic!("it went past {limit}") };
    assert!(error.kind() == kind && error.to_string().contains(limit), "{error:?}");
}

#[test]
fn the_cap_on_memory_holds() {
    capped(LITTLE, || assert!(Vec::<u8>::new().try_reserve(LITTLE << 20).is_err()));
}
