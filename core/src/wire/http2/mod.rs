//! An HTTP/2 connection (RFC 9113): many exchanges at once, each on a `stream`.
//!
//! This file opens and closes streams. `receive` acts on the peer's frames, `upload` shares the
//! connection among request bodies, and `health` watches the peer.

mod frame;
mod head;
mod health;
mod hpack;
mod receive;
mod stream;
mod upload;
mod window;

use std::collections::VecDeque;
use std::io;

use bytes::Bytes;
use frame::{Code, Header, Reader, Violation, kind, setting};
use health::{Health, Verdict};
use stream::{Sending, Stream};

use super::channel::{Channel, Ending};
use super::semantics::{self, CONTINUE_GRACE};
use super::session::{Io, Lesson, Seat, Session, Status};
use crate::exchange::Order;
use crate::util::{Map, seeded_map};
use crate::{AttemptId, Error, ErrorKind, PeerError, Progress, Time};

/// How many streams a server is taken to allow until it has said (§6.5.2).
pub(super) const USUAL_STREAM_LIMIT: usize = 100;
const DEFAULT_WINDOW: usize = 65_535;
/// The streams' windows bound what is buffered. The connection's is given back on arrival, so that a
/// body which nobody reads stops no other.
const CONNECTION_WINDOW: usize = 1 << 30;
/// Stream ids end at 2^31. Stopping early leaves ids for the exchanges that have reserved one.
const LAST_STREAM: u32 = 1 << 30;
/// A connection with this much waiting to leave is given no more calls.
const MAX_BACKLOG: usize = 4 << 20;
const MAX_ALLOWANCE: usize = 64 << 20;

pub(super) struct Connection {
    /// The origin that it was made for.
    origin: Box<str>,
    streams: Map<u32, Stream>,
    /// Exchanges that have a place and no stream yet.
    reserved: Vec<AttemptId>,
    /// Since when it had been idle when it was reserved.
    idle_before_reserving: Option<Time>,
    next_stream: u32,
    /// Nothing has left of the streams from this one on.
    first_unsent: u32,
    /// It takes no more exchanges, and closes after the last.
    is_retired: bool,
    /// It has carried a response or waited in the pool, so its end is no fault of the server.
    is_proven: bool,
    /// The error in the peer's `GOAWAY`.
    farewell: Option<Code>,
    peer: Peer,
    health: Health,

    reader: Reader,
    decoder: hpack::Decoder,
    /// The start of a header block whose `CONTINUATION` is awaited.
    open_block: Option<(Header, Vec<u8>)>,
    max_head_size: usize,
    /// How many more bytes of fields are decoded. Only our requests add to it, so that blocks which no
    /// stream has a use for cannot cost time without end.
    allowance: usize,
    last_head: head::Extent,
    /// The streams whose head is held back while the present input lasts.
    holding: Vec<u32>,
    /// Bytes of `DATA` since the connection's window was last refilled.
    received: usize,

    encoder: hpack::Encoder,
    send_window: i64,
    /// The streams that have both data and window, in the order of their turns.
    ready: VecDeque<u32>,
    /// The streams whose last frame is in the outbox, and where it ends.
    flushing: VecDeque<(u64, u32)>,
    /// The streams whose body is `Held`.
    held: Vec<u32>,
    /// Until when streams wait for a `100 Continue`, oldest first.
    expecting: VecDeque<(Time, u32)>,
}

/// The peer's settings.
struct Peer {
    /// The first stream that was opened after they had come; `None` until they have.
    spoke_before: Option<u32>,
    stream_limit: usize,
    initial_window: i64,
    max_frame_size: usize,
}

impl Connection {
    /// Requests follow the preface at once, up to `stream_limit` until the peer states its own.
    pub(super) fn new(
        now: Time,
        order: &Order,
        stream_limit: usize,
        channel: &mut Channel,
    ) -> Self {
        let settings = &order.config.wire;
        let ours = [
            (setting::ENABLE_PUSH, 0),
            (setting::INITIAL_WINDOW_SIZE, window::INITIAL),
            (setting::MAX_FRAME_SIZE, frame::MAX_SIZE),
            (setting::MAX_HEADER_LIST_SIZE, settings.max_head_size),
        ];
        let payload = ours.map(|(id, value)| {
            [&id.to_be_bytes()[..], &u32::try_from(value).unwrap_or(u32::MAX).to_be_bytes()]
                .concat()
        });
        let out = channel.outbox.tail();
        out.extend_from_slice(frame::PREFACE);
        frame::write(kind::SETTINGS, 0, 0, &payload.concat(), out);
        frame::write_window_update(0, CONNECTION_WINDOW - DEFAULT_WINDOW, out);
        Self {
            origin: order.request.url().origin().into(),
            // We choose the ids, so no peer can make them collide.
            streams: seeded_map(0),
            reserved: Vec::new(),
            idle_before_reserving: None,
            next_stream: 1,
            first_unsent: 1,
            is_retired: false,
            is_proven: false,
            farewell: None,
            peer: Peer {
                spoke_before: None,
                stream_limit,
                initial_window: DEFAULT_WINDOW as i64,
                max_frame_size: frame::DEFAULT_MAX_SIZE,
            },
            health: Health::new(now, settings.ping_interval),
            reader: Reader::default(),
            decoder: hpack::Decoder::default(),
            open_block: None,
            max_head_size: settings.max_head_size,
            allowance: 0,
            last_head: head::Extent::default(),
            holding: Vec::new(),
            received: 0,
            encoder: hpack::Encoder::default(),
            send_window: DEFAULT_WINDOW as i64,
            ready: VecDeque::new(),
            flushing: VecDeque::new(),
            held: Vec::new(),
            expecting: VecDeque::new(),
        }
    }

