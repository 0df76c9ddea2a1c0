//! Whether a client's methods return futures or block.

use super::BoxFuture;
use crate::{Client, Response, ResponseFuture};

/// Lets one `Client`, `Call` and `RequestBuilder` serve async and blocking programs.
pub trait Mode: 'static {
    /// What `send` and `execute` return.
    type Sent;
    /// What a callback is given.
    type Response;
    /// What waiting for the client returns.
    type Wait;

    /// Whether `execute` has a thread waiting for it, and so does not queue.
    const BLOCKS: bool;

    /// Hands a call to the caller.
    fn send(call: ResponseFuture) -> Self::Sent;

    /// Hands a response to a callback.
    fn response(client: Client, response: Response) -> Self::Response;

    /// Hands a wait to the caller.
    fn wait(client: &Client, until: BoxFuture<'static, ()>) -> Self::Wait;
}

/// The mode in which methods return futures.
pub enum Async {}

impl Mode for Async {
    type Sent = ResponseFuture;
    type Response = Response;
    type Wait = BoxFuture<'static, ()>;

    const BLOCKS: bool = false;

    fn send(call: ResponseFuture) -> ResponseFuture {
        call
    }

    fn response(_: Client, response: Response) -> Response {
        response
    }

    fn wait(_: &Client, until: Self::Wait) -> Self::Wait {
        until
    }
}
