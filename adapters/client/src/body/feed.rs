//! Bodies whose bytes come from the user's code: streams, async readers, and recipes for either.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{AsyncRead, Stream};
use okwire_core::message::{End, Part};
use okwire_core::portable::AnyValue;

use super::Body;
use crate::driver::Hub;
use crate::{Error, ErrorKind, MaybeSend, MaybeSync, Result};

const READ_SIZE: usize = 64 << 10;

/// A source of a body's parts.
pub(super) trait Feed: MaybeSend + 'static {
    fn poll_part(&mut self, cx: &mut Context<'_>, hub: Option<&Arc<Hub>>) -> Poll<Result<Part>>;
}

/// A feed as the core carries it. The mutex is never locked: it makes the feed `Sync`.
pub(super) struct Host(Mutex<Box<dyn Feed>>);

pub(super) trait Open: Fn() -> Body + MaybeSend + MaybeSync {}
impl<F: Fn() -> Body + MaybeSend + MaybeSync> Open for F {}

pub(super) type Opener = Arc<dyn Open>;

impl Body {
    /// A body of what a stream yields.
    pub fn from_stream<B, E>(stream: impl Stream<Item = Result<B, E>> + MaybeSend + 'static) -> Self
    where
        B: Into<Bytes>,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self::from_feed(Streamed(Box::pin(stream)))
    }

    /// A body of what an async reader yields.
    pub fn from_async_read(reader: impl AsyncRead + MaybeSend + 'static) -> Self {
        Self::from_feed(Read { reader: Box::pin(reader), buffer: Vec::new() })
    }

    /// A body that `open` makes afresh for each attempt, so that it can be sent again.
    pub fn replayable(open: impl Fn() -> Self + MaybeSend + MaybeSync + 'static) -> Self {
        let open: Opener = Arc::new(open);
        let mut body = Self::from_feed(Unopened { open: open.clone(), body: None });
        body.reopen = Some(open);
        body
    }
}

impl Host {
    pub(super) fn wrap(feed: impl Feed) -> okwire_core::Body {
        okwire_core::Body::from_host(Box::new(Self(Mutex::new(Box::new(feed)))))
    }

    pub(super) fn poll_part(
        host: &mut AnyValue,
        cx: &mut Context<'_>,
        hub: Option<&Arc<Hub>>,
    ) -> Poll<Result<Part>> {
        let Self(feed) = host
            .downcast_mut()
            .ok_or_else(|| Error::new(ErrorKind::Body, "the body was made for another host"))?;
        feed.get_mut().unwrap_or_else(PoisonError::into_inner).poll_part(cx, hub)
    }
}

/// A stage may drop a response, and the feed's drop is the user's code.
impl Drop for Host {
    fn drop(&mut self) {
        let feed = std::mem::replace(
            self.0.get_mut().unwrap_or_else(PoisonError::into_inner),
            Box::new(()),
        );
        crate::driver::after_unlock(|| drop(feed));
    }
}

impl Feed for () {
    fn poll_part(&mut self, _: &mut Context<'_>, _: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        Poll::Ready(Ok(Part::End(End::default())))
    }
}

impl Feed for Body {
    fn poll_part(&mut self, cx: &mut Context<'_>, hub: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        if self.hub.is_none() {
            self.hub = hub.cloned();
        }
        self.poll_part(cx)
    }
}

impl Feed for Error {
    fn poll_part(&mut self, _: &mut Context<'_>, _: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        Poll::Ready(Err(self.clone()))
    }
}

struct Unopened {
    open: Opener,
    body: Option<Box<Body>>,
}

impl Feed for Unopened {
    fn poll_part(&mut self, cx: &mut Context<'_>, hub: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        Feed::poll_part(&mut **self.body.get_or_insert_with(|| Box::new((self.open)())), cx, hub)
    }
}

struct Streamed<S>(Pin<Box<S>>);

impl<S, B, E> Feed for Streamed<S>
where
    S: Stream<Item = Result<B, E>> + MaybeSend + 'static,
    B: Into<Bytes>,
    E: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    fn poll_part(&mut self, cx: &mut Context<'_>, _: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        loop {
            let Some(item) = ready!(self.0.as_mut().poll_next(cx)) else {
                return Poll::Ready(Ok(Part::End(End::default())));
            };
            let data: Bytes = item.map_err(source_failed)?.into();
            if !data.is_empty() {
                return Poll::Ready(Ok(Part::Data(data)));
            }
        }
    }
}

struct Read<R> {
    reader: Pin<Box<R>>,
    buffer: Vec<u8>,
}

impl<R: AsyncRead + MaybeSend + 'static> Feed for Read<R> {
    fn poll_part(&mut self, cx: &mut Context<'_>, _: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        self.buffer.resize(READ_SIZE, 0);
        Poll::Ready(Ok(
            match ready!(self.reader.as_mut().poll_read(cx, &mut self.buffer))
                .map_err(source_failed)?
            {
                0 => Part::End(End::default()),
                count => Part::Data(Bytes::copy_from_slice(&self.buffer[..count])),
            },
        ))
    }
}

/// An error of our own, passing through an interceptor's stream, keeps its kind.
pub(super) fn source_failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    match cause.into().downcast::<Error>() {
        Ok(error) => *error,
        Err(cause) => Error::new(ErrorKind::Body, "the body's source failed").caused_by(cause),
    }
}
