//! TLS around a session. Its bytes differ from run to run but, with Ed25519 keys, their number does
//! not, so a seed still replays.

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use okwire_core::wire::TlsConfig;
use okwire_core::wire::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use okwire_core::wire::rustls::{ServerConfig, ServerConnection};
use okwire_sim::{Act, Seen, Session};
use rcgen::{CertificateParams, KeyPair, PKCS_ED25519};

use super::HOSTS;
use super::door::Door;
use crate::coverage::note;

/// One certificate for all hosts.
static IDENTITY: LazyLock<(CertificateDer<'static>, Vec<u8>)> = LazyLock::new(|| {
    let key = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    let mut params = CertificateParams::new(HOSTS.map(String::from)).unwrap();
    params.serial_number = Some(1.into());
    (params.self_signed(&key).unwrap().into(), key.serialize_der())
});

pub struct Tls {
    connection: ServerConnection,
    inside: Door,
}

pub fn client_config() -> TlsConfig {
    TlsConfig::with_roots([IDENTITY.0.clone()]).unwrap()
}

/// A server that offers HTTP/2, and one that does not.
pub fn server_configs() -> [Arc<ServerConfig>; 2] {
    let (certificate, key) = IDENTITY.clone();
    let plain = ServerConfig::builder_with_provider(TlsConfig::provider().unwrap())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], PrivatePkcs8KeyDer::from(key).into())
        .unwrap();
    let mut both = plain.clone();
    both.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    [both, plain].map(Arc::new)
}

impl Tls {
    pub fn new(config: Arc<ServerConfig>, inside: Door) -> Self {
        note("TLS handshake");
        let mut connection = ServerConnection::new(config).unwrap();
        connection.set_buffer_limit(None);
        Self { connection, inside }
    }

    fn flush(&mut self) -> Act {
        let mut records = Vec::new();
        while self.connection.wants_write() {
            self.connection.write_tls(&mut records).unwrap();
        }
        Act::Send(records.into())
    }
}

impl Session for Tls {
    fn receive(&mut self, mut data: &[u8], blank: &Seen, seen: &mut Vec<Seen>) -> Vec<Act> {
        let mut plain = Vec::new();
        while !data.is_empty() && self.connection.read_tls(&mut data).unwrap() > 0 {
            let count = self.connection.process_new_packets().unwrap().plaintext_bytes_to_read();
            self.connection.reader().take(count as u64).read_to_end(&mut plain).unwrap();
        }
        let mut acts = vec![self.flush()];
        for act in self.inside.receive(&plain, blank, seen) {
            match &act {
                Act::Send(bytes) => self.connection.writer().write_all(bytes).unwrap(),
                Act::Close => self.connection.send_close_notify(),
                _ => {}
            }
            acts.push(self.flush());
            acts.extend((!matches!(act, Act::Send(_))).then_some(act));
        }
        acts
    }
}
