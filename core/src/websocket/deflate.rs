//! `permessage-deflate` (RFC 7692). Neither direction holds any memory until it is first used.

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use super::Fault;
use crate::message::headers;

pub(super) const OFFER: &str = "permessage-deflate; client_max_window_bits";

/// What a flush ends with, which the sender leaves off (§7.2.1).
const TAIL: [u8; 4] = [0, 0, 0xff, 0xff];
/// Smaller messages gain too little.
const MIN_COMPRESSED: usize = 1024;
const LEVEL: u32 = 3;

pub(super) struct Deflater {
    state: Option<Compress>,
    window_bits: u8,
    keeps_context: bool,
}

#[derive(Default)]
pub(super) struct Inflater {
    state: Option<Decompress>,
    /// The message held a final block, after which the next starts a stream of its own (§7.2.3.4).
    has_ended: bool,
}

impl Deflater {
    /// Reads the server's answer to [`OFFER`]. `None` if it is not a valid one.
    pub(super) fn agreed(extension: &[u8]) -> Option<Self> {
        let extension = str::from_utf8(extension).ok()?.to_ascii_lowercase();
        let mut pieces = extension.split(';').map(str::trim).filter(|piece| !piece.is_empty());
        pieces.next().filter(|&name| name == "permessage-deflate")?;
        let mut deflater = Self { state: None, window_bits: 15, keeps_context: true };
        let mut seen = Vec::new();
        for parameter in pieces {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let bits = headers::number(value.trim().trim_matches('"').as_bytes());
            match (name.trim(), bits) {
                (name, _) if seen.contains(&name) => return None,
                ("client_no_context_takeover", None) => deflater.keeps_context = false,
                ("client_max_window_bits", Some(bits @ 8..=15)) => {
                    deflater.window_bits = bits as u8
                }
                // An inflater that keeps the largest window reads whatever these allow.
                ("server_no_context_takeover", None) | ("server_max_window_bits", Some(8..=15)) => {
                }
                _ => return None,
            }
            seen.push(name.trim());
        }
        Some(deflater)
    }

    /// The compressed payload, or `None` if the message is to go as it is.
    pub(super) fn compress(&mut self, mut payload: &[u8]) -> Option<Vec<u8>> {
        // zlib cannot keep to a window of 8 bits.
        if payload.len() < MIN_COMPRESSED || self.window_bits < 9 {
            return None;
        }
        let fresh =
            || Compress::new_with_window_bits(Compression::new(LEVEL), false, self.window_bits);
        let state = self.state.get_or_insert_with(fresh);
        let mut output = Vec::new();
        while !payload.is_empty() || output.len() == output.capacity() {
            output.reserve(payload.len() / 2 + 64);
            let before = state.total_in();
            state
                .compress_vec(payload, &mut output, FlushCompress::Sync)
                .expect("any bytes can be compressed");
            payload = &payload[(state.total_in() - before) as usize..];
        }
        if !self.keeps_context {
            state.reset();
        }
        output.truncate(output.len() - TAIL.len());
        Some(output)
    }
}

impl Inflater {
    /// Appends what `input` stands for to a message that may not grow past `limit`.
    pub(super) fn inflate(
        &mut self,
        mut input: &[u8],
        message: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), Fault> {
        const DAMAGED: Fault = Fault::Protocol("a compressed message is damaged");
        let state = self.state.get_or_insert_with(|| Decompress::new(false));
        loop {
            if message.len() == message.capacity() {
                let wanted = message.len().max(input.len().saturating_mul(4)).max(256);
                message.reserve_exact(wanted.min((limit - message.len()).saturating_add(1)));
            }
            let before = (state.total_in(), message.len());
            let status =
                state.decompress_vec(input, message, FlushDecompress::None).map_err(|_| DAMAGED)?;
            let is_stuck = before == (state.total_in(), message.len());
            input = &input[(state.total_in() - before.0) as usize..];
            if message.len() > limit {
                return Err(Fault::TooLarge);
            } else if status == Status::StreamEnd {
                state.reset(false);
                self.has_ended = true;
            } else if is_stuck && !input.is_empty() {
                return Err(DAMAGED);
            }
            if input.is_empty() && message.len() < message.capacity() {
                return Ok(());
            }
        }
    }

    pub(super) fn finish(&mut self, message: &mut Vec<u8>, limit: usize) -> Result<(), Fault> {
        self.inflate(&TAIL, message, limit)?;
        if std::mem::take(&mut self.has_ended) {
            self.state = None;
        }
        Ok(())
    }
}
