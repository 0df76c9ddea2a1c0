//! The options that say how to connect.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use okwire::Builder;
use okwire_core::wire::NoProxy;

use crate::setup::read;

#[derive(clap::Args)]
pub struct ConnectionOptions {
    /// Speak only HTTP/1.1
    #[arg(long = "http1.1", overrides_with_all = ["http2", "http2_prior_knowledge"])]
    http1: bool,

    /// Speak HTTP/2 to http URLs too
    #[arg(long, overrides_with = "http2")]
    http2_prior_knowledge: bool,

    /// HTTP/2 wherever TLS negotiates it, which is the default
    #[arg(long, hide = true)]
    http2: bool,

    /// Use this http, https, socks5 or socks5h proxy in place of the environment's; '' for none
    #[arg(short = 'x', long, value_name = "[SCHEME://][USER:PASSWORD@]HOST[:PORT]")]
    proxy: Option<String>,

    /// Connect to this Unix socket, whatever the URL's host
    #[arg(long, value_name = "PATH")]
    unix_socket: Option<PathBuf>,

    /// Use these addresses for this host and port
    #[arg(long, value_name = "HOST:PORT:ADDRESS[,ADDRESS]")]
    resolve: Vec<String>,

    /// Trust the certificates in this PEM file, as well as the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,

    /// Present the client certificate in this PEM file
    #[arg(short = 'E', long, value_name = "FILE")]
    cert: Option<PathBuf>,

    /// The PEM file of its private key [default: the --cert file]
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl ConnectionOptions {
    pub fn apply(&self, mut builder: Builder) -> Result<Builder> {
        if self.http1 {
            builder = builder.http1_only();
        } else if self.http2_prior_knowledge {
            builder = builder.http2_prior_knowledge();
        }
        builder = match self.proxy.as_deref() {
            Some("") => builder.direct(),
            Some(proxy) => builder.proxy(proxy).no_proxy(exempt_hosts()),
            None => builder,
        };
        if let Some(path) = &self.unix_socket {
            builder = builder.unix_socket(path);
        }
        for entry in &self.resolve {
            let (host, addresses) =
                resolution(entry).context("--resolve takes HOST:PORT:ADDRESS")?;
            builder = builder.resolve(&host, addresses);
        }
        if let Some(file) = &self.cacert {
            builder = builder.add_root_certificate_pem(read(file)?);
        }
        if let Some(file) = &self.cert {
            let certificates = read(file)?;
            let key = self.key.as_ref().map(read).transpose()?;
            builder = builder
                .client_certificate_pem(&certificates, key.as_ref().unwrap_or(&certificates));
        }
        Ok(builder)
    }
}

/// As in curl, `no_proxy` holds for `--proxy` too, and its entries that mean nothing are passed over.
fn exempt_hosts() -> String {
    let mut variables = ["no_proxy", "NO_PROXY"].into_iter().flat_map(std::env::var);
    let list = variables.find(|list| !list.is_empty()).unwrap_or_default();
    Vec::from_iter(list.split(',').filter(|entry| NoProxy::default().add(entry).is_ok())).join(",")
}

fn resolution(entry: &str) -> Option<(String, Vec<IpAddr>)> {
    let (host, rest) = entry.trim().trim_start_matches('+').split_once(':')?;
    let (port, addresses) = rest.split_once(':')?;
    let addresses =
        addresses.split(',').map(|address| address.trim().trim_matches(['[', ']']).parse().ok());
    Some((format!("{host}:{port}"), addresses.collect::<Option<_>>()?))
}
