//! Server-sent events (HTML §9.2): one subscription over any number of calls.
//!
//! The host makes the calls and reads their bodies. This says what to send, what the bytes mean, and
//! whether and when to connect again.
//!
//! ```text
//! request → handle_head → decode … → handle_end | handle_failure → Next
//!    └───────────────────────── Next::Reconnect ─────────────────────┘
//! ```

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use sse_core::{SseDecoder, SseEvent};

use crate::pipeline::RetryPolicy;
use crate::pipeline::retry::reconnect::{Setback, Setbacks, may_repeat};
use crate::{Error, ErrorKind, Progress, Request, Response, Timer};

const MEDIA_TYPE: &str = "text/event-stream";
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// The least wait that a server's `retry` can ask for.
const MIN_RETRY: Duration = Duration::from_millis(100);
/// A connection that lasts this long was healthy, though it brought no event.
const HEALTHY_AGE: Duration = Duration::from_secs(10);
/// The decoder sets aside for each event as much as the largest so far took. Past this it is replaced.
const MAX_KEPT_BUFFER: usize = 64 << 10;

/// One event.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerEvent {
    /// Its `event` field, or `message` if it has none.
    pub name: String,
    /// Its `data` lines, joined by line feeds.
    pub data: String,
    /// The last `id` that the stream has given, in this event or before it.
    pub id: Option<Arc<str>>,
}

/// The settings of one event stream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EventStreamOptions {
    /// When a stream that was open is opened again. By default without end, after 1 s and then twice
    /// as long each time up to 30 s, and also after 408, 429, 500, 502, 503 and 504.
    pub reconnect: RetryPolicy,
    /// The most bytes in one event. 16 MiB by default.
    pub max_event_size: usize,
}

/// The state of one event stream.
pub struct Subscription {
    request: Request,
    decoder: SseDecoder,
    max_event_size: usize,
    setbacks: Setbacks,
    /// The wait after a stream that ended properly; `None` if that ends the subscription.
    pause: Option<Duration>,
    /// The server's `retry` field. No wait is shorter.
    retry: Option<Duration>,
    /// If the stream next opens after this wall time, its last connection was healthy. `None` until
    /// it has first opened.
    healthy_after: Option<Duration>,
}

/// What follows a call of a subscription.
#[derive(Debug)]
pub enum Next {
    /// Wait this long, then send [`Subscription::request`].
    Reconnect(Duration),
    /// The stream is over.
    Finish,
    /// The stream has failed for good.
    Fail(Error),
}

impl Default for EventStreamOptions {
    fn default() -> Self {
        let reconnect = RetryPolicy::on_transient_statuses()
            .max_attempts(u32::MAX)
            .backoff(Duration::from_secs(1), Duration::from_secs(30))
            .max_retry_after(Duration::MAX);
        Self { reconnect, max_event_size: 16 << 20 }
    }
}

impl EventStreamOptions {
    /// Sets when the stream is opened again. With [`RetryPolicy::never`] it ends with its first call.
    pub fn reconnect(self, reconnect: RetryPolicy) -> Self {
        Self { reconnect, ..self }
    }

    /// Sets the most bytes in one event.
    pub fn max_event_size(self, max_event_size: usize) -> Self {
        Self { max_event_size, ..self }
    }
}

impl Subscription {
    /// A subscription that starts from the request's own `Last-Event-ID`, if it has one.
    pub fn new(mut request: Request, options: EventStreamOptions, seed: u64) -> Self {
        let EventStreamOptions { reconnect, max_event_size } = options;
        request.options_mut().open_ended = true;
        request.headers_mut().entry(ACCEPT).or_insert(HeaderValue::from_static(MEDIA_TYPE));
        let id = request.headers_mut().remove(LAST_EVENT_ID);
        let id = id.map(|id| String::from_utf8_lossy(id.as_bytes()).into());
        Self {
            request,
            decoder: decoder(max_event_size, id),
            max_event_size,
            pause: (reconnect.max_attempts > 1).then_some(reconnect.backoff),
            setbacks: Setbacks::new(reconnect, seed),
            retry: None,
            healthy_after: None,
        }
    }

    /// The request for the next call.
    pub fn request(&self) -> Request {
        let mut request = self.request.clone();
        if let Some(Ok(id)) = self.last_event_id().map(|id| HeaderValue::from_bytes(id.as_bytes()))
        {
            request.headers_mut().insert(LAST_EVENT_ID, id);
        }
        request
    }

