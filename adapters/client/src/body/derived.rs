//! Request bodies that are made of other request bodies.

use bytes::Bytes;
use okwire_core::message::Filter;

use super::{Body, feed};
use crate::{Error, ErrorKind, RequestBody, Result};

impl Body {
    /// A body made of others, which can be sent again only if they can.
    pub(super) fn derived(is_replayable: bool, open: impl feed::Open + 'static) -> Self {
        let mut body = Self::replayable(open);
        body.reopen.take_if(|_| !is_replayable);
        body
    }

    /// Opens one of those others. The engine sees only the length of the whole, so this holds it to
    /// its own.
    pub(super) fn reopen(original: &RequestBody) -> Self {
        let mut body = match original {
            RequestBody::Bytes(bytes) => return bytes.clone().into(),
            RequestBody::Source(source) => Self::from_feed(Self::from_source(source)),
        };
        if let Some(left) = original.length() {
            body.inner.filter(Exact { left });
        }
        body
    }
}

struct Exact {
    left: u64,
}

impl Filter for Exact {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>> {
        let left = self.left.checked_sub(input.len() as u64).filter(|&left| left == 0 || !last);
        self.left = left.ok_or_else(|| {
            Error::new(
                ErrorKind::Body,
                "the request body, or a part of it, is not of its declared length",
            )
        })?;
        Ok(Some(std::mem::take(input)).filter(|data| !data.is_empty()))
    }
}
