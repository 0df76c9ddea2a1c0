//! The read buffers that all of a client's sockets share.

use std::collections::VecDeque;
use std::io::{self, Read};

use bytes::{Bytes, BytesMut};

const SIZE: usize = 256 << 10;
/// A read up to this size is copied out, so that it does not pin a whole buffer.
const COPY_LIMIT: usize = SIZE / 8;
/// How many buffers that are lent out are watched for their return.
const MAX_LENT: usize = 16;

#[derive(Default)]
pub(crate) struct Buffers {
    current: BytesMut,
    lent: VecDeque<Bytes>,
}

impl Buffers {
    /// Makes one read. Returns what came, and whether that was less than there was room for.
    pub(crate) fn read(&mut self, mut source: impl Read) -> io::Result<(Bytes, bool)> {
        if self.current.is_empty() {
            let returned = self
                .lent
                .iter()
                .rposition(Bytes::is_unique)
                .and_then(|index| self.lent.remove(index));
            self.current = returned.map_or_else(|| BytesMut::zeroed(SIZE), BytesMut::from);
        }
        let count = source.read(&mut self.current)?;
        if count <= COPY_LIMIT {
            return Ok((Bytes::copy_from_slice(&self.current[..count]), true));
        }
        let buffer = std::mem::take(&mut self.current).freeze();
        let data = buffer.slice(..count);
        if self.lent.len() == MAX_LENT {
            self.lent.pop_front();
        }
        self.lent.push_back(buffer);
        Ok((data, count < SIZE))
    }
}
