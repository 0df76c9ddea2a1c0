//! Compresses a request body, as a filter.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::GzEncoder;

use super::Filter;
use crate::{Error, ErrorKind};

/// The most input that one read compresses, which bounds its time and its output.
const MAX_INPUT: usize = 256 << 10;

/// A coding for a request body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// `gzip`, at level 6.
    Gzip,
    /// `zstd`, at level 3.
    #[cfg(feature = "zstd")]
    Zstd,
}

impl Compression {
    /// Its name in `Content-Encoding`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            #[cfg(feature = "zstd")]
            Self::Zstd => "zstd",
        }
    }

    /// A filter that compresses one body.
    pub fn filter(self) -> Result<impl Filter + 'static, Error> {
        Ok(match self {
            Self::Gzip => {
                Encoder::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(6))))
            }
            #[cfg(feature = "zstd")]
            Self::Zstd => Encoder::Zstd(zstd::Encoder::new(Vec::new(), 3).map_err(failed)?),
        })
    }

    /// Compresses a body that is all in memory.
    pub fn compress(self, mut input: Bytes) -> Result<Bytes, Error> {
        let (mut filter, mut all) = (self.filter()?, Vec::new());
        while let Some(output) = filter.transform(&mut input, true)? {
            all.extend_from_slice(&output);
        }
        Ok(all.into())
    }
}

enum Encoder {
    Gzip(Box<GzEncoder<Vec<u8>>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Finished,
}

impl Filter for Encoder {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        let output = match input.split_to(input.len().min(MAX_INPUT)) {
            piece if !piece.is_empty() => self.write(&piece),
            _ if last => self.finish(),
            _ => Ok(None),
        };
        Ok(output.map_err(failed)?.map(Bytes::from))
    }
}

impl Encoder {
    fn write(&mut self, input: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let output = match self {
            Self::Gzip(encoder) => encoder.write_all(input).map(|()| encoder.get_mut())?,
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => encoder.write_all(input).map(|()| encoder.get_mut())?,
            Self::Finished => return Ok(None),
        };
        Ok(Some(std::mem::take(output)))
    }

    fn finish(&mut self) -> io::Result<Option<Vec<u8>>> {
        match std::mem::replace(self, Self::Finished) {
            Self::Gzip(encoder) => encoder.finish().map(Some),
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => encoder.finish().map(Some),
            Self::Finished => Ok(None),
        }
    }
}

fn failed(cause: io::Error) -> Error {
    Error::new(ErrorKind::Body, "the request body cannot be compressed").caused_by(cause)
}
