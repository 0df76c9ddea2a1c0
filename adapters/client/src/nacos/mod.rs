//! A Nacos client: an [`Agent`] with failover, signing and login, and on it [`Configs`].
//!
//! ```no_run
//! # async fn run(client: okwire::Client) -> okwire::Result<()> {
//! use futures::StreamExt;
//! use okwire::nacos::{Agent, Profile};
//!
//! let configs = Agent::new(&client, Profile::servers("a:8848,b:8848").namespace("dev"))?.configs();
//! configs.publish("app.toml", "threads = 4").await?;
//! let mut changes = configs.watch("app.toml");
//! while let Some(value) = changes.next().await {
//!     println!("{:?}", value?.map(|value| value.content));
//! }
//! # Ok(()) }
//! ```
//!
//! The core makes the requests, reads the replies and decides what follows. This module sends them
//! and keeps the files.

mod agent;
mod configs;
mod files;
mod link;
mod watch;

pub use agent::Agent;
pub use configs::{Cas, Configs};
pub use okwire_core::nacos::{Dialect, Key, Profile, Source, Value};
pub use watch::Changes;
