//! A scripted HTTP/1.1 server. It panics at a request that is not well formed.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use crate::peer::{Act, Session};

/// A request as a server read it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub at: Duration,
    /// The name under which its server was set up.
    pub host: String,
    pub address: SocketAddr,
    /// Connections are numbered from 0 as they are dialled.
    pub connection: usize,
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// What a server does about one request.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    delay: Duration,
    /// The head so far, without its length.
    head: Option<String>,
    body: Bytes,
    then: Vec<Act>,
}

type Early = Rc<dyn Fn(&Seen) -> Option<Reply>>;
type Handler = Rc<RefCell<dyn FnMut(&Seen) -> Reply>>;

pub(crate) struct Http1 {
    early: Early,
    handler: Handler,
    input: Vec<u8>,
    current: Option<Seen>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { head: Some(format!("HTTP/1.1 {status} Whatever\r\n")), ..Self::default() }
    }

    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self::status(200).body(body)
    }

    /// These very bytes.
    pub fn raw(bytes: impl Into<Bytes>) -> Self {
        Self::nothing().then_send(bytes)
    }

    pub fn nothing() -> Self {
        Self::default()
    }

    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        *self.head.as_mut().unwrap() += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn then(mut self, act: Act) -> Self {
        self.then.push(act);
        self
    }

    pub fn then_send(self, bytes: impl Into<Bytes>) -> Self {
        self.then(Act::Send(bytes.into()))
    }

    fn into_acts(self, request: &Seen) -> impl Iterator<Item = Act> + use<> {
        let body = if request.method == "HEAD" { &[][..] } else { &self.body };
        let head =
            self.head.map(|head| format!("{head}content-length: {}\r\n\r\n", self.body.len()));
        let message = head.map(|head| Act::Send([head.as_bytes(), body].concat().into()));
        [Act::Wait(self.delay)].into_iter().chain(message).chain(self.then)
    }
}

impl Http1 {
    pub(crate) fn new(early: Early, handler: Handler) -> Self {
        Self { early, handler, input: Vec::new(), current: None }
    }

    fn take_head(&mut self, blank: &Seen) -> Option<Seen> {
        let mut fields = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut fields);
        let httparse::Status::Complete(length) = head.parse(&self.input).unwrap() else {
            return None;
        };
        let headers = head
            .headers
            .iter()
            .map(|field| (field.name.into(), String::from_utf8_lossy(field.value).into()))
            .collect();
        let request = Seen {
            method: head.method?.into(),
            target: head.path?.into(),
            headers,
            ..blank.clone()
        };
        self.input.drain(..length);
        Some(request)
    }

    /// True once the body is whole.
    fn take_body(&mut self, request: &mut Seen) -> bool {
        if request.header("transfer-encoding").is_none() {
            let length: usize =
                request.header("content-length").map_or(0, |length| length.parse().unwrap());
            request
                .body
                .extend(self.input.drain(..self.input.len().min(length - request.body.len())));
            return request.body.len() == length;
        }
        while let httparse::Status::Complete((start, size)) =
            httparse::parse_chunk_size(&self.input).unwrap()
        {
            let end = start + size as usize;
            let Some(line_break) = self.input.get(end..end + 2) else { break };
            assert_eq!(line_break, b"\r\n");
            request.body.extend(&self.input[start..end]);
            self.input.drain(..end + 2);
            if size == 0 {
                return true;
            }
        }
        false
    }
}

impl Session for Http1 {
    fn receive(&mut self, data: &[u8], blank: &Seen, seen: &mut Vec<Seen>) -> Vec<Act> {
        self.input.extend_from_slice(data);
        let mut acts = Vec::new();
        let mut request = match self.current.take() {
            Some(request) => request,
            None => {
                let Some(request) = self.take_head(blank) else { return acts };
                acts.extend(
                    (self.early)(&request).into_iter().flat_map(|reply| reply.into_acts(&request)),
                );
                request
            }
        };
        if self.take_body(&mut request) {
            request.at = blank.at;
            acts.extend(self.handler.borrow_mut()(&request).into_acts(&request));
            seen.push(request);
        } else {
            self.current = Some(request);
        }
        acts
    }
}
