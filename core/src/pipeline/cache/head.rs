//! All that is stored of a response but its body, and how old and fresh that makes it (RFC 9111 §4.2).

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::header::{
    ACCEPT_ENCODING, AGE, CONNECTION, CONTENT_ENCODING, DATE, EXPIRES, LAST_MODIFIED, VARY,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};

use super::directives::{self, Directives};
use super::fields::{put_field, take_field};
use super::query::{self, Digest, Query};
use super::rules;
use crate::message::headers;
use crate::{Response, Url};

/// The first byte of an encoded head.
const FORMAT: u8 = 1;
const VERSIONS: [Version; 4] =
    [Version::HTTP_11, Version::HTTP_10, Version::HTTP_2, Version::HTTP_3];
/// How far the system's clock may step back before what it has dated is distrusted.
const CLOCK_SLACK: Duration = Duration::from_secs(60);
/// The longest lifetime that is guessed. Reproducible builds date their files to 1970.
const MAX_GUESS: Duration = Duration::from_secs(24 * 60 * 60);
/// Each 304 may add to a stored head. Past either of these it is no longer kept.
const MAX_FIELDS: usize = 3000;
const MAX_SIZE: usize = 1 << 20;
/// Older than any lifetime.
const ANCIENT: Duration = Duration::from_secs(1 << 40);

/// The status and headers of a stored response, with when and for whom it was fetched.
pub struct Head {
    /// Every header value is a slice of this, so that none pins a connection's buffer.
    encoded: Bytes,
    pub(super) status: StatusCode,
    version: Version,
    pub(super) headers: HeaderMap,
    /// Where it came from, which for a server list is not its key.
    url: Url,
    credentials: Digest,
    variant: Digest,
    varies: Vec<HeaderName>,
    requested: Duration,
    received: Duration,
    initial_age: Duration,
    pub(super) lifetime: Duration,
    pub(super) directives: Directives,
}

/// When an exchange began and when its head came, since the Unix epoch.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) requested: Duration,
    pub(super) received: Duration,
}

impl Head {
    /// Its encoding, which carries a version.
    pub fn as_bytes(&self) -> &Bytes {
        &self.encoded
    }

    /// Reads what [`Self::as_bytes`] gave. `None` if that was of another version, or is too large.
    pub fn from_bytes(encoded: Bytes) -> Option<Self> {
        let mut input = encoded.clone();
        (input.try_get_u8().ok()? == FORMAT).then_some(())?;
        let status = StatusCode::from_u16(input.try_get_u16_le().ok()?).ok()?;
        let version = *VERSIONS.get(usize::from(input.try_get_u8().ok()?))?;
        let requested = Duration::from_millis(input.try_get_u64_le().ok()?);
        let received = Duration::from_millis(input.try_get_u64_le().ok()?);
        let (mut credentials, mut variant) = <(Digest, Digest)>::default();
        input.try_copy_to_slice(&mut credentials).ok()?;
        input.try_copy_to_slice(&mut variant).ok()?;
        let url = Url::parse(str::from_utf8(&take_field(&mut input)?).ok()?).ok()?;
        let mut headers = HeaderMap::new();
        while !input.is_empty() {
            let name = HeaderName::from_bytes(&take_field(&mut input)?).ok()?;
            let value = HeaderValue::from_maybe_shared(take_field(&mut input)?).ok()?;
            headers.try_append(name, value).ok()?;
        }
        (headers.len() <= MAX_FIELDS && encoded.len() <= MAX_SIZE).then_some(())?;

        let mut directives = Directives::of(&headers);
        // RFC 8246 §3: a forged response must not be able to pin itself.
        directives.immutable &=
            url.is_secure() || matches!(url.host(), "localhost" | "127.0.0.1" | "::1");
        let date = headers.get(DATE).and_then(headers::date).unwrap_or(received);
        let initial_age = received
            .saturating_sub(date)
            .max(stated_age(&headers) + received.saturating_sub(requested));
        let lifetime = lifetime(status, &headers, &directives, date, &url);
        // With its place made here, setting the age of a copy does not have to grow that copy.
        headers.try_insert(AGE, HeaderValue::from_static("0")).ok()?;
        Some(Self {
            varies: varies(&headers)?,
            encoded,
            status,
            version,
            headers,
            url,
            credentials,
            variant,
            requested,
            received,
            initial_age,
            lifetime,
            directives,
        })
    }

