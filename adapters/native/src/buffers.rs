//! The read buffers that all of a client's sockets share.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};
use okwire_core::wire::Spares;

const SIZE: usize = 256 << 10;
/// A read up to this size is copied out, so that it does not pin a whole buffer.
const COPY_LIMIT: usize = SIZE / 8;

#[derive(Default)]
pub(crate) struct Buffers {
    current: BytesMut,
    spares: Spares,
}

impl Buffers {
    /// Makes one read. Returns what came, and whether that was little. A large read is worth following
    /// with another at once, since more has probably come while it was being copied.
    pub(crate) fn read(&mut self, mut source: impl Read) -> io::Result<(Bytes, bool)> {
        if self.current.is_empty() {
            self.current = self.spares.take().unwrap_or_else(|| BytesMut::zeroed(SIZE));
        }
        let count = source.read(&mut self.current)?;
        if count <= COPY_LIMIT {
            return Ok((Bytes::copy_from_slice(&self.current[..count]), true));
        }
        let data = self.spares.lend(std::mem::take(&mut self.current)).slice(..count);
        Ok((data, false))
    }
}
