//! The okwire HTTP client on async-std. It re-exports all of [`okwire`].
//!
//! ```no_run
//! # fn main() -> okwire::Result<()> { async_std::task::block_on(async {
//! let client = okwire_async_std::client()?;
//! println!("{}", client.get("https://example.com/").send().await?.text().await?);
//! # Ok(()) }) }
//! ```
//!
//! async-std itself is discontinued (RUSTSEC-2025-0052). No other okwire crate depends on it.

pub use okwire::*;
#[cfg(feature = "cache")]
pub use okwire_native::disk_cache;
pub use okwire_native::{mock, workers};

/// A client with the default settings.
pub fn client() -> Result<Client> {
    builder().build()
}

/// A builder for a client on async-std.
pub fn builder() -> Builder {
    okwire_native::builder_on(AsyncStd)
}

struct AsyncStd;

impl okwire_native::Runtime for AsyncStd {
    fn spawn(&self, task: driver::BoxFuture<'static, ()>) {
        async_std::task::spawn(task);
    }

    #[cfg(unix)]
    fn watch(
        &self,
        poller: std::os::fd::OwnedFd,
    ) -> std::io::Result<Box<dyn okwire_native::Watch>> {
        let poller = async_io::Async::new_nonblocking(poller)?;
        Ok(Box::new(move |cx: &mut std::task::Context<'_>| poller.poll_readable(cx)))
    }
}
