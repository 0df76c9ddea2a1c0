//! An HTTP client with a dispatcher, interceptors and failover, for any runtime.
//!
//! This crate is the API. A [`Client`] comes from an adapter: `okwire-smol`, `okwire-async-std`,
//! `okwire-blocking`, or `okwire-native` for any other runtime.
//!
//! ```no_run
//! # async fn run(client: okwire::Client) -> okwire::Result<()> {
//! let response = client.get("https://example.com/").bearer_auth("token").send().await?;
//! println!("{}", response.error_for_status()?.text().await?);
//! # Ok(()) }
//! ```

#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

/// A `Debug` that shows the type's name alone, for handles and for what may hold a secret.
macro_rules! opaque_debug {
    ($($name:ident $(<$mode:ident>)?),+) => {$(
        impl$(<$mode>)? std::fmt::Debug for $name$(<$mode>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

mod authenticator;
mod body;
mod builder;
#[cfg(feature = "cache")]
pub mod cache;
mod call;
mod client;
#[cfg(feature = "wire")]
mod connections;
#[cfg(feature = "cookies")]
mod cookies;
mod discovery;
#[cfg(feature = "download")]
mod download;
pub mod driver;
#[cfg(any(feature = "multipart", feature = "websocket"))]
mod entropy;
#[cfg(feature = "event-stream")]
mod event_stream;
#[cfg(any(feature = "cookies", feature = "download", feature = "nacos"))]
mod files;
mod interceptor;
#[cfg(feature = "nacos")]
pub mod nacos;
pub mod observe;
mod request;
mod response;
#[cfg(any(feature = "download", feature = "event-stream", feature = "nacos"))]
mod series;
mod sleep;
mod stats;
#[cfg(feature = "wire")]
mod upgrade;
#[cfg(feature = "websocket")]
mod websocket;

pub use authenticator::{Authenticator, Challenge, Credentials};
pub use body::Body;
#[cfg(feature = "compress")]
pub use body::compress::Compression;
#[cfg(feature = "multipart")]
pub use body::multipart::{Multipart, Part};
#[cfg(feature = "progress")]
pub use body::progress::Transferred;
pub use builder::Builder;
#[cfg(feature = "wire")]
pub use builder::Resolver;
pub use bytes::Bytes;
pub use call::{Call, Canceller, ResponseFuture};
pub use client::Client;
#[cfg(feature = "cookies")]
pub use cookies::{Cookie, CookieJar, CookieStore};
pub use discovery::Discovery;
#[cfg(feature = "download")]
pub use download::Downloaded;
#[cfg(feature = "event-stream")]
pub use event_stream::{EventStream, EventStreamOptions, ServerEvent};
pub use http::{self, HeaderMap, Method, StatusCode, Version, header};
pub use interceptor::{Chain, Interceptor};
pub use okwire_core::cluster::{Cluster, Hedging, ServerHealth, ServerList, ServerState, Strategy};
pub use okwire_core::dispatcher::{Counts, Limits, Priority, RateLimit};
pub use okwire_core::listener::{CallEvent, EventKind, Listener};
pub use okwire_core::message::headers::is_secret;
pub use okwire_core::message::{Connection, IntoUrl, Options, RequestBody, Timings};
pub use okwire_core::pipeline::{self, Reason, RetryPolicy};
pub use okwire_core::portable::{MaybeSend, MaybeSync};
#[cfg(feature = "wire")]
pub use okwire_core::wire::{Handshake, Pins, Proxy, ProxySelector, rustls};
pub use okwire_core::{
    Attempt, AttemptId, CallId, Error, ErrorKind, PeerError, Progress, Request, Time, Timeouts,
    Timer, Url,
};
pub use request::{IntoRequest, RequestBuilder};
pub use response::Response;
pub use stats::{ConnectionCounts, Stats};
#[cfg(feature = "websocket")]
pub use websocket::{Close, Message, WebSocket, WebSocketOptions, WebSocketSender};

/// The result of anything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
