//! Large buffers, used again once their readers are done with them. Fresh ones would cost more in
//! page faults than it costs to fill them.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

/// How many buffers that are lent out are watched for their return.
const MAX_LENT: usize = 16;

/// Buffers that have been handed on as [`Bytes`].
#[derive(Default)]
pub(super) struct Spares(VecDeque<Bytes>);

impl Spares {
    /// A buffer that nobody uses any more, as it was lent.
    pub(super) fn take(&mut self) -> Option<BytesMut> {
        let index = self.0.iter().rposition(Bytes::is_unique)?;
        self.0.remove(index).map(BytesMut::from)
    }

    /// Freezes a buffer, and watches for its return.
    pub(super) fn lend(&mut self, buffer: BytesMut) -> Bytes {
        if self.0.len() == MAX_LENT {
            self.0.pop_front();
        }
        self.0.push_back_mut(buffer.freeze()).clone()
    }
}
