//! The okwire HTTP client on smol. It re-exports all of [`okwire`].
//!
//! ```no_run
//! # fn main() -> okwire::Result<()> { smol::block_on(async {
//! let client = okwire_smol::client()?;
//! println!("{}", client.get("https://example.com/").send().await?.text().await?);
//! # Ok(()) }) }
//! ```

pub use okwire::*;
#[cfg(feature = "cache")]
pub use okwire_native::disk_cache;
pub use okwire_native::{mock, workers};

/// A client with the default settings.
pub fn client() -> Result<Client> {
    builder().build()
}

/// A builder for a client on smol.
pub fn builder() -> Builder {
    okwire_native::builder_on(Smol)
}

struct Smol;

impl okwire_native::Runtime for Smol {
    fn spawn(&self, task: driver::BoxFuture<'static, ()>) {
        smol::spawn(task).detach();
    }

    #[cfg(unix)]
    fn watch(
        &self,
        poller: std::os::fd::OwnedFd,
    ) -> std::io::Result<Box<dyn okwire_native::Watch>> {
        let poller = smol::Async::new_nonblocking(poller)?;
        Ok(Box::new(move |cx: &mut std::task::Context<'_>| poller.poll_readable(cx)))
    }
}
