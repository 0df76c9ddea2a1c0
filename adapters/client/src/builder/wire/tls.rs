//! Whom a client trusts, and who it says that it is.

use std::sync::Arc;

use okwire_core::wire::rustls::ClientConfig;
use okwire_core::wire::{Identity, TlsConfig, WireSettings};

use crate::driver::Mode;
use crate::{Builder, Result};

impl<M: Mode> Builder<M> {
    /// Trusts the certificates in this PEM text as well.
    pub fn add_root_certificate_pem(self, pem: impl AsRef<[u8]>) -> Self {
        self.tls(|wire| {
            TlsConfig::parse_certificates(pem.as_ref()).map(|roots| wire.extra_roots.extend(roots))
        })
    }

    /// Whether to trust the system's roots. Without them, only the roots that were added are trusted.
    pub fn system_roots(self, trusted: bool) -> Self {
        self.wire(|wire| (wire.system_roots, wire.tls) = (trusted, None))
    }

    /// Presents this certificate, with the intermediates that follow it, to servers that ask for one.
    /// One PEM text that holds the key too may be given twice.
    pub fn client_certificate_pem(
        self,
        certificates: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Self {
        self.tls(|wire| {
            Identity::from_pem(certificates.as_ref(), key.as_ref())
                .map(|identity| wire.identity = Some(identity))
        })
    }

    /// Requires a key with this `sha256/…` hash in the verified chain of the hosts that match
    /// `pattern`: `host`, `*.host` (one more label) or `**.host` (any number more, or none). A host
    /// with several pins needs one of them.
    pub fn pin(self, pattern: &str, pin: &str) -> Self {
        self.tls(|wire| wire.pins.add(pattern, pin))
    }

    /// Leaves roots, client certificates, versions and resumption to this configuration. Pins still
    /// apply, and the client chooses the protocols to offer.
    pub fn rustls_config(self, config: impl Into<Arc<ClientConfig>>) -> Self {
        self.wire(|wire| (wire.custom_tls, wire.tls) = (Some(config.into().into()), None))
    }

    fn tls(self, change: impl FnOnce(&mut WireSettings) -> Result<()>) -> Self {
        self.try_wire(|wire| change(wire).map(|()| wire.tls = None))
    }
}
