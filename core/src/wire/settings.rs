//! How connections are made and kept.

use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;

use super::TlsConfig;
use crate::portable::AnyValue;
use crate::{Error, ErrorKind};

/// The settings that a connection is made under. Only calls with the very same settings share it.
#[derive(Clone)]
#[non_exhaustive]
pub struct WireSettings {
    /// What https needs, or why it could not be made.
    pub tls: Option<Result<TlsConfig, Error>>,
    /// Roots for the host to trust beside the system's, when it makes `tls`.
    pub extra_roots: Vec<CertificateDer<'static>>,
    /// The host's own value, which comes back in [`Action::Resolve`](super::Action::Resolve).
    pub resolver: Option<Arc<AnyValue>>,
    /// How long an idle connection is kept. 5 minutes by default.
    pub keep_alive: Duration,
    /// How many idle connections are kept. By default half of the process's descriptors, up to
    /// 4,096, and never fewer than have been busy at once.
    pub max_idle: Option<usize>,
    /// The most bytes in an exchange's heads, interim ones included, and trailers. 256 KiB by default.
    pub max_head_size: usize,
}

impl Default for WireSettings {
    fn default() -> Self {
        Self {
            tls: None,
            extra_roots: Vec::new(),
            resolver: None,
            keep_alive: Duration::from_secs(300),
            max_idle: None,
            max_head_size: 256 << 10,
        }
    }
}

impl WireSettings {
    /// The defaults, with this for https.
    pub fn with_tls(tls: TlsConfig) -> Self {
        Self { tls: Some(Ok(tls)), ..Self::default() }
    }

    pub(super) fn tls(&self) -> Result<&TlsConfig, Error> {
        let missing = || Error::new(ErrorKind::Tls, "https needs a TlsConfig in the wire settings");
        self.tls.as_ref().ok_or_else(missing)?.as_ref().map_err(Error::clone)
    }
}
