//! The system's trust roots.

use std::sync::{Arc, Mutex};

use okwire::{Error, ErrorKind, Result};
use okwire_core::portable::lock;
use okwire_core::wire::TlsConfig;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::CertificateDer;
use rustls_platform_verifier::Verifier;

/// TLS that trusts the system's roots and these, for programs that embed the core.
pub fn system_tls(extra_roots: &[CertificateDer<'static>]) -> Result<TlsConfig> {
    TlsConfig::with_verifier(verifier(extra_roots)?)
}

pub(crate) fn verifier(
    extra_roots: &[CertificateDer<'static>],
) -> Result<Arc<dyn ServerCertVerifier>> {
    /// Loading the roots takes milliseconds, so clients that add none share them.
    static SYSTEM: Mutex<Option<Arc<Verifier>>> = Mutex::new(None);

    let failed =
        |error| Error::new(ErrorKind::Tls, "the trust roots cannot be loaded").caused_by(error);
    let provider = TlsConfig::provider()?;
    if !extra_roots.is_empty() {
        return Ok(Arc::new(
            Verifier::new_with_extra_roots(extra_roots.iter().cloned(), provider)
                .map_err(failed)?,
        ));
    }
    Ok(match &mut *lock(&SYSTEM) {
        Some(verifier) => verifier.clone(),
        empty => empty.insert(Arc::new(Verifier::new(provider).map_err(failed)?)).clone(),
    })
}
