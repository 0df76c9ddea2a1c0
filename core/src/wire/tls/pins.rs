//! Public-key pinning, with OkHttp's patterns. It is checked after, and on top of, the usual trust.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustls::RootCertStore;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::hash::{self, HashAlgorithm};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;

use super::{Handshake, TlsConfig};
use crate::wire::hostname;
use crate::{Error, ErrorKind};

type Hash = [u8; 32];

/// The keys that some hosts' certificate chains must hold.
#[derive(Clone, Default)]
pub struct Pins {
    rules: Vec<Rule>,
    /// The trusted roots that are pinned. Servers do not send their root.
    roots: Vec<CertificateDer<'static>>,
}

#[derive(Clone)]
struct Rule {
    domain: String,
    /// How many labels a host has in front of `domain`; `None` for any number.
    labels: Option<usize>,
    hash: Hash,
}

impl Pins {
    /// Adds a pin, `sha256/` and Base64, for `host`, `*.host` (one more label) or `**.host` (any number
    /// more, or none).
    pub fn add(&mut self, pattern: &str, pin: &str) -> Result<(), Error> {
        let (labels, domain) = match pattern.trim().split_once('.') {
            Some(("*", domain)) => (Some(1), domain),
            Some(("**", domain)) => (None, domain),
            _ => (Some(0), pattern),
        };
        let domain = hostname::canonical(domain).ok_or_else(|| {
            invalid(format!("the pin pattern {pattern:?} is not host, *.host or **.host"))
        })?;
        // curl writes `sha256//`, and a hash may itself start with a slash.
        let hash = ["sha256/", "sha256//"].iter().find_map(|prefix| {
            BASE64_STANDARD.decode(pin.trim().strip_prefix(prefix)?).ok()?.try_into().ok()
        });
        let hash = hash.ok_or_else(|| {
            invalid(format!("the pin {pin:?} is not sha256/ and 44 characters of Base64"))
        })?;
        sha256().ok_or_else(|| {
            invalid("pins need the feature aws-lc-rs or ring, or a default TLS provider".into())
        })?;
        self.rules.push(Rule { domain, labels, hash });
        Ok(())
    }

    /// The pin of a certificate's public key.
    pub fn of(certificate: &CertificateDer<'_>) -> Option<String> {
        Some(format!("sha256/{}", BASE64_STANDARD.encode(hash_of(certificate)?)))
    }

    /// Whether no host is pinned.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Takes the trusted roots, so that a pin can name one.
    pub fn set_roots(&mut self, roots: impl IntoIterator<Item = CertificateDer<'static>>) {
        let is_pinned = |hash| self.rules.iter().any(|rule| rule.hash == hash);
        self.roots =
            roots.into_iter().filter(|root| hash_of(root).is_some_and(is_pinned)).collect();
    }

    #[cfg(feature = "cache")]
    pub(crate) fn describe(&self) -> impl Iterator<Item = Vec<u8>> {
        self.rules
            .iter()
            .map(|Rule { domain, labels, hash }| format!("{domain} {labels:?} {hash:?}").into())
    }

    pub(crate) fn check(
        &self,
        host: &str,
        handshake: &Handshake,
        tls: &TlsConfig,
        wall_time: Duration,
    ) -> Result<(), Error> {
        let pins: Vec<Hash> =
            self.rules.iter().filter(|rule| rule.matches(host)).map(|rule| rule.hash).collect();
        let chain = &handshake.peer_certificates;
        let is_pinned = |certificate: &&CertificateDer<'_>| {
            hash_of(certificate).is_some_and(|hash| pins.contains(&hash))
        };
        // A server can present any certificate beside its own, so one counts only if it vouches for that.
        let vouches = |issuer: &CertificateDer<'_>| {
            let ((own, rest), mut anchor) = (chain.split_first()?, RootCertStore::empty());
            anchor.add(issuer.clone()).ok()?;
            let algorithms = tls.config.crypto_provider().signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &own.try_into().ok()?,
                &anchor,
                rest,
                UnixTime::since_unix_epoch(wall_time),
                algorithms,
            )
            .ok()
        };
        if pins.is_empty()
            || chain.first().filter(is_pinned).is_some()
            || chain.iter().chain(&self.roots).filter(is_pinned).find_map(vouches).is_some()
        {
            return Ok(());
        }
        let presented = chain.iter().filter_map(Self::of).collect::<Vec<_>>().join(", ");
        Err(Error::new(
            ErrorKind::Tls,
            format!(
                "no key in the certificate chain is pinned for {host}; the server presented {presented}"
            ),
        ))
    }
}

impl Rule {
    fn matches(&self, host: &str) -> bool {
        hostname::labels_below(host, &self.domain)
            .is_some_and(|found| self.labels.is_none_or(|labels| labels == found))
    }
}

fn hash_of(certificate: &CertificateDer<'_>) -> Option<Hash> {
    let key = ParsedCertificate::try_from(certificate).ok()?.subject_public_key_info();
    sha256()?.hash(&key).as_ref().try_into().ok()
}

/// A TLS provider offers its hashes only as parts of its cipher suites.
fn sha256() -> Option<&'static dyn hash::Hash> {
    let provider = TlsConfig::provider().ok()?;
    let suites = provider.cipher_suites.iter().filter_map(|suite| suite.tls13());
    suites
        .map(|suite| suite.common.hash_provider)
        .find(|hash| hash.algorithm() == HashAlgorithm::SHA256)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidSetting, message)
}
