//! A response, and what is known of how it came.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Extensions, HeaderMap, HeaderName, StatusCode, Version};

use super::{Body, Request, headers};
use crate::Attempt;
use crate::engine::PipeId;

/// A response head with its body. Dropping it drops the body, which frees its connection.
pub struct Response(Box<Inner>);

#[cfg(feature = "wire")]
type Headers = super::fields::LazyHeaders;
/// A browser hands headers over one by one, so there is nothing to put off.
#[cfg(not(feature = "wire"))]
type Headers = HeaderMap;

struct Inner {
    status: StatusCode,
    version: Version,
    headers: Headers,
    extensions: Extensions,
    body: Body,
    /// What its exchange writes the body to. A stage may have put a pipe of its own on top.
    source: Option<PipeId>,
    request: Option<Request>,
    connection: Option<Arc<Connection>>,
    timings: Timings,
    followed: Followed,
    attempts: Vec<Attempt>,
}

/// Where a transport that follows redirects itself, as `fetch` does, was led.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Followed {
    /// The response is to the request itself.
    Nowhere,
    /// To another URL of the same origin.
    Within,
    /// To another origin.
    Away,
}

/// The connection that carries an exchange.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connection {
    /// Tells connections of one engine apart.
    pub id: u64,
    /// The address of the server, or of its proxy. For a Unix socket it is `0.0.0.0:0`.
    pub address: SocketAddr,
    /// The protocol that it speaks.
    pub version: Version,
    /// Whether it runs over TLS.
    pub secure: bool,
    /// What the TLS handshake with the server settled.
    #[cfg(feature = "wire")]
    pub handshake: Option<crate::wire::Handshake>,
    /// The proxy that it goes through.
    #[cfg(feature = "wire")]
    pub proxy: crate::wire::Proxy,
}

/// Where the time went, for the attempt that gave the response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// Waiting in the dispatcher's queue.
    pub queue: Duration,
    /// Resolving the name, if that was needed.
    pub dns: Option<Duration>,
    /// Making the TCP connection, unless one was reused.
    pub connect: Option<Duration>,
    /// The TLS handshake, if there was one.
    pub tls: Option<Duration>,
    /// From starting to send the request to having the response head.
    pub first_byte: Duration,
    /// From the head to the last byte. Known once the body has been read to its end.
    pub body: Option<Duration>,
    /// Whether the connection had been used before.
    pub reused: bool,
}

impl Response {
    /// A response with no headers and an empty body.
    pub fn new(status: StatusCode) -> Self {
        Self::with_head(status, Version::HTTP_11, HeaderMap::new())
    }

    /// A response with this head and an empty body.
    pub fn with_head(status: StatusCode, version: Version, headers: HeaderMap) -> Self {
        Self::with_fields(status, version, headers)
    }

    /// The same for the wire's fields, of which a map is built only if it is asked for.
    pub(crate) fn with_fields(
        status: StatusCode,
        version: Version,
        fields: impl Into<Headers>,
    ) -> Self {
        Self(Box::new(Inner {
            status,
            version,
            headers: fields.into(),
            extensions: Extensions::new(),
            body: Body::default(),
            source: None,
            request: None,
            connection: None,
            timings: Timings::default(),
            followed: Followed::Nowhere,
            attempts: Vec::new(),
        }))
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    /// The protocol that it came in.
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// The `charset` that its `Content-Type` declares.
    pub fn charset(&self) -> Option<&[u8]> {
        let media_type = str::from_utf8(self.header(&http::header::CONTENT_TYPE)?).ok()?;
        let mut parameters = media_type.split(';').filter_map(|pair| pair.split_once('='));
        let (_, label) =
            parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
        Some(label.trim().trim_matches(['"', '\'']).as_bytes())
    }

    /// The first value of one header. This is cheaper than a first call of [`Self::headers`].
    pub fn header(&self, name: &HeaderName) -> Option<&[u8]> {
        cfg_select! {
            feature = "wire" => self.0.headers.first(name),
            _ => self.0.headers.get(name).map(http::HeaderValue::as_bytes),
        }
    }

    /// Values that stages have attached, one for each type.
    pub fn extensions(&self) -> &Extensions {
        &self.0.extensions
    }

    /// The body.
    pub fn body(&self) -> &Body {
        &self.0.body
    }

    /// The request that it answers, with the URL that was last asked. `None` only until it has
    /// left the stage that made it up.
    pub fn request(&self) -> Option<&Request> {
        self.0.request.as_ref()
    }

    /// The connection that it came on, if it came on one.
    pub fn connection(&self) -> Option<&Connection> {
        self.0.connection.as_deref()
    }

    /// Where the time went.
    pub fn timings(&self) -> Timings {
        self.0.timings
    }

    /// The call's attempts that failed, lost a race or got a 4xx or 5xx, in the order that they ended.
    pub fn attempts(&self) -> &[Attempt] {
        &self.0.attempts
    }

    /// Whether the transport followed redirects to get it.
    pub fn followed(&self) -> Followed {
        self.0.followed
    }

    /// Records that it did.
    pub fn set_followed(&mut self, followed: Followed) {
        self.0.followed = followed;
    }

    /// Changes the status.
    pub fn set_status(&mut self, status: StatusCode) {
        self.0.status = status;
    }

    /// The headers, to change.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        &mut self.0.headers
    }

    /// The attached values, to change.
    pub fn extensions_mut(&mut self) -> &mut Extensions {
        &mut self.0.extensions
    }

    /// The body, to read, take or replace.
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.0.body
    }

    /// This response with another body.
    pub fn with_body(mut self, body: impl Into<Body>) -> Self {
        self.0.body = body.into();
        self
    }

    /// A copy, with the body too if all of it is in memory and with an empty one otherwise.
    pub fn snapshot(&self) -> Self {
        let Inner { headers, extensions, body, request, connection, .. } = &*self.0;
        Self(Box::new(Inner {
            headers: headers.clone(),
            extensions: extensions.clone(),
            body: body.as_bytes().cloned().unwrap_or_default().into(),
            request: request.clone(),
            connection: connection.clone(),
            source: None,
            attempts: Vec::new(),
            ..*self.0
        }))
    }

    /// Records the request, unless one is recorded already.
    pub(crate) fn answering(mut self, request: Request) -> Self {
        self.0.request.get_or_insert(request);
        self
    }

    pub(crate) fn receive(&mut self, body: Body) {
        (self.0.source, self.0.body) = (body.pipe(), body);
    }

    pub(crate) fn arrives_through(&self) -> Option<PipeId> {
        self.0.source.or_else(|| self.0.body.pipe())
    }

    pub(crate) fn after(mut self, attempts: Vec<Attempt>) -> Self {
        self.0.attempts = attempts;
        self
    }

    pub(crate) fn request_mut(&mut self) -> Option<&mut Request> {
        self.0.request.as_mut()
    }

    /// Has it answer `asked`, without what the stages below added, but at the URL that they chose.
    #[cfg(feature = "wire")]
    pub(crate) fn restore_request(&mut self, asked: &Request) {
        if let Some(sent) = &mut self.0.request {
            sent.revert_to(asked);
        }
    }

    pub(crate) fn came_on(&mut self, connection: Option<Arc<Connection>>, timings: Timings) {
        self.0.connection = connection;
        self.0.timings = timings;
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response")
            .field("status", &self.status())
            .field("url", &self.request().map(Request::url))
            .field("headers", &headers::Redacted(self.headers()))
            .finish_non_exhaustive()
    }
}
