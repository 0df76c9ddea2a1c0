//! The one error type. It says what went wrong, whose fault it is, and how far the request got.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use http::StatusCode;

use crate::util::digits;
use crate::{Attempt, Time, Url};

/// Why a call, or one attempt of it, failed.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    progress: Progress,
    message: Cow<'static, str>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    url: Option<Url>,
    stale_connection: bool,
    #[cfg(feature = "wire")]
    beyond_proxy: bool,
    blameless: bool,
    attempts: Vec<Attempt>,
}

/// What kind of thing went wrong. Match on this, never on an error's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A URL, header or body cannot be sent as given.
    InvalidRequest,
    /// A setting of the client is impossible.
    InvalidSetting,
    /// The API was used against its contract, such as running a call twice.
    Usage,
    /// The dispatcher's queue is at its limit.
    QueueFull,
    /// A cluster's source has not given it a list.
    NoServers,
    /// The host's name could not be resolved.
    Dns,
    /// No address of the host accepted a connection.
    Connect,
    /// A proxy refused a tunnel or its credentials, or broke its protocol.
    Proxy,
    /// The TLS handshake failed, or a record was damaged.
    Tls,
    /// The connection was closed or reset before a response came.
    ConnectionLost,
    /// The server broke the protocol.
    Peer(PeerError),
    /// A timer fired.
    Timeout(Timer),
    /// There were too many redirects, or one that is not safe to follow.
    Redirect,
    /// The status is 4xx or 5xx, and the caller asked for that to be an error.
    Status(StatusCode),
    /// The body is not what its coding or the caller's type says.
    Decode,
    /// The body is larger than the caller agreed to hold in memory.
    TooLarge,
    /// A body supplied by the caller failed, or was not of its declared length.
    Body,
    /// A file that the caller named could not be read or written.
    File,
    /// An interceptor or authenticator reported a failure of its own.
    Interceptor,
    /// The caller's code panicked.
    Panic,
    /// The call was cancelled.
    Cancelled,
    /// The client was shut down.
    Shutdown,
}

/// How a server broke the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PeerError {
    /// What it sent is not a response head.
    MalformedHead,
    /// Its heads and trailers exceed the limit.
    HeadTooLarge,
    /// The head does not say plainly where the body ends.
    AmbiguousLength,
    /// A chunked body is garbled.
    MalformedChunk,
    /// What it sent is not HTTP/2, or floods the connection.
    Http2,
    /// The connection ended in the middle of the response.
    Truncated,
    /// A WebSocket's handshake or one of its frames is not valid.
    WebSocket,
}

/// The timers that can end a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timer {
    /// The connect timeout, while the name was still being resolved.
    Dns,
    /// The connect timeout, during TCP or TLS.
    Connect,
    /// The wait for the response head.
    FirstByte,
    /// Nothing was sent or received for too long.
    Idle,
    /// A long poll went on for 1.5 times its hold.
    LongPoll,
    /// The deadline of the whole call.
    Deadline,
}

/// How far a request got, which decides whether it is safe to send again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// No byte of it left.
    #[default]
    NotSent,
    /// The server said that it did not process it.
    RefusedByPeer,
    /// It left, and nothing says what the server did with it.
    MaybeProcessed,
    /// The server began to answer.
    ResponseStarted,
}

