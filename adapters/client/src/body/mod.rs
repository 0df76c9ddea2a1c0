//! The body of a request or a response.

mod collect;
#[cfg(feature = "compress")]
pub(crate) mod compress;
#[cfg(any(feature = "compress", feature = "multipart"))]
mod derived;
mod feed;
#[cfg(feature = "multipart")]
pub(crate) mod multipart;
#[cfg(feature = "progress")]
pub(crate) mod progress;
#[cfg(not(target_family = "wasm"))]
mod reader;
mod traits;

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use feed::{Feed, Host, Opener};
use http::HeaderMap;
use okwire_core::engine::PipeId;
use okwire_core::message::{End, Leaf, Part, Source};
use okwire_core::portable::lock;

use crate::driver::{Hub, Topic, after_unlock};
use crate::{Error, ErrorKind, RequestBody, Result};

/// Bytes in memory, or a source of them. It is a `Stream`, an `AsyncRead` and an `http_body::Body`.
///
/// As a request's body, one made from bytes, a file or [`Body::replayable`] can be sent again on a
/// retry or a redirect. Any other can be sent only once.
#[derive(Default)]
pub struct Body {
    inner: okwire_core::Body,
    /// Taken from `inner` and not yet handed on.
    unread: Bytes,
    end: Option<End>,
    /// Whose pipe `inner` reads, and whose executor does its blocking reads.
    hub: Option<Arc<Hub>>,
    /// The pipe on which it has left a waker.
    awaited: Option<PipeId>,
    /// Its `Stream` has yielded an error, and so has ended.
    has_failed: bool,
    length: Option<u64>,
    reopen: Option<Opener>,
}

impl Body {
    /// Declares the length, so that it is sent with a `Content-Length` instead of in chunks. If it
    /// turns out longer or shorter, the call fails.
    pub fn with_length(mut self, length: u64) -> Self {
        self.length = Some(length);
        self
    }

    /// The next piece, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    /// The trailers, once the body has been read to its end.
    pub fn trailers(&self) -> Option<&HeaderMap> {
        self.end.as_ref()?.trailers.as_deref()
    }

    /// For adapters: the core's form of it, for a transport or a stage of this hub.
    pub fn into_core(mut self, hub: &Arc<Hub>) -> okwire_core::Body {
        if self.end.as_ref().is_some_and(|end| end.trailers.is_none()) {
            return std::mem::take(&mut self.unread).into();
        }
        let is_foreign = self.hub.as_ref().is_some_and(|own| !Arc::ptr_eq(own, hub));
        if is_foreign || !self.unread.is_empty() || self.end.is_some() {
            return Host::wrap(self);
        }
        std::mem::take(&mut self.inner)
    }

    pub(crate) fn from_core(inner: okwire_core::Body, hub: &Arc<Hub>) -> Self {
        let mut body = Self::new(inner);
        body.hub = body.inner.as_bytes().is_none().then(|| hub.clone());
        body
    }

    /// Opens the body of a request for one attempt.
    pub(crate) fn open(source: &Source, hub: &Arc<Hub>) -> Self {
        let mut body = Self::from_source(source);
        body.hub.get_or_insert_with(|| hub.clone());
        body
    }

    fn from_source(source: &Source) -> Self {
        match source.object().downcast_ref::<Opener>() {
            Some(open) => open(),
            None => Self::failed(Error::new(
                ErrorKind::Body,
                "the request body was made for another host",
            )),
        }
    }

    fn new(inner: okwire_core::Body) -> Self {
        Self {
            inner,
            unread: Bytes::new(),
            end: None,
            hub: None,
            awaited: None,
            has_failed: false,
            length: None,
            reopen: None,
        }
    }

    fn from_feed(feed: impl Feed) -> Self {
        Self::new(Host::wrap(feed))
    }

    fn failed(error: Error) -> Self {
        Self::from_feed(error)
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.inner.as_bytes().is_some()
    }

    pub(crate) fn took(&self) -> Option<Duration> {
        Some(self.end.as_ref()?.took)
    }

    /// Puts back what was read last.
    pub(crate) fn unread(&mut self, bytes: Bytes) {
        self.unread = bytes;
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        Poll::Ready(Ok(match ready!(self.poll_part(cx))? {
            Part::Data(data) => Some(data),
            Part::End(_) => None,
        }))
    }

    pub(crate) fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Result<Part>> {
        if !self.unread.is_empty() {
            return Poll::Ready(Ok(Part::Data(std::mem::take(&mut self.unread))));
        }
        if let Some(end) = &self.end {
            return Poll::Ready(Ok(Part::End(end.clone())));
        }
        let (hub, awaited, was_piped) =
            (self.hub.as_ref(), &mut self.awaited, self.inner.pipe().is_some());
        let part = ready!(self.inner.read(&mut |leaf| match (leaf, hub) {
            (Leaf::Host(host), _) => Host::poll_part(host, cx, hub),
            (Leaf::Pipe(pipe), Some(hub)) => hub.assisting(|| {
                hub.with(|state, now| {
                    let part = state.engine.read_pipe(now, pipe);
                    if part.is_pending() {
                        state.wait(Topic::Pipe(pipe), cx.waker());
                        *awaited = Some(pipe);
                    }
                    part
                })
            }),
            (Leaf::Pipe(_), None) => unreachable!("a body that reads a pipe has its hub"),
        }));
        match &part {
            Ok(Part::Data(_)) => {}
            Ok(Part::End(end)) => (self.end, self.hub) = (Some(end.clone()), None),
            Err(_) if was_piped => self.let_go(),
            Err(_) => {}
        }
        Poll::Ready(part)
    }

    /// Lets the engine notice that the body's pipe has lost its reader.
    fn let_go(&mut self) {
        let (Some(hub), awaited) = (self.hub.take(), self.awaited) else { return };
        after_unlock(move || {
            hub.with(|state, _| awaited.map(|pipe| state.stop_waiting(Topic::Pipe(pipe))));
            hub.platform().assist(&hub);
        });
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if self.inner.pipe().is_some() {
            self.inner = okwire_core::Body::default();
            self.let_go();
        }
    }
}

okwire_core::from_bytes!(Body, |bytes: Bytes| Body::new(bytes.into()));

impl From<()> for Body {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Body> for RequestBody {
    fn from(mut body: Body) -> Self {
        let length = body.length;
        if let Some(bytes) = body.inner.as_bytes()
            && body.unread.is_empty()
            && length.is_none_or(|length| length == bytes.len() as u64)
        {
            return Self::Bytes(bytes.clone());
        }
        if let Some(reopen) = body.reopen.take() {
            return Source::new(Box::new(reopen), length, true).into();
        }
        let body = Mutex::new(Some(body));
        let spent =
            || Body::failed(Error::new(ErrorKind::Body, "the request body has been read already"));
        let once: Opener = Arc::new(move || lock(&body).take().unwrap_or_else(spent));
        Source::new(Box::new(once), length, false).into()
    }
}
