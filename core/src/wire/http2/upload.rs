//! Sends request bodies: a frame from each in turn, as far as the windows and the socket allow.

use bytes::Bytes;

use super::Connection;
use super::frame::{self, Header, flag, kind};
use super::stream::Sending;
use crate::exchange::Report;
use crate::wire::semantics::CONTINUE_GRACE;
use crate::wire::session::Io;

/// Bodies fill the outbox no further, so that a new request or a `RST_STREAM` is not long behind them.
const OUTBOX_LIMIT: usize = 512 << 10;
/// Larger frames than this would save nothing, and make the turns uneven.
const LARGEST_FRAME: usize = 256 << 10;

impl Connection {
    pub(super) fn queue_body(&mut self, id: u32, data: Bytes, last: bool, io: &mut Io<'_>) {
        let Some(stream) =
            self.streams.get_mut(&id).filter(|stream| matches!(stream.sending, Sending::Asked))
        else {
            return;
        };
        if data.is_empty() && last {
            // An empty frame needs no window.
            frame::write(kind::DATA, flag::END_STREAM, id, &[], io.channel.outbox.tail());
            stream.sending = Sending::Flushing;
            return self.flushing.push_back((io.channel.outbox.end(), id));
        }
        stream.sending = Sending::Body { data, last };
        self.ready.extend((stream.send_window > 0).then_some(id));
        self.pump(io);
    }

    /// Changes a stream's window. `None` if that takes it past the largest that there is.
    pub(super) fn widen(&mut self, id: u32, by: i64) -> Option<()> {
        let Some(stream) = self.streams.get_mut(&id) else { return Some(()) };
        let was_open = stream.send_window > 0;
        stream.send_window = widened(stream.send_window, by)?;
        match (was_open, stream.send_window > 0, &stream.sending) {
            (false, true, Sending::Body { .. }) => self.ready.push_back(id),
            (true, false, Sending::Body { .. }) => self.ready.retain(|&other| other != id),
            _ => {}
        }
        Some(())
    }

    pub(super) fn pump(&mut self, io: &mut Io<'_>) {
        while self.send_window > 0
            && !self.ready.is_empty()
            && io.channel.outbox.len() < OUTBOX_LIMIT
            && let Some(id) = self.ready.pop_front()
        {
            let Some(stream) = self.streams.get_mut(&id) else { continue };
            let Sending::Body { data, last } = &mut stream.sending else { continue };
            let window = self.send_window.min(stream.send_window) as usize;
            let piece = data
                .split_to(data.len().min(window).min(self.peer.max_frame_size).min(LARGEST_FRAME));
            let (is_spent, ends) = (data.is_empty(), data.is_empty() && *last);
            self.send_window -= piece.len() as i64;
            stream.send_window -= piece.len() as i64;
            let header = Header {
                kind: kind::DATA,
                flags: if ends { flag::END_STREAM } else { 0 },
                stream: id,
            };
            io.channel.outbox.tail().extend_from_slice(&header.encode(piece.len()));
            io.channel.outbox.push(piece);
            self.health.note_progress();
            if id < self.first_unsent {
                io.report(stream.attempt, Report::Sent);
            }
            if ends {
                stream.sending = Sending::Flushing;
                self.flushing.push_back((io.channel.outbox.end(), id));
            } else if is_spent {
                stream.ask_for_body(io);
            } else if stream.send_window > 0 {
                self.ready.push_back(id);
            }
        }
    }

    pub(super) fn advance_uploads(&mut self, written: usize, io: &mut Io<'_>) {
        while let Some((_, id)) =
            self.flushing.pop_front_if(|&mut (end, _)| io.channel.has_sent(end))
        {
            if let Some(stream) = self.streams.get_mut(&id) {
                stream.sending = Sending::Done;
                self.conclude(id, io);
            }
        }
        self.begin_held_bodies(io);
        if io.channel.is_flushed() {
            self.pump(io);
        } else if written > 0 {
            self.report_sending(io);
        }
    }

    /// Starts the held bodies whose head has left, once the stream limit is known. A stream beyond that
    /// is likely to be refused, and its body can go on another connection only if it is still unread.
    pub(super) fn begin_held_bodies(&mut self, io: &mut Io<'_>) {
        let Some(first_informed) = self.peer.spoke_before else { return };
        for id in self.held.extract_if(.., |id| *id < self.first_unsent) {
            let Some(stream) = self.streams.get_mut(&id) else { continue };
            if id >= first_informed || (id as usize / 2) < self.peer.stream_limit {
                stream.ask_for_body(io);
            } else {
                stream.sending = Sending::AwaitingContinue;
                self.expecting.push_back((io.now + CONTINUE_GRACE, id));
            }
        }
    }

    /// Part of the outbox has left. On a slow line, that is all the progress there is for a long time.
    fn report_sending(&self, io: &mut Io<'_>) {
        for id in self.streams_where(|_, stream| stream.is_sending()) {
            io.report(self.streams[&id].attempt, Report::Sent);
        }
    }

    /// Sends the bodies whose `100 Continue` is overdue.
    pub(super) fn stop_expecting(&mut self, io: &mut Io<'_>) {
        while let Some((_, id)) = self.expecting.pop_front_if(|&mut (until, _)| until <= io.now) {
            if let Some(stream) = self
                .streams
                .get_mut(&id)
                .filter(|stream| matches!(stream.sending, Sending::AwaitingContinue))
            {
                stream.ask_for_body(io);
            }
        }
    }
}

/// RFC 9113 §6.9.1: no window exceeds 2^31 - 1.
pub(super) fn widened(window: i64, by: i64) -> Option<i64> {
    Some(window + by).filter(|&window| window <= i32::MAX.into())
}
