//! A scripted HTTP/2 server, on an HPACK that is not ours. It keeps to the client's windows, and
//! panics if the client does not keep to its own.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use httlib_hpack::{Decoder, Encoder};

use crate::{Act, Peer, Seen, Session};

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;
pub const END_STREAM: u8 = 1;
pub const END_HEADERS: u8 = 4;

const DEFAULT_WINDOW: usize = 65_535;

type Chore = Box<dyn FnOnce(&mut Server)>;
type Handler = Rc<dyn Fn(&mut Server, Moment, &Seen)>;

/// When a handler is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Head,
    Whole,
}

pub struct Server {
    /// The stream that the handler is called for.
    pub stream: u32,
    /// The last stream that the client has opened, and that a `GOAWAY` has not ruled out.
    pub last_stream: u32,
    handler: Handler,
    limits: Limits,
    /// The client has acknowledged the limits.
    knows_limits: bool,
    /// Streams above this are ignored.
    gone_after: u32,
    now: Duration,
    /// What is to be done later, when, and for which stream.
    chores: Vec<(Duration, u32, Chore)>,
    /// Bytes of `DATA` in the present input, by stream. The client has yet to get their credit back.
    owed: BTreeMap<u32, usize>,
    input: Vec<u8>,
    output: Vec<u8>,
    acts: Vec<Act>,
    has_preface: bool,
    decoder: Decoder<'static>,
    encoder: Encoder<'static>,
    block: (u8, Vec<u8>),
    streams: BTreeMap<u32, Stream>,
    initial_window: usize,
    window: usize,
}

/// What the server says in its `SETTINGS`.
#[derive(Clone, Copy)]
pub struct Limits {
    pub streams: u32,
    pub window: u32,
}

struct Stream {
    request: Seen,
    window: usize,
    unsent: Option<Bytes>,
}

/// Calls `handler` for each whole request.
pub fn serving(handler: impl Fn(&mut Server, &Seen) + 'static) -> Peer {
    limited(100, move |server, moment, request| {
        if moment == Moment::Whole {
            handler(server, request)
        }
    })
}

/// Answers `/N` with N bytes of [`pattern`], and anything else with the request's body.
pub fn site(server: &mut Server, request: &Seen) {
    server.ok(request.target[1..].parse().map_or(request.body.clone(), pattern));
}

pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

pub fn limited(stream_limit: u32, handler: impl Fn(&mut Server, Moment, &Seen) + 'static) -> Peer {
    with_limits(Limits { streams: stream_limit, window: DEFAULT_WINDOW as u32 }, handler)
}

pub fn with_limits(limits: Limits, handler: impl Fn(&mut Server, Moment, &Seen) + 'static) -> Peer {
    let handler: Handler = Rc::new(handler);
    Peer::speaking(move || Server {
        stream: 0,
        handler: handler.clone(),
        last_stream: 0,
        limits,
        knows_limits: false,
        gone_after: u32::MAX,
        now: Duration::ZERO,
        chores: Vec::new(),
        owed: BTreeMap::new(),
        input: Vec::new(),
        output: Vec::new(),
        acts: Vec::new(),
        has_preface: false,
        decoder: Decoder::default(),
        encoder: Encoder::default(),
        block: (0, Vec::new()),
        streams: BTreeMap::new(),
        initial_window: DEFAULT_WINDOW,
        window: DEFAULT_WINDOW,
    })
}

impl Server {
    pub fn frame(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        self.output.extend(&(payload.len() as u32).to_be_bytes()[1..]);
        self.output.extend([kind, flags].into_iter().chain(stream.to_be_bytes()));
        self.output.extend(payload);
    }

