//! How connections are made and kept.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::CertificateDer;

use super::{Handshake, Identity, NoProxy, Pins, ProxySelector, TlsConfig, hostname};
use crate::portable::AnyValue;
use crate::{Error, ErrorKind};

/// The settings that a connection is made under. Only calls with the very same settings share it.
#[derive(Clone)]
#[non_exhaustive]
pub struct WireSettings {
    /// The HTTP versions to speak.
    pub protocols: Protocols,
    /// How long an HTTP/2 connection may be silent before it is pinged, and then before it is failed.
    pub ping_interval: Option<Duration>,
    /// The most bytes in an exchange's heads, interim ones included, and trailers. 256 KiB by default.
    pub max_head_size: usize,

    /// What https needs, or why it could not be made. See [`Self::prepare_tls`].
    pub tls: Option<Result<TlsConfig, Error>>,
    /// Whether the system's roots are trusted.
    pub system_roots: bool,
    /// Roots to trust beside those.
    pub extra_roots: Vec<CertificateDer<'static>>,
    /// The client certificate.
    pub identity: Option<Identity>,
    /// The user's own configuration, in place of the last three.
    pub custom_tls: Option<TlsConfig>,
    /// The keys that hosts must have.
    pub pins: Pins,

    /// Whether the host has yet to set `proxies` from its environment.
    pub proxies_from_environment: bool,
    /// Chooses the proxies for each request.
    pub proxies: Option<Arc<dyn ProxySelector>>,
    /// The hosts that are reached directly, whatever `proxies` would say.
    pub no_proxy: NoProxy,
    /// Answers 407s. It is the host's own value, and comes back in
    /// [`Task::Authenticate`](crate::pipeline::Task::Authenticate).
    pub proxy_authenticator: Option<Arc<AnyValue>>,

    /// The host's own value, which comes back in [`Action::Resolve`](super::Action::Resolve).
    pub resolver: Option<Arc<AnyValue>>,
    overrides: Vec<Override>,
    /// The address that connections are made from.
    pub local_address: Option<IpAddr>,
    /// The socket that every connection goes to, in place of the URL's host and of any proxy.
    pub unix_socket: Option<Arc<Path>>,

    /// How long an idle connection is kept. 5 minutes by default.
    pub keep_alive: Duration,
    /// The age at which a connection is given no more calls.
    pub max_age: Option<Duration>,
    /// How many idle connections are kept. By default half of the process's descriptors, up to
    /// 4,096, and never fewer than have been busy at once.
    pub max_idle: Option<usize>,
}

/// The HTTP versions that a client speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocols {
    /// HTTP/2 where TLS negotiates it, and HTTP/1.1 elsewhere.
    #[default]
    Negotiated,
    /// HTTP/1.1 alone.
    Http1Only,
    /// As `Negotiated`, but HTTP/2 for `http` URLs.
    Http2PriorKnowledge,
}

#[derive(Clone)]
struct Override {
    host: String,
    port: Option<u16>,
    addresses: Vec<IpAddr>,
}

impl Default for WireSettings {
    fn default() -> Self {
        Self {
            protocols: Protocols::default(),
            ping_interval: None,
            max_head_size: 256 << 10,
            tls: None,
            system_roots: true,
            extra_roots: Vec::new(),
            identity: None,
            custom_tls: None,
            pins: Pins::default(),
            proxies_from_environment: true,
            proxies: None,
            no_proxy: NoProxy::default(),
            proxy_authenticator: None,
            resolver: None,
            overrides: Vec::new(),
            local_address: None,
            unix_socket: None,
            keep_alive: Duration::from_secs(300),
            max_age: None,
            max_idle: None,
        }
    }
}

impl WireSettings {
    /// The defaults, with this for https.
    pub fn with_tls(tls: TlsConfig) -> Self {
        Self { tls: Some(Ok(tls)), ..Self::default() }
    }

