//! One request and its response, as a handler of [`Server`](crate::Server) sees them.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, Version};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use crate::Log;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Received {
    /// The method.
    pub method: Method,
    /// The path and query.
    pub target: String,
    /// `Host` or `:authority`.
    pub authority: String,
    /// The HTTP version.
    pub version: Version,
    /// The headers.
    pub headers: HeaderMap,
    /// As much of the body as the handler has read.
    pub body: Vec<u8>,
    /// Whether the handler has read the body to its proper end.
    pub complete: bool,
    /// How many connections came before the one that carried it.
    pub connection: usize,
}

impl Received {
    /// The value of a header, which must not be repeated.
    #[track_caller]
    pub fn header(&self, name: &str) -> Option<&str> {
        assert!(self.headers.get_all(name).iter().count() <= 1, "{name} was sent twice");
        self.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap())
    }
}

/// Blocking access to both directions. The response ends when the handler returns; if none was
/// started by then, the connection is closed (HTTP/1.1) or the stream reset (HTTP/2).
pub struct Exchange {
    /// The request's head.
    pub request: Received,
    /// How many requests came before this one.
    pub index: usize,
    log: Log<Received>,
    /// `None` once the body has been cut.
    incoming: Option<Incoming>,
    head: Option<oneshot::Sender<Response<()>>>,
    frames: mpsc::Sender<Frame<Bytes>>,
}

impl Exchange {
    pub(crate) fn new(
        request: Request<Incoming>,
        connection: usize,
        log: &Log<Received>,
    ) -> (Self, impl Future<Output = Result<Response<Frames>, oneshot::error::RecvError>> + use<>)
    {
        let (parts, incoming) = request.into_parts();
        let host = parts.headers.get("host").map(|host| host.to_str().unwrap());
        let authority = host.or(parts.uri.authority().map(|authority| authority.as_str()));
        let request = Received {
            method: parts.method,
            target: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            authority: authority.unwrap_or_default().to_owned(),
            version: parts.version,
            headers: parts.headers,
            body: Vec::new(),
            complete: false,
            connection,
        };
        let (head, response) = oneshot::channel();
        let (frames, body) = mpsc::channel(1);
        let index = log.push(request.clone());
        let exchange = Self {
            request,
            index,
            log: log.clone(),
            incoming: Some(incoming),
            head: Some(head),
            frames,
        };
        (exchange, async { Ok(response.await?.map(|()| Frames(body))) })
    }

    /// The request's path and query.
    pub fn target(&self) -> &str {
        &self.request.target
    }

    /// The next part of the request's body, or `None` once it has ended or been cut.
    pub fn read(&mut self) -> Option<Bytes> {
        let mut incoming = self.incoming.take()?;
        let frame = Handle::current().block_on(incoming.frame()).transpose().ok()?;
        self.incoming = Some(incoming);
        let data = frame.and_then(|frame| frame.into_data().ok());
        let recorded = &mut self.log.lock()[self.index];
        match &data {
            Some(data) => recorded.body.extend_from_slice(data),
            None => recorded.complete = true,
        }
        data
    }

    /// The rest of the request's body.
    pub fn read_to_end(&mut self) -> Vec<u8> {
        std::iter::from_fn(|| self.read()).collect::<Vec<_>>().concat()
    }

    /// Reads the request to its end, then answers `200` with `body`.
    pub fn ok(&mut self, body: impl AsRef<[u8]>) {
        self.reply(200, &[], body);
    }

    /// Reads the request to its end, then sends a whole response of known length.
    pub fn reply(&mut self, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        self.read_to_end();
        let length = body.as_ref().len().to_string();
        self.start(status, &[headers, &[("content-length", &length)]].concat());
        self.write(body);
    }

    /// Sends the response's head now, however much of the request has been read.
    pub fn start(&mut self, status: u16, headers: &[(&str, &str)]) {
        let mut response = Response::builder().status(status).body(()).unwrap();
        *response.headers_mut() = header_map(headers);
        _ = self.head.take().expect("only one response is started").send(response);
    }

    /// Sends a part of the body at the client's pace. Returns whether the client is still there.
    pub fn write(&mut self, data: impl AsRef<[u8]>) -> bool {
        self.frames.blocking_send(Frame::data(Bytes::copy_from_slice(data.as_ref()))).is_ok()
    }

    /// Ends the body with trailers. On HTTP/1.1 hyper sends them only if the request had
    /// `TE: trailers` and the head named them in `Trailer`.
    pub fn write_trailers(&mut self, trailers: &[(&str, &str)]) {
        _ = self.frames.blocking_send(Frame::trailers(header_map(trailers)));
    }

    /// Sends nothing more, and returns when the client has given the exchange up.
    pub fn wait_for_hang_up(&mut self) {
        self.read_to_end();
        Handle::current().block_on(self.frames.closed());
    }
}

fn header_map(fields: &[(&str, &str)]) -> HeaderMap {
    fields
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap()))
        .collect()
}

/// The response body that a handler writes to.
pub(crate) struct Frames(mpsc::Receiver<Frame<Bytes>>);

impl Body for Frames {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|frame| frame.map(Ok))
    }
}
