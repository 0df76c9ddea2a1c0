//! TLS, on rustls's buffered API. Nothing outside this folder calls rustls.

mod config;
mod pins;
mod tickets;

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use config::Clock;
pub use config::{Identity, TlsConfig};
pub use pins::Pins;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use rustls::{
    AlertDescription, CertificateError, CipherSuite, ClientConnection, HandshakeKind,
    ProtocolVersion,
};

use super::Spares;
use super::channel::Ending;
use crate::{Error, ErrorKind};

/// More than this is decrypted into a spare buffer.
const LARGE_INPUT: usize = 32 << 10;
const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

/// What a TLS handshake settled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Handshake {
    /// The version of TLS.
    pub version: ProtocolVersion,
    /// The cipher suite.
    pub cipher_suite: CipherSuite,
    /// The certificates that the server presented, its own first.
    pub peer_certificates: Vec<CertificateDer<'static>>,
    /// Whether it resumed an earlier session.
    pub resumed: bool,
    pub(super) is_http2: bool,
}

pub(super) struct Tls {
    session: ClientConnection,
    clock: Arc<Clock>,
}

impl Handshake {
    /// Whether the server's certificate names this host too.
    pub(super) fn covers(&self, host: &str) -> bool {
        let certificate = self.peer_certificates.first().map(ParsedCertificate::try_from);
        matches!((certificate, ServerName::try_from(host)), (Some(Ok(certificate)), Ok(name)) if rustls::client::verify_server_name(&certificate, &name).is_ok())
    }
}

impl Tls {
    pub(super) fn begin(
        TlsConfig { config, clock }: &TlsConfig,
        host: &str,
        offers_http2: bool,
        wall_time: Duration,
    ) -> Result<Self, Error> {
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|error| {
            Error::new(ErrorKind::Tls, "the host cannot be named in TLS").caused_by(error)
        })?;
        clock.set(wall_time);
        let protocols =
            [HTTP2, HTTP1][usize::from(!offers_http2)..].iter().map(|name| name.to_vec()).collect();
        Ok(Self {
            session: ClientConnection::new_with_alpn(config.clone(), name, protocols)
                .map_err(failed)?,
            clock: clock.clone(),
        })
    }

    pub(super) fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    pub(super) fn handshake(&self) -> Option<Handshake> {
        Some(Handshake {
            version: self.session.protocol_version()?,
            cipher_suite: self.session.negotiated_cipher_suite()?.suite(),
            peer_certificates: self.session.peer_certificates().unwrap_or_default().to_vec(),
            resumed: self.session.handshake_kind() == Some(HandshakeKind::Resumed),
            is_http2: self.session.alpn_protocol() == Some(HTTP2),
        })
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
        spares: &mut Spares,
    ) -> (Bytes, Option<Ending>) {
        self.clock.set(wall_time);
        let is_large = input.len() > LARGE_INPUT;
        let (mut plain, mut ending) =
            (is_large.then(|| spares.take()).flatten().unwrap_or_default(), None);
        plain.clear();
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
                    plain.reserve(length + input.len());
                }
                plain.extend_from_slice(chunk);
                reader.consume(length);
            }
        }
        (if is_large { spares.lend(plain) } else { plain.freeze() }, ending)
    }

    /// Encrypts as much as rustls will hold of what `source` writes, and makes one write.
    pub(super) fn write_to(
        &mut self,
        source: impl FnOnce(&mut dyn Write) -> io::Result<usize>,
        writer: &mut dyn Write,
    ) -> io::Result<usize> {
        source(&mut self.session.writer())?;
        self.session.write_tls(writer)
    }
}

/// Says which check failed. The cause is rustls's own error.
fn failed(error: rustls::Error) -> Error {
    use {AlertDescription as Alert, CertificateError as Fault};
    let message = match &error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            Fault::UnknownIssuer => "the certificate is not signed by a trusted root",
            Fault::Expired | Fault::ExpiredContext { .. } => "the certificate has expired",
            Fault::NotValidYet | Fault::NotValidYetContext { .. } => {
                "the certificate is not valid yet"
            }
            Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
                "the certificate is for another host"
            }
            Fault::Revoked => "the certificate has been revoked",
            _ => "the certificate is invalid",
        },
        rustls::Error::AlertReceived(Alert::CertificateRequired) => {
            "the server requires a client certificate"
        }
        rustls::Error::AlertReceived(
            Alert::BadCertificate
            | Alert::UnknownCA
            | Alert::CertificateUnknown
            | Alert::CertificateExpired,
        ) => "the server refused the client certificate",
        rustls::Error::AlertReceived(Alert::NoApplicationProtocol) => {
            "the server speaks none of the HTTP versions on offer"
        }
        rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            "the server does not speak TLS"
        }
        _ => "TLS failed",
    };
    Error::new(ErrorKind::Tls, message).caused_by(error)
}
