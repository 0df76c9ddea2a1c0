//! Which names mark a secret, and what a URL, header or body looks like without its secrets.

use std::borrow::Cow;

use http::{HeaderName, HeaderValue};
use okwire_core::message::headers;

use super::scrub::{HIDDEN, Place, scrub};
use crate::{Error, Url};

/// A name is secret if it holds one of these, once its case and punctuation are set aside,
const SECRET_PARTS: [&str; 17] = [
    "accesskey",
    "accesstoken",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "devicecode",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "refreshtoken",
    "secret",
    "sessionid",
    "signature",
    "samlresponse",
    "tokenvalue",
];
/// or if it ends in "token", or if its last word is one of these.
const SECRET_ENDS: [&str; 13] = [
    "assertion",
    "auth",
    "cvc",
    "cvv",
    "jwt",
    "otp",
    "pass",
    "pin",
    "pwd",
    "session",
    "sig",
    "ticket",
    "verifier",
];

/// What logs and exports hide.
///
/// By default that is the value of each header that is marked sensitive, and of each header, query
/// parameter, form field and JSON member whose name suggests a secret: `password`, `api_key`,
/// `accessToken`, `X-Amz-Signature` and the like. Logs and spans hide every value in a URL's query.
#[derive(Clone, Debug, Default)]
pub struct Redaction {
    is_off: bool,
    /// The user's word on these names: true to hide. The last one counts.
    rulings: Vec<(Vec<u8>, bool)>,
}

impl Redaction {
    /// Hides nothing.
    pub fn none() -> Self {
        Self { is_off: true, rulings: Vec::new() }
    }

    /// Hides the values of this name too. Case and punctuation do not count.
    pub fn hide(self, name: &str) -> Self {
        self.rule(name, true)
    }

    /// Shows the values of this name.
    pub fn show(self, name: &str) -> Self {
        self.rule(name, false)
    }

    /// Whether bytes that cannot be searched for secrets may be shown.
    pub(super) fn shows_opaque(&self) -> bool {
        self.is_off && self.rulings.is_empty()
    }

    /// A URL for an export, which should be able to repeat the request.
    pub(super) fn url(&self, url: &Url) -> String {
        self.text(url.as_str().as_bytes()).into()
    }

    /// A URL for a log. As with [`Url::redacted`], no value of the query is trusted to be harmless.
    pub(super) fn logged_url(&self, url: &str) -> String {
        let (base, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
        let mut shown = self.text(base.as_bytes()).into_owned();
        for (index, pair) in query.get(1..).into_iter().flat_map(|it| it.split('&')).enumerate() {
            shown.push_str(if index == 0 { &query[..1] } else { "&" });
            let name = pair.split_inclusive('=').next().unwrap_or_default();
            if self.ruling(name.as_bytes()).unwrap_or(!self.is_off) {
                // What has no value may be a token itself, with Base64's padding.
                let is_named = pair.trim_end_matches('=').len() > name.len();
                shown.extend([if is_named { name } else { "" }, HIDDEN]);
            } else {
                shown.push_str(pair);
            }
        }
        shown
    }

    /// A header's value. One that is not itself secret may still hold a URL that has one.
    pub(super) fn header<'a>(&self, name: &HeaderName, value: &'a HeaderValue) -> Cow<'a, [u8]> {
        let text = name.as_str();
        let is_public = text.starts_with("access-control-")
            || matches!(text, "idempotency-key" | "sec-websocket-key");
        let is_secret = headers::is_secret(name, value)
            || (!is_public && suggests_secret(text.as_bytes(), Place::Header));
        if self.ruling(text.as_bytes()).unwrap_or(is_secret && !self.is_off) {
            HIDDEN.as_bytes().into()
        } else {
            self.bytes(value.as_bytes())
        }
    }

    /// An error's text, which holds a path and may hold an interceptor's own words.
    pub(super) fn error(&self, error: &Error) -> String {
        self.text(error.to_string().as_bytes()).into()
    }

    /// A body, or any other text.
    pub(super) fn text<'a>(&self, text: &'a [u8]) -> Cow<'a, str> {
        match self.bytes(text) {
            Cow::Borrowed(same) => String::from_utf8_lossy(same),
            Cow::Owned(scrubbed) => String::from_utf8_lossy(&scrubbed).into_owned().into(),
        }
    }

    fn bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if self.shows_opaque() {
            return text.into();
        }
        scrub(text, |name, place| {
            let by_default = || !self.is_off && suggests_secret(name, place);
            self.ruling(name).unwrap_or_else(by_default)
        })
    }

    fn rule(mut self, name: &str, hide: bool) -> Self {
        self.rulings.push((folded(name.as_bytes()).collect(), hide));
        self
    }

    fn ruling(&self, name: &[u8]) -> Option<bool> {
        let is_about = |ruled: &[u8]| folded(name).eq(ruled.iter().copied());
        self.rulings.iter().rfind(|(ruled, _)| is_about(ruled)).map(|(_, hide)| *hide)
    }
}

fn suggests_secret(name: &[u8], place: Place) -> bool {
    let mut whole = Vec::with_capacity(name.len());
    whole.extend(folded(name));
    let last = &whole[whole.len() - folded(last_word(name)).count()..];
    let holds = |part: &str| whole.windows(part.len()).any(|window| window == part.as_bytes());
    SECRET_PARTS.into_iter().any(holds)
        || whole.ends_with(b"token")
        // Other plurals, such as `max_tokens`, are counts.
        || whole == b"tokens"
        || SECRET_ENDS.iter().any(|end| last == end.as_bytes())
        // These are API keys and OAuth codes in a query, and map keys and error codes in a document.
        || (last == b"key" && (place != Place::Document || whole != b"key"))
        || (whole == b"code" && place == Place::Pair)
}

/// The last word of `snake_case`, `kebab-case` or `camelCase`.
fn last_word(name: &[u8]) -> &[u8] {
    let is_break = |pair: &[u8]| {
        !pair[0].is_ascii_alphanumeric()
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    &name[name.windows(2).rposition(is_break).map_or(0, |before| before + 1)..]
}

/// A name without its case and punctuation.
fn folded(name: &[u8]) -> impl Iterator<Item = u8> {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    letters.map(u8::to_ascii_lowercase)
}
