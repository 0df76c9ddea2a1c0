//! TLS, on rustls's buffered API. No other module of the core calls rustls.

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::time_provider::TimeProvider;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::channel::Ending;
use super::outbox::Outbox;
use crate::{Error, ErrorKind};

/// Whom to trust, and all else that a TLS handshake needs. Cheap to clone.
#[derive(Clone)]
pub struct TlsConfig {
    config: Arc<ClientConfig>,
    clock: Arc<Clock>,
}

/// The date as the wire last told it, so that rustls reads no clock.
#[derive(Debug, Default)]
struct Clock(AtomicU64);

pub(super) struct Tls {
    session: ClientConnection,
    clock: Arc<Clock>,
}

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
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self { config: config.into(), clock })
    }

    /// The cryptography in use: `ring` if that feature is on, else `aws-lc-rs`, else the process's default.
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
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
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

impl Tls {
    pub(super) fn begin(
        TlsConfig { config, clock }: &TlsConfig,
        host: &str,
        wall_time: Duration,
    ) -> Result<Self, Error> {
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|error| {
            Error::new(ErrorKind::Tls, "the host cannot be named in TLS").caused_by(error)
        })?;
        clock.0.store(wall_time.as_secs(), Ordering::Relaxed);
        Ok(Self {
            session: ClientConnection::new(config.clone(), name).map_err(failed)?,
            clock: clock.clone(),
        })
    }

    pub(super) fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    pub(super) fn wants_write(&self) -> bool {
        self.session.wants_write()
    }

    /// Sends `close_notify`, once.
    pub(super) fn close(&mut self) {
        self.session.send_close_notify();
    }

    pub(super) fn decrypt(
        &mut self,
        mut input: &[u8],
        wall_time: Duration,
    ) -> (Bytes, Option<Ending>) {
        self.clock.0.store(wall_time.as_secs(), Ordering::Relaxed);
        let (mut plain, mut ending) = (Vec::new(), None);
        while !input.is_empty() && ending.is_none() {
            ending =
                match self.session.read_tls(&mut input).map(|_| self.session.process_new_packets())
                {
                    Ok(Ok(state)) => state.peer_has_closed().then_some(Ending::Closed),
                    Ok(Err(error)) => Some(Ending::Tls(failed(error))),
                    Err(error) => Some(Ending::Broken(error)),
                };
            let mut reader = self.session.reader();
            while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
                let length = chunk.len();
                if plain.is_empty() {
                    plain.reserve_exact(length + input.len());
                }
                plain.extend_from_slice(chunk);
                reader.consume(length);
            }
        }
        (plain.into(), ending)
    }

    /// Encrypts as much of the outbox as rustls will hold, and makes one write.
    pub(super) fn write_to(
        &mut self,
        outbox: &mut Outbox,
        writer: &mut dyn Write,
    ) -> io::Result<usize> {
        if !outbox.is_empty() {
            outbox.write_to(&mut self.session.writer())?;
        }
        self.session.write_tls(writer)
    }
}

fn failed(error: rustls::Error) -> Error {
    Error::new(ErrorKind::Tls, "TLS failed").caused_by(error)
}

fn bad_setting(what: &'static str, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::InvalidSetting, what).caused_by(cause)
}
