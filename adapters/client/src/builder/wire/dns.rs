//! How a client finds a host's addresses.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use okwire_core::message::Nesting;
use okwire_core::portable::AnyValue;

use crate::Builder;
use crate::driver::tasks::guarded;
use crate::driver::{BoxFuture, Mode};

/// Finds a host's addresses. Any closure from a `String` to a future is one.
pub trait Resolver: Send + Sync + 'static {
    /// The addresses of `host`, which is a name in lower-case ASCII.
    fn resolve(&self, host: String) -> impl Future<Output = io::Result<Vec<IpAddr>>> + Send;
}

impl<F, R> Resolver for F
where
    F: Fn(String) -> R + Send + Sync + 'static,
    R: Future<Output = io::Result<Vec<IpAddr>>> + Send,
{
    fn resolve(&self, host: String) -> impl Future<Output = io::Result<Vec<IpAddr>>> + Send {
        self(host)
    }
}

type Erased = Box<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

impl<M: Mode> Builder<M> {
    /// Resolves names with this instead of the system's resolver.
    pub fn resolver(self, resolver: impl Resolver) -> Self {
        let resolver = Arc::new(resolver);
        let erased: Erased = Box::new(move |host| {
            let resolver = resolver.clone();
            Box::pin(async move { resolver.resolve(host).await })
        });
        self.wire(|wire| wire.resolver = Some(Arc::new(erased)))
    }

    /// Gives `host` or `host:port` these addresses, with no lookup. `Host`, SNI and the certificate's
    /// check still use the name.
    pub fn resolve(self, host: &str, addresses: impl IntoIterator<Item = IpAddr>) -> Self {
        self.try_wire(|wire| wire.add_override(host, addresses.into_iter().collect()))
    }
}

/// Runs the resolver that an `Action::Resolve` names.
pub fn resolve_with(
    resolver: &AnyValue,
    host: String,
) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    let lookup =
        resolver.downcast_ref::<Erased>().expect("it was made by `Builder::resolver`")(host);
    // Its own calls are nested, or they could queue behind the calls that wait for it.
    Box::pin(async {
        guarded("the resolver", Some(Nesting::default()), async { Ok(lookup.await) }).await?
    })
}