    fn load(&self) -> usize {
        self.streams.len() + self.reserved.len()
    }

    /// Closes a stream if both of its directions are done.
    fn conclude(&mut self, id: u32, io: &mut Io<'_>) {
        if self.streams.get(&id).is_some_and(Stream::is_over)
            && let Some(stream) = self.streams.remove(&id)
        {
            if !stream.has_ended_request() {
                reset(id, Code::CANCEL, io);
            }
            stream.finish(io);
        }
    }

    /// Ends a stream that can carry no more. A response that is whole still stands (§8.1).
    fn cut(&mut self, id: u32, io: &mut Io<'_>, error: impl FnOnce(Progress) -> Error) {
        let Some(mut stream) = self.streams.remove(&id) else { return };
        if stream.has_whole_response() {
            return stream.finish(io);
        }
        let progress = if stream.has_head() {
            Progress::ResponseStarted
        } else if id < self.first_unsent {
            Progress::MaybeProcessed
        } else {
            Progress::NotSent
        };
        stream.reply.flush(stream.attempt, io);
        io.fail(stream.attempt, error(progress));
    }

    /// Retires the connection, and cuts the streams above `last` and the exchanges that have none yet.
    fn cut_above(&mut self, last: u32, io: &mut Io<'_>, error: impl Fn(Progress) -> Error) {
        self.is_retired = true;
        let is_proven = self.is_proven;
        let error = |progress| match error(progress) {
            error if is_proven && error.kind() == ErrorKind::ConnectionLost => {
                error.on_stale_connection()
            }
            error => error,
        };
        for id in self.streams_where(|id, _| id > last) {
            self.cut(id, io, error);
        }
        self.reserved.drain(..).for_each(|attempt| io.fail(attempt, error(Progress::NotSent)));
    }

    fn fail(&mut self, io: &mut Io<'_>, error: impl Fn(Progress) -> Error) {
        if !self.is_proven && self.load() > 0 {
            io.lesson = Some(Lesson::SickAddress);
        }
        self.cut_above(0, io, |progress| error(progress).reached(progress));
    }

    fn reject(&mut self, violation: Violation, io: &mut Io<'_>) {
        let (code, error) = match violation {
            Violation::Protocol(code, _) if self.peer.spoke_before.is_none() => (
                code,
                Error::new(ErrorKind::Peer(PeerError::Http2), "the server does not speak HTTP/2"),
            ),
            Violation::Protocol(code, why) => (code, stream::broken(why)),
            Violation::HeadTooLarge => (Code::ENHANCE_YOUR_CALM, semantics::too_large()),
        };
        // The server has opened no stream, so the last that we processed is 0.
        let payload = [[0; 4], code.0.to_be_bytes()];
        frame::write(kind::GOAWAY, 0, 0, payload.as_flattened(), io.channel.outbox.tail());
        // A request that is reported unsent must not leave ahead of it.
        io.has_last_word = self.first_unsent == self.next_stream;
        self.fail(io, |_| error.clone());
    }

    fn streams_where(&self, chosen: impl Fn(u32, &Stream) -> bool) -> Vec<u32> {
        let mut ids: Vec<u32> = self
            .streams
            .iter()
            .filter(|&(&id, stream)| chosen(id, stream))
            .map(|(&id, _)| id)
            .collect();
        ids.sort_unstable();
        ids
    }
}

impl Session for Connection {
    fn status(&self) -> Status {
        match self.load() {
            0 if self.is_retired || self.peer.stream_limit == 0 => Status::Spent,
            0 => Status::Idle,
            _ => Status::Busy,
        }
    }

    fn has_room(&self) -> bool {
        self.load() < self.peer.stream_limit && !self.is_retired && !self.health.is_in_doubt()
    }

    fn timer(&self) -> Time {
        self.health.timer().min(self.expecting.front().map_or(Time::NEVER, |&(until, _)| until))
    }

    fn retire(&mut self) {
        self.is_retired = true;
    }

    fn reserve(&mut self, attempt: AttemptId, io: &mut Io<'_>) {
        self.reserved.push(attempt);
        self.idle_before_reserving = io.idle_since.or(self.idle_before_reserving);
        io.seat(Seat { attempt, stream: 0 });
    }

