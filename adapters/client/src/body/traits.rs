//! A body under the ecosystem's traits.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures::{AsyncBufRead, AsyncRead, Stream};
use http_body::{Frame, SizeHint};

use super::Body;
use crate::{Error, Result};

/// It ends after an error, where `chunk` and `read` repeat the error.
impl Stream for Body {
    type Item = Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes>>> {
        let body = self.get_mut();
        if body.has_failed {
            return Poll::Ready(None);
        }
        let chunk = ready!(body.poll_chunk(cx));
        body.has_failed = chunk.is_err();
        Poll::Ready(chunk.transpose())
    }
}

impl AsyncBufRead for Body {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let body = self.get_mut();
        body.unread = ready!(body.poll_chunk(cx))?.unwrap_or_default();
        Poll::Ready(Ok(&body.unread))
    }

    fn consume(self: Pin<&mut Self>, count: usize) {
        self.get_mut().unread.advance(count);
    }
}

impl AsyncRead for Body {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let count = io::Read::read(&mut ready!(self.as_mut().poll_fill_buf(cx))?, buffer)?;
        self.consume(count);
        Poll::Ready(Ok(count))
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        let body = self.get_mut();
        let trailers =
            |body: &mut Self| Some(Frame::trailers(*body.end.as_mut()?.trailers.take()?));
        Poll::Ready(
            ready!(body.poll_chunk(cx))?.map(Frame::data).or_else(|| trailers(body)).map(Ok),
        )
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.as_bytes().map_or_else(SizeHint::default, |bytes| {
            SizeHint::with_exact((bytes.len() + self.unread.len()) as u64)
        })
    }
}

opaque_debug!(Body);
