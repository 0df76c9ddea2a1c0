//! `br` (RFC 7932).

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use bytes::{Buf, Bytes};

use super::{Buffers, damaged};
use crate::Error;
use crate::message::Filter;

type Decoder = BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>;

#[derive(Default)]
pub(super) struct Brotli {
    state: State,
    buffers: Buffers,
}

#[derive(Default)]
enum State {
    #[default]
    Start,
    Decoding {
        decoder: Box<Decoder>,
        has_output: bool,
    },
    /// What follows the data is padding, as after gzip.
    Padding,
}

impl Filter for Brotli {
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error> {
        match &mut self.state {
            State::Start if !input.is_empty() => {
                // The strict decoder holds the window to the RFC's 16 MiB; the other allows 1 GiB.
                let (bytes, words, codes) = Default::default();
                let decoder = Box::new(Decoder::new_strict(bytes, words, codes));
                self.state = State::Decoding { decoder, has_output: false };
                Ok(Some(Bytes::new()))
            }
            State::Start | State::Padding => {
                input.clear();
                Ok(None)
            }
            State::Decoding { has_output: false, .. } if input.is_empty() => {
                if last {
                    Err(damaged("it ends early"))
                } else {
                    Ok(None)
                }
            }
            State::Decoding { decoder, has_output } => {
                let mut output = vec![0; self.buffers.size_for(input)];
                let (mut consumed, mut produced) = (0, 0);
                let result = BrotliDecompressStream(
                    &mut input.len(),
                    &mut consumed,
                    input,
                    &mut output.len(),
                    &mut produced,
                    &mut output,
                    &mut 0,
                    decoder,
                );
                *has_output = produced == output.len();
                match result {
                    BrotliResult::ResultFailure => {
                        return Err(damaged("it is damaged, or needs a window over 16 MiB"));
                    }
                    BrotliResult::ResultSuccess => self.state = State::Padding,
                    BrotliResult::NeedsMoreInput | BrotliResult::NeedsMoreOutput => {}
                }
                input.advance(consumed);
                output.truncate(produced);
                Ok(Some(self.buffers.hand_over(output)))
            }
        }
    }
}
