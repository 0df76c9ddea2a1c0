//! Compressed request bodies.

use http::HeaderValue;
use http::header::CONTENT_ENCODING;
pub use okwire_core::message::Compression;

use super::Body;
use crate::driver::Mode;
use crate::{Request, RequestBody, RequestBuilder, Result};

impl<M: Mode> RequestBuilder<M> {
    /// Compresses the body, whether it is set before this or after, and says so in `Content-Encoding`.
    /// Only some servers accept that.
    pub fn compress(mut self, compression: Compression) -> Self {
        self.compression = Some(compression);
        self
    }
}

/// Bytes are compressed here and keep a `Content-Length`; a source is compressed as it is sent.
pub(crate) fn apply(compression: Compression, mut request: Request) -> Result<Request> {
    match request.body().clone() {
        body if body.is_empty() => return Ok(request),
        RequestBody::Bytes(bytes) => request.set_body(compression.compress(bytes)?),
        source => request.set_body(Body::derived(source.is_replayable(), move || {
            let mut body = Body::reopen(&source);
            compression.filter().map_or_else(Body::failed, |filter| {
                body.inner.filter(filter);
                body
            })
        })),
    }
    request.headers_mut().append(CONTENT_ENCODING, HeaderValue::from_static(compression.name()));
    Ok(request)
}
