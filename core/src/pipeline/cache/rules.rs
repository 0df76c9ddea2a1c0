//! The decisions of RFC 9111 and RFC 5861: what is stored, what is served, and how it is validated.

use std::time::Duration;

use http::header::{
    AGE, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, DATE, ETAG, EXPIRES, IF_MODIFIED_SINCE,
    IF_NONE_MATCH, LAST_MODIFIED, TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};

use super::directives::Directives;
use super::head::{Head, Span};
use super::query::{self, Query};
use super::{CacheMode, Unstorable};
use crate::{Error, ErrorKind, Request, Response};

/// What a stored response is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Fresh,
    /// Stale, but no more so than the request allows.
    StaleAccepted,
    /// Stale, and to be served while the server is asked in the background.
    StaleWhileRevalidating,
    Revalidate,
}

/// §4: whether a stored response that fits a request may answer it.
pub(super) fn judge(head: &Head, query: &Query, now: Duration) -> Verdict {
    let (age, stored, asked) = (head.age(now), &head.directives, &query.directives);
    let is_fresh = age < head.lifetime && !stored.no_cache;
    if query.forced {
        return if is_fresh { Verdict::Fresh } else { Verdict::StaleAccepted };
    }
    let is_young = asked.max_age.is_none_or(|limit| age < limit);
    let age = age + asked.min_fresh.unwrap_or_default();
    if is_fresh && age < head.lifetime && (is_young || stored.immutable) {
        Verdict::Fresh
    } else if is_young && is_stale_within(head, age, asked.max_stale) {
        Verdict::StaleAccepted
    } else if is_young
        && (asked.min_fresh, asked.max_stale) == (None, None)
        && is_stale_within(head, age, stored.stale_while_revalidate)
    {
        Verdict::StaleWhileRevalidating
    } else {
        Verdict::Revalidate
    }
}

/// RFC 5861 §4: whether a stored response may stand in for this outcome of asking the server.
pub(super) fn covers(
    head: &Head,
    query: &Query,
    outcome: Result<&Response, &Error>,
    now: Duration,
) -> bool {
    let is_outage = match outcome {
        Ok(response) => matches!(response.status().as_u16(), 500 | 502..=504),
        Err(error) => matches!(
            error.kind(),
            ErrorKind::Dns
                | ErrorKind::NoServers
                | ErrorKind::Connect
                | ErrorKind::ConnectionLost
                | ErrorKind::Peer(_)
                | ErrorKind::Timeout(_)
        ),
    };
    is_outage && may_stand_in(head, query, now)
}

pub(super) fn may_stand_in(head: &Head, query: &Query, now: Duration) -> bool {
    let allowance = query.directives.stale_if_error.or(head.directives.stale_if_error);
    is_stale_within(head, head.age(now), allowance)
}

/// Whether a response that has just come could answer another request without asking the server.
pub(super) fn is_reusable(head: &Head, now: Duration) -> bool {
    let age = head.age(now);
    (age < head.lifetime && !head.directives.no_cache)
        || is_stale_within(head, age, head.directives.stale_while_revalidate)
}

fn is_stale_within(head: &Head, age: Duration, allowance: Option<Duration>) -> bool {
    !(head.directives.no_cache || head.directives.must_revalidate)
        && allowance.is_some_and(|allowance| age < head.lifetime.saturating_add(allowance))
}

/// §3: the head to store for a response, if it may be stored.
pub(super) fn storable(query: &Query, response: &Response, span: Span) -> Option<Head> {
    let (status, headers) = (response.status(), response.headers());
    let given = Directives::of(headers);
    let is_allowed = match given.must_understand {
        true => is_cacheable(status),
        false => !given.no_store,
    };
    let is_invited = given.cacheable || given.max_age.is_some() || headers.contains_key(EXPIRES);
    // These speak of one request and not of its URL.
    let is_particular = matches!(
        status.as_u16(),
        ..200 | 206 | 304 | 401 | 407 | 408 | 412 | 416 | 421 | 428 | 429 | 431 | 511
    );
    let is_endless = headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    // Every hop of a redirect has the caller's key, so a stored one would lead to itself.
    let would_loop = status.is_redirection() && query::stand_in(&query.request).is_some();
    if query.directives.no_store
        || !(is_allowed && (is_invited || is_cacheable(status)))
        || is_particular
        || is_endless
        || would_loop
        || response.extensions().get::<Unstorable>().is_some()
    {
        return None;
    }
    // An error that is stale at once could only push out what `stale-if-error` wants kept.
    Head::new(query, response, span)
        .filter(|head| !(status.is_server_error() && head.lifetime.is_zero()))
}

