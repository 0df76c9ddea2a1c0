//! Nacos over HTTP: its requests, replies, signing, login and watch loop.
//!
//! A [`Profile`] says where the servers are and who is asking, and becomes a [`Protocol`]. That makes
//! the requests, and sets a client up with the `login` and `sign` stages over a sticky cluster.
//! `config` and `naming` are the two APIs, and [`Watch`] decides what a watcher does next.

mod config;
mod key;
mod login;
mod naming;
mod profile;
mod protocol;
mod reading;
mod reply;
mod sign;
mod watch;

pub use config::{Change, Source, Value};
pub use key::Key;
pub use profile::{Dialect, Profile};
pub use protocol::{Protocol, Servers};
pub use reply::Reply;
pub use watch::{Ask, Turn, Watch};

use std::time::Duration;

use md5::{Digest, Md5};

/// The port of a server that is listed without one.
pub const DEFAULT_PORT: u16 = 8848;
/// The group of a config or service that is given none.
pub const DEFAULT_GROUP: &str = "DEFAULT_GROUP";
/// How long a node that has just started, or has just taken a write, may serve an old state.
pub const LAG: Duration = Duration::from_secs(1);

fn md5_hex(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}
