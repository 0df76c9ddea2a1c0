//! What each of the peer's frames does (RFC 9113 §6). A fault in one response ends only its stream.

use bytes::Bytes;
use http::StatusCode;

use super::frame::{self, Code, Frame, Header, Violation, WRONG_LENGTH, flag, kind, setting};
use super::head::Block;
use super::hpack::{Decoder, Field};
use super::stream::broken;
use super::upload::widened;
use super::{CONNECTION_WINDOW, Connection, reset};
use crate::wire::session::{Io, Lesson};
use crate::{Error, ErrorKind, PeerError, Progress};

/// Data is copied if it would otherwise keep a buffer this many times its size alive.
const MAX_PINNED: usize = 256;

const OVERFLOW: Violation = Violation::Protocol(Code::FLOW_CONTROL_ERROR, "a window is too large");

impl Connection {
    pub(super) fn handle_frame(
        &mut self,
        frame: Frame<'_>,
        io: &mut Io<'_>,
    ) -> Result<(), Violation> {
        let header @ Header { kind, stream, .. } = frame.header;
        self.health.note_frame(io.now)?;
        let is_ours = stream % 2 == 1 && stream < self.next_stream;
        match kind {
            _ if self.open_block.is_some() => self.handle_continuation(frame, io),
            kind::SETTINGS if stream == 0 && !header.has(flag::ACK) => {
                self.handle_settings(frame, io)
            }
            _ if self.peer.spoke_before.is_none() => violation("its first frame is not SETTINGS"),
            kind::DATA if is_ours => self.handle_body(frame, io),
            kind::HEADERS if is_ours && header.has(flag::END_HEADERS) => {
                self.handle_block(header, frame.content()?, io)
            }
            kind::HEADERS if is_ours => {
                self.open_block = Some((header, frame.content()?.to_vec()));
                Ok(())
            }
            kind::RST_STREAM if is_ours => {
                self.handle_reset(stream, Code(u32::from_be_bytes(frame.fixed()?)), io);
                Ok(())
            }
            kind::WINDOW_UPDATE if is_ours || stream == 0 => {
                self.handle_window_update(stream, frame::u31(frame.fixed()?).into(), io)
            }
            kind::PING | kind::SETTINGS if stream == 0 && header.has(flag::ACK) => Ok(()),
            kind::PING if stream == 0 => self.acknowledge(kind, &frame.fixed::<8>()?, io),
            kind::GOAWAY if stream == 0 => self.handle_goaway(frame, io),
            kind::PUSH_PROMISE => violation("it pushed though push is off"),
            kind::DATA | kind::HEADERS | kind::RST_STREAM..=kind::CONTINUATION => {
                violation("a frame is on a stream where it cannot be")
            }
            // §5.3.2 and §5.5: priorities and extensions mean nothing to us.
            _ => Ok(()),
        }
    }

