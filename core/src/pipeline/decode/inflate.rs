//! `gzip` (RFC 1952) and `deflate` (RFC 1950, RFC 1951).

use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};

use super::{Buffers, damaged};
use crate::Error;
use crate::message::Filter;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Gzip,
    Deflate,
}

pub(super) struct Inflate {
    format: Format,
    buffers: Buffers,
    state: State,
    /// A stream's first byte, while its second is awaited: the two tell what kind of stream it is.
    first: Bytes,
}

enum State {
    Start,
    Inflating(Decompress),
    /// A gzip member has ended, and another may follow (RFC 1952 §2.2).
    BetweenMembers,
    /// What follows the data is padding, which curl and browsers ignore too.
    Padding,
}

impl Filter for Inflate {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        match &mut self.state {
            State::Inflating(inflater) => {
                let (output, ended) = inflate(inflater, input, &mut self.buffers)?;
                if ended {
                    self.state = if self.format == Format::Gzip {
                        State::BetweenMembers
                    } else {
                        State::Padding
                    };
                } else if output.is_empty() && input.is_empty() {
                    return if last { Err(damaged("it ends early")) } else { Ok(None) };
                }
                Ok(Some(output))
            }
            State::Padding => {
                input.clear();
                Ok(None)
            }
            State::Start | State::BetweenMembers => self.open(input, last),
        }
    }
}

impl Inflate {
    pub(super) fn new(format: Format) -> Self {
        Self { format, buffers: Buffers::default(), state: State::Start, first: Bytes::new() }
    }

    fn open(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        if !self.first.is_empty() {
            *input = [&std::mem::take(&mut self.first)[..], &input[..]].concat().into();
        }
        let is_first = matches!(self.state, State::Start);
        let Some(&start) = input.first_chunk::<2>() else {
            self.first = std::mem::take(input);
            let is_cut =
                last && (is_first && !self.first.is_empty() || self.first == GZIP_MAGIC[..1]);
            return if is_cut { Err(damaged("it ends early")) } else { Ok(None) };
        };
        self.state = match self.format {
            Format::Gzip if start == GZIP_MAGIC || is_first => {
                State::Inflating(Decompress::new_gzip(15))
            }
            Format::Gzip => State::Padding,
            // "deflate" should be wrapped as zlib (RFC 1950 §2.2), but many servers send it bare.
            Format::Deflate => {
                let is_wrapped =
                    start[0] & 0x8f == 8 && u16::from_be_bytes(start).is_multiple_of(31);
                State::Inflating(Decompress::new(is_wrapped))
            }
        };
        Ok(Some(Bytes::new()))
    }
}

/// Returns some output, and whether the stream has ended.
fn inflate(
    inflater: &mut Decompress,
    input: &mut Bytes,
    buffers: &mut Buffers,
) -> Result<(Bytes, bool), Error> {
    let mut output = Vec::with_capacity(buffers.size_for(input));
    let before = inflater.total_in();
    let status = inflater.decompress_vec(input, &mut output, FlushDecompress::None);
    let status = status.map_err(|error| damaged("it is damaged").caused_by(error))?;
    let consumed = (inflater.total_in() - before) as usize;
    if status != Status::StreamEnd && consumed == 0 && output.is_empty() && !input.is_empty() {
        return Err(damaged("it is damaged"));
    }
    input.advance(consumed);
    Ok((buffers.hand_over(output), status == Status::StreamEnd))
}
