//! Puts the server's frames together into messages, with control frames allowed between them.

use bytes::{Buf, Bytes};

use super::deflate::Inflater;
use super::frame::{Header, HeaderDecoder, Opcode};
use super::{Fault, Message};

/// A smaller message is copied, lest it pin the far larger buffer that it was read into.
const MIN_SHARED: usize = 4096;
/// No more than this is set aside on the word of a header.
const MAX_RESERVE: usize = 1 << 20;

pub(super) enum Incoming {
    Message(Message),
    Control(Opcode, Vec<u8>),
}

#[derive(Default)]
pub(super) struct Inbound {
    headers: HeaderDecoder,
    /// The frame that is being read, with the length that is left of it.
    frame: Option<Header>,
    /// The first frame of the message that is being read.
    first: Option<Header>,
    message: Vec<u8>,
    control: Vec<u8>,
    inflater: Option<Inflater>,
    limit: usize,
}

impl Inbound {
    pub(super) fn new(limit: usize, may_be_compressed: bool) -> Self {
        Self { inflater: may_be_compressed.then(Inflater::default), limit, ..Self::default() }
    }

    /// Consumes `input` up to the end of the next message or control frame.
    pub(super) fn decode(&mut self, input: &mut Bytes) -> Result<Option<Incoming>, Fault> {
        loop {
            let mut frame = match self.frame.take() {
                Some(frame) => frame,
                None => match self.headers.decode(input)? {
                    Some(header) => self.admit(header)?,
                    None => return Ok(None),
                },
            };
            let data = &input[..frame.length.min(input.len() as u64) as usize];
            let length = data.len();
            frame.length -= length as u64;
            let is_whole = frame.length == 0 && frame.is_final && self.message.is_empty();
            match self.first.filter(|_| !frame.opcode.is_control()) {
                None => self.control.extend_from_slice(data),
                Some(Header { is_compressed: true, .. }) => self.inflate(Some(data))?,
                Some(Header { opcode: Opcode::Binary, .. }) if is_whole && length >= MIN_SHARED => {
                    self.first = None;
                    return Ok(Some(Incoming::Message(Message::Binary(input.split_to(length)))));
                }
                Some(_) => {
                    self.message.reserve(length + frame.length.min(MAX_RESERVE as u64) as usize);
                    self.message.extend_from_slice(data);
                }
            }
            input.advance(length);
            if frame.length > 0 {
                self.frame = Some(frame);
                return Ok(None);
            } else if frame.opcode.is_control() {
                return Ok(Some(Incoming::Control(
                    frame.opcode,
                    std::mem::take(&mut self.control),
                )));
            } else if let Some(first) = self.first.take_if(|_| frame.is_final) {
                return self.finish(first).map(|message| Some(Incoming::Message(message)));
            }
        }
    }

    fn admit(&mut self, header: Header) -> Result<Header, Fault> {
        let starts_message = matches!(header.opcode, Opcode::Text | Opcode::Binary);
        if header.is_compressed && !(starts_message && self.inflater.is_some()) {
            return Err(Fault::Protocol("a frame is marked as compressed where none may be"));
        }
        let first = match self.first {
            _ if header.opcode.is_control() => return Ok(header),
            None if starts_message => *self.first.insert(header),
            Some(first) if !starts_message => first,
            None => return Err(Fault::Protocol("a frame continues no message")),
            Some(_) => return Err(Fault::Protocol("a message starts inside another")),
        };
        let fits = first.is_compressed || header.length <= (self.limit - self.message.len()) as u64;
        if fits { Ok(header) } else { Err(Fault::TooLarge) }
    }

    /// `None` marks the end of the message.
    fn inflate(&mut self, data: Option<&[u8]>) -> Result<(), Fault> {
        let inflater = self.inflater.as_mut().expect("a compressed frame was admitted");
        match data {
            Some(data) => inflater.inflate(data, &mut self.message, self.limit),
            None => inflater.finish(&mut self.message, self.limit),
        }
    }

    fn finish(&mut self, first: Header) -> Result<Message, Fault> {
        if first.is_compressed {
            self.inflate(None)?;
        }
        let payload = std::mem::take(&mut self.message);
        match first.opcode {
            Opcode::Text => {
                String::from_utf8(payload).map(Message::Text).map_err(|_| Fault::NotUtf8)
            }
            _ => Ok(Message::Binary(payload.into())),
        }
    }
}
