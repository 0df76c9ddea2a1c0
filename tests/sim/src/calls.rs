//! The callers: they start calls, stream bodies up, read bodies down and keep a record of each call.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use okwire_core::engine::{PipeId, Room};
use okwire_core::listener::CallEvent;
use okwire_core::message::{End, Leaf, Part, RequestBody, Source};
use okwire_core::pipeline::Task;
use okwire_core::{CallId, Error, ErrorKind, Event, Request, Response, Time};

use crate::Sim;

/// What a caller has seen of its call.
#[derive(Default)]
pub struct Record {
    pub response: Option<Response>,
    pub body: Vec<u8>,
    /// How the call, body included, turned out.
    pub result: Option<Result<End, Error>>,
    pub answered_at: Option<Duration>,
    pub finished_at: Option<Duration>,
    pub events: Vec<CallEvent>,
    holds_body: bool,
    waits_on: Option<PipeId>,
}

/// A request body that yields each part after its pause, and fails at a part that is `None`.
#[derive(Clone, Default)]
pub struct Stream(pub VecDeque<(Duration, Option<Bytes>)>);

pub(crate) struct Upload {
    pipe: PipeId,
    rest: Stream,
    since: Time,
    /// It has found its pipe full, and has not been told of room since.
    is_blocked: bool,
}

impl Stream {
    pub fn then(mut self, pause: Duration, data: impl Into<Bytes>) -> Self {
        self.0.push_back((pause, Some(data.into())));
        self
    }

    pub fn then_fail(mut self) -> Self {
        self.0.push_back((Duration::ZERO, None));
        self
    }

    pub fn into_body(self, length: Option<u64>, replayable: bool) -> RequestBody {
        Source::new(Box::new(self), length, replayable).into()
    }
}

impl Record {
    pub fn drop_body(&mut self) {
        if let Some(response) = &mut self.response {
            *response.body_mut() = Default::default();
            self.result.get_or_insert(Err(Error::cancelled()));
        }
    }
}

impl Sim {
    /// A request for a URL, or for a path if there is a server list.
    pub fn request(&self, method: Method, url: &str) -> Request {
        Request::new(method, self.config.parse_url(url).unwrap())
    }

    pub fn start(&mut self, request: Request) -> CallId {
        let call = self.engine.start(self.now, &self.config, request);
        self.calls.insert(call, Record::default());
        call
    }

    pub fn get(&mut self, url: &str) -> CallId {
        self.start(self.request(Method::GET, url))
    }

    pub fn post(&mut self, url: &str, body: impl Into<RequestBody>) -> CallId {
        let mut request = self.request(Method::POST, url);
        request.set_body(body);
        self.start(request)
    }

    /// Starts a GET and runs until every call has ended.
    pub fn fetch(&mut self, url: &str) -> CallId {
        let call = self.get(url);
        self.run_until_idle();
        call
    }

    pub fn cancel(&mut self, call: CallId) {
        self.engine.cancel(self.now, call);
    }

    /// Has the caller leave the body unread, or read on.
    pub fn hold_body(&mut self, call: CallId, hold: bool) {
        self.record_mut(call).holds_body = hold;
        self.read_body(call);
    }

    /// Reads one part of a body that is being held, if there is one.
    pub fn sip(&mut self, call: CallId) {
        self.read_part(call);
    }

    pub fn record(&self, call: CallId) -> &Record {
        &self.calls[&call]
    }

    pub fn record_mut(&mut self, call: CallId) -> &mut Record {
        self.calls.get_mut(&call).unwrap()
    }

    /// The response of a call that succeeded to the end of its body.
    #[track_caller]
    pub fn response(&self, call: CallId) -> &Response {
        let record = self.record(call);
        record.result.as_ref().expect("the call has not finished").as_ref().unwrap();
        record.response.as_ref().unwrap()
    }

    #[track_caller]
    pub fn status(&self, call: CallId) -> u16 {
        self.response(call).status().as_u16()
    }

    #[track_caller]
    pub fn text(&self, call: CallId) -> &str {
        self.response(call);
        str::from_utf8(&self.record(call).body).unwrap()
    }

