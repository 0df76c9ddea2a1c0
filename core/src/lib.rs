//! The sans-IO core of okwire: every decision of an HTTP client as a pure state machine.
//!
//! It touches no socket, file, thread or clock. Time and a random seed are inputs, so the same
//! inputs give the same outputs. Most programs use it through an adapter such as `okwire-smol`; to
//! drive it from your own event loop, start at [`Engine`].
//!
//! A request passes through the modules in this order:
//!
//! | Module | Its part |
//! |---|---|
//! | [`engine`] | Takes calls in; hands events out |
//! | [`dispatcher`] | Decides which calls may run now |
//! | [`pipeline`] | Interceptors, redirects, authentication, decoding, cache, retry and failover |
//! | [`cluster`] | Knows the servers that failover chooses from |
//! | [`exchange`] | The narrow interface to whatever carries one request |
//! | `wire` | Carries it natively: pool, routes, TLS, HTTP |
//! | `fetch` | Carries it in a browser, in place of `wire` |
//!
//! `download`, `event_stream`, `websocket` and `nacos` stand above the engine: each says which calls
//! to make and what their answers mean. [`workers`] holds the rules of the worker pool, and [`mock`] is
//! a scripted transport for tests.

#![forbid(unsafe_code)]
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

mod attempts;
pub mod cluster;
mod config;
#[cfg(feature = "cookies")]
pub mod cookies;
pub mod dispatcher;
#[cfg(feature = "download")]
pub mod download;
pub mod engine;
mod error;
#[cfg(feature = "event-stream")]
pub mod event_stream;
pub mod exchange;
mod features;
#[cfg(not(feature = "wire"))]
pub mod fetch;
pub mod listener;
pub mod message;
pub mod mock;
#[cfg(feature = "nacos")]
pub mod nacos;
pub mod pipeline;
pub mod portable;
mod time;
mod util;
#[cfg(feature = "websocket")]
pub mod websocket;
#[cfg(feature = "wire")]
pub mod wire;
pub mod workers;

pub use attempts::Attempt;
pub use config::{Config, Settings, Timeouts};
pub use engine::{AttemptId, CallId, Engine, Event};
pub use error::{Error, ErrorKind, PeerError, Progress, Timer};
pub use http;
pub use message::{Body, Request, Response, Url};
pub use time::Time;
