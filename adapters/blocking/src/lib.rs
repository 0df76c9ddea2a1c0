//! The okwire HTTP client for plain threads. It needs no runtime: the calling thread does the I/O.
//!
//! ```no_run
//! # fn main() -> okwire::Result<()> {
//! let client = okwire_blocking::client()?;
//! println!("{}", client.get("https://example.com/").send()?.text()?);
//! # Ok(()) }
//! ```
//!
//! It re-exports all of [`okwire`], with blocking forms of the types that wait. As in OkHttp, `send`
//! and `execute` count against the dispatcher's limits but do not queue; `enqueue` does.

mod hooks;
mod response;

use std::sync::Arc;

pub use hooks::{Chain, Challenge, authenticator, interceptor};
use okwire::driver::{Blocks, BoxFuture, Hub, Mode};
pub use okwire::*;
#[cfg(feature = "cache")]
pub use okwire_native::disk_cache;
pub use okwire_native::{mock, workers};
pub use response::Response;

/// A client whose methods block.
pub type Client = okwire::Client<Blocking>;
/// A blocking client in the making.
pub type Builder = okwire::Builder<Blocking>;
/// A blocking request in the making.
pub type RequestBuilder = okwire::RequestBuilder<Blocking>;
/// A call whose `execute` blocks.
pub type Call = okwire::Call<Blocking>;
/// The events of a server, as an `Iterator`.
#[cfg(feature = "event-stream")]
pub type EventStream = okwire::EventStream<Blocking>;
/// A WebSocket whose methods block.
#[cfg(feature = "websocket")]
pub type WebSocket = okwire::WebSocket<Blocking>;
/// Sends on a [`WebSocket`] from another thread.
#[cfg(feature = "websocket")]
pub type WebSocketSender = okwire::WebSocketSender<Blocking>;

/// A Nacos client whose methods block: see [`okwire::nacos`].
#[cfg(feature = "nacos")]
pub mod nacos {
    pub use okwire::nacos::*;

    /// Sends requests to a Nacos cluster.
    pub type Agent = okwire::nacos::Agent<crate::Blocking>;
    /// The configs of one namespace.
    pub type Configs = okwire::nacos::Configs<crate::Blocking>;
    /// A config's value and then its changes, as an `Iterator`.
    pub type Changes = okwire::nacos::Changes<crate::Blocking>;
}

/// A client with the default settings.
pub fn client() -> Result<Client> {
    builder().build()
}

/// A builder for a blocking client.
pub fn builder() -> Builder {
    okwire_native::builder_in_mode()
}

/// The mode in which methods block.
pub enum Blocking {}

impl Mode for Blocking {
    type Sent = Result<Response>;
    type Response = Response;
    type Wait = Result<()>;
    type Done<'a, T: 'a> = Result<T>;

    const BLOCKS: bool = true;

    fn send(call: ResponseFuture) -> Result<Response> {
        let client = call.client().clone();
        let response = client.hub().block_on(call)??;
        Ok(Self::response(client, response))
    }

    fn response(client: okwire::Client, response: okwire::Response) -> Response {
        Response { client: Some(client), inner: response }
    }

    fn wait(client: &okwire::Client, until: BoxFuture<'static, ()>) -> Result<()> {
        client.hub().block_on(until)
    }

    fn finish<'a, T: 'a>(
        hub: &Arc<Hub>,
        work: impl Future<Output = Result<T>> + Send + 'a,
    ) -> Result<T> {
        hub.block_on(work)?
    }
}

impl Blocks for Blocking {}
