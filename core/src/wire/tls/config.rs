//! Whom to trust and who we are: what a TLS handshake is begun with.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustls::client::danger::ServerCertVerifier;
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::time_provider::TimeProvider;
use rustls::{ClientConfig, RootCertStore};

use super::tickets::Tickets;
use crate::{Error, ErrorKind};

/// Whom to trust, and all else that a TLS handshake needs. Cheap to clone. Its clones resume each
/// other's sessions.
#[derive(Clone)]
pub struct TlsConfig {
    pub(super) config: Arc<ClientConfig>,
    pub(super) clock: Arc<Clock>,
}

/// A client certificate with its chain and its key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

/// The date as the wire last told it, so that rustls reads no clock.
#[derive(Debug, Default)]
pub(super) struct Clock(AtomicU64);

impl TlsConfig {
    /// Trusts these roots and no others.
    pub fn with_roots(
        roots: impl IntoIterator<Item = CertificateDer<'static>>,
    ) -> Result<Self, Error> {
        let mut store = RootCertStore::empty();
        roots
            .into_iter()
            .try_for_each(|root| store.add(root))
            .map_err(|error| bad_setting("a root certificate is invalid", error))?;
        let verifier =
            WebPkiServerVerifier::builder_with_provider(store.into(), Self::provider()?).build();
        Self::with_verifier(
            verifier.map_err(|error| bad_setting("the root certificates cannot be used", error))?,
        )
    }

    /// Leaves trust to this verifier, such as the platform's.
    pub fn with_verifier(verifier: Arc<dyn ServerCertVerifier>) -> Result<Self, Error> {
        let clock = Arc::<Clock>::default();
        let builder = ClientConfig::builder_with_details(Self::provider()?, clock.clone())
            .with_safe_default_protocol_versions();
        let builder =
            builder.map_err(|error| bad_setting("the TLS provider cannot be used", error))?;
        let mut config =
            builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
        config.resumption = Resumption::store(Arc::new(Tickets::default()));
        Ok(Self { config: config.into(), clock })
    }

    /// Presents this to servers that ask for a client certificate.
    pub fn with_identity(mut self, Identity(key): Identity) -> Self {
        let config = Arc::make_mut(&mut self.config);
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key));
        self
    }

    #[cfg(feature = "cache")]
    pub(crate) fn client_certificate(&self) -> Option<CertificateDer<'static>> {
        let schemes =
            self.config.crypto_provider().signature_verification_algorithms.supported_schemes();
        self.config.client_auth_cert_resolver.resolve(&[], &schemes)?.cert.first().cloned()
    }

    /// The cryptography in use: `ring` if that feature is on, else `aws-lc-rs`, else the process's default.
    #[allow(deprecated, reason = "rustls advises against ring, which only its feature chooses")]
    pub fn provider() -> Result<Arc<CryptoProvider>, Error> {
        let provider = cfg_select! {
            feature = "ring" => { Some(Arc::new(rustls::crypto::ring::default_provider())) }
            feature = "aws-lc-rs" => { Some(Arc::new(rustls::crypto::aws_lc_rs::default_provider())) }
            _ => { CryptoProvider::get_default().cloned() }
        };
        provider
            .ok_or_else(|| Error::new(ErrorKind::Tls, "https needs the feature aws-lc-rs or ring"))
    }

    /// Reads every certificate in a PEM file. It is an error if there is none.
    pub fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
        match CertificateDer::pem_slice_iter(&tidy(pem)).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => Err(Error::new(
                ErrorKind::InvalidSetting,
                "the PEM text has no BEGIN CERTIFICATE section",
            )),
            parsed => parsed.map_err(|error| bad_setting("the PEM text is damaged", error)),
        }
    }
}

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_secs(self.0.load(Ordering::Relaxed))))
    }
}

impl Clock {
    pub(super) fn set(&self, wall_time: Duration) {
        self.0.store(wall_time.as_secs(), Ordering::Relaxed);
    }
}

/// Takes a configuration as it is, except that the protocols on offer are the wire's.
impl From<Arc<ClientConfig>> for TlsConfig {
    fn from(config: Arc<ClientConfig>) -> Self {
        Self { config, clock: Arc::default() }
    }
}

impl Identity {
    /// Reads a certificate, followed by any intermediates, and its private key. The two may be the
    /// same text.
    pub fn from_pem(certificates: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = TlsConfig::parse_certificates(certificates)?;
        let key = PrivateKeyDer::from_pem_slice(&tidy(key)).map_err(|error| match error {
            _ if String::from_utf8_lossy(key).contains("ENCRYPTED") => Error::new(
                ErrorKind::InvalidSetting,
                "the private key is encrypted; decrypt it with `openssl pkey`",
            ),
            pem::Error::NoItemsFound => Error::new(
                ErrorKind::InvalidSetting,
                "the PEM text has no BEGIN PRIVATE KEY section",
            ),
            error => bad_setting("the private key's PEM text is damaged", error),
        })?;
        let key = CertifiedKey::from_der(chain, key, &*TlsConfig::provider()?);
        key.map(|key| Self(key.into())).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => Error::new(
                ErrorKind::InvalidSetting,
                "the private key does not belong to the first certificate",
            ),
            error => bad_setting("the client certificate or its key cannot be used", error),
        })
    }
}

/// Drops what editors and configuration files add to PEM: byte-order marks, and blanks around lines.
fn tidy(pem: &[u8]) -> Vec<u8> {
    let lines = pem.split(|byte| matches!(byte, b'\r' | b'\n'));
    let lines =
        lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
    lines.collect::<Vec<_>>().join(&b'\n')
}

fn bad_setting(what: &'static str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::InvalidSetting, what).caused_by(cause)
}
