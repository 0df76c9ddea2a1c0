//! Making, reading and showing header values.

use std::fmt;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::features::SEES_ALL_HEADERS;
use crate::{Error, ErrorKind};

/// Marks a request as safe to send twice.
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// A `Basic` credential, marked sensitive.
pub fn basic(user: &[u8], password: &[u8]) -> HeaderValue {
    let encoded = BASE64_STANDARD.encode([user, b":", password].concat());
    secret("Basic ", &encoded).expect("Base64 is a valid header value")
}

/// A `Bearer` credential, marked sensitive. White space around the token is dropped.
pub fn bearer(token: &str) -> Result<HeaderValue, Error> {
    secret("Bearer ", token.trim_ascii()).ok_or_else(|| {
        Error::new(ErrorKind::InvalidRequest, "the bearer token holds a control character")
    })
}

fn secret(scheme: &str, credential: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(&[scheme, credential].concat()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Whether a header must not be shown: it is marked sensitive, or has one of the names that credentials
/// usually go by.
pub fn is_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    value.is_sensitive() || (SEES_ALL_HEADERS && is_secret_name(name.as_str().as_bytes()))
}

/// Whether credentials usually go by this name, which is in lower case.
pub fn is_secret_name(name: &[u8]) -> bool {
    let whole = ["authorization", "proxy-authorization", "cookie", "set-cookie"];
    let suffixes = ["api-key", "apikey", "auth-key", "access-key", "token", "secret", "password"];
    whole.iter().any(|known| name == known.as_bytes())
        || suffixes.iter().any(|suffix| name.ends_with(suffix.as_bytes()))
}

/// A far wider guess than [`is_secret`], for where missing a secret would hand it, or the answer to it,
/// to somebody else.
pub(crate) fn may_be_secret(name: &HeaderName, value: &HeaderValue) -> bool {
    value.is_sensitive() || may_be_secret_name(name.as_str().as_bytes())
}

/// That wider guess, by a name in lower case alone.
pub fn may_be_secret_name(name: &[u8]) -> bool {
    let words = b"auth cookie credential jwt key passw secret session signature token user";
    let holds = |word: &[u8]| name.windows(word.len()).any(|part| part == word);
    let harmless = ["idempotency-key", "sec-websocket-key", "user-agent"];
    words.split(|&byte| byte == b' ').any(holds)
        && !harmless.iter().any(|known| name == known.as_bytes())
}

/// The items of a comma-separated header, over all its lines, trimmed and without the empty ones.
pub fn list<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    headers.get_all(name).into_iter().flat_map(|line| items(line.as_bytes()))
}

pub(crate) fn items(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// A run of decimal digits and nothing else. A huge number saturates.
pub(crate) fn number(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |sum, digit| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
    })
}

/// An HTTP date, as the time since the Unix epoch.
#[cfg(feature = "full")]
pub(crate) fn date(value: &HeaderValue) -> Option<Duration> {
    let date = httpdate::parse_http_date(value.to_str().ok()?).ok()?;
    date.duration_since(std::time::UNIX_EPOCH).ok()
}

#[cfg(not(feature = "full"))]
pub(crate) fn date(value: &HeaderValue) -> Option<Duration> {
    DATE_PARSER.get()?(value.to_str().ok()?)
}

#[cfg(not(feature = "full"))]
static DATE_PARSER: std::sync::OnceLock<fn(&str) -> Option<Duration>> = std::sync::OnceLock::new();

/// Sets the parser that stands in for the `httpdate` crate. The first one set stays.
#[cfg(not(feature = "full"))]
pub fn set_date_parser(parser: fn(&str) -> Option<Duration>) {
    DATE_PARSER.get_or_init(|| parser);
}

/// Shows headers in `Debug` form, without their secrets.
pub struct Redacted<'a>(pub &'a HeaderMap);

impl fmt::Debug for Redacted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hidden = HeaderValue::from_static("<redacted>");
        let shown = self
            .0
            .iter()
            .map(|(name, value)| (name, if is_secret(name, value) { &hidden } else { value }));
        f.debug_map().entries(shown).finish()
    }
}
