//! Proxies. A `stage` of the pipeline chooses one for each attempt and answers its 407s; the dial asks
//! it for a tunnel, by `connect` or `socks`, unless it forwards the request itself.

mod connect;
mod rules;
mod socks;
mod stage;

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
pub use rules::{NoProxy, ProxySelector, proxies_from_environment};
pub(crate) use stage::stage;

use super::{WireSettings, hostname};
use crate::exchange::Order;
use crate::message::headers;
use crate::{Error, ErrorKind, Request};

/// A proxy with its credentials, or none. Cheap to clone. It is shown without its credentials.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Proxy(Option<Arc<Server>>);

#[derive(Clone, PartialEq, Eq)]
struct Server {
    scheme: Scheme,
    host: String,
    port: u16,
    /// A user name and a password, for SOCKS.
    login: Option<[Vec<u8>; 2]>,
    /// The `Proxy-Authorization`, for HTTP.
    authorization: Option<HeaderValue>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scheme {
    Http,
    Https,
    Socks5,
    Socks5h,
}

const SCHEMES: [(&str, Scheme); 4] = [
    ("http", Scheme::Http),
    ("https", Scheme::Https),
    ("socks5", Scheme::Socks5),
    ("socks5h", Scheme::Socks5h),
];

/// A request for a tunnel that awaits its answer.
pub(super) enum Tunnel {
    Connect(connect::Connect),
    Socks(socks::Socks),
}

impl Proxy {
    /// No proxy: the origin is dialled.
    pub const DIRECT: Self = Self(None);

    /// Reads `[scheme://][user:password@]host[:port]` as curl does. The scheme is `http` (the default),
    /// `https`, `socks5` (we resolve the origin's name) or `socks5h` (the proxy does). The default port
    /// is 1080, or 443 for `https`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        // The text may hold a password, so no error repeats it.
        let invalid = |why| Error::new(ErrorKind::InvalidSetting, format!("invalid proxy: {why}"));
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let known = SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme));
        let &(_, scheme) =
            known.ok_or_else(|| invalid("its scheme is not http, https, socks5 or socks5h"))?;
        let (login, place) =
            rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        let (host, port) = hostname::with_port(place.split('/').next().unwrap_or(place))
            .ok_or_else(|| invalid("it does not name a host or host:port"))?;
        let port = port.unwrap_or(if scheme == Scheme::Https { 443 } else { 1080 });
        let proxy =
            Self(Some(Arc::new(Server { scheme, host, port, login: None, authorization: None })));
        let Some(login) = login else { return Ok(proxy) };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let [user, password] =
            [user, password].map(|part| percent_decode_str(part).collect::<Vec<u8>>());
        proxy.with_login(user, password)
    }

    /// This proxy with a user name and a password, which are not percent-encoded.
    pub fn with_login(
        mut self,
        user: impl AsRef<[u8]>,
        password: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        let (user, password, is_http) = (user.as_ref(), password.as_ref(), self.is_http());
        let invalid = |why| Err(Error::new(ErrorKind::InvalidSetting, why));
        match self.0.as_mut().map(Arc::make_mut) {
            Some(_) if is_http && user.contains(&b':') => {
                return invalid("a user name for an HTTP proxy cannot hold a colon");
            }
            Some(server) if is_http => server.authorization = Some(headers::basic(user, password)),
            Some(_) if user.len().max(password.len()) > 255 => {
                return invalid("a SOCKS user name or password cannot be longer than 255 bytes");
            }
            Some(server) => server.login = Some([user.into(), password.into()]),
            None => {}
        }
        Ok(self)
    }

    /// Its host and port; `None` for [`Self::DIRECT`].
    pub fn address(&self) -> Option<(&str, u16)> {
        self.0.as_ref().map(|server| (&*server.host, server.port))
    }

    pub(super) fn is_secure(&self) -> bool {
        self.scheme() == Some(Scheme::Https)
    }

    /// Whether it is given the origin's address and not its name.
    pub(super) fn wants_addresses(&self) -> bool {
        self.scheme() == Some(Scheme::Socks5)
    }

    pub(super) fn authorization(&self) -> Option<&HeaderValue> {
        self.0.as_ref()?.authorization.as_ref()
    }

    /// Whether it is sent the request itself, as only plain HTTP/1.1 can be.
    pub(super) fn forwards(&self, request: &Request, settings: &WireSettings) -> bool {
        self.is_http()
            && !request.url().is_secure()
            && request.options().upgrade.is_none()
            && !settings.has_prior_knowledge()
    }

    /// Asks for a tunnel to the order's origin, if one is needed.
    pub(super) fn open_tunnel(
        &self,
        order: &Order,
        destination: Option<IpAddr>,
        out: &mut Vec<u8>,
    ) -> Result<Option<Tunnel>, Error> {
        Ok(match &self.0 {
            Some(server) if !self.is_http() => Some(Tunnel::Socks(socks::Socks::begin(
                server.login.as_ref(),
                order.request.url(),
                destination,
                out,
            )?)),
            Some(_) if !self.forwards(&order.request, &order.config.wire) => {
                Some(Tunnel::Connect(connect::Connect::begin(order, self.authorization(), out)))
            }
            _ => None,
        })
    }

    fn with_authorization(mut self, mut credentials: HeaderValue) -> Self {
        credentials.set_sensitive(true);
        if self.is_http()
            && let Some(server) = &mut self.0
        {
            Arc::make_mut(server).authorization = Some(credentials);
        }
        self
    }

    fn scheme(&self) -> Option<Scheme> {
        Some(self.0.as_ref()?.scheme)
    }

    fn is_http(&self) -> bool {
        matches!(self.scheme(), Some(Scheme::Http | Scheme::Https))
    }
}

impl Tunnel {
    /// Takes the proxy's answer off the front of `input`. Returns whether the tunnel is open.
    pub(super) fn handle_data(
        &mut self,
        input: &mut Bytes,
        out: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        match self {
            Self::Connect(connect) => connect.handle_data(input),
            Self::Socks(socks) => socks.handle_data(input, out),
        }
    }
}

/// `host:port`, with brackets around an IPv6 address.
fn join(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl FromStr for Proxy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (SCHEMES.iter().find(|&&(_, scheme)| Some(scheme) == self.scheme()), self.address()) {
            (Some((scheme, _)), Some((host, port))) => write!(f, "{scheme}://{}", join(host, port)),
            _ => f.write_str("direct"),
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
