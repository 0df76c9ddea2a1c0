//! Frames as bytes (RFC 9113 §4 and §6): cutting the input into them, and writing ours.

use std::fmt;

use bytes::Bytes;

pub(super) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub(super) const HEADER_SIZE: usize = 9;
/// The largest payload that a peer takes until it says otherwise.
pub(super) const DEFAULT_MAX_SIZE: usize = 16 << 10;
/// The largest payload that we take.
pub(super) const MAX_SIZE: usize = 64 << 10;

pub(super) mod kind {
    pub(crate) const DATA: u8 = 0;
    pub(crate) const HEADERS: u8 = 1;
    pub(crate) const RST_STREAM: u8 = 3;
    pub(crate) const SETTINGS: u8 = 4;
    pub(crate) const PUSH_PROMISE: u8 = 5;
    pub(crate) const PING: u8 = 6;
    pub(crate) const GOAWAY: u8 = 7;
    pub(crate) const WINDOW_UPDATE: u8 = 8;
    pub(crate) const CONTINUATION: u8 = 9;
}

pub(super) mod flag {
    pub(crate) const ACK: u8 = 0x01;
    pub(crate) const END_STREAM: u8 = 0x01;
    pub(crate) const END_HEADERS: u8 = 0x04;
    pub(crate) const PADDED: u8 = 0x08;
    pub(crate) const PRIORITY: u8 = 0x20;
}

pub(super) mod setting {
    pub(crate) const HEADER_TABLE_SIZE: u16 = 1;
    pub(crate) const ENABLE_PUSH: u16 = 2;
    pub(crate) const MAX_CONCURRENT_STREAMS: u16 = 3;
    pub(crate) const INITIAL_WINDOW_SIZE: u16 = 4;
    pub(crate) const MAX_FRAME_SIZE: u16 = 5;
    pub(crate) const MAX_HEADER_LIST_SIZE: u16 = 6;
}

/// Why a stream or a connection is ended (RFC 9113 §7).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Code(pub(super) u32);

impl Code {
    pub(super) const NO_ERROR: Self = Self(0);
    pub(super) const PROTOCOL_ERROR: Self = Self(1);
    pub(super) const FLOW_CONTROL_ERROR: Self = Self(3);
    pub(super) const FRAME_SIZE_ERROR: Self = Self(6);
    pub(super) const REFUSED_STREAM: Self = Self(7);
    pub(super) const CANCEL: Self = Self(8);
    pub(super) const COMPRESSION_ERROR: Self = Self(9);
    pub(super) const ENHANCE_YOUR_CALM: Self = Self(11);
    pub(super) const HTTP_1_1_REQUIRED: Self = Self(13);
}

/// What the peer did that ends the whole connection.
pub(super) enum Violation {
    Protocol(Code, &'static str),
    HeadTooLarge,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) kind: u8,
    pub(super) flags: u8,
    pub(super) stream: u32,
}

pub(super) struct Frame<'a> {
    pub(super) header: Header,
    pub(super) payload: &'a [u8],
    /// The buffer that the payload lies in.
    pub(super) owner: &'a Bytes,
}

/// Cuts the input into frames. A `DATA` frame that comes in pieces is handed on as several, uncopied.
#[derive(Default)]
pub(super) struct Reader {
    /// The start of a header or a payload whose end has not come.
    partial: Vec<u8>,
    /// The frame whose payload is awaited, and how much of it.
    current: Option<(Header, usize)>,
}

