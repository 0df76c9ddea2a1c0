//! Which proxy a URL goes through: selectors, and the environment's variables as curl reads them.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::Proxy;
use crate::wire::hostname;
use crate::{Error, ErrorKind, Url};

/// Chooses the proxies for a URL. A [`Proxy`] is one, and so is any closure from a `&Url` to a
/// `Vec<Proxy>`. Like a [`Stage`](crate::pipeline::Stage) it runs inside the engine, for every attempt,
/// so it must not block or call the client.
pub trait ProxySelector: Send + Sync + 'static {
    /// The proxies to try, in order, until one can be reached. None means [`Proxy::DIRECT`].
    fn select(&self, url: &Url) -> Result<Vec<Proxy>, Error>;
}

/// Hosts that are reached without a proxy.
#[derive(Clone, Default)]
pub struct NoProxy(Vec<Exception>);

#[derive(Clone)]
enum Exception {
    All,
    Network(IpNet, Option<u16>),
    Domain(String, Option<u16>),
}

struct Environment {
    /// A variable that cannot be read fails the calls that would use it. They never go direct.
    http: Option<Result<Proxy, Error>>,
    https: Option<Result<Proxy, Error>>,
    no_proxy: NoProxy,
}

/// The selector that `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` call for, if any.
/// `variable` looks one up.
pub fn proxies_from_environment(
    variable: impl Fn(&str) -> Option<String>,
) -> Option<Arc<dyn ProxySelector>> {
    let first = |names: &[&'static str]| {
        names.iter().find_map(|&name| {
            Some((name, variable(name).filter(|value| !value.trim().is_empty())?))
        })
    };
    let proxy = |names| {
        let (name, value) = first(names).or_else(|| first(&["all_proxy", "ALL_PROXY"]))?;
        let failed = |cause| {
            Error::new(ErrorKind::InvalidSetting, format!("the variable {name} cannot be used"))
                .caused_by(cause)
        };
        Some(Proxy::parse(&value).map_err(failed))
    };
    // Not `HTTP_PROXY`: a CGI program gets that from the `Proxy` header of whoever calls it.
    let (http, https) = (proxy(&["http_proxy"]), proxy(&["https_proxy", "HTTPS_PROXY"]));
    let list = first(&["no_proxy", "NO_PROXY"]).map(|(_, list)| list).unwrap_or_default();
    // As in curl, an entry that means nothing matches nothing.
    let no_proxy = NoProxy(entries(&list).filter_map(Exception::parse).collect());
    (http.is_some() || https.is_some())
        .then(|| Arc::new(Environment { http, https, no_proxy }) as _)
}

impl NoProxy {
    /// Adds the entries of a list, which commas or blanks separate: a domain, which takes in all below
    /// it, or an address, each perhaps with a port; a network such as `10.0.0.0/8`; or `*`.
    pub fn add(&mut self, list: &str) -> Result<(), Error> {
        for entry in entries(list) {
            let invalid = || {
                Error::new(
                    ErrorKind::InvalidSetting,
                    format!("{entry:?} in no_proxy is not a domain, an address or a network"),
                )
            };
            self.0.push(Exception::parse(entry).ok_or_else(invalid)?);
        }
        Ok(())
    }

    pub(super) fn matches(&self, url: &Url) -> bool {
        let (host, address) = (url.host(), url.host().parse::<IpAddr>().ok());
        let has = |port: &Option<u16>| port.is_none_or(|port| port == url.port());
        self.0.iter().any(|exception| match (exception, address) {
            (Exception::All, _) => true,
            (Exception::Network(network, port), Some(address)) => {
                network.contains(&address) && has(port)
            }
            (Exception::Domain(domain, port), None) => {
                hostname::labels_below(host, domain).is_some() && has(port)
            }
            _ => false,
        })
    }
}

impl Exception {
    fn parse(entry: &str) -> Option<Self> {
        if entry == "*" {
            return Some(Self::All);
        } else if let Ok(network) = entry.parse() {
            return Some(Self::Network(network, None));
        }
        let (host, port) = hostname::with_port(
            entry.strip_prefix("*.").or(entry.strip_prefix('.')).unwrap_or(entry),
        )?;
        Some(match host.parse::<IpAddr>() {
            Ok(address) => Self::Network(address.into(), port),
            Err(_) => Self::Domain(host, port),
        })
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter(|entry| !entry.is_empty())
}

impl ProxySelector for Environment {
    fn select(&self, url: &Url) -> Result<Vec<Proxy>, Error> {
        let proxy = if url.is_secure() { &self.https } else { &self.http };
        proxy.iter().filter(|_| !self.no_proxy.matches(url)).cloned().collect()
    }
}

impl ProxySelector for Proxy {
    fn select(&self, _: &Url) -> Result<Vec<Proxy>, Error> {
        Ok(vec![self.clone()])
    }
}

impl<F: Fn(&Url) -> Vec<Proxy> + Send + Sync + 'static> ProxySelector for F {
    fn select(&self, url: &Url) -> Result<Vec<Proxy>, Error> {
        Ok(self(url))
    }
}
