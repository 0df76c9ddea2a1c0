//! Takes a response body off the wire by its framing, without copying it.

use bytes::{Buf, Bytes};
use http::HeaderMap;

use super::head;
use crate::wire::semantics;
use crate::{Error, ErrorKind, PeerError};

/// The longest line that states a chunk's size, with its extensions.
const MAX_SIZE_LINE: usize = 4096;

pub(super) enum Framing {
    Length(u64),
    Chunked,
    UntilClose,
}

pub(super) struct BodyDecoder {
    state: State,
    /// The start of a line whose end has not come; in the trailers, the lines before it too.
    text: Vec<u8>,
    trailer_budget: usize,
}

#[derive(Clone, Copy)]
enum State {
    Length(u64),
    UntilClose,
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    Trailers,
}

pub(super) enum Decoded {
    Data(Bytes),
    End(Option<Box<HeaderMap>>),
    NeedMore,
}

impl BodyDecoder {
    pub(super) fn new(framing: Framing, trailer_budget: usize) -> Self {
        let state = match framing {
            Framing::Length(length) => State::Length(length),
            Framing::Chunked => State::ChunkSize,
            Framing::UntilClose => State::UntilClose,
        };
        Self { state, text: Vec::new(), trailer_budget }
    }

    pub(super) fn ends_with_connection(&self) -> bool {
        matches!(self.state, State::UntilClose)
    }

    /// The bytes that the body, or its current chunk, is known to lack.
    pub(super) fn owed(&self) -> usize {
        match self.state {
            State::Length(left) | State::ChunkData(left) => left.try_into().unwrap_or(usize::MAX),
            _ => 0,
        }
    }

    pub(super) fn may_end_within(&self, bytes: usize) -> bool {
        match self.state {
            State::Length(left) | State::ChunkData(left) => left <= bytes as u64,
            _ => !self.ends_with_connection(),
        }
    }

    pub(super) fn decode(&mut self, input: &mut Bytes) -> Result<Decoded, Error> {
        loop {
            match &mut self.state {
                State::Length(0) => return Ok(Decoded::End(None)),
                State::ChunkData(0) => self.state = State::ChunkEnd,
                _ if input.is_empty() => return Ok(Decoded::NeedMore),
                State::UntilClose => return Ok(Decoded::Data(std::mem::take(input))),
                State::Length(left) | State::ChunkData(left) => {
                    let data = input.split_to((*left).min(input.len() as u64) as usize);
                    *left -= data.len() as u64;
                    return Ok(Decoded::Data(data));
                }
                State::ChunkSize => {
                    if let Some(size) = self.line(input, MAX_SIZE_LINE, chunk_size)? {
                        self.state =
                            if size == 0 { State::Trailers } else { State::ChunkData(size) };
                    }
                }
                State::ChunkEnd => {
                    if self
                        .line(input, 2, |line| line.trim_ascii().is_empty().then_some(()))?
                        .is_some()
                    {
                        self.state = State::ChunkSize;
                    }
                }
                State::Trailers => {
                    if let Some(trailers) = self.trailers(input)? {
                        return Ok(Decoded::End((!trailers.is_empty()).then(|| trailers.into())));
                    }
                }
            }
        }
    }

    /// Takes a line of at most `limit` bytes and reads it, or takes all of `input` if it ends none.
    fn line<T>(
        &mut self,
        input: &mut Bytes,
        limit: usize,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let garbled = || {
            let message =
                "the chunked body is garbled, or a chunk's size takes over 4 KiB to state";
            Error::new(ErrorKind::Peer(PeerError::MalformedChunk), message)
        };
        let (length, is_whole) = line_length(input, limit - self.text.len()).ok_or_else(garbled)?;
        if !is_whole || !self.text.is_empty() {
            self.text.extend_from_slice(&input[..length]);
        }
        let line = if self.text.is_empty() { &input[..length] } else { &self.text };
        let value = is_whole.then(|| read(line).ok_or_else(garbled)).transpose()?;
        input.advance(length);
        if is_whole {
            self.text.clear();
        }
        Ok(value)
    }

    /// Takes one line of the trailers, and returns them if it was their last.
    fn trailers(&mut self, input: &mut Bytes) -> Result<Option<HeaderMap>, Error> {
        if self.text.is_empty() && input.starts_with(b"\r\n") {
            input.advance(2);
            return Ok(Some(HeaderMap::new()));
        }
        let (length, _) = line_length(input, self.trailer_budget.max(2) - self.text.len())
            .ok_or_else(semantics::too_large)?;
        self.text.extend_from_slice(&input.split_to(length));
        if !matches!(
            self.text[..],
            [b'\n'] | [b'\r', b'\n'] | [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n']
        ) {
            return Ok(None);
        }
        let text = Bytes::from(std::mem::take(&mut self.text));
        let mut fields =
            vec![httparse::EMPTY_HEADER; text.iter().filter(|&&byte| byte == b'\n').count()];
        match httparse::parse_headers(&text, &mut fields) {
            Ok(httparse::Status::Complete((_, fields))) => {
                Ok(Some(head::locate(&text, fields)?.to_map()))
            }
            _ => Err(Error::new(
                ErrorKind::Peer(PeerError::MalformedChunk),
                "the body's trailers are garbled",
            )),
        }
    }
}

/// How much of `input` belongs to the current line and whether that ends it; `None` if it is too long.
fn line_length(input: &[u8], limit: usize) -> Option<(usize, bool)> {
    match input.iter().take(limit).position(|&byte| byte == b'\n') {
        Some(end) => Some((end + 1, true)),
        None => (input.len() < limit).then_some((input.len(), false)),
    }
}

/// RFC 9112 §7.1: hex digits, then perhaps extensions, which mean nothing to us.
fn chunk_size(line: &[u8]) -> Option<u64> {
    let digits = line.split(|&byte| byte == b';').next()?.trim_ascii_end();
    digits.first()?;
    digits.iter().try_fold(0u64, |size, &digit| {
        Some(size.checked_mul(16)? + u64::from(char::from(digit).to_digit(16)?))
    })
}
