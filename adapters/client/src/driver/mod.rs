//! What an adapter implements and calls. Programs that only make requests need none of this.
//!
//! A [`Hub`] holds one engine behind a lock. Whoever has an input takes the lock, feeds it in, and
//! sorts the events that come out; wake-ups, listeners and all other user code run after the lock is
//! released. A [`Platform`] gives the hub its clock, its threads and its I/O.

mod chores;
mod executor;
pub(crate) mod hooks;
mod hub;
mod idle;
mod mode;
mod notices;
#[cfg(feature = "websocket")]
pub(crate) mod outlet;
pub(crate) mod scope;
mod spares;
mod state;
pub(crate) mod tasks;
mod waits;

use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

pub use executor::{Executor, Job, Lane, Reservation, unblock};
pub use hub::Hub;
pub use mode::{Async, Blocks, Mode};
use okwire_core::Time;
use okwire_core::exchange::Transport;
pub use okwire_core::portable::BoxFuture;
use okwire_core::portable::{MaybeSend, MaybeSync};
pub use scope::after_unlock;
pub(crate) use state::{Mailbox, State, Topic};
pub use waits::Waits;

#[cfg(feature = "wire")]
pub use crate::builder::resolve_with;

/// A transport that a hub can own, and that its platform can get back by its type.
pub trait Carrier: Transport + Any + MaybeSend {}

impl<T: Transport + Any + MaybeSend> Carrier for T {}

/// The world outside the engine.
pub trait Platform: MaybeSend + MaybeSync + 'static {
    /// The monotonic time.
    fn now(&self) -> Time;

    /// The time since the Unix epoch.
    fn wall_time(&self) -> Duration;

    /// Runs a future in the background.
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// Where blocking work and callbacks run.
    fn executor(&self) -> &Arc<dyn Executor>;

    /// Asks for a [`Hub::drive`] at this time, in place of any asked for before. The hub is locked.
    fn schedule(&self, at: Option<Time>);

    /// A caller is waiting and can lend its thread: do any I/O that is known to be ready.
    fn assist(&self, _hub: &Arc<Hub>) {}

    /// Blocks the thread until `poll` is ready, doing the hub's I/O meanwhile. A platform that
    /// cannot block returns at once.
    fn block_on(&self, _hub: &Arc<Hub>, _poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>) {}

    /// The hub's connections, if the platform can see them.
    fn connections(&self, _hub: &Arc<Hub>) -> Option<crate::ConnectionCounts> {
        None
    }

    /// A variable of the process's environment.
    #[cfg(feature = "wire")]
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// The system's roots, so that a pin can name one.
    #[cfg(feature = "wire")]
    fn system_roots(&self) -> Vec<okwire_core::wire::rustls::pki_types::CertificateDer<'static>> {
        Vec::new()
    }

    /// A verifier that trusts the system's roots and these.
    #[cfg(feature = "wire")]
    fn verifier(
        &self,
        _extra_roots: &[okwire_core::wire::rustls::pki_types::CertificateDer<'static>],
    ) -> crate::Result<Arc<dyn okwire_core::wire::rustls::client::danger::ServerCertVerifier>> {
        Err(crate::Error::new(crate::ErrorKind::Tls, "this platform has no trust roots"))
    }
}
