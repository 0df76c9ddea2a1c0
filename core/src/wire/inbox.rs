//! Reads for a host that has a reader to lend, into buffers that all the sockets share.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};

use super::spares::Spares;
use super::{SocketId, Wire};
use crate::Time;

const SIZE: usize = 256 << 10;
/// A read up to this size is copied out, so that it does not pin a whole buffer.
const COPY_LIMIT: usize = SIZE / 8;
/// After this many reads the other sockets get their turn.
const MAX_READS: usize = 8;

#[derive(Default)]
pub(super) struct Inbox {
    current: BytesMut,
    spares: Spares,
}

/// What [`Wire::receive`] did.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Received {
    /// How much it read.
    pub bytes: usize,
    /// It stopped to let other sockets have a turn, and is to be called again.
    pub has_more: bool,
}

impl Wire {
    /// Reads from a non-blocking socket while it has bytes and the wire wants them.
    ///
    /// With `trust_short_read`, a read that does not fill the buffer is taken to have emptied the
    /// socket, which saves a system call. Under epoll and kqueue that holds until the peer hangs up.
    pub fn receive(
        &mut self,
        now: Time,
        socket: SocketId,
        reader: &mut dyn Read,
        trust_short_read: bool,
    ) -> Received {
        let mut bytes = 0;
        for _ in 0..MAX_READS {
            match self.wants_read(socket).then(|| self.inbox.read(reader)) {
                Some(Ok(data)) if data.is_empty() => self.handle_eof(now, socket),
                Some(Ok(data)) => {
                    let may_have_more = data.len() == SIZE || !trust_short_read;
                    bytes += data.len();
                    self.handle_received(now, socket, data);
                    if may_have_more {
                        continue;
                    }
                }
                Some(Err(error)) => match error.kind() {
                    io::ErrorKind::Interrupted => continue,
                    io::ErrorKind::WouldBlock => {}
                    _ => self.handle_error(now, socket, error),
                },
                None => {}
            }
            return Received { bytes, has_more: false };
        }
        Received { bytes, has_more: true }
    }
}

impl Inbox {
    fn read(&mut self, reader: &mut dyn Read) -> io::Result<Bytes> {
        if self.current.is_empty() {
            self.current = self.spares.take().unwrap_or_else(|| BytesMut::zeroed(SIZE));
        }
        Ok(match reader.read(&mut self.current)? {
            count @ ..=COPY_LIMIT => Bytes::copy_from_slice(&self.current[..count]),
            count => self.spares.lend(std::mem::take(&mut self.current)).slice(..count),
        })
    }
}
