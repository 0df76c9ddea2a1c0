//! Peers for okwire's tests. They listen on loopback only, stop when dropped, and share no code
//! with the client.
//!
//! | To test | Take |
//! |---|---|
//! | Behaviour that is the same in every HTTP version | [`Server`] |
//! | Exact HTTP/1 bytes, stalls, resets and cut TLS | [`RawServer`] |
//! | A port that refuses or never answers | [`ClosedPort`], [`SilentPort`] |
//! | A real server | [`Nginx`], [`Rnacos`], or any other through [`Daemon`] |

mod certificates;
mod daemon;
mod exchange;
mod nginx;
mod ports;
mod raw;
mod rnacos;
mod server;
mod waiting;

pub use certificates::{Authority, Identity};
pub use daemon::{Daemon, Site, find_program, skip};
pub use exchange::{Exchange, Received};
pub use nginx::Nginx;
pub use ports::{ClosedPort, SilentPort};
pub use raw::{Peer, RawServer};
pub use rnacos::{Rnacos, RnacosNode};
pub use server::{Protocol, Server, Transport};
pub use waiting::{Gate, Log, PATIENCE, eventually};

/// The URL of `path` on a loopback server. It names the address, so nothing is looked up.
fn url(tls: bool, address: std::net::SocketAddr, path: &str) -> String {
    format!("{}://{address}{path}", if tls { "https" } else { "http" })
}
