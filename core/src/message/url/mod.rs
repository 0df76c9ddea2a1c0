//! An http or https URL in canonical form, or a path for a server list.
//!
//! Text that is `canonical` already is taken as it is. The rest goes through a `standard` parser.

mod canonical;
mod standard;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use canonical::{canonical_path_start, is_canonical_target};
use http::HeaderValue;

use super::headers;
use crate::{Error, ErrorKind, Settings};

/// Where a request goes: `scheme://host[:port]/path[?query]`, or only `/path[?query]`.
///
/// The host is lower-case ASCII, a default port is left out, the rest is percent-encoded, and there
/// is no fragment. `user:password@` becomes the request's `Authorization` header, except in a
/// browser, where it is refused as `fetch` refuses it.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    text: Arc<str>,
    path_start: usize,
    login: Option<Box<HeaderValue>>,
}

/// Stands in for the origin while a path is normalised.
const PLACEHOLDER: &str = "http://path.invalid";

impl Url {
    /// Reads an absolute URL, or a path if the text starts with `/`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if let Some(path_start) = canonical_path_start(text) {
            return Ok(Self { text: text.into(), path_start, login: None });
        }
        if cfg!(feature = "wire") && text.trim_ascii_start().starts_with('/') {
            return Self::parse_path(text);
        }
        if cfg!(feature = "wire") && !Self::has_scheme(text) {
            return Err(invalid("it does not start with http:// or https://"));
        }
        Self::from_href(&standard::href(text, None)?)
    }

    /// Reads a path with an optional query. It cannot name a host or climb above its root.
    pub fn parse_path(text: &str) -> Result<Self, Error> {
        if is_canonical_target(text) {
            return Ok(Self { text: text.into(), path_start: 0, login: None });
        }
        let text = text.trim_ascii();
        let slash = if text.starts_with('/') { "" } else { "/" };
        let whole = Self::from_href(&standard::href(&[PLACEHOLDER, slash, text].concat(), None)?)?;
        Ok(Self { text: whole.target().into(), path_start: 0, login: None })
    }

    /// Resolves a reference, such as a `Location`, against this absolute URL.
    pub fn join(&self, reference: &str) -> Result<Self, Error> {
        Self::from_href(&standard::href(reference, Some(self.as_str()))?)
    }

    /// The whole URL.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether this is only a path, for a client with a server list.
    pub fn is_path(&self) -> bool {
        self.path_start == 0
    }

    /// Whether the scheme is https.
    pub fn is_secure(&self) -> bool {
        self.text.starts_with("https")
    }

    /// `scheme://host[:port]`; empty for a path.
    pub fn origin(&self) -> &str {
        &self.text[..self.path_start]
    }

    /// `host[:port]`; empty for a path.
    pub fn authority(&self) -> &str {
        self.origin()
            .get(if self.is_secure() { "https://".len() } else { "http://".len() }..)
            .unwrap_or("")
    }

    /// The host's name or address, without brackets.
    pub fn host(&self) -> &str {
        let host = self.split_port().0;
        host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host)
    }

    /// The port, the scheme's default if none is written.
    pub fn port(&self) -> u16 {
        self.split_port().1.unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    /// The path and the query: what the request line carries.
    pub fn target(&self) -> &str {
        &self.text[self.path_start..]
    }

    /// The path, percent-encoded.
    pub fn path(&self) -> &str {
        self.target().split_once('?').map_or(self.target(), |(path, _)| path)
    }

    /// The query, percent-encoded and without its `?`.
    pub fn query(&self) -> Option<&str> {
        Some(self.target().split_once('?')?.1)
    }

    /// This URL with form-encoded `pairs` added to its query.
    pub fn with_query(&self, pairs: &str) -> Result<Self, Error> {
        let joint = match self.query() {
            _ if pairs.is_empty() => "",
            None => "?",
            Some("") => "",
            Some(_) => "&",
        };
        let target = Self::parse_path(&[self.target(), joint, pairs].concat())?;
        Ok(Self { text: [self.origin(), target.as_str()].concat().into(), ..self.clone() })
    }

    /// The URL as errors and logs show it: the query, which may hold a secret, is left out.
    pub fn redacted(&self) -> String {
        [self.origin(), self.path(), if self.query().is_some() { "?…" } else { "" }].concat()
    }

    /// Puts `path` below this URL's own path.
    #[cfg(any(feature = "cookies", feature = "nacos"))]
    pub(crate) fn append(&self, path: &Self) -> Self {
        self.append_in(&mut String::new(), path)
    }

    /// Puts `path` below this URL's own path, and joins the two texts in `scratch`.
    pub(crate) fn append_in(&self, scratch: &mut String, path: &Self) -> Self {
        scratch.clear();
        scratch.extend([self.text.strip_suffix('/').unwrap_or(&self.text), path.target()]);
        Self { text: scratch.as_str().into(), ..self.clone() }
    }

    /// The reverse of [`Self::append_in`].
    #[cfg(feature = "wire")]
    pub(crate) fn below(&self, base: &Self) -> Option<Self> {
        let rest = self.text.strip_prefix(base.text.strip_suffix('/').unwrap_or(&base.text))?;
        rest.starts_with('/').then(|| Self { text: rest.into(), path_start: 0, login: None })
    }

    pub(crate) fn has_scheme(text: &str) -> bool {
        let rest = text.trim_ascii_start().trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        rest.starts_with(":/")
    }

    pub(crate) fn take_login(&mut self) -> Option<HeaderValue> {
        self.login.take().map(|login| *login)
    }

    fn split_port(&self) -> (&str, Option<u16>) {
        let split = self
            .authority()
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
        split.unwrap_or((self.authority(), None))
    }

    /// Takes apart what a standard parser wrote.
    fn from_href(href: &str) -> Result<Self, Error> {
        let (href, _fragment) = split_before(href, |byte| byte == b'#');
        #[cfg(feature = "websocket")]
        let href = &href.strip_prefix("ws").map_or(href.into(), |rest| ["http", rest].concat());
        let scheme = ["http://", "https://"].into_iter().find(|scheme| href.starts_with(scheme));
        let scheme = scheme.ok_or_else(|| invalid("its scheme is neither http nor https"))?;
        let (authority, target) = split_before(&href[scheme.len()..], |byte| byte == b'/');
        if target.is_empty() {
            return Err(invalid("it has no path"));
        }
        // Any other `@` in a login has been percent-encoded.
        let (login, host) = match split_before(authority, |byte| byte == b'@') {
            (host, "") => (None, host),
            (login, host) => (Some(login), &host[1..]),
        };
        if !cfg!(feature = "wire") && login.is_some() {
            return Err(invalid("it holds a user name or a password"));
        }
        let login = login.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let decode = |text| percent_encoding::percent_decode_str(text).collect::<Vec<u8>>();
            Box::new(headers::basic(&decode(user), &decode(password)))
        });
        Ok(Self {
            text: [scheme, host, target].concat().into(),
            path_start: scheme.len() + host.len(),
            login,
        })
    }
}

