//! The builder's settings for connections, which a browser keeps for itself. A derived client that
//! changes any of them shares no connection with its parent.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use okwire_core::Settings;
use okwire_core::portable::AnyValue;
use okwire_core::wire::{TlsConfig, WireSettings};

use super::Builder;
use crate::Result;
use crate::driver::{BoxFuture, Mode, Platform};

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
    /// Trusts the certificates in this PEM text as well as the system's roots.
    pub fn add_root_certificate_pem(self, pem: impl AsRef<[u8]>) -> Self {
        self.try_set(|settings| {
            let wire = Arc::make_mut(&mut settings.wire);
            wire.extra_roots.extend(TlsConfig::parse_certificates(pem.as_ref())?);
            wire.tls = None;
            Ok(())
        })
    }

    /// Resolves names with this instead of the system's resolver.
    pub fn resolver(self, resolver: impl Resolver) -> Self {
        let resolver = Arc::new(resolver);
        let erased: Erased = Box::new(move |host| {
            let resolver = resolver.clone();
            Box::pin(async move { resolver.resolve(host).await })
        });
        self.wire(|wire| wire.resolver = Some(Arc::new(erased)))
    }

    /// How long an idle connection is kept. 5 minutes by default.
    pub fn keep_alive(self, duration: Duration) -> Self {
        self.wire(|wire| wire.keep_alive = duration)
    }

    /// How many idle connections are kept. By default, enough that a steady load never redials.
    pub fn max_idle_connections(self, limit: usize) -> Self {
        self.wire(|wire| wire.max_idle = Some(limit))
    }

    /// The most bytes in a response's heads and trailers. 256 KiB by default.
    pub fn max_head_size(self, limit: usize) -> Self {
        self.wire(|wire| wire.max_head_size = limit)
    }

    pub(crate) fn wire(self, change: impl FnOnce(&mut WireSettings)) -> Self {
        self.set(|settings| change(Arc::make_mut(&mut settings.wire)))
    }
}

/// Makes the TLS configuration, unless it is inherited. A system with no roots can still speak plain
/// HTTP, so that failure waits for the first https call.
pub(super) fn prepare_tls(settings: &mut Settings, platform: &dyn Platform) -> Result<()> {
    if settings.wire.tls.is_none() {
        let wire = Arc::make_mut(&mut settings.wire);
        let tls = platform.verifier(&wire.extra_roots).and_then(TlsConfig::with_verifier);
        wire.tls = Some(if wire.extra_roots.is_empty() { tls } else { Ok(tls?) });
    }
    Ok(())
}

/// Runs the resolver that an `Action::Resolve` names.
pub fn resolve_with(
    resolver: &AnyValue,
    host: String,
) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    resolver.downcast_ref::<Erased>().expect("it was made by `Builder::resolver`")(host)
}
