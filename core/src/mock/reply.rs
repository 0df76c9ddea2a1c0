//! What a make-believe server does with one request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};

use super::Recorded;
use crate::portable::{MaybeSend, MaybeSync};
use crate::{Error, ErrorKind, PeerError, Progress};

/// A response or a fault. It is part of a test, so a mistake in it panics.
#[derive(Clone)]
#[must_use = "a reply does nothing until it is scripted"]
pub struct Reply {
    pub(super) kind: Kind,
    pub(super) delay: Duration,
    pub(super) version: Version,
    pub(super) headers: HeaderMap,
    /// Each part of the body, after the wait before it.
    pub(super) parts: Vec<(Duration, Bytes)>,
    pub(super) ending: Ending,
}

#[derive(Clone)]
pub(super) enum Kind {
    Status(StatusCode),
    Fault(Error),
    Unreachable,
    Silence,
    Computed(Arc<dyn Compute>),
}

#[derive(Clone)]
pub(super) enum Ending {
    Whole,
    Fault(Error),
    Stall,
}

pub(super) trait Compute: Fn(&Recorded) -> Reply + MaybeSend + MaybeSync {}
impl<F: Fn(&Recorded) -> Reply + MaybeSend + MaybeSync> Compute for F {}

impl Reply {
    /// A response with this status and no body.
    #[track_caller]
    pub fn status(status: u16) -> Self {
        let status = StatusCode::from_u16(status).ok().filter(|it| !it.is_informational());
        Self::of(Kind::Status(status.expect("a final status is from 200 to 999")))
    }

    /// A `200` with this body.
    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self::status(200).body(body)
    }

    /// A `200` with this JSON: its text, or a `serde_json::Value`.
    pub fn json(json: impl ToString) -> Self {
        Self::ok(json.to_string()).header(CONTENT_TYPE, "application/json")
    }

    /// Whatever `compute` makes of the request and its body. It runs inside the client, so it must
    /// not use the client. If it panics, the call fails.
    pub fn with(compute: impl Fn(&Recorded) -> Self + MaybeSend + MaybeSync + 'static) -> Self {
        Self::of(Kind::Computed(Arc::new(compute)))
    }

    /// The host's name does not resolve.
    pub fn unknown_host() -> Self {
        Self::error(Error::new(ErrorKind::Dns, "the mock does not know the host"))
    }

    /// The connection is refused.
    pub fn refused() -> Self {
        Self::error(Error::new(ErrorKind::Connect, "the mock refused the connection"))
    }

    /// The connection is never accepted, so the connect timeout ends the attempt.
    pub fn unreachable() -> Self {
        Self::of(Kind::Unreachable)
    }

    /// The connection is lost once the request has been sent, which may have been processed.
    pub fn reset() -> Self {
        let error = Error::new(ErrorKind::ConnectionLost, "the mock reset the connection");
        Self::error(error.reached(Progress::MaybeProcessed))
    }

    /// The request is taken and never answered.
    pub fn silence() -> Self {
        Self::of(Kind::Silence)
    }

    /// Any failure. Its [`Progress`] says whether it comes before the request is sent or after.
    pub fn error(error: Error) -> Self {
        Self::of(Kind::Fault(error))
    }

    /// Waits this long before the head or the fault.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Speaks this version instead of HTTP/1.1. With HTTP/2 the default limit per host is lifted.
    pub fn version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// Adds a header.
    #[track_caller]
    pub fn header(
        mut self,
        name: impl TryInto<HeaderName>,
        value: impl TryInto<HeaderValue>,
    ) -> Self {
        let (Ok(name), Ok(value)) = (name.try_into(), value.try_into()) else {
            panic!("a reply's header has an invalid name or value");
        };
        self.headers.append(name, value);
        self
    }

    /// Adds to the body, without a wait.
    pub fn body(self, data: impl Into<Bytes>) -> Self {
        self.chunk(Duration::ZERO, data)
    }

    /// Adds to the body, this long after the head or the part before.
    pub fn chunk(mut self, wait: Duration, data: impl Into<Bytes>) -> Self {
        self.parts.push((wait, data.into()));
        self
    }

    /// Loses the connection after the body so far.
    pub fn then_cut(self) -> Self {
        let error = Error::new(ErrorKind::Peer(PeerError::Truncated), "the mock cut the body");
        Self { ending: Ending::Fault(error.reached(Progress::ResponseStarted)), ..self }
    }

    /// Sends nothing after the body so far, and does not end it.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    fn of(kind: Kind) -> Self {
        Self {
            kind,
            delay: Duration::ZERO,
            version: Version::HTTP_11,
            headers: HeaderMap::new(),
            parts: Vec::new(),
            ending: Ending::Whole,
        }
    }
}