    pub fn headers(&mut self, flags: u8, fields: &[(&str, &str)]) {
        let (mut block, style) = (Vec::new(), Encoder::WITH_INDEXING | Encoder::BEST_FORMAT);
        for &(name, value) in fields {
            let coding = if value.len() % 2 == 1 { Encoder::HUFFMAN_VALUE } else { 0 };
            let field = (Vec::from(name), Vec::from(value), style | coding);
            self.encoder.encode(field, &mut block).unwrap();
        }
        self.frame(HEADERS, flags | END_HEADERS, self.stream, &block);
    }

    pub fn data(&mut self, flags: u8, payload: &[u8]) {
        self.window = self.window.saturating_sub(payload.len());
        if let Some(stream) = self.streams.get_mut(&self.stream) {
            stream.window = stream.window.saturating_sub(payload.len());
        }
        self.frame(DATA, flags, self.stream, payload);
    }

    pub fn ok(&mut self, body: impl Into<Bytes>) {
        self.headers(0, &[(":status", "200")]);
        self.body(body);
    }

    /// Sends this as the windows allow, and ends the stream.
    pub fn body(&mut self, body: impl Into<Bytes>) {
        self.streams.get_mut(&self.stream).unwrap().unsent = Some(body.into());
    }

    /// Forgets a stream that the handler has ended with frames of its own.
    pub fn forget(&mut self) {
        self.streams.remove(&self.stream);
    }

    /// Does this after a while if the stream is still open, and serves the others meanwhile.
    pub fn later(&mut self, delay: Duration, chore: impl FnOnce(&mut Self) + 'static) {
        self.chores.push((self.now + delay, self.stream, Box::new(chore)));
        self.acts.push(Act::Wake(delay));
    }

    pub fn reset(&mut self, code: u32) {
        self.forget();
        self.frame(RST_STREAM, 0, self.stream, &code.to_be_bytes());
    }

