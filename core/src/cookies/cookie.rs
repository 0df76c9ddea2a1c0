//! One cookie: how `Set-Cookie` is read, who may set it, and where it goes (RFC 6265bis §5.6, §5.7).

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::date;
use crate::Url;
use crate::message::headers;

const MAX_PAIR: usize = 4096;
const MAX_ATTRIBUTE: usize = 1024;
const MAX_LIFETIME: u64 = 400 * 24 * 60 * 60;

/// A cookie. Cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Cookie(pub(super) Arc<Fields>);

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub(super) name: Vec<u8>,
    pub(super) value: Vec<u8>,
    pub(super) domain: String,
    pub(super) subdomains: bool,
    pub(super) path: String,
    /// Seconds since the Unix epoch.
    pub(super) expires: Option<u64>,
    pub(super) secure: bool,
    pub(super) http_only: bool,
}

impl Cookie {
    /// Reads a `Set-Cookie` value that came from `url`, or says why it must be ignored. `now` is the
    /// time since the Unix epoch.
    pub fn parse(line: &[u8], url: &Url, now: Duration) -> Result<Self, &'static str> {
        let mut pieces = line.split(|&byte| byte == b';');
        let pair = pieces.next().unwrap_or_default();
        let (name, value) = split_pair(pair).unwrap_or((b"", pair.trim_ascii()));
        let mut fields = Fields { name: name.into(), value: value.into(), ..Fields::default() };
        let (mut domain, mut path, mut max_age) = (&b""[..], None, None);
        for piece in pieces {
            let (name, value) = split_pair(piece).unwrap_or((piece.trim_ascii(), b""));
            match &*name.to_ascii_lowercase() {
                _ if value.len() > MAX_ATTRIBUTE => {}
                b"expires" => fields.expires = date::parse(value).or(fields.expires),
                b"max-age" => max_age = seconds(value).or(max_age),
                b"domain" if !value.is_empty() => {
                    domain = value.strip_prefix(b".").unwrap_or(value)
                }
                b"path" => path = Some(value).filter(|path| path.starts_with(b"/")),
                b"secure" => fields.secure = true,
                b"httponly" => fields.http_only = true,
                _ => {}
            }
        }
        let now = now.as_secs();
        let expires = max_age.map(|age| now.saturating_add(age)).or(fields.expires);
        fields.expires = expires.map(|at| at.min(now.saturating_add(MAX_LIFETIME)));
        fields.path = path.map_or_else(|| default_path(url).into(), String::from_utf8_lossy).into();
        (fields.domain, fields.subdomains) = scope(domain, url.host())?;

        if fields.secure && !is_trusted(url) {
            return Err("it is Secure, and the URL is not");
        }
        let has_prefix = |prefix: &str| {
            let shown = if name.is_empty() { value } else { name };
            shown
                .get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        // A cookie with no name could pass its value off as a prefixed name.
        let is_secure = fields.secure && !name.is_empty();
        if has_prefix("__Secure-") && !is_secure {
            return Err("a __Secure- cookie must be Secure");
        }
        if has_prefix("__Host-") && !(is_secure && domain.is_empty() && path == Some(b"/")) {
            return Err("a __Host- cookie must be Secure, with Path=/ and no Domain");
        }
        fields.check()
    }

    /// The name. Servers may use any bytes but control characters.
    pub fn name(&self) -> &[u8] {
        &self.0.name
    }

    /// The value, with its quotes if it came with any.
    pub fn value(&self) -> &[u8] {
        &self.0.value
    }

    /// The host that it goes to.
    pub fn domain(&self) -> &str {
        &self.0.domain
    }

    /// Whether it goes to the hosts below its domain too.
    pub fn includes_subdomains(&self) -> bool {
        self.0.subdomains
    }

    /// The path at and below which it is sent.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// When it expires, as the time since the Unix epoch. `None` for a session cookie.
    pub fn expires(&self) -> Option<Duration> {
        self.0.expires.map(Duration::from_secs)
    }

    /// Whether it goes only over https, or to this machine.
    pub fn is_secure(&self) -> bool {
        self.0.secure
    }

    /// Whether a browser would hide it from scripts.
    pub fn is_http_only(&self) -> bool {
        self.0.http_only
    }

    /// Whether it has expired at this time since the Unix epoch.
    pub fn has_expired(&self, now: Duration) -> bool {
        self.expires().is_some_and(|at| at <= now)
    }

