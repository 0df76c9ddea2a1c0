//! Reading a whole body into memory.

use bytes::Bytes;

use super::Body;
use crate::{Error, ErrorKind, Result};

/// No more than this is set aside on the word of a `Content-Length`.
const MAX_RESERVE: usize = 16 << 20;

impl Body {
    /// Reads to the end. A body that comes in one piece is not copied.
    pub(crate) async fn collect(&mut self, declared: Option<u64>, limit: usize) -> Result<Bytes> {
        let too_large = || {
            Error::new(
                ErrorKind::TooLarge,
                format!("the body is too large to hold: max_body_size is {limit} bytes"),
            )
        };
        let expected = usize::try_from(declared.unwrap_or(0))
            .ok()
            .filter(|&length| length <= limit)
            .ok_or_else(too_large)?;
        let mut read = Collected { body: self, first: Bytes::new(), all: Vec::new() };
        while let Some(chunk) = read.body.chunk().await? {
            read.push(chunk, expected.min(MAX_RESERVE), limit);
            if read.first.len() + read.all.len() > limit {
                return Err(too_large());
            }
        }
        Ok(read.take())
    }
}

/// What has been read of a body. Unless it is taken it goes back, so that a later read does not get
/// the rest alone and take it for the whole.
struct Collected<'a> {
    body: &'a mut Body,
    /// The only piece so far, or else `all` of them.
    first: Bytes,
    all: Vec<u8>,
}

impl Collected<'_> {
    fn push(&mut self, chunk: Bytes, expected: usize, limit: usize) {
        if self.first.is_empty() && self.all.is_empty() {
            self.first = chunk;
            return;
        }
        let needed = self.first.len() + self.all.len() + chunk.len();
        if needed > self.all.capacity() {
            // Left to itself, a `Vec` would double to twice the limit.
            let room = expected.max(2 * self.all.capacity()).min(limit).max(needed);
            self.all.reserve_exact(room - self.all.len());
        }
        self.all.extend_from_slice(&std::mem::take(&mut self.first));
        self.all.extend_from_slice(&chunk);
    }

    fn take(&mut self) -> Bytes {
        if self.all.is_empty() {
            std::mem::take(&mut self.first)
        } else {
            std::mem::take(&mut self.all).into()
        }
    }
}

impl Drop for Collected<'_> {
    fn drop(&mut self) {
        self.body.unread = self.take();
    }
}