    #[track_caller]
    pub fn error(&self, call: CallId) -> &Error {
        self.record(call).result.as_ref().expect("the call has not finished").as_ref().unwrap_err()
    }

    /// The names of the call's events, with spaces between.
    pub fn events(&self, call: CallId) -> String {
        self.record(call).events.iter().map(|event| event.kind.name()).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn handle_event(&mut self, event: Event) {
        let elapsed = self.elapsed();
        match event {
            Event::Outcome(call, outcome) => {
                let record = self.record_mut(call);
                assert!(record.answered_at.replace(elapsed).is_none(), "a call had two outcomes");
                match outcome {
                    Ok(response) => record.response = Some(response),
                    Err(error) => {
                        (record.result, record.finished_at) = (Some(Err(error)), Some(elapsed))
                    }
                }
                self.read_body(call);
            }
            Event::Readable(pipe) => {
                if let Some((&call, _)) =
                    self.calls.iter().find(|(_, record)| record.waits_on == Some(pipe))
                {
                    self.read_body(call);
                }
            }
            Event::Upload { pipe, source } => {
                let rest = source.object().downcast_ref::<Stream>().unwrap().clone();
                self.uploads.push(Upload { pipe, rest, since: self.now, is_blocked: false });
            }
            Event::Writable(pipe) => {
                let uploads = self.uploads.iter_mut().filter(|upload| upload.pipe == pipe);
                uploads.for_each(|upload| upload.is_blocked = false);
            }
            Event::Notice(event) => self.record_mut(event.call).events.push(event),
            Event::Suspended(suspension) => match suspension.task {
                Task::Io(job) => self.jobs.add(self.now, suspension.stage, job),
                _ => self.tasks.push_back(suspension),
            },
            Event::Withdrawn(stage) => self.withdrawn.push(stage),
            Event::Idle => self.idle_at.push(elapsed),
            _ => {}
        }
    }

    fn read_body(&mut self, call: CallId) {
        while !self.record(call).holds_body && self.read_part(call) {}
    }

    /// True if there may be more to read at once.
    fn read_part(&mut self, call: CallId) -> bool {
        let (now, elapsed, engine) = (self.now, self.elapsed(), &mut self.engine);
        let record = self.calls.get_mut(&call).unwrap();
        let (Some(response), None) = (&mut record.response, &record.result) else { return false };
        let part = response.body_mut().read(&mut |leaf| {
            let Leaf::Pipe(pipe) = leaf else { panic!("the simulator has no bodies of its own") };
            record.waits_on = Some(pipe);
            engine.read_pipe(now, pipe)
        });
        let result = match part {
            Poll::Pending => return false,
            Poll::Ready(Ok(Part::Data(data))) => {
                record.body.extend_from_slice(&data);
                return true;
            }
            Poll::Ready(Ok(Part::End(end))) => Ok(end),
            Poll::Ready(Err(error)) => Err(error),
        };
        (record.result, record.finished_at) = (Some(result), Some(elapsed));
        false
    }

    pub(crate) fn feed_uploads(&mut self) {
        let (now, engine) = (self.now, &mut self.engine);
        self.uploads.retain_mut(|upload| {
            while !upload.is_blocked && upload.due() <= now {
                upload.since = now;
                let part = match upload.rest.0.pop_front() {
                    Some((_, Some(data))) => Ok(Part::Data(data)),
                    Some((_, None)) => Err(Error::new(ErrorKind::Body, "the stream failed")),
                    None => Ok(Part::End(End::default())),
                };
                match engine.write_pipe(now, upload.pipe, part) {
                    Room::Closed => return false,
                    room => upload.is_blocked = room == Room::Full,
                }
            }
            upload.is_blocked || engine.pipe_room(upload.pipe) != Room::Closed
        });
    }

    pub(crate) fn next_upload_at(&self) -> Time {
        let ready = self.uploads.iter().filter(|upload| !upload.is_blocked);
        ready.map(Upload::due).min().unwrap_or(Time::NEVER)
    }
}

impl Upload {
    fn due(&self) -> Time {
        self.since + self.rest.0.front().map_or(Duration::ZERO, |(pause, _)| *pause)
    }
}
