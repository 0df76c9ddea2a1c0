//! Sockets, DNS, trust roots and threads for okwire.
//!
//! `okwire-smol`, `okwire-async-std` and `okwire-blocking` are thin layers over this crate. Use it
//! directly for any other runtime: [`builder`] works under any executor, and [`builder_on`] is faster
//! for a page of code.
//!
//! All of a client's sockets are in one edge-triggered poller. Any caller who waits may turn it, so a
//! response is read by the thread that wants it. A background thread turns it when no caller does:
//! for enqueued calls, for timers, and when the caller's thread is blocked.

mod alarm;
mod background;
mod bell;
mod blocking;
#[cfg(feature = "cache")]
mod disk;
mod dns;
mod line;
pub mod mock;
mod platform;
mod poller;
mod runtime;
mod sockets;
mod stream;
mod trust;
pub mod workers;

#[cfg(feature = "cache")]
pub use disk::disk_cache;
use okwire::driver::Mode;
use okwire::{Builder, Client, Result};
pub use runtime::{Runtime, Watch};
pub use trust::system_tls;

/// A client with the default settings, for any executor.
pub fn client() -> Result<Client> {
    builder().build()
}

/// A builder for a client that needs no runtime. Its own thread does the I/O for async callers, so
/// its futures work under any executor, tokio included.
pub fn builder() -> Builder {
    builder_in_mode()
}

/// The same as [`builder`], for a client whose methods wait in another way, such as by blocking.
pub fn builder_in_mode<M: Mode>() -> Builder<M> {
    Builder::new(|executor| platform::launch(None, executor))
}

/// A builder for a client whose I/O is done by its callers, on this runtime's threads.
pub fn builder_on(runtime: impl Runtime) -> Builder {
    Builder::new(|executor| platform::launch(Some(Box::new(runtime)), executor))
}
