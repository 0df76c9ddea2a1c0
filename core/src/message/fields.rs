//! A response's header fields as they came off the wire.
//!
//! Building a `HeaderMap` is about half the work of a small call, and most callers look at one
//! header or none. So a response keeps its fields as text until the map is asked for.

use std::ops::{Deref, DerefMut, Range};
use std::sync::OnceLock;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};

/// Names and values that a decoder has found valid, as places in one text.
#[derive(Clone, Default)]
pub(crate) struct Fields {
    text: Bytes,
    spans: Vec<Span>,
}

/// Where one field's name and value are.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) name: Range<u32>,
    pub(crate) value: Range<u32>,
}

impl Fields {
    /// A decoder refuses more fields. Past some 6,500 names, a peer that makes them collide can fill
    /// a `HeaderMap`, whose next `insert` panics; and the cache joins two heads in one map.
    pub(crate) const MAX: usize = 3000;

    pub(crate) fn new(text: Bytes, spans: Vec<Span>) -> Self {
        Self { text, spans }
    }

    /// The first value of this name.
    pub(crate) fn get(&self, name: &HeaderName) -> Option<&[u8]> {
        let name = name.as_str().as_bytes();
        let is_named = |span: &&Span| {
            span.name.len() == name.len() && self.at(&span.name).eq_ignore_ascii_case(name)
        };
        self.spans.iter().find(is_named).map(|span| self.at(&span.value))
    }

    /// A map whose values share the text.
    pub(crate) fn to_map(&self) -> HeaderMap {
        let mut map = HeaderMap::with_capacity(self.spans.len().min(Self::MAX));
        for span in &self.spans {
            let value = self.at(&span.value);
            let value = HeaderValue::from_maybe_shared(self.text.slice_ref(value))
                .ok()
                .or_else(|| unfold(value));
            // Only a name of over 64 KiB has passed the decoder and is refused here.
            if let (Ok(name), Some(value)) = (HeaderName::from_bytes(self.at(&span.name)), value) {
                let _ = map.try_append(name, value);
            }
        }
        map
    }

    fn at(&self, range: &Range<u32>) -> &[u8] {
        &self.text[range.start as usize..range.end as usize]
    }
}

/// RFC 9112 §5.2: a value that goes on over several lines is read with a space for each break.
fn unfold(value: &[u8]) -> Option<HeaderValue> {
    let lines: Vec<&[u8]> = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
    HeaderValue::from_bytes(lines.join(&b' ').trim_ascii()).ok()
}

/// A response's headers, in whichever form they are so far.
#[derive(Clone)]
pub(crate) struct LazyHeaders {
    fields: Fields,
    map: OnceLock<HeaderMap>,
}

impl LazyHeaders {
    pub(super) fn first(&self, name: &HeaderName) -> Option<&[u8]> {
        // Only the map has a folded value as one line.
        match self.map.get().is_none().then(|| self.fields.get(name)) {
            Some(value) if value.is_none_or(|value| !value.contains(&b'\n')) => value,
            _ => self.get(name).map(HeaderValue::as_bytes),
        }
    }
}

impl Deref for LazyHeaders {
    type Target = HeaderMap;

    fn deref(&self) -> &HeaderMap {
        self.map.get_or_init(|| self.fields.to_map())
    }
}

impl DerefMut for LazyHeaders {
    fn deref_mut(&mut self) -> &mut HeaderMap {
        self.map.get_or_init(|| self.fields.to_map());
        self.map.get_mut().expect("it was just made")
    }
}

impl From<HeaderMap> for LazyHeaders {
    fn from(map: HeaderMap) -> Self {
        Self { fields: Fields::default(), map: map.into() }
    }
}

impl From<Fields> for LazyHeaders {
    fn from(fields: Fields) -> Self {
        Self { fields, map: OnceLock::new() }
    }
}
