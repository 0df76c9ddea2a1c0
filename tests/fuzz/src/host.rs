//! Drives the engine through its public API. Every connection opens at once, and the target plays
//! the server on the newest one.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use okwire_core::message::{End, Part};
use okwire_core::pipeline::{Reply, RetryPolicy, Task};
use okwire_core::wire::{Action, SocketId, Wire, WireSettings};
use okwire_core::{CallId, Config, Engine, Error, Event, Request, Response, Settings, Time};

/// The date at which every run starts: Tue, 14 Nov 2023 22:13:20 GMT.
pub const EPOCH: Duration = Duration::from_secs(1_700_000_000);
/// A body is dropped after this much, since a few compressed bytes can stand for gigabytes.
pub const MAX_BODY: usize = 256 << 10;

pub struct Host {
    engine: Engine<Wire>,
    config: Config,
    pub now: Time,
    socket: Option<SocketId>,
    /// What the client has written, on any connection.
    pub sent: Vec<u8>,
    pub calls: Vec<Call>,
}

pub struct Call {
    id: CallId,
    pub response: Option<Response>,
    pub body: Vec<u8>,
    pub end: Option<Result<End, Error>>,
}

/// What a caller saw that must not depend on how the bytes were cut.
#[derive(Debug, PartialEq)]
pub struct Seen {
    pub head: Option<(StatusCode, HeaderMap)>,
    /// The body and its trailers, if it was whole.
    pub body: Option<(Bytes, Option<Box<HeaderMap>>)>,
}

/// Settings under which a call is one exchange, whose body is handed over as it came.
pub fn bare(change: impl FnOnce(&mut WireSettings)) -> Settings {
    let mut settings = Settings::default();
    (settings.max_redirects, settings.decompress) = (0, false);
    settings.retry = RetryPolicy::never();
    change(Arc::make_mut(&mut settings.wire));
    settings
}

pub fn get() -> Request {
    Request::get("http://10.0.0.1/a").unwrap()
}

impl Host {
    pub fn new(settings: Settings) -> Self {
        let mut engine = Engine::new(Wire::new(0), 0);
        engine.handle_wall_time(Time::ZERO, EPOCH);
        let (now, socket, sent, calls) = Default::default();
        Self { engine, config: Config::new(settings), now, socket, sent, calls }
    }

    pub fn start(&mut self, request: Request) {
        let id = self.engine.start(self.now, &self.config, request);
        self.calls.push(Call { id, response: None, body: Vec::new(), end: None });
        self.settle();
    }

    pub fn last_call(&self) -> &Call {
        self.calls.last().unwrap()
    }

    pub fn receive(&mut self, pieces: Vec<Bytes>) {
        let Some(socket) = self.socket else { return };
        for piece in pieces {
            self.engine.transport_mut().handle_received(self.now, socket, piece);
            self.settle();
        }
    }

    pub fn hang_up(&mut self) {
        let Some(socket) = self.socket else { return };
        self.engine.transport_mut().handle_eof(self.now, socket);
        self.settle();
    }

    pub fn wait(&mut self, span: Duration) {
        self.now = self.now + span;
        self.engine.handle_timeout(self.now);
        self.settle();
    }

    /// Moves on to the next timer, if there is one.
    pub fn wait_for_timer(&mut self) -> bool {
        self.engine.poll_timeout().map(|due| self.wait(due - self.now)).is_some()
    }

    /// Lets every timer fire, and checks that each call has ended and that nothing is left.
    pub fn finish(&mut self) -> Vec<Seen> {
        assert!((0..1000).any(|_| !self.wait_for_timer()), "timers fire without end");
        assert!(self.engine.is_empty(), "a call or a body is left");
        assert_eq!(self.engine.transport().connection_counts(), (0, 0));
        self.calls.iter().map(Call::seen).collect()
    }

    fn settle(&mut self) {
        loop {
            if let Some(event) = self.engine.poll_event(self.now) {
                self.handle_event(event);
            } else if let Some(action) = self.engine.transport_mut().poll_action() {
                self.perform(action);
            } else {
                return;
            }
        }
    }

    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Outcome(id, outcome) => {
                let call = self.calls.iter_mut().find(|call| call.id == id).unwrap();
                assert!(call.response.is_none() && call.end.is_none(), "a second outcome");
                match outcome {
                    Ok(response) => call.response = Some(check_headers(response)),
                    Err(error) => call.end = Some(Err(error)),
                }
            }
            Event::Suspended(suspension) => {
                let Task::Io(job) = suspension.task else { panic!("no target has user code") };
                self.engine.resume(self.now, suspension.stage, Reply::Done(Ok(job())));
            }
            _ => {}
        }
        self.calls.iter_mut().for_each(|call| call.read(self.now, &mut self.engine));
    }

    fn perform(&mut self, action: Action) {
        let wire = self.engine.transport_mut();
        match action {
            Action::Resolve { lookup, .. } => {
                wire.handle_resolved(self.now, lookup, Ok(vec![Ipv4Addr::new(10, 0, 0, 9).into()]))
            }
            Action::Connect { socket, .. } => {
                self.socket = Some(socket);
                wire.handle_connected(self.now, socket);
            }
            Action::Write(socket) => wire.transmit(self.now, socket, &mut self.sent),
            _ => {}
        }
    }
}

impl Call {
    fn read(&mut self, now: Time, engine: &mut Engine<Wire>) {
        while let (Some(response), None) = (&mut self.response, &self.end) {
            match engine.read(now, response.body_mut()) {
                Poll::Pending => return,
                Poll::Ready(Ok(Part::Data(data))) => self.body.extend_from_slice(&data),
                Poll::Ready(Ok(Part::End(end))) => self.end = Some(Ok(end)),
                Poll::Ready(Err(error)) => self.end = Some(Err(error)),
            }
            if self.body.len() > MAX_BODY {
                (*response.body_mut(), self.end) =
                    (Default::default(), Some(Err(Error::cancelled())));
            }
        }
    }

    fn seen(&self) -> Seen {
        let end = self.end.as_ref().expect("the call never ended").as_ref().ok();
        Seen {
            head: self.response.as_ref().map(|head| (head.status(), head.headers().clone())),
            body: end.map(|end| (self.body.clone().into(), end.trailers.clone())),
        }
    }
}

/// Looking one header up in the text must give what the map gives.
fn check_headers(response: Response) -> Response {
    let mapped = response.snapshot();
    for name in mapped.headers().keys() {
        assert_eq!(response.header(name), Some(mapped.headers()[name].as_bytes()), "{name}");
    }
    response
}