impl Error {
    /// An error with this message.
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        let (message, progress) = (message.into(), Progress::NotSent);
        Self(Box::new(Inner {
            kind,
            progress,
            message,
            cause: None,
            url: None,
            stale_connection: false,
            #[cfg(feature = "wire")]
            beyond_proxy: false,
            blameless: false,
            attempts: Vec::new(),
        }))
    }

    /// Wraps a failure of an interceptor's or authenticator's own.
    pub fn other(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::new(ErrorKind::Interceptor, "an interceptor failed").caused_by(cause)
    }

    /// Reports the panic of `culprit`, from what `catch_unwind` caught.
    pub fn panicked(culprit: &str, payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::new(ErrorKind::Panic, [culprit, " panicked: ", text].concat())
    }

    /// The error of a cancelled call.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the call was cancelled")
    }

    pub(crate) fn shut_down() -> Self {
        Self::new(ErrorKind::Shutdown, "the client was shut down")
    }

    /// The error of a caller who cannot use a response with this status.
    pub fn status(status: StatusCode) -> Self {
        Self::new(ErrorKind::Status(status), format!("the server answered {status}"))
    }

    /// The error of a timer that was set to this.
    pub fn timeout(timer: Timer, setting: Duration) -> Self {
        let name = match timer {
            Timer::Dns => "resolving the name: connect_timeout",
            Timer::Connect => "connecting: connect_timeout",
            Timer::FirstByte => "waiting for the response: first_byte_timeout",
            Timer::Idle => "without progress: idle_timeout",
            Timer::LongPoll => "in a long poll: 1.5 times its hold",
            Timer::Deadline => "as a whole: deadline",
        };
        Self::new(ErrorKind::Timeout(timer), "").timed_out(name, setting)
    }

    /// Says which setting a timeout came from.
    pub(crate) fn timed_out(mut self, name: &str, setting: Duration) -> Self {
        let millis = Time::from(setting).as_nanos() / 1_000_000;
        let (count, unit) =
            if millis.is_multiple_of(1000) { (millis / 1000, "s") } else { (millis, "ms") };
        self.0.message = ["timed out ", name, " is ", &digits(count), " ", unit].concat().into();
        self
    }

    /// Attaches the underlying error. Its text becomes part of this one's.
    pub fn caused_by(mut self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.0.cause = Some(cause.into().into());
        self
    }

    /// Records that the request got at least this far.
    pub fn reached(mut self, progress: Progress) -> Self {
        self.0.progress = self.0.progress.max(progress);
        self
    }

    /// Records the URL, unless one is recorded already.
    pub fn at(mut self, url: &Url) -> Self {
        self.0.url.get_or_insert_with(|| url.clone());
        self
    }

    /// Records that a pooled connection turned out to be dead, which is no fault of the server.
    pub fn on_stale_connection(mut self) -> Self {
        self.0.stale_connection = true;
        self.blameless()
    }

    /// Records that the server is not at fault, so that a cluster does not hold it against it.
    pub fn blameless(mut self) -> Self {
        self.0.blameless = true;
        self
    }

    /// For a layer that knows better than the transport what became of the request.
    #[cfg(feature = "nacos")]
    pub(crate) fn restated(mut self, preface: &str, progress: Progress) -> Self {
        (self.0.message, self.0.progress) = ([preface, &self.0.message].concat().into(), progress);
        self
    }

    pub(crate) fn after(mut self, attempts: Vec<Attempt>) -> Self {
        self.0.attempts = attempts;
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong in words, without the URL and the cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// How far the request got.
    pub fn progress(&self) -> Progress {
        self.0.progress
    }

    /// The URL that was being requested.
    pub fn url(&self) -> Option<&Url> {
        self.0.url.as_ref()
    }

    /// The underlying error, such as an [`io::Error`] or an interceptor's own.
    pub fn get_ref(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }

    /// Every attempt of the failed call, in the order that they ended.
    pub fn attempts(&self) -> &[Attempt] {
        &self.0.attempts
    }

    /// Whether any timer ended the call.
    pub fn is_timeout(&self) -> bool {
        matches!(self.kind(), ErrorKind::Timeout(_))
    }

    /// Records that the proxy was not what could not be reached.
    #[cfg(feature = "wire")]
    pub(crate) fn beyond_proxy(mut self) -> Self {
        self.0.beyond_proxy = true;
        self
    }

    #[cfg(feature = "wire")]
    pub(crate) fn is_beyond_proxy(&self) -> bool {
        self.0.beyond_proxy
    }

    pub(crate) fn is_stale_connection(&self) -> bool {
        self.0.stale_connection
    }

    pub(crate) fn is_blameless(&self) -> bool {
        self.0.blameless
    }

    /// Writes what went wrong, without the circumstances.
    pub(crate) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(url) = &self.0.url {
            write!(f, "{}: ", url.redacted())?;
        }
        self.describe(f)?;
        if self.0.progress == Progress::MaybeProcessed {
            f.write_str(" (the request may have been processed)")?;
        }
        // A lone attempt adds nothing, unless the error names no server.
        if self.attempts().len() > 1 || self.url().is_some_and(Url::is_path) {
            for (number, attempt) in (1usize..).zip(self.attempts()) {
                write!(f, "; attempt {number}: {attempt}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// As with [`io::Error`], the underlying error is part of this one's text, so the chain goes on below it.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.get_ref()?.source()
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Timeout(_) => io::ErrorKind::TimedOut,
            ErrorKind::Peer(_) | ErrorKind::Decode => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
