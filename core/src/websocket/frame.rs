//! Frame headers and masking (RFC 6455 §5.2, §5.3).

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::Fault;

pub(super) const MAX_CONTROL_PAYLOAD: usize = 125;

/// A multiple of the mask's length.
const MASK_BLOCK: usize = 8 << 10;

const FINAL: u8 = 0x80;
const COMPRESSED: u8 = 0x40;
const RESERVED: u8 = 0x30;
const MASKED: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opcode {
    Continuation = 0,
    Text = 1,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) opcode: Opcode,
    pub(super) is_final: bool,
    pub(super) is_compressed: bool,
    pub(super) length: u64,
}

/// Reads a server's headers, however they are cut.
#[derive(Default)]
pub(super) struct HeaderDecoder {
    bytes: [u8; 10],
    count: usize,
}

impl Opcode {
    pub(super) fn is_control(self) -> bool {
        self as u8 >= Self::Close as u8
    }
}

impl HeaderDecoder {
    pub(super) fn decode(&mut self, input: &mut Bytes) -> Result<Option<Header>, Fault> {
        while self.count < self.size() {
            let Ok(byte) = input.try_get_u8() else { return Ok(None) };
            self.bytes[self.count] = byte;
            self.count += 1;
        }
        let ([first, second, ..], size) = (self.bytes, std::mem::take(&mut self.count));
        let opcode = match first & 0x0f {
            0 => Opcode::Continuation,
            1 => Opcode::Text,
            2 => Opcode::Binary,
            8 => Opcode::Close,
            9 => Opcode::Ping,
            10 => Opcode::Pong,
            _ => return Err(Fault::Protocol("a frame has an unknown opcode")),
        };
        let length = if size == 2 { second.into() } else { (&self.bytes[2..]).get_uint(size - 2) };
        let (is_final, is_compressed) = (first & FINAL != 0, first & COMPRESSED != 0);
        if first & RESERVED != 0 {
            Err(Fault::Protocol("a frame has a reserved bit set"))
        } else if second & MASKED != 0 {
            Err(Fault::Protocol("a frame from the server is masked"))
        } else if opcode.is_control() && (!is_final || length > MAX_CONTROL_PAYLOAD as u64) {
            Err(Fault::Protocol("a control frame is split or too long"))
        } else {
            Ok(Some(Header { opcode, is_final, is_compressed, length }))
        }
    }

    /// The header's size, as far as its bytes so far tell.
    fn size(&self) -> usize {
        match self.bytes[1] & !MASKED {
            126 if self.count >= 2 => 4,
            127 if self.count >= 2 => 10,
            _ => 2,
        }
    }
}

/// Appends a client's frame, which is a whole message.
pub(super) fn encode(
    opcode: Opcode,
    is_compressed: bool,
    payload: &[u8],
    mask: [u8; 4],
    out: &mut BytesMut,
) {
    out.reserve(14 + payload.len());
    out.put_u8(FINAL | if is_compressed { COMPRESSED } else { 0 } | opcode as u8);
    let (code, width) = match payload.len() {
        length @ ..126 => (length as u8, 0),
        126..=0xffff => (126, 2),
        _ => (127, 8),
    };
    out.put_u8(MASKED | code);
    out.put_slice(&(payload.len() as u64).to_be_bytes()[8 - width..]);
    out.put_slice(&mask);
    // In blocks, so that each is masked while it is still in the processor's cache.
    for block in payload.chunks(MASK_BLOCK) {
        let start = out.len();
        out.put_slice(block);
        apply_mask(mask, &mut out[start..]);
    }
}

#[inline]
fn apply_mask(mask: [u8; 4], bytes: &mut [u8]) {
    // Whole words, which the compiler turns into vector instructions.
    let (words, rest) = bytes.as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}
