//! Cookies, bodies and streams, against servers and parsers that we did not write.

mod codings;
mod cookie_rules;
mod cookies;
mod download;
mod event_stream;
mod memory;
mod multipart;
mod progress;
mod stopping;
mod websocket;
mod websocket_rules;

use std::net::SocketAddr;
use std::process::Command;

use okwire_blocking::{Builder, Client};
use okwire_testkit::{Authority, Daemon, Exchange, Server, Site, find_program};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

/// A builder that trusts the kit's servers.
fn builder() -> Builder {
    okwire_blocking::builder().add_root_certificate_pem(Authority::trusted().pem())
}

fn client() -> Client {
    builder().build().unwrap()
}

fn serve(handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
    Server::plain(handler)
}

/// Bytes that differ from place to place and still compress.
fn sample(length: usize, seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.u8(b'a'..b'q')).take(length).collect()
}

/// What the Node peer answers for these bytes.
fn digest(bytes: &[u8]) -> Value {
    let sha1: String = Sha1::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    json!({ "length": bytes.len(), "sha1": sha1 })
}

/// `peer/server.js`.
struct Node {
    _daemon: Daemon,
    address: SocketAddr,
}

impl Node {
    /// `None` if Node or the peer's packages are not installed.
    fn start() -> Option<Self> {
        let peer = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bodies/peer");
        // An absolute path is looked for as it is.
        find_program(&format!("{peer}/node_modules/ws/package.json"))?;
        let (mut command, mut site) = (Command::new(find_program("node")?), Site::default());
        let address = site.address();
        command.arg(format!("{peer}/server.js")).arg(address.port().to_string());
        Some(Self { _daemon: Daemon::start(site, &mut command), address })
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn ws(&self, path: &str) -> String {
        format!("ws://{}{path}", self.address)
    }

    /// Waits for a note that starts with this text, and returns it.
    #[track_caller]
    fn wait_for(&self, start: &str) -> String {
        let (client, mut found) = (client(), None);
        okwire_testkit::eventually(start, || {
            let notes: Vec<String> = client.get(self.url("/notes")).send().unwrap().json().unwrap();
            found = notes.into_iter().find(|note| note.starts_with(start));
            found.is_some()
        });
        found.unwrap()
    }
}
