//! The content codings, as filters on a body.

use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};

use crate::message::Filter;
use crate::{Body, Error, ErrorKind, Progress};

/// The most that one read decodes to, whatever the input holds.
const MAX_OUTPUT: usize = 64 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coding {
    Gzip,
    Deflate,
}

impl Coding {
    pub(super) const ACCEPTED: &str = "gzip, deflate";

    pub(super) fn named(name: &[u8]) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            b"gzip" | b"x-gzip" => Some(Self::Gzip),
            b"deflate" => Some(Self::Deflate),
            _ => None,
        }
    }

    pub(super) fn decode(self, body: &mut Body) {
        body.filter(Inflate { coding: self, state: State::Start, first: Bytes::new() });
    }
}

struct Inflate {
    coding: Coding,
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
                let (output, ended) = inflate(inflater, input)?;
                if ended {
                    self.state = if self.coding == Coding::Gzip {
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
        self.state = match self.coding {
            Coding::Gzip if start == GZIP_MAGIC || is_first => {
                State::Inflating(Decompress::new_gzip(15))
            }
            Coding::Gzip => State::Padding,
            // "deflate" should be wrapped as zlib (RFC 1950 §2.2), but many servers send it bare.
            Coding::Deflate => {
                let is_wrapped =
                    start[0] & 0x8f == 8 && u16::from_be_bytes(start).is_multiple_of(31);
                State::Inflating(Decompress::new(is_wrapped))
            }
        };
        Ok(Some(Bytes::new()))
    }
}

/// Returns some output, and whether the stream has ended.
fn inflate(inflater: &mut Decompress, input: &mut Bytes) -> Result<(Bytes, bool), Error> {
    let mut output = Vec::with_capacity(input.len().saturating_mul(8).clamp(4096, MAX_OUTPUT));
    let before = inflater.total_in();
    let status = inflater.decompress_vec(input, &mut output, FlushDecompress::None);
    let status = status.map_err(|error| damaged("it is damaged").caused_by(error))?;
    let consumed = (inflater.total_in() - before) as usize;
    if status != Status::StreamEnd && consumed == 0 && output.is_empty() && !input.is_empty() {
        return Err(damaged("it is damaged"));
    }
    input.advance(consumed);
    Ok((output.into(), status == Status::StreamEnd))
}

fn damaged(how: &str) -> Error {
    Error::new(ErrorKind::Decode, format!("the compressed body cannot be decoded: {how}"))
        .reached(Progress::ResponseStarted)
}
