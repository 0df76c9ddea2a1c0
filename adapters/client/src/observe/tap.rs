//! Copies the start of a body as its owner reads it, so that watching neither delays a stream nor
//! holds all of a download.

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
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        done(Excerpt::of(&[], limit));
    } else if let Some(bytes) = response.body().as_bytes() {
        done(Excerpt::of(bytes, limit));
    } else {
        response.body_mut().filter(Tap { excerpt: Excerpt::default(), limit, done: Some(done) });
    }
}

impl Excerpt {
    pub(super) fn of(body: &[u8], limit: usize) -> Self {
        let mut excerpt = Self { has_ended: true, ..Self::default() };
        excerpt.add(body, limit);
        excerpt
    }

    pub(super) fn is_whole(&self) -> bool {
        self.has_ended && self.start.len() as u64 == self.length
    }

    /// It as text without its secrets, or `None` if it is binary or still compressed.
    pub(super) fn text(&self, headers: &HeaderMap, redaction: &Redaction) -> Option<String> {
        let is_coded = headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity");
        // UTF-16 is full of NULs, and its secrets would not be found.
        if is_coded || self.start.contains(&0) {
            return None;
        }
        let valid = match str::from_utf8(&self.start) {
            Ok(text) => text.len(),
            Err(cut) if cut.error_len().is_none() && !self.is_whole() => cut.valid_up_to(),
            Err(_) => return None,
        };
        Some(String::from_utf8_lossy(&redaction.text(&self.start[..valid])).into_owned())
    }

    fn add(&mut self, data: &[u8], limit: usize) {
        self.length += data.len() as u64;
        self.start.extend_from_slice(&data[..data.len().min(limit - self.start.len())]);
    }
}

impl<F: FnOnce(Excerpt) + MaybeSend + MaybeSync> Filter for Tap<F> {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>> {
        self.excerpt.add(input, self.limit);
        self.excerpt.has_ended = last;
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
