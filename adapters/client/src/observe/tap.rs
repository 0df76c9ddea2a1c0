//! Copies the start of a body as its owner reads it, so that watching neither delays a stream nor
//! holds all of a download.

use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use okwire_core::message::Filter;

use super::Redaction;
use crate::{MaybeSend, MaybeSync, Result, StatusCode};

/// How much of a body is kept by default.
pub(super) const DEFAULT_LIMIT: usize = 64 << 10;

/// The start of a body.
#[derive(Clone, Default)]
pub(super) struct Excerpt {
    pub(super) start: Vec<u8>,
    /// How many bytes have been seen, kept or not.
    pub(super) length: u64,
    /// Whether the body was read to its end.
    pub(super) has_ended: bool,
    is_compressed: bool,
}

struct Tap<F: FnOnce(Excerpt)> {
    excerpt: Excerpt,
    limit: usize,
    done: Option<F>,
}

/// Calls `done` once, when the body has been read or dropped. The client's lock may be held then.
pub(super) fn tap(
    response: &mut okwire_core::Response,
    limit: usize,
    done: impl FnOnce(Excerpt) + MaybeSend + MaybeSync + 'static,
) {
    let mut excerpt = Excerpt::coded_as(response.header(&CONTENT_ENCODING));
    match response.body().as_bytes() {
        _ if response.status() == StatusCode::SWITCHING_PROTOCOLS => excerpt.add(&[], true, limit),
        Some(bytes) => excerpt.add(bytes, true, limit),
        None => return response.body_mut().filter(Tap { excerpt, limit, done: Some(done) }),
    }
    done(excerpt);
}

impl Excerpt {
    /// Of a whole body that is sent with these headers.
    pub(super) fn of(body: &[u8], headers: &HeaderMap, limit: usize) -> Self {
        let mut excerpt = Self::coded_as(headers.get(CONTENT_ENCODING).map(|it| it.as_bytes()));
        excerpt.add(body, true, limit);
        excerpt
    }

    fn coded_as(coding: Option<&[u8]>) -> Self {
        Self { is_compressed: coding.is_some_and(|it| it != b"identity"), ..Self::default() }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.has_ended && self.start.len() as u64 == self.length
    }

    /// It as text without its secrets, or `None` if it is binary or still compressed.
    pub(super) fn text(&self, redaction: &Redaction) -> Option<Cow<'_, str>> {
        // UTF-16 is full of NULs, and its secrets would not be found.
        if self.is_compressed || self.start.contains(&0) {
            return None;
        }
        let valid = match str::from_utf8(&self.start) {
            Ok(text) => text.len(),
            Err(cut) if cut.error_len().is_none() && !self.is_whole() => cut.valid_up_to(),
            Err(_) => return None,
        };
        Some(redaction.text(&self.start[..valid]))
    }

    fn add(&mut self, data: &[u8], is_last: bool, limit: usize) {
        self.has_ended = is_last;
        self.length += data.len() as u64;
        self.start.extend_from_slice(&data[..data.len().min(limit - self.start.len())]);
    }
}

impl<F: FnOnce(Excerpt) + MaybeSend + MaybeSync> Filter for Tap<F> {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>> {
        self.excerpt.add(input, last, self.limit);
        Ok(Some(std::mem::take(input)).filter(|data| !data.is_empty()))
    }
}

/// A body drops its filters when it ends or fails, too.
impl<F: FnOnce(Excerpt)> Drop for Tap<F> {
    fn drop(&mut self) {
        if let Some(done) = self.done.take() {
            done(std::mem::take(&mut self.excerpt));
        }
    }
}
