//! Whom a client trusts, and who it says that it is.

use std::sync::Arc;

use okwire_core::wire::rustls::ClientConfig;
use okwire_core::wire::{Identity, TlsConfig, WireSettings};

use crate::driver::{Mode, Platform};
use crate::{Builder, Error, ErrorKind, Result};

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

/// A system with no roots can still speak plain HTTP, so that failure waits for the first https call.
pub(super) fn prepare(wire: &mut WireSettings, platform: &dyn Platform) -> Result<()> {
    let invalid = |why| Err(Error::new(ErrorKind::InvalidSetting, why));
    let is_default = wire.system_roots && wire.extra_roots.is_empty() && wire.identity.is_none();
    let tls = match &wire.custom_tls {
        Some(custom) if is_default => Ok(custom.clone()),
        Some(_) => invalid(
            "roots and client certificates cannot be added to a rustls_config; set them in it",
        ),
        None if wire.system_roots => {
            platform.verifier(&wire.extra_roots).and_then(TlsConfig::with_verifier)
        }
        None if wire.extra_roots.is_empty() => {
            invalid("no root is trusted: the system's are off and none was added")
        }
        None => TlsConfig::with_roots(wire.extra_roots.iter().cloned()),
    };
    let tls = tls.map(|tls| wire.identity.iter().cloned().fold(tls, TlsConfig::with_identity));
    wire.tls = Some(if is_default { tls } else { Ok(tls?) });
    if !wire.pins.is_empty() {
        let system = if wire.system_roots { platform.system_roots() } else { Vec::new() };
        wire.pins.set_roots(wire.extra_roots.iter().cloned().chain(system));
    }
    Ok(())
}
