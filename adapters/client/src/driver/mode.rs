//! Whether a client's methods return futures or block.

use std::sync::Arc;

use super::{BoxFuture, Hub};
use crate::{Client, MaybeSend, Response, ResponseFuture, Result};

/// Lets one `Client`, `Call` and `RequestBuilder` serve async and blocking programs.
pub trait Mode: 'static {
    /// What `send` and `execute` return.
    type Sent;
    /// What a callback is given.
    type Response;
    /// What waiting for the client returns.
    type Wait;
    /// What any other operation that waits returns: a future of a `Result<T>`, or that result.
    type Done<'a, T: 'a>;

    /// Whether `execute` has a thread waiting for it, and so does not queue.
    const BLOCKS: bool;

    /// Hands a call to the caller.
    fn send(call: ResponseFuture) -> Self::Sent;

    /// Hands a response to a callback.
    fn response(client: Client, response: Response) -> Self::Response;

    /// Hands a wait to the caller.
    fn wait(client: &Client, until: BoxFuture<'static, ()>) -> Self::Wait;

    /// Hands an operation to the caller.
    fn finish<'a, T: 'a>(
        hub: &Arc<Hub>,
        work: impl Future<Output = Result<T>> + MaybeSend + 'a,
    ) -> Self::Done<'a, T>;
}

/// A mode that blocks. Its streams are iterators.
pub trait Blocks: Mode {}

/// The mode in which methods return futures.
pub enum Async {}

impl Mode for Async {
    type Sent = ResponseFuture;
    type Response = Response;
    type Wait = BoxFuture<'static, ()>;
    type Done<'a, T: 'a> = BoxFuture<'a, Result<T>>;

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

    fn finish<'a, T: 'a>(
        _: &Arc<Hub>,
        work: impl Future<Output = Result<T>> + MaybeSend + 'a,
    ) -> Self::Done<'a, T> {
        Box::pin(work)
    }
}
