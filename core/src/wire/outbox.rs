//! The bytes that wait to leave on a connection. Small pieces are joined; large ones are not copied.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};

use bytes::{Buf, Bytes};

/// Up to here, copying a piece costs less than writing it apart. An idle outbox keeps no more.
const SMALL: usize = 8 << 10;

#[derive(Default)]
pub(super) struct Outbox {
    queue: VecDeque<Bytes>,
    /// How many bytes `queue` holds.
    queued: usize,
    /// How many bytes have been taken in all.
    taken: u64,
    /// Comes after `queue`.
    tail: Vec<u8>,
}

impl Outbox {
    /// The end of the outbox, for an encoder to append to.
    pub(super) fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.tail
    }

    pub(super) fn push(&mut self, data: Bytes) {
        if data.len() <= SMALL {
            return self.tail.extend_from_slice(&data);
        }
        self.queued += self.tail.len() + data.len();
        if !self.tail.is_empty() {
            self.queue.push_back(std::mem::take(&mut self.tail).into());
        }
        self.queue.push_back(data);
    }

    pub(super) fn len(&self) -> usize {
        self.queued + self.tail.len()
    }

    pub(super) fn taken(&self) -> u64 {
        self.taken
    }

    /// How many bytes have been put in, in all.
    pub(super) fn end(&self) -> u64 {
        self.taken + self.len() as u64
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.tail.is_empty()
    }

    /// Makes one write, and forgets what it took.
    pub(super) fn write_to(&mut self, writer: &mut dyn Write) -> io::Result<usize> {
        let written = if self.queue.is_empty() {
            writer.write(&self.tail)?
        } else {
            let mut slices = [IoSlice::new(&[]); 64];
            let pieces = self.queue.iter().map(|piece| &piece[..]).chain([&self.tail[..]]);
            let count = slices
                .iter_mut()
                .zip(pieces)
                .map(|(slice, piece)| *slice = IoSlice::new(piece))
                .count();
            writer.write_vectored(&slices[..count])?
        };
        self.taken += written as u64;
        self.advance(written);
        Ok(written)
    }

    fn advance(&mut self, mut count: usize) {
        self.queued = self.queued.saturating_sub(count);
        while let Some(piece) = self.queue.front_mut() {
            if count < piece.len() {
                return piece.advance(count);
            }
            count -= piece.len();
            self.queue.pop_front();
        }
        self.tail.drain(..count);
        if self.tail.is_empty() && self.tail.capacity() > 2 * SMALL {
            self.tail = Vec::new();
        }
    }
}