    fn send(&mut self, order: &Order, io: &mut Io<'_>) {
        let (id, request, body) = (self.next_stream, &order.request, order.request.body());
        self.reserved.retain(|&attempt| attempt != order.id);
        self.next_stream += 2;
        self.is_retired |= id > LAST_STREAM || io.channel.outbox.len() > MAX_BACKLOG;
        let idle_since = io.idle_since.or(self.idle_before_reserving.take());
        self.is_proven |= idle_since.is_some();
        self.allowance = self
            .allowance
            .saturating_add(self.max_head_size.saturating_mul(2))
            .min(MAX_ALLOWANCE.max(self.max_head_size));
        self.health.note_progress();
        io.seat(Seat { attempt: order.id, stream: id });
        io.check_before_sending(request, idle_since);

        let mut expects_continue = false;
        frame::write_headers(
            id,
            body.is_empty(),
            self.peer.max_frame_size,
            io.channel.outbox.tail(),
            |out| {
                expects_continue = head::encode(request, &mut self.encoder, out);
            },
        );
        let is_guest = *self.origin != *request.url().origin();
        let mut stream = Stream::new(order, self.peer.initial_window, is_guest);
        if expects_continue {
            stream.sending = Sending::AwaitingContinue;
            self.expecting.push_back((io.now + CONTINUE_GRACE, id));
        } else if !body.is_replayable() && !body.is_empty() {
            stream.sending = Sending::Held;
            self.held.push(id);
        } else if !body.is_empty() {
            stream.ask_for_body(io);
        }
        self.streams.insert(id, stream);
    }

    fn send_body(&mut self, seat: Seat, data: Bytes, last: bool, io: &mut Io<'_>) {
        self.queue_body(seat.stream, data, last, io);
    }

    fn release(&mut self, seat: Seat, bytes: usize, io: &mut Io<'_>) {
        if let Some(credit) =
            self.streams.get_mut(&seat.stream).and_then(|stream| stream.release(bytes))
        {
            frame::write_window_update(seat.stream, credit, io.channel.outbox.tail());
        }
    }

    fn cancel(&mut self, seat: Seat, is_healthy: bool, io: &mut Io<'_>) {
        if self.streams.remove(&seat.stream).is_none() {
            return self.reserved.retain(|&attempt| attempt != seat.attempt);
        }
        reset(seat.stream, Code::CANCEL, io);
        if !is_healthy && self.health.doubt(io.now) {
            ping(io);
        }
    }

    fn handle_data(&mut self, data: Bytes, io: &mut Io<'_>) {
        self.health.hear(io.now);
        let mut reader = std::mem::take(&mut self.reader);
        let outcome = reader.read(&data, |frame| self.handle_frame(frame, io));
        self.reader = reader;
        for id in self.holding.drain(..) {
            if let Some(stream) = self.streams.get_mut(&id) {
                stream.reply.flush(stream.attempt, io);
            }
        }
        match outcome {
            Ok(()) => self.pump(io),
            Err(violation) => self.reject(violation, io),
        }
    }

    fn handle_written(&mut self, written: usize, error: Option<io::Error>, io: &mut Io<'_>) {
        if written > 0 {
            self.first_unsent = self.next_stream;
        }
        // The read that follows a failed write finds the last responses, and then the end.
        self.is_retired |= error.is_some();
        self.health.note_written(io.channel);
        self.advance_uploads(written, io);
    }

    fn handle_ending(&mut self, ending: Ending, io: &mut Io<'_>) {
        let farewell = self.farewell.map(|code| format!("the server sent GOAWAY with {code}"));
        self.fail(io, |progress| {
            let error = match progress {
                Progress::ResponseStarted => ending.error(
                    ErrorKind::Peer(PeerError::Truncated),
                    "the connection ended in the middle of the body",
                ),
                _ => {
                    ending.error(ErrorKind::ConnectionLost, "the connection ended with no response")
                }
            };
            match &farewell {
                Some(farewell) => error.caused_by(farewell.clone()),
                None => error,
            }
        });
    }

    fn handle_timeout(&mut self, io: &mut Io<'_>) {
        self.stop_expecting(io);
        match self.health.check(io.now) {
            Verdict::Fine => {}
            Verdict::Ping => ping(io),
            Verdict::Retire => self.is_retired = true,
            Verdict::Dead => self.fail(io, |_| {
                Error::new(
                    ErrorKind::ConnectionLost,
                    "the server did not answer a ping: see ping_interval",
                )
            }),
        }
    }
}

fn reset(stream: u32, code: Code, io: &mut Io<'_>) {
    frame::write(kind::RST_STREAM, 0, stream, &code.0.to_be_bytes(), io.channel.outbox.tail());
}

fn ping(io: &mut Io<'_>) {
    frame::write(kind::PING, 0, 0, &[0; 8], io.channel.outbox.tail());
}