    /// Whether it belongs in a request to `url`, if it has not expired.
    pub fn matches(&self, url: &Url) -> bool {
        self.goes_to(url.host())
            && is_on_path(url.path(), self.path())
            && (!self.is_secure() || is_trusted(url))
    }

    pub(super) fn goes_to(&self, host: &str) -> bool {
        host == self.domain() || (self.0.subdomains && is_within(host, self.domain()))
    }

    /// Whether a store keeps only one of the two.
    pub fn replaces(&self, other: &Self) -> bool {
        let (new, old) = (&*self.0, &*other.0);
        (&new.name, &new.domain, new.subdomains, &new.path)
            == (&old.name, &old.domain, old.subdomains, &old.path)
    }

    /// Whether it would be sent in place of, or ahead of, a secure cookie.
    pub(super) fn shadows_secure(&self, other: &Self) -> bool {
        other.is_secure()
            && self.name() == other.name()
            && (is_within(self.domain(), other.domain())
                || is_within(other.domain(), self.domain()))
            && is_on_path(self.path(), other.path())
    }

    /// The same cookie for this host alone.
    pub(super) fn moved_to(mut self, host: &str) -> Self {
        let fields = Arc::make_mut(&mut self.0);
        (fields.domain, fields.subdomains) = (host.into(), false);
        self
    }
}

impl Fields {
    /// Refuses what could not be written to a header or a file and read back the same.
    pub(super) fn check(self) -> Result<Cookie, &'static str> {
        let pair = || self.name.iter().chain(&self.value);
        if self.name.is_empty() && self.value.is_empty() {
            Err("it has neither a name nor a value")
        } else if pair().count() > MAX_PAIR {
            Err("its name and value are longer than 4096 bytes")
        } else if self.path.len().max(self.domain.len()) > MAX_ATTRIBUTE {
            Err("its path or domain is longer than 1024 bytes")
        } else if self.domain.starts_with('.') || self.domain.contains('"') {
            Err("its domain is not a host's name or address")
        } else if pair().chain(self.path.as_bytes()).any(u8::is_ascii_control) {
            Err("it holds a control character")
        } else if pair().any(|&byte| byte == b';') || self.name.contains(&b'=') {
            Err("its name holds = or ; or its value holds ;")
        } else {
            Ok(Cookie(Arc::new(self)))
        }
    }
}

/// The domain of a cookie that `host` sets, and whether the hosts below it get the cookie too.
fn scope(attribute: &[u8], host: &str) -> Result<(String, bool), &'static str> {
    let domain = String::from_utf8_lossy(attribute).to_ascii_lowercase();
    if domain.is_empty() || (domain == host && registrable(host).is_none()) {
        Ok((host.into(), false))
    } else if !is_within(host, &domain) {
        Err("its Domain is neither the host nor above it")
    } else if !is_within(&domain, site(host)) {
        Err("its Domain is a public suffix")
    } else {
        Ok((domain, true))
    }
}

/// The widest domain that shares cookies with this host.
pub(super) fn site(host: &str) -> &str {
    registrable(host).unwrap_or(host)
}

fn registrable(host: &str) -> Option<&str> {
    if host.parse::<IpAddr>().is_ok() { None } else { psl::domain_str(host) }
}

/// Whether nobody on a network can read or change what goes to this URL.
pub(super) fn is_trusted(url: &Url) -> bool {
    url.is_secure()
        || url.host() == "localhost"
        || url.host().parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|below| below.is_empty() || below.ends_with('.'))
}

fn is_on_path(path: &str, scope: &str) -> bool {
    path.strip_prefix(scope)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || scope.ends_with('/'))
}

fn default_path(url: &Url) -> &str {
    url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|it| !it.is_empty()).unwrap_or("/")
}

pub(super) fn split_pair(piece: &[u8]) -> Option<(&[u8], &[u8])> {
    let equals = piece.iter().position(|&byte| byte == b'=')?;
    Some((piece[..equals].trim_ascii(), piece[equals + 1..].trim_ascii()))
}

fn seconds(text: &[u8]) -> Option<u64> {
    match text.strip_prefix(b"-") {
        Some(digits) => headers::number(digits).map(|_| 0),
        None => headers::number(text),
    }
}

/// The value is a secret, and is not shown.
impl fmt::Debug for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cookie")
            .field("name", &String::from_utf8_lossy(self.name()))
            .field("domain", &self.domain())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
