//! `zstd` (RFC 8878): any number of frames.

use bytes::{Buf, Bytes};
use zstd::stream::raw::{DParameter, Decoder, InBuffer, Operation, OutBuffer};

use super::{Buffers, damaged};
use crate::Error;
use crate::message::Filter;

/// RFC 9659 holds HTTP's windows to 8 MiB. The library would set aside 128 MiB on a frame's word.
const MAX_WINDOW_LOG: u32 = 23;

#[derive(Default)]
pub(super) struct Zstd {
    /// Made by the first read, which is outside the engine.
    decoder: Option<Decoder<'static>>,
    buffers: Buffers,
    is_in_frame: bool,
    has_output: bool,
}

impl Filter for Zstd {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        if input.is_empty() && !self.has_output {
            return if last && self.is_in_frame { Err(damaged("it ends early")) } else { Ok(None) };
        }
        let output = self.decode(input).map_err(|error| {
            damaged("it is damaged, or needs a window over 8 MiB").caused_by(error)
        })?;
        self.has_output = self.is_in_frame && output.len() == output.capacity();
        Ok(Some(self.buffers.hand_over(output)))
    }
}

impl Zstd {
    fn decode(&mut self, input: &mut Bytes) -> std::io::Result<Vec<u8>> {
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            empty => {
                let mut decoder = Decoder::new()?;
                decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
                empty.insert(decoder)
            }
        };
        let mut output = Vec::with_capacity(self.buffers.size_for(input));
        let mut source = InBuffer::around(input);
        self.is_in_frame = decoder.run(&mut source, &mut OutBuffer::around(&mut output))? != 0;
        input.advance(source.pos());
        Ok(output)
    }
}
