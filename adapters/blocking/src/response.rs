//! A response that is read with blocking calls.

use std::ops::{Deref, DerefMut};
use std::{fmt, io};

use futures::AsyncReadExt;
use okwire::{Body, Bytes, Result, StatusCode};
use serde::de::DeserializeOwned;

/// A response whose body may still be on its way. It is a [`Read`](io::Read), and derefs to
/// [`okwire::Response`] for its head.
pub struct Response {
    /// `None` for one that an interceptor made up.
    pub(crate) client: Option<okwire::Client>,
    pub(crate) inner: okwire::Response,
}

impl Response {
    /// A response for an interceptor to answer with.
    pub fn new(status: StatusCode, body: impl Into<Body>) -> Self {
        okwire::Response::new(status, body).into()
    }

    /// Turns a 4xx or 5xx into an error.
    pub fn error_for_status(self) -> Result<Self> {
        Ok(Self { inner: self.inner.error_for_status()?, client: self.client })
    }

    /// The next piece of the body, or `None` at its end.
    pub fn chunk(&mut self) -> Result<Option<Bytes>> {
        wait(&self.client, self.inner.chunk())?
    }

    /// Reads the whole body into memory, where it stays to be read again.
    pub fn buffer(&mut self) -> Result<Bytes> {
        wait(&self.client, self.inner.buffer())?
    }

    /// The whole body, up to the client's `max_body_size`.
    pub fn bytes(self) -> Result<Bytes> {
        wait(&self.client, self.inner.bytes())?
    }

    /// The whole body as text: by its byte-order mark, else its declared charset, else as UTF-8.
    pub fn text(self) -> Result<String> {
        wait(&self.client, self.inner.text())?
    }

    /// The whole body, read as [text](Self::text) and parsed as JSON.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        wait(&self.client, self.inner.json())?
    }

    /// The body alone, to send on as a request's.
    pub fn into_body(self) -> Body {
        self.inner.into_body()
    }
}

fn wait<T>(client: &Option<okwire::Client>, future: impl Future<Output = T>) -> Result<T> {
    match client {
        Some(client) => client.hub().block_on(future),
        None => Ok(futures::executor::block_on(future)),
    }
}

impl io::Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        wait(&self.client, self.inner.body_mut().read(buffer))?
    }
}

impl From<okwire::Response> for Response {
    fn from(inner: okwire::Response) -> Self {
        Self { client: None, inner }
    }
}

impl From<Response> for okwire::Response {
    fn from(response: Response) -> Self {
        response.inner
    }
}

impl Deref for Response {
    type Target = okwire::Response;

    fn deref(&self) -> &okwire::Response {
        &self.inner
    }
}

impl DerefMut for Response {
    fn deref_mut(&mut self) -> &mut okwire::Response {
        &mut self.inner
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