    /// The head to store for a response. `None` if it can match no request, or is too large.
    pub(super) fn new(query: &Query, response: &Response, span: Span) -> Option<Self> {
        let (headers, sent, mut out) = (response.headers(), response.request()?, vec![FORMAT]);
        let varies = varies(headers).filter(|varies| query.was_sent_as(sent, varies))?;
        out.put_u16_le(response.status().as_u16());
        out.put_u8(
            VERSIONS.iter().position(|&known| known == response.version()).unwrap_or(0) as u8
        );
        out.put_u64_le(span.requested.as_millis() as u64);
        out.put_u64_le(span.received.as_millis() as u64);
        out.put_slice(&query.credentials);
        out.put_slice(&query::variant(&query.request, &varies));
        put_field(&mut out, sent.url().as_str().as_bytes());
        let of_connection: Vec<_> = headers::list(headers, &CONNECTION).take(64).collect();
        for (name, value) in headers.iter().filter(|(name, _)| rules::is_stored(name)) {
            if !of_connection.iter().any(|listed| listed.eq_ignore_ascii_case(name.as_ref())) {
                put_field(&mut out, name.as_ref());
                put_field(&mut out, value.as_bytes());
            }
        }
        Self::from_bytes(out.into_boxed_slice().into())
    }

    /// Whether it was fetched for the same user and the same variant.
    pub(super) fn fits(&self, query: &Query) -> bool {
        self.credentials == query.credentials
            && self.variant == query::variant(&query.request, &self.varies)
    }

    /// Whether it was asked for after the other, and not just dated by a clock that was ahead.
    pub(super) fn is_newer_than(&self, other: &Self, now: Duration) -> bool {
        other.requested < self.requested && self.requested <= now
    }

    pub(super) fn age(&self, now: Duration) -> Duration {
        if now + CLOCK_SLACK < self.received {
            return ANCIENT;
        }
        self.initial_age + now.saturating_sub(self.received)
    }

    /// A response to `query` with this head and no body.
    pub(super) fn response(&self, query: &Query, now: Duration) -> Response {
        let mut headers = self.headers.clone();
        headers.insert(AGE, self.age(now).as_secs().min(1 << 31).into());
        let mut request = query.request.clone();
        // A redirect's `Location` is relative to the server that sent it.
        if request.url().is_path() {
            request.set_url(self.url.clone());
        }
        Response::with_head(self.status, self.version, headers).answering(request)
    }

    /// About how many bytes it takes in memory.
    pub(super) fn footprint(&self) -> usize {
        let header = size_of::<(HeaderName, HeaderValue, [usize; 6])>();
        size_of::<Self>() + self.encoded.len() + self.headers.len() * header
    }
}

/// The request headers that chose a response. `None` for `Vary: *`, or more than is reasonable.
fn varies(headers: &HeaderMap) -> Option<Vec<HeaderName>> {
    const MAX_NAMES: usize = 64;
    let name = |name| HeaderName::from_bytes(name).ok().filter(|name| name != "*");
    let mut names: Vec<_> = headers::list(headers, &VARY).map(name).collect::<Option<_>>()?;
    // Servers forget to say so, and a request that did not invite a coding cannot decode it.
    if headers.contains_key(CONTENT_ENCODING) && !names.contains(&ACCEPT_ENCODING) {
        names.push(ACCEPT_ENCODING);
    }
    (names.len() <= MAX_NAMES).then_some(names)
}

fn lifetime(
    status: StatusCode,
    headers: &HeaderMap,
    directives: &Directives,
    generated: Duration,
    url: &Url,
) -> Duration {
    let date = |name| headers.get(name).and_then(headers::date);
    if let Some(max_age) = directives.max_age {
        max_age
    } else if headers.contains_key(EXPIRES) {
        // §5.3: a date that cannot be read, such as "0", is in the past.
        date(EXPIRES).unwrap_or_default().saturating_sub(generated)
    } else if url.query().is_none() && (directives.cacheable || rules::is_cacheable(status)) {
        let unchanged = generated.saturating_sub(date(LAST_MODIFIED).unwrap_or(generated));
        MAX_GUESS.min(unchanged / 10)
    } else {
        Duration::ZERO
    }
}

/// §5.1: the first of several counts. One that cannot be read may stand for any age.
fn stated_age(headers: &HeaderMap) -> Duration {
    let first = headers::list(headers, &AGE).next();
    first.map_or(Duration::ZERO, |age| directives::seconds(age).unwrap_or(ANCIENT))
}