    /// Sets `tls` from the roots, the identity and the pins. `verifier` gives one that trusts
    /// the system's roots and those that it is passed; `system_roots` lists the system's.
    ///
    /// A system with no roots can still speak plain HTTP. So if nothing was set, a failure waits for
    /// the first https call.
    pub fn prepare_tls(
        &mut self,
        verifier: impl FnOnce(&[CertificateDer<'static>]) -> Result<Arc<dyn ServerCertVerifier>, Error>,
        system_roots: impl FnOnce() -> Vec<CertificateDer<'static>>,
    ) -> Result<(), Error> {
        let invalid = |why| Err(Error::new(ErrorKind::InvalidSetting, why));
        let is_default =
            self.system_roots && self.extra_roots.is_empty() && self.identity.is_none();
        let tls = match &self.custom_tls {
            Some(custom) if is_default => Ok(custom.clone()),
            Some(_) => invalid(
                "roots and client certificates cannot be added to a rustls_config; set them in it",
            ),
            None if self.system_roots => {
                verifier(&self.extra_roots).and_then(TlsConfig::with_verifier)
            }
            None if self.extra_roots.is_empty() => {
                invalid("no root is trusted: the system's are off and none was added")
            }
            None => TlsConfig::with_roots(self.extra_roots.iter().cloned()),
        };
        let tls = tls.map(|tls| self.identity.iter().cloned().fold(tls, TlsConfig::with_identity));
        self.tls = Some(if is_default { tls } else { Ok(tls?) });
        if !self.pins.is_empty() {
            let system = if self.system_roots { system_roots() } else { Vec::new() };
            self.pins.set_roots(self.extra_roots.iter().cloned().chain(system));
        }
        Ok(())
    }

    /// Gives `host` or `host:port` these addresses, with no lookup. A later override wins.
    pub fn add_override(&mut self, name: &str, addresses: Vec<IpAddr>) -> Result<(), Error> {
        let invalid =
            |why| Error::new(ErrorKind::InvalidSetting, format!("the override for {name:?} {why}"));
        let (host, port) = hostname::with_port(name)
            .ok_or_else(|| invalid("does not name a host or host:port"))?;
        if addresses.is_empty() {
            return Err(invalid("has no address"));
        }
        self.overrides.push(Override { host, port, addresses });
        Ok(())
    }

    /// A digest of what decides, apart from the request, which server answers and whom it takes the
    /// client for: the client certificate, the Unix socket, overrides, roots and pins. It is the same
    /// in every run, and empty for the defaults.
    #[cfg(feature = "cache")]
    pub fn identity_key(&self) -> Vec<u8> {
        use sha2::{Digest, Sha256};

        let certificate = self.tls().ok().and_then(TlsConfig::client_certificate);
        let socket = self.unix_socket.iter().map(|path| path.as_os_str().as_encoded_bytes().into());
        let overrides = self.overrides.iter().map(|Override { host, port, addresses }| {
            format!("{host} {port:?} {addresses:?}").into()
        });
        let parts: [Vec<Vec<u8>>; 6] = [
            certificate.iter().map(|certificate| certificate.to_vec()).collect(),
            socket.collect(),
            overrides.collect(),
            self.extra_roots.iter().map(|root| root.to_vec()).collect(),
            Vec::from_iter((!self.system_roots).then(Vec::new)),
            self.pins.describe().collect(),
        ];
        if parts.iter().all(Vec::is_empty) {
            Vec::new()
        } else {
            Sha256::digest(format!("{parts:?}")).to_vec()
        }
    }

    pub(super) fn override_for(&self, host: &str, port: u16) -> Option<&[IpAddr]> {
        let fits = |entry: &&Override| {
            hostname::labels_below(host, &entry.host) == Some(0)
                && entry.port.is_none_or(|only| only == port)
        };
        Some(&self.overrides.iter().rfind(fits)?.addresses)
    }

    pub(super) fn has_prior_knowledge(&self) -> bool {
        self.protocols == Protocols::Http2PriorKnowledge
    }

    pub(super) fn uses_proxies(&self) -> bool {
        self.proxies.is_some() && self.unix_socket.is_none()
    }

    pub(super) fn tls(&self) -> Result<&TlsConfig, Error> {
        let missing = || Error::new(ErrorKind::Tls, "https needs a TlsConfig in the wire settings");
        self.tls.as_ref().ok_or_else(missing)?.as_ref().map_err(Error::clone)
    }

    pub(super) fn check_pins(
        &self,
        host: &str,
        handshake: &Handshake,
        wall_time: Duration,
    ) -> Result<(), Error> {
        self.pins.check(host, handshake, self.tls()?, wall_time)
    }
}
