//! The rules about header fields that HTTP/1.1 and HTTP/2 share (RFC 9110).

use std::time::Duration;

use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderValue, Method};

use crate::message::headers;
use crate::{Error, ErrorKind, PeerError, Request};

/// How long `Expect: 100-continue` waits before the body is sent anyway (§10.1.1).
pub(super) const CONTINUE_GRACE: Duration = Duration::from_secs(1);

/// What a response's `Content-Length` fields say.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Length {
    #[default]
    Unstated,
    Stated(u64),
    InDoubt,
}

impl Length {
    /// §8.6: the same number may be repeated, in a list or in several fields.
    pub(super) fn note(&mut self, value: &[u8]) {
        let mut numbers = headers::items(value).map(headers::number);
        *self = match numbers.next().flatten() {
            Some(first)
                if first != u64::MAX
                    && numbers.all(|other| other == Some(first))
                    && [Self::Unstated, Self::Stated(first)].contains(self) =>
            {
                Self::Stated(first)
            }
            _ => Self::InDoubt,
        };
    }

    pub(super) fn get(self) -> Result<Option<u64>, Error> {
        match self {
            Self::Unstated => Ok(None),
            Self::Stated(length) => Ok(Some(length)),
            Self::InDoubt => Err(Error::new(
                ErrorKind::Peer(PeerError::AmbiguousLength),
                "the response's Content-Length is not one number",
            )),
        }
    }
}

/// The request's `Host` or `:authority`.
pub(super) fn authority(request: &Request) -> &[u8] {
    request.headers().get(HOST).map_or(request.url().authority().as_bytes(), HeaderValue::as_bytes)
}

/// The `Content-Length` to send. §8.6: 0 is stated only where the method gives a body a meaning.
pub(super) fn length_to_state(request: &Request) -> Option<u64> {
    let goes_unsaid = || {
        matches!(
            *request.method(),
            Method::GET | Method::HEAD | Method::DELETE | Method::OPTIONS | Method::TRACE
        ) && !request.headers().contains_key(CONTENT_LENGTH)
    };
    request.content_length().filter(|&length| length > 0 || !goes_unsaid())
}

/// Whether a comma-separated value lists this token.
pub(super) fn lists(value: &HeaderValue, token: &str) -> bool {
    headers::items(value.as_bytes()).any(|item| item.eq_ignore_ascii_case(token.as_bytes()))
}

pub(super) fn malformed(why: &str) -> Error {
    Error::new(
        ErrorKind::Peer(PeerError::MalformedHead),
        format!("the response head cannot be read: {why}"),
    )
}

pub(super) fn too_large() -> Error {
    Error::new(
        ErrorKind::Peer(PeerError::HeadTooLarge),
        "the response's headers are more than 3,000, or longer than max_head_size",
    )
}