fn invalid(reason: &str) -> Error {
    Error::new(ErrorKind::InvalidRequest, ["invalid URL: ", reason].concat())
}

/// Parts the text at the first such byte, which must begin a character, or else at its end.
fn split_before(text: &str, is_edge: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().position(is_edge).unwrap_or(text.len()))
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

/// Where to send a request: text, or a [`Url`].
pub trait IntoUrl {
    /// Reads it for a client with these settings.
    fn into_url(self, settings: &Settings) -> Result<Url, Error>;
}

impl<T: AsRef<str>> IntoUrl for T {
    fn into_url(self, settings: &Settings) -> Result<Url, Error> {
        settings.parse_url(self.as_ref())
    }
}

impl IntoUrl for Url {
    fn into_url(self, _: &Settings) -> Result<Url, Error> {
        Ok(self)
    }
}

impl IntoUrl for &Url {
    fn into_url(self, _: &Settings) -> Result<Url, Error> {
        Ok(self.clone())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.redacted())
    }
}

#[cfg(all(test, feature = "wire"))]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_agrees_with_the_standard_parser() {
        let pieces = [
            "a", "0", "1", "0x", ".", "-", ":", "80", "443", "/", "/", "..", "%2e", "?", "#", "@",
            "'", "\\", "A", " ", "1.2.3.4", "xn--",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for _ in 0..200_000 {
            let mut text = String::from(if rng.bool() { "http://" } else { "https://" });
            text.extend((0..rng.usize(2..8)).map(|_| pieces[rng.usize(..pieces.len())]));
            if canonical_path_start(&text).is_some() {
                let slow = standard::href(&text, None).and_then(|href| Url::from_href(&href));
                assert_eq!(Url::parse(&text).ok(), slow.ok(), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 1000);
    }

    #[test]
    fn reads_urls_as_people_type_them() {
        for (typed, meant) in [
            ("  HTTP://Example.COM:80 \n", "http://example.com/"),
            ("https://bücher.example/a b?q=ü#top", "https://xn--bcher-kva.example/a%20b?q=%C3%BC"),
            ("http://me:p%40ss@[::1]:8080/a/../b", "http://[::1]:8080/b"),
            ("//other.example/../../x", "/x"),
        ] {
            assert_eq!(Url::parse(typed).unwrap().as_str(), meant);
        }
        let mut url = Url::parse("http://me:p%40ss@[::1]:8080/").unwrap();
        assert_eq!((url.host(), url.port()), ("::1", 8080));
        assert_eq!(url.take_login().unwrap(), headers::basic(b"me", b"p@ss"));
    }

    #[test]
    fn refuses_what_is_ambiguous() {
        for typed in [
            "",
            "example.com/a",
            "localhost:80",
            "ftp://a/",
            "http://",
            "http://a/b\r\nc: d",
            "http://a:99999/",
            "http://xn--/",
        ] {
            assert_eq!(Url::parse(typed).unwrap_err().kind(), ErrorKind::InvalidRequest, "{typed}");
        }
    }
}
