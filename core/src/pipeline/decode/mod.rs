//! The content codings, as filters on a body.

#[cfg(feature = "brotli")]
mod brotli;
mod inflate;
#[cfg(feature = "zstd")]
mod zstd;

use bytes::Bytes;
use inflate::{Format, Inflate};

use crate::message::Filter;
use crate::{Error, ErrorKind, Progress};

/// The most that one read decodes to, whatever the input holds.
const MAX_OUTPUT: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Coding {
    Gzip,
    Deflate,
    #[cfg(feature = "brotli")]
    Brotli,
    #[cfg(feature = "zstd")]
    Zstd,
}

impl Coding {
    pub(super) const ACCEPTED: &str = match (cfg!(feature = "brotli"), cfg!(feature = "zstd")) {
        (false, false) => "gzip, deflate",
        (true, false) => "gzip, deflate, br",
        (false, true) => "gzip, deflate, zstd",
        (true, true) => "gzip, deflate, br, zstd",
    };

    pub(super) fn named(name: &[u8]) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            b"gzip" | b"x-gzip" => Some(Self::Gzip),
            b"deflate" => Some(Self::Deflate),
            #[cfg(feature = "brotli")]
            b"br" => Some(Self::Brotli),
            #[cfg(feature = "zstd")]
            b"zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// `is_stacked` says that its input is another decoder's output.
    pub(super) fn decoder(self, is_stacked: bool) -> Box<dyn Filter> {
        let decoder: Box<dyn Filter> = match self {
            Self::Gzip => Box::new(Inflate::new(Format::Gzip)),
            Self::Deflate => Box::new(Inflate::new(Format::Deflate)),
            #[cfg(feature = "brotli")]
            Self::Brotli => Box::new(brotli::Brotli::default()),
            #[cfg(feature = "zstd")]
            Self::Zstd => Box::new(zstd::Zstd::default()),
        };
        // On the wire, a stream that is flushed for each line feed takes up to 25 bytes for one.
        Box::new(Metered { decoder, rate: if is_stacked { 4 } else { 32 }, allowance: 1 << 20 })
    }
}

/// Holds a decoder's input in proportion to its output. No limit on the body's size would ever see
/// padding: a server can send it without end, and a few bytes can expand to terabytes of it for the
/// next decoder.
struct Metered {
    decoder: Box<dyn Filter>,
    /// The bytes of input that each byte of output pays for.
    rate: u64,
    allowance: u64,
}

impl Filter for Metered {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        let offered = input.len();
        let output = self.decoder.transform(input, last)?;
        let earned = self.rate * output.as_ref().map_or(0, Bytes::len) as u64;
        let left =
            (self.allowance + earned).checked_sub(offered.saturating_sub(input.len()) as u64);
        self.allowance = left.ok_or_else(|| damaged("it is mostly padding"))?;
        Ok(output)
    }
}

/// Sizes the buffer for each read: small for a small body, and larger once a read has filled one.
#[derive(Default)]
struct Buffers {
    filled: usize,
}

impl Buffers {
    fn size_for(&self, input: &[u8]) -> usize {
        input.len().saturating_mul(8).max(self.filled * 4).clamp(4096, MAX_OUTPUT)
    }

    fn hand_over(&mut self, output: Vec<u8>) -> Bytes {
        self.filled = if output.len() == output.capacity() { output.len() } else { 0 };
        output.into()
    }
}

fn damaged(how: &str) -> Error {
    Error::new(ErrorKind::Decode, format!("the compressed body cannot be decoded: {how}"))
        .reached(Progress::ResponseStarted)
}