/// Whether only the closing of a clear connection ends its body, so that a cut one looks whole.
pub(super) fn ends_unmarked(response: &Response) -> bool {
    response.connection().is_some_and(|link| !link.secure && link.version < Version::HTTP_2)
        && response.status() != StatusCode::NO_CONTENT
        && ![CONTENT_LENGTH, TRANSFER_ENCODING]
            .iter()
            .any(|name| response.headers().contains_key(name))
}

/// RFC 9110 §15.1: whether a status may be stored though the server has not said so.
pub(super) fn is_cacheable(status: StatusCode) -> bool {
    matches!(status.as_u16(), 200 | 203 | 204 | 300 | 301 | 308 | 404 | 405 | 410 | 414 | 501)
}

/// Whether a response shows that what was stored for its request no longer holds.
pub(super) fn supersedes(status: StatusCode) -> bool {
    matches!(status.as_u16(), 200..=205 | 300..=303 | 307 | 308 | 404 | 410)
}

/// §3.1: headers of the connection or a proxy are not stored. Nor are cookies, lest a hit set one again.
pub(super) fn is_stored(name: &HeaderName) -> bool {
    !matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "te"
            | "transfer-encoding"
            | "upgrade"
            | "proxy-authenticate"
            | "proxy-authentication-info"
            | "proxy-authorization"
            | "set-cookie"
            | "set-cookie2"
    )
}

/// §4.3.1: the request that asks whether a stored response still holds, if it has a validator.
pub(super) fn conditional(head: &Head, query: &Query) -> Option<Request> {
    // A browser would send a preflight for the header, and has validators of its own. To a POST, a
    // condition means another thing.
    if query.behind_browser || !query.request.method().is_safe() {
        return None;
    }
    let mut request = None;
    for (validator, condition) in [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)] {
        if let Some(value) = head.headers.get(validator) {
            let request = request.get_or_insert_with(|| query.request.clone());
            request.headers_mut().insert(condition, value.clone());
        }
    }
    request
}

/// Tells the caches further on what a request's mode has told this one, as `fetch` does.
pub(super) fn announce_mode(request: &mut Request) {
    let directive = match request.tag() {
        Some(CacheMode::NoCache) => "max-age=0",
        Some(CacheMode::NoStore | CacheMode::Reload) => "no-cache",
        _ => return,
    };
    request.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static(directive));
}

/// §4.3.4: whether a 304 speaks of the stored response. A server that compresses may weaken a tag.
pub(super) fn confirms(head: &Head, response: &Response) -> bool {
    fn tag(headers: &HeaderMap) -> Option<&[u8]> {
        let tag = headers.get(ETAG)?.as_bytes();
        Some(tag.strip_prefix(b"W/").unwrap_or(tag))
    }
    let (stored, fresh) = (&head.headers, response.headers());
    let agrees = match tag(stored).zip(tag(fresh)) {
        Some((stored, fresh)) => stored == fresh,
        None => stored.get(LAST_MODIFIED).zip(fresh.get(LAST_MODIFIED)).is_none_or(|(a, b)| a == b),
    };
    // A transport that follows redirects may have brought another URL's 304.
    agrees && response.extensions().get::<Unstorable>().is_none()
}

/// §3.2: makes a 304 into the stored response, brought up to date.
pub(super) fn refresh(head: &Head, response: &mut Response) {
    let fresh = response.headers_mut();
    // These describe the stored bytes, which a 304 does not change.
    for name in
        ["content-length", "content-encoding", "content-range", "content-md5", "content-digest"]
    {
        fresh.remove(name);
    }
    for name in head.headers.keys().filter(|name| !matches!(**name, AGE | DATE)) {
        if !fresh.contains_key(name) {
            for value in head.headers.get_all(name) {
                // Only a head of tens of thousands of names has no room.
                let _ = fresh.try_append(name, value.clone());
            }
        }
    }
    response.set_status(head.status);
}
