//! All that okwire asks of an async runtime.

use std::io;
use std::task::{Context, Poll};

use okwire::driver::BoxFuture;

/// An async runtime. It is asked for no timer: the poller keeps the time.
pub trait Runtime: Send + Sync + 'static {
    /// Runs a future in the background: a streamed upload, a token refresh, an enqueued call's
    /// interceptor.
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// Registers the client's poller, the one descriptor that stands for all its sockets.
    #[cfg(unix)]
    fn watch(&self, poller: std::os::fd::OwnedFd) -> io::Result<Box<dyn Watch>>;
}

/// A descriptor in a runtime's reactor.
pub trait Watch: Send + Sync + 'static {
    /// Ready once the descriptor has become readable. The call after that waits anew.
    fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;
}

impl<F: Fn(&mut Context<'_>) -> Poll<io::Result<()>> + Send + Sync + 'static> Watch for F {
    fn poll_readable(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self(cx)
    }
}
