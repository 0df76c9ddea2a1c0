//! A response, and the usual ways to read it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{Extensions, HeaderMap, StatusCode, Version};
use serde::de::DeserializeOwned;

use crate::driver::Hub;
use crate::{
    Attempt, Body, Client, Connection, Error, ErrorKind, Progress, Request, Result, Timings, Url,
};

/// A response whose body may still be on its way. Dropping it frees its permit and connection.
pub struct Response {
    head: okwire_core::Response,
    body: Body,
    max_body_size: usize,
}

impl Response {
    /// A response for an interceptor to answer with.
    pub fn new(status: StatusCode, body: impl Into<Body>) -> Self {
        Self {
            head: okwire_core::Response::new(status),
            body: body.into(),
            max_body_size: usize::MAX,
        }
    }

    pub(crate) fn from_core(mut head: okwire_core::Response, client: &Client) -> Self {
        let body = Body::from_core(std::mem::take(head.body_mut()), client.hub());
        Self { head, body, max_body_size: client.config().max_body_size }
    }

    pub(crate) fn into_core(self, hub: &Arc<Hub>) -> okwire_core::Response {
        self.head.with_body(self.body.into_core(hub))
    }

    /// The core's form of it, without the body.
    pub fn head(&self) -> &okwire_core::Response {
        &self.head
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.head.status()
    }

    /// The protocol that it came in.
    pub fn version(&self) -> Version {
        self.head.version()
    }

    /// The headers. A body that is decoded has neither `Content-Encoding` nor `Content-Length`.
    pub fn headers(&self) -> &HeaderMap {
        self.head.headers()
    }

    /// The request that it answers, after any follow-ups and without the headers that the client adds.
    ///
    /// # Panics
    /// If it was made with [`Self::new`] and has not yet been returned from its interceptor.
    pub fn request(&self) -> &Request {
        self.head.request().expect("a response that has been through the pipeline has its request")
    }

    /// Where it came from, after redirects and failover. Panics as [`Self::request`] does.
    pub fn url(&self) -> &Url {
        self.request().url()
    }

    /// The connection that it came on, if it came on one.
    pub fn connection(&self) -> Option<&Connection> {
        self.head.connection()
    }

    /// Where the time went. The body's share is known once [`Self::chunk`] has returned `None`.
    pub fn timings(&self) -> Timings {
        let mut timings = self.head.timings();
        timings.body = self.body.took();
        timings
    }

    /// The call's attempts that failed, lost a race or got a 4xx or 5xx, in the order that they ended.
    pub fn attempts(&self) -> &[Attempt] {
        self.head.attempts()
    }

    /// The length that the server declared, if the body is handed over as it came.
    pub fn content_length(&self) -> Option<u64> {
        str::from_utf8(self.head.header(&CONTENT_LENGTH)?).ok()?.parse().ok()
    }

    /// The trailers, once the body has been read to its end.
    pub fn trailers(&self) -> Option<&HeaderMap> {
        self.body.trailers()
    }

    /// Values that interceptors have attached, one for each type.
    pub fn extensions(&self) -> &Extensions {
        self.head.extensions()
    }

    /// Changes the status.
    pub fn set_status(&mut self, status: StatusCode) {
        self.head.set_status(status);
    }

    /// The headers, to change.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        self.head.headers_mut()
    }

    /// The attached values, to change.
    pub fn extensions_mut(&mut self) -> &mut Extensions {
        self.head.extensions_mut()
    }

    /// The body, to read or replace.
    pub fn body_mut(&mut self) -> &mut Body {
        &mut self.body
    }

    /// The body alone: a `Stream`, an `AsyncRead` and an `http_body::Body`.
    pub fn into_body(self) -> Body {
        self.body
    }

    /// Turns a 4xx or 5xx into an error.
    pub fn error_for_status(self) -> Result<Self> {
        match self.status() {
            status if status.as_u16() < 400 => Ok(self),
            status => Err(self.blame(Error::status(status))),
        }
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.body.chunk().await
    }

    /// Reads the whole body into memory, where it stays to be read again.
    pub async fn buffer(&mut self) -> Result<Bytes> {
        let bytes = self.collect().await?;
        self.body.unread(bytes.clone());
        Ok(bytes)
    }

    /// The whole body, up to [`Builder::max_body_size`](crate::Builder::max_body_size).
    pub async fn bytes(mut self) -> Result<Bytes> {
        self.collect().await
    }

    /// The whole body as text: by its byte-order mark, else its declared charset, else as UTF-8.
    pub async fn text(mut self) -> Result<String> {
        let bytes = self.collect().await?;
        Ok(self.decode(&bytes).into_owned())
    }

    /// The whole body, read as [text](Self::text) and parsed as JSON.
    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        let bytes = self.collect().await?;
        let failed = |error| {
            self.blame(
                Error::new(ErrorKind::Decode, "the body is not the JSON that was expected")
                    .caused_by(error),
            )
        };
        serde_json::from_str(&self.decode(&bytes)).map_err(failed)
    }

    async fn collect(&mut self) -> Result<Bytes> {
        // The length of a body that is here already needs no looking up, and a HEAD's means nothing.
        let declared = if self.body.is_in_memory() { None } else { self.content_length() };
        self.body.collect(declared, self.max_body_size).await.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: Error) -> Error {
        match self.head.request() {
            Some(request) => error.at(request.url()).reached(Progress::ResponseStarted),
            None => error,
        }
    }

    #[cfg(not(target_family = "wasm"))]
    fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        let encoding = self.head.charset().and_then(encoding_rs::Encoding::for_label);
        encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes).0
    }

    /// Always UTF-8, as with `fetch`: the tables of the other charsets would outweigh the client.
    #[cfg(target_family = "wasm")]
    fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
    }
}

impl<B: Into<Body>> From<http::Response<B>> for Response {
    fn from(response: http::Response<B>) -> Self {
        let (parts, body) = response.into_parts();
        let mut head = okwire_core::Response::with_head(parts.status, parts.version, parts.headers);
        *head.extensions_mut() = parts.extensions;
        Self { head, ..Self::new(parts.status, body) }
    }
}

impl From<Response> for http::Response<Body> {
    fn from(Response { mut head, body, .. }: Response) -> Self {
        let mut response = Self::new(body);
        (*response.status_mut(), *response.version_mut()) = (head.status(), head.version());
        std::mem::swap(response.headers_mut(), head.headers_mut());
        std::mem::swap(response.extensions_mut(), head.extensions_mut());
        response
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.head.fmt(f)
    }
}