impl Reader {
    pub(super) fn read(
        &mut self,
        input: &Bytes,
        mut accept: impl FnMut(Frame<'_>) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        let mut rest = &input[..];
        loop {
            let Some((header, left)) = self.current.take().or_else(|| self.header(&mut rest))
            else {
                return Ok(());
            };
            if left > MAX_SIZE {
                return Err(Violation::Protocol(Code::FRAME_SIZE_ERROR, "a frame is too large"));
            }
            let payload;
            (payload, rest) = rest.split_at(left.min(rest.len()));
            if payload.len() < left {
                self.current = Some((header, left - payload.len()));
                if header.kind != kind::DATA || header.has(flag::PADDED) || payload.is_empty() {
                    self.partial.extend_from_slice(payload);
                    return Ok(());
                }
                return accept(Frame {
                    header: Header { flags: 0, ..header },
                    payload,
                    owner: input,
                });
            } else if self.partial.is_empty() {
                accept(Frame { header, payload, owner: input })?;
            } else {
                self.partial.extend_from_slice(payload);
                let whole = Bytes::from(std::mem::take(&mut self.partial));
                accept(Frame { header, payload: &whole, owner: &whole })?;
            }
        }
    }

    fn header(&mut self, rest: &mut &[u8]) -> Option<(Header, usize)> {
        let piece = rest.split_off(..rest.len().min(HEADER_SIZE - self.partial.len()))?;
        let bytes: [u8; HEADER_SIZE] = match piece.try_into() {
            Ok(whole) => whole,
            Err(_) => {
                self.partial.extend_from_slice(piece);
                let whole = self.partial[..].try_into().ok()?;
                self.partial.clear();
                whole
            }
        };
        let [high, middle, low, kind, flags, stream @ ..] = bytes;
        Some((
            Header { kind, flags, stream: u31(stream) },
            u32::from_be_bytes([0, high, middle, low]) as usize,
        ))
    }
}

impl<'a> Frame<'a> {
    /// The payload of a `DATA` or `HEADERS` frame without its padding and priority.
    pub(super) fn content(&self) -> Result<&'a [u8], Violation> {
        let is_padded = self.header.has(flag::PADDED);
        let has_priority = self.header.kind == kind::HEADERS && self.header.has(flag::PRIORITY);
        let start = usize::from(is_padded) + 5 * usize::from(has_priority);
        let padding = self.payload.first().filter(|_| is_padded).map_or(0, |&length| length.into());
        let end = self.payload.len().checked_sub(padding);
        end.and_then(|end| self.payload.get(start..end))
            .ok_or(Violation::Protocol(Code::PROTOCOL_ERROR, "a frame is shorter than its padding"))
    }

    /// The payload of a frame that has a fixed length.
    pub(super) fn fixed<const N: usize>(&self) -> Result<[u8; N], Violation> {
        self.payload.try_into().map_err(|_| WRONG_LENGTH)
    }
}

pub(super) const WRONG_LENGTH: Violation =
    Violation::Protocol(Code::FRAME_SIZE_ERROR, "a frame has the wrong length");

impl Header {
    pub(super) fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub(super) fn encode(self, length: usize) -> [u8; HEADER_SIZE] {
        let ([_, high, middle, low], [a, b, c, d]) =
            ((length as u32).to_be_bytes(), self.stream.to_be_bytes());
        [high, middle, low, self.kind, self.flags, a, b, c, d]
    }
}

/// A stream id or a window's increment, whose top bit is reserved.
pub(super) fn u31(bytes: [u8; 4]) -> u32 {
    u32::from_be_bytes(bytes) & (u32::MAX >> 1)
}

pub(super) fn write(kind: u8, flags: u8, stream: u32, payload: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&Header { kind, flags, stream }.encode(payload.len()));
    out.extend_from_slice(payload);
}

pub(super) fn write_window_update(stream: u32, increment: usize, out: &mut Vec<u8>) {
    write(kind::WINDOW_UPDATE, 0, stream, &(increment as u32).to_be_bytes(), out);
}

/// Frames the header block that `encode` appends, in as many frames as `max_size` calls for.
pub(super) fn write_headers(
    stream: u32,
    ends_stream: bool,
    max_size: usize,
    out: &mut Vec<u8>,
    encode: impl FnOnce(&mut Vec<u8>),
) {
    let start = out.len() + HEADER_SIZE;
    out.resize(start, 0);
    encode(out);
    let overflow = out.split_off(out.len().min(start + max_size));
    let end_headers = |is_last| if is_last { flag::END_HEADERS } else { 0 };
    let flags = end_headers(overflow.is_empty()) | if ends_stream { flag::END_STREAM } else { 0 };
    let header = Header { kind: kind::HEADERS, flags, stream }.encode(out.len() - start);
    out[start - HEADER_SIZE..start].copy_from_slice(&header);
    let mut pieces = overflow.chunks(max_size);
    while let Some(piece) = pieces.next() {
        write(kind::CONTINUATION, end_headers(pieces.len() == 0), stream, piece, out);
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 14] = [
            "NO_ERROR",
            "PROTOCOL_ERROR",
            "INTERNAL_ERROR",
            "FLOW_CONTROL_ERROR",
            "SETTINGS_TIMEOUT",
            "STREAM_CLOSED",
            "FRAME_SIZE_ERROR",
            "REFUSED_STREAM",
            "CANCEL",
            "COMPRESSION_ERROR",
            "CONNECT_ERROR",
            "ENHANCE_YOUR_CALM",
            "INADEQUATE_SECURITY",
            "HTTP_1_1_REQUIRED",
        ];
        match NAMES.get(self.0 as usize) {
            Some(name) => f.write_str(name),
            None => write!(f, "code {}", self.0),
        }
    }
}