    pub fn go_away(&mut self, last: u32, code: u32) {
        (self.gone_after, self.last_stream) = (last, self.last_stream.min(last));
        self.streams.retain(|&id, _| id <= last);
        self.frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code.to_be_bytes()].concat());
    }

    pub fn then(&mut self, act: Act) {
        self.acts.extend([Act::Send(std::mem::take(&mut self.output).into()), act]);
    }

    fn handle(&mut self, kind: u8, flags: u8, payload: &[u8], blank: &Seen, seen: &mut Vec<Seen>) {
        let (id, number) =
            (self.stream, |bytes: &[u8]| u32::from_be_bytes(bytes.try_into().unwrap()) as usize);
        assert!(payload.len() <= 16_384, "a frame is too large");
        match kind {
            SETTINGS if flags == 0 => {
                assert!(payload.chunks(6).any(|entry| entry == [0, 2, 0, 0, 0, 0]), "push is on");
                self.initial_window =
                    number(&payload.chunks(6).find(|entry| entry[1] == 4).unwrap()[2..]);
                self.frame(SETTINGS, 1, 0, &[]);
            }
            SETTINGS => self.knows_limits = true,
            PING if flags == 0 => self.frame(PING, 1, 0, payload),
            WINDOW_UPDATE if id == 0 => self.window += number(payload),
            WINDOW_UPDATE => {
                _ = self.streams.entry(id).and_modify(|stream| stream.window += number(payload))
            }
            RST_STREAM => _ = self.streams.remove(&id),
            HEADERS | CONTINUATION => {
                self.block.0 |= flags;
                self.block.1.extend(payload);
                if flags & END_HEADERS != 0 {
                    self.open(blank, seen);
                }
            }
            DATA => {
                for stream in [0, id].into_iter().filter(|_| !payload.is_empty()) {
                    self.credit(stream, payload.len());
                }
                self.streams.entry(id).and_modify(|stream| stream.request.body.extend(payload));
                if flags & END_STREAM != 0 {
                    self.call(Moment::Whole, seen);
                }
            }
            _ => {}
        }
    }

    fn credit(&mut self, stream: u32, bytes: usize) {
        let is_limited = stream > 0 && self.knows_limits;
        let window = if is_limited { self.limits.window as usize } else { DEFAULT_WINDOW };
        let owed = self.owed.entry(stream).or_default();
        *owed += bytes;
        assert!(*owed <= window, "the client sent more than the window of stream {stream} allows");
        self.frame(WINDOW_UPDATE, 0, stream, &(bytes as u32).to_be_bytes());
    }

    fn open(&mut self, blank: &Seen, seen: &mut Vec<Seen>) {
        let ((flags, mut block), mut request) = (std::mem::take(&mut self.block), blank.clone());
        let mut fields = Vec::new();
        self.decoder.decode(&mut block, &mut fields).unwrap();
        for (name, value, _) in fields {
            let [name, value] = [name, value].map(|text| String::from_utf8(text).unwrap());
            match &*name {
                ":method" => request.method = value,
                ":path" => request.target = value,
                _ => request.headers.push((name, value)),
            }
        }
        if self.stream > self.gone_after {
            return;
        }
        assert!(self.stream > self.last_stream, "stream {} is out of order", self.stream);
        self.last_stream = self.stream;
        if self.streams.len() >= self.limits.streams as usize {
            return self.reset(7);
        }
        self.streams
            .insert(self.stream, Stream { request, window: self.initial_window, unsent: None });
        self.call(Moment::Head, seen);
        if flags & END_STREAM != 0 {
            self.call(Moment::Whole, seen);
        }
    }

    fn call(&mut self, moment: Moment, seen: &mut Vec<Seen>) {
        let Some(request) = self.streams.get(&self.stream).map(|stream| stream.request.clone())
        else {
            return;
        };
        self.handler.clone()(self, moment, &request);
        seen.extend((moment == Moment::Whole).then_some(request));
    }

    fn send_bodies(&mut self) {
        for (id, mut stream) in std::mem::take(&mut self.streams) {
            let mut has_ended = false;
            while let Some(unsent) =
                stream.unsent.as_mut().filter(|_| !has_ended && stream.window.min(self.window) > 0)
            {
                let piece =
                    unsent.split_to(unsent.len().min(16_384).min(stream.window).min(self.window));
                has_ended = unsent.is_empty();
                (stream.window, self.window) =
                    (stream.window - piece.len(), self.window - piece.len());
                self.frame(DATA, u8::from(has_ended), id, &piece);
            }
            self.streams.extend((!has_ended).then_some((id, stream)));
        }
    }
}

impl Session for Server {
    fn receive(&mut self, data: &[u8], blank: &Seen, seen: &mut Vec<Seen>) -> Vec<Act> {
        let input = [&std::mem::take(&mut self.input), data].concat();
        let mut rest = &input[..];
        self.now = blank.at;
        self.owed.clear();
        if !self.has_preface
            && let Some(preface) = rest.split_off(..24)
        {
            assert_eq!(preface, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
            self.has_preface = true;
            let [streams, window] = [self.limits.streams, self.limits.window].map(u32::to_be_bytes);
            self.frame(SETTINGS, 0, 0, &[&[0, 3][..], &streams, &[0, 4], &window].concat());
        }
        while self.has_preface
            && let &[a, b, c, kind, flags, w, x, y, z, ..] = rest
            && let Some(frame) = rest.split_off(..9 + u32::from_be_bytes([0, a, b, c]) as usize)
        {
            self.stream = u32::from_be_bytes([w, x, y, z]);
            self.handle(kind, flags, &frame[9..], blank, seen);
        }
        self.input = rest.into();
        while let Some(due) = self.chores.iter().position(|&(at, ..)| at <= self.now) {
            let (_, stream, chore) = self.chores.remove(due);
            self.stream = stream;
            if self.streams.contains_key(&stream) {
                chore(self);
            }
        }
        self.send_bodies();
        self.then(Act::Wait(Duration::ZERO));
        std::mem::take(&mut self.acts)
    }
}
