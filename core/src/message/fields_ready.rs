//! A response's headers where there is no wire: a browser hands them over one by one.

use http::{HeaderMap, HeaderName, HeaderValue};

#[derive(Clone)]
pub(super) struct Headers(HeaderMap);

impl Headers {
    pub(super) fn map(&self) -> &HeaderMap {
        &self.0
    }

    pub(super) fn map_mut(&mut self) -> &mut HeaderMap {
        &mut self.0
    }

    pub(super) fn first(&self, name: &HeaderName) -> Option<&[u8]> {
        self.0.get(name).map(HeaderValue::as_bytes)
    }
}

impl From<HeaderMap> for Headers {
    fn from(map: HeaderMap) -> Self {
        Self(map)
    }
}