    /// The id that the next call resumes from.
    pub fn last_event_id(&self) -> Option<&str> {
        self.decoder.last_event_id().map(|id| &**id).filter(|id| !id.is_empty())
    }

    /// Takes a call's response. `Ok` means that its body is to be [decoded](Self::decode).
    pub fn handle_head(&mut self, response: &Response, wall_time: Duration) -> Result<(), Next> {
        if response.status() == StatusCode::NO_CONTENT {
            return Err(Next::Finish);
        }
        if !response.status().is_success() {
            return Err(self.set_back(Setback::refusal(response, wall_time)));
        }
        let declared = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let essence = declared.split(|byte| b";,".contains(byte)).next().unwrap_or_default();
        if !essence.trim_ascii().eq_ignore_ascii_case(MEDIA_TYPE.as_bytes()) {
            let found = String::from_utf8_lossy(essence);
            let message = format!("the response's Content-Type is \"{found}\", not {MEDIA_TYPE}");
            return Err(Next::Fail(self.blame(ErrorKind::Decode, message)));
        }
        // A head alone is no progress: some servers send one and then fail every time.
        if self.healthy_after.replace(wall_time + HEALTHY_AGE).is_some_and(|at| at < wall_time) {
            self.setbacks.forget();
        }
        // Half an event from the last call is dropped: the server sends it again.
        self.decoder.reconnect();
        Ok(())
    }

    /// Consumes `input` up to the end of the next event. An error is final.
    pub fn decode(&mut self, input: &mut Bytes) -> Result<Option<ServerEvent>, Error> {
        loop {
            match self.decoder.next(input) {
                None => return Ok(None),
                Some(Ok(SseEvent::Retry(millis))) => {
                    self.retry = Some(Duration::from_millis(millis.into()).max(MIN_RETRY));
                }
                Some(Ok(SseEvent::Message(mut event))) => {
                    self.setbacks.forget();
                    if event.data.capacity() > MAX_KEPT_BUFFER {
                        self.decoder = decoder(self.max_event_size, event.last_event_id.clone());
                    }
                    event.data.shrink_to(event.data.len().max(128) * 2);
                    let id = event.last_event_id.filter(|id| !id.is_empty());
                    return Ok(Some(ServerEvent {
                        name: event.event.into(),
                        data: event.data,
                        id,
                    }));
                }
                Some(Err(_)) => {
                    let limit = self.max_event_size;
                    let message = format!("an event is too large: max_event_size is {limit} bytes");
                    return Err(self.blame(ErrorKind::TooLarge, message));
                }
            }
        }
    }

    /// The body ended properly.
    pub fn handle_end(&mut self) -> Next {
        match self.pause.filter(|_| may_repeat(&self.request)) {
            Some(pause) => self.reconnect(self.retry.unwrap_or(pause)),
            None => Next::Finish,
        }
    }

    /// The call or its body failed.
    pub fn handle_failure(&mut self, error: Error) -> Next {
        let mut setback = Setback::from(error);
        setback.may_pass = match setback.error.kind() {
            // The client's deadline is for opening one connection; the request's own ends the stream.
            ErrorKind::Timeout(Timer::Deadline) => {
                self.request.options().timeouts.deadline.is_none()
            }
            // A compressed stream that is cut lacks its trailer.
            kind => kind == ErrorKind::Decode,
        };
        self.set_back(setback)
    }

    fn set_back(&mut self, setback: Setback) -> Next {
        // A wrong URL must be heard of at once, not tried for ever.
        if self.healthy_after.is_none() {
            return Next::Fail(setback.error.at(self.request.url()));
        }
        match self.setbacks.judge(&self.request, setback) {
            Ok(wait) => self.reconnect(wait.max(self.retry.unwrap_or_default())),
            Err(error) => Next::Fail(error),
        }
    }

    fn reconnect(&mut self, wait: Duration) -> Next {
        self.healthy_after = self.healthy_after.map(|at| at.saturating_add(wait));
        Next::Reconnect(wait)
    }

    fn blame(&self, kind: ErrorKind, message: String) -> Error {
        Error::new(kind, message).at(self.request.url()).reached(Progress::ResponseStarted)
    }
}

fn decoder(limit: usize, last_event_id: Option<Arc<str>>) -> SseDecoder {
    let mut decoder = SseDecoder::with_limit(NonZeroUsize::new(limit).unwrap_or(NonZeroUsize::MIN));
    decoder.reconnect_with_id(last_event_id);
    decoder
}
