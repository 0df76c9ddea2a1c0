//! Nacos over HTTP: its requests, replies, signing, login and watch loop.
//!
//! A [`Profile`] says where the servers are and who is asking, and becomes a [`Protocol`]. That makes
//! the requests, and sets a client up with the `login` and `sign` stages over a sticky cluster.
//! `config` and `naming` are the two APIs. An [`Errand`] is one operation over them and the files,
//! and [`Watch`] decides what a watcher does next.

mod config;
mod errand;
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
pub use errand::{Errand, Host, Purpose};
pub use key::Key;
pub use profile::{Dialect, Profile};
pub use protocol::{Protocol, Servers};
pub use reply::Reply;
pub use watch::Watch;

use md5::{Digest, Md5};

/// The port of a server that is listed without one.
pub const DEFAULT_PORT: u16 = 8848;
/// The group of a config or service that is given none.
pub const DEFAULT_GROUP: &str = "DEFAULT_GROUP";

fn md5_hex(text: &str) -> String {
    format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()))
}
