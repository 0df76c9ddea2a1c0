//! The files that a server needs for one workload: the reply, a certificate and its authority.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bench_measure::Shape;
use flate2::{Compression, write::GzEncoder};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// A temporary folder, removed on drop.
pub struct Site(TempDir);

impl Site {
    /// The path of the one resource that is served.
    pub const PATH: &str = "/reply.json";

    pub fn new(shape: &Shape) -> Result<Self> {
        let site = Self(tempfile::tempdir()?);
        // Started by root, h2o reads its files as `nobody`.
        fs::set_permissions(site.folder(), fs::Permissions::from_mode(0o755))?;
        site.write_reply(shape)?;
        site.write_certificates()?;
        Ok(site)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn root_certificate(&self) -> PathBuf {
        self.folder().join("root.pem")
    }

    fn write_reply(&self, shape: &Shape) -> Result<()> {
        let record = |id: u64| {
            let price = id.wrapping_mul(2_654_435_761) % 100_000;
            format!(r#"{{"id":{id},"name":"lamp {price:x}","price":{price},"in_stock":true}},"#)
        };
        let reply: Vec<u8> =
            (1..).flat_map(|id| record(id).into_bytes()).take(shape.reply).collect();
        let folder = self.folder().join("www");
        fs::create_dir(&folder)?;
        if shape.gzip {
            // With no plain file beside it, a client that does not ask for gzip gets a 404.
            let file = fs::File::create(folder.join("reply.json.gz"))?;
            let mut encoder = GzEncoder::new(file, Compression::default());
            encoder.write_all(&reply)?;
            encoder.finish()?;
        } else {
            fs::write(folder.join("reply.json"), reply)?;
        }
        Ok(())
    }

    fn write_certificates(&self) -> Result<()> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "benchmark authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let server = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
        fs::write(self.root_certificate(), authority.pem())?;
        fs::write(self.folder().join("server.pem"), server.pem())?;
        fs::write(self.folder().join("server.key"), key.serialize_pem())?;
        Ok(())
    }
}