    fn handle_body(&mut self, frame: Frame<'_>, io: &mut Io<'_>) -> Result<(), Violation> {
        let (id, length, content) = (frame.header.stream, frame.payload.len(), frame.content()?);
        self.received += length;
        if self.received >= CONNECTION_WINDOW / 2 {
            frame::write_window_update(
                0,
                std::mem::take(&mut self.received),
                io.channel.outbox.tail(),
            );
        }
        // Much data may be on its way to a stream that we have just reset.
        if !content.is_empty() {
            self.health.note_progress();
        }
        let Some(stream) = self.streams.get_mut(&id) else { return Ok(()) };
        let data = if content.len() * MAX_PINNED < frame.owner.len() {
            Bytes::copy_from_slice(content)
        } else {
            frame.owner.slice_ref(content)
        };
        let is_last = frame.header.has(flag::END_STREAM);
        match stream.accept_data(data, length, is_last, io) {
            Err(error) => self.refuse(id, Code::PROTOCOL_ERROR, error, io),
            Ok(()) if is_last => self.conclude(id, io),
            // No reader will release the padding.
            Ok(())
                if content.len() < length
                    && let Some(credit) = stream.release(0) =>
            {
                self.health.note_reply(io.channel)?;
                frame::write_window_update(id, credit, io.channel.outbox.tail());
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn handle_continuation(&mut self, frame: Frame<'_>, io: &mut Io<'_>) -> Result<(), Violation> {
        let continues = |(first, _): &(Header, _)| {
            frame.header.kind == kind::CONTINUATION && frame.header.stream == first.stream
        };
        let Some((first, mut block)) = self.open_block.take().filter(continues) else {
            return violation("it interrupted a header block");
        };
        block.extend_from_slice(frame.payload);
        if block.len() > self.max_head_size {
            return Err(Violation::HeadTooLarge);
        } else if frame.header.has(flag::END_HEADERS) {
            return self.handle_block(first, &block, io);
        }
        self.open_block = Some((first, block));
        Ok(())
    }

    fn handle_block(
        &mut self,
        header: Header,
        encoded: &[u8],
        io: &mut Io<'_>,
    ) -> Result<(), Violation> {
        let (id, is_last) = (header.stream, header.has(flag::END_STREAM));
        let Some(stream) = self.streams.get_mut(&id) else {
            return decode(&mut self.decoder, &mut self.allowance, encoded, |_| {});
        };
        let is_head = !stream.has_head();
        let mut block = Block::new(stream.head_budget, self.last_head);
        decode(&mut self.decoder, &mut self.allowance, encoded, |field| block.accept(field))?;
        self.health.note_progress();
        self.is_proven = true;
        if is_head {
            self.last_head = block.extent();
            self.holding.push(id);
        }
        if is_head && block.status == Some(StatusCode::MISDIRECTED_REQUEST) {
            io.lesson = Some(Lesson::Misdirected);
            // RFC 9110 §15.5.20: whatever its method, it may be sent again on a connection of its own.
            if stream.is_guest {
                reset(id, Code::CANCEL, io);
                self.cut(id, io, |_| {
                    unprocessed("the server answered 421 on another host's connection".into())
                        .on_stale_connection()
                });
                return Ok(());
            }
        }
        match stream.accept_block(block, is_last, io) {
            Err(error) => self.refuse(id, Code::PROTOCOL_ERROR, error, io),
            Ok(()) if is_last => self.conclude(id, io),
            Ok(()) => {}
        }
        Ok(())
    }

    fn handle_reset(&mut self, id: u32, code: Code, io: &mut Io<'_>) {
        if let Some(stream) = self.streams.get(&id).filter(|_| code == Code::HTTP_1_1_REQUIRED) {
            // A guest learns it again on a connection of its own.
            io.lesson =
                Some(if stream.is_guest { Lesson::Misdirected } else { Lesson::Http1Required });
        }
        self.cut(id, io, |progress| {
            let message = format!("the server reset the stream with {code}");
            match (progress, code) {
                (Progress::ResponseStarted, _) => {
                    Error::new(ErrorKind::Peer(PeerError::Truncated), message).reached(progress)
                }
                (_, Code::REFUSED_STREAM | Code::HTTP_1_1_REQUIRED) => unprocessed(message),
                // Even if it has not left yet, it is about to.
                _ => {
                    Error::new(ErrorKind::ConnectionLost, message).reached(Progress::MaybeProcessed)
                }
            }
        });
    }

    fn handle_window_update(
        &mut self,
        id: u32,
        increment: i64,
        io: &mut Io<'_>,
    ) -> Result<(), Violation> {
        match id {
            0 if increment == 0 => return violation("it widened the window by nothing"),
            0 => self.send_window = widened(self.send_window, increment).ok_or(OVERFLOW)?,
            _ if increment > 0 && self.widen(id, increment).is_some() => {}
            _ => self.refuse(
                id,
                Code::FLOW_CONTROL_ERROR,
                broken("a window update is impossible"),
                io,
            ),
        }
        Ok(())
    }

    fn handle_settings(&mut self, frame: Frame<'_>, io: &mut Io<'_>) -> Result<(), Violation> {
        let (entries, []) = frame.payload.as_chunks::<6>() else { return Err(WRONG_LENGTH) };
        if self.peer.spoke_before.is_none() {
            (self.peer.spoke_before, self.peer.stream_limit) = (Some(self.next_stream), usize::MAX);
        }
        let window_before = self.peer.initial_window;
        for &[high, low, a, b, c, d] in entries {
            let value = u32::from_be_bytes([a, b, c, d]);
            match (u16::from_be_bytes([high, low]), value as usize) {
                (setting::HEADER_TABLE_SIZE, size) => self.encoder.set_limit(size),
                (setting::MAX_CONCURRENT_STREAMS, limit) => self.peer.stream_limit = limit,
                (setting::INITIAL_WINDOW_SIZE, _) => {
                    self.peer.initial_window = widened(0, value.into()).ok_or(OVERFLOW)?
                }
                (setting::MAX_FRAME_SIZE, size @ frame::DEFAULT_MAX_SIZE..0x100_0000) => {
                    self.peer.max_frame_size = size
                }
                (setting::MAX_FRAME_SIZE, _) => return violation("its frame size is impossible"),
                _ => {}
            }
        }
        // §6.9.2: a new initial window moves the windows of the open streams with it.
        let change = self.peer.initial_window - window_before;
        if change != 0 {
            for id in self.streams_where(|_, _| true) {
                self.widen(id, change).ok_or(OVERFLOW)?;
            }
        }
        self.begin_held_bodies(io);
        io.stream_limit = Some(self.peer.stream_limit);
        self.acknowledge(kind::SETTINGS, &[], io)
    }

    /// §6.8: the streams above the last that it names were not processed, so even a POST may be sent again.
    fn handle_goaway(&mut self, frame: Frame<'_>, io: &mut Io<'_>) -> Result<(), Violation> {
        let (&[last, code, ..], _) = frame.payload.as_chunks::<4>() else {
            return Err(WRONG_LENGTH);
        };
        let code = Code(u32::from_be_bytes(code));
        self.farewell = (code != Code::NO_ERROR).then_some(code);
        if code == Code::HTTP_1_1_REQUIRED {
            io.lesson = Some(Lesson::Http1Required);
        }
        self.cut_above(frame::u31(last), io, |progress| match progress {
            Progress::ResponseStarted => {
                broken("it disowned a stream that it had answered").reached(progress)
            }
            _ => unprocessed(format!("the server sent GOAWAY with {code}")),
        });
        Ok(())
    }

    fn acknowledge(&mut self, kind: u8, payload: &[u8], io: &mut Io<'_>) -> Result<(), Violation> {
        frame::write(kind, flag::ACK, 0, payload, io.channel.outbox.tail());
        self.health.note_reply(io.channel)
    }

    /// Ends a stream for a fault in what the peer sent on it.
    fn refuse(&mut self, id: u32, code: Code, error: Error, io: &mut Io<'_>) {
        if self.streams.contains_key(&id) {
            reset(id, code, io);
            self.cut(id, io, |_| error.reached(Progress::ResponseStarted));
        }
    }
}

fn decode(
    decoder: &mut Decoder,
    allowance: &mut usize,
    block: &[u8],
    mut accept: impl FnMut(&Field),
) -> Result<(), Violation> {
    let decoded = decoder.decode(block, |field| {
        *allowance = allowance.saturating_sub(field.size());
        (*allowance > 0).then(|| accept(field))
    });
    decoded.ok_or(match allowance {
        0 => Violation::HeadTooLarge,
        _ => Violation::Protocol(Code::COMPRESSION_ERROR, "a header block is garbled"),
    })
}

fn unprocessed(message: String) -> Error {
    Error::new(ErrorKind::ConnectionLost, message).reached(Progress::RefusedByPeer)
}

fn violation(why: &'static str) -> Result<(), Violation> {
    Err(Violation::Protocol(Code::PROTOCOL_ERROR, why))
}
