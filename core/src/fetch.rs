//! The transport for a host that has `fetch` in place of sockets.
//!
//! It owns what follows from `fetch` keeping connections, uploads and failures to itself. The host
//! takes the commands that are left, makes the calls and says how they went.

use std::collections::VecDeque;

use http::{HeaderMap, StatusCode, Version};

use crate::exchange::{Command, Report, Transport};
use crate::message::Followed;
use crate::{AttemptId, Error, ErrorKind, Progress, Request, Response, Time, Url};

/// A request body up to this size fits a socket's buffer, and so counts as sent at once.
const SENT_AT_ONCE: u64 = 64 << 10;

/// Stands between an engine and the host's `fetch`. After polling the engine, call
/// [`Self::poll_command`] until it returns `None`.
#[derive(Default)]
pub struct Fetch {
    commands: VecDeque<Command>,
    reports: VecDeque<(AttemptId, Report)>,
}

impl Fetch {
    /// The next `Send`, `Body`, `Release` or `Cancel` for the host to carry out.
    pub fn poll_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// Takes news of an exchange.
    pub fn handle_report(&mut self, id: AttemptId, report: Report) {
        self.reports.push_back((id, report));
    }

    /// `fetch` was called with a body of this length, if that is known.
    pub fn handle_started(&mut self, id: AttemptId, length: Option<u64>) {
        if length.is_none_or(|length| length > SENT_AT_ONCE) {
            self.handle_report(id, Report::SendingUnseen);
        }
    }
}

impl Transport for Fetch {
    fn handle_command(&mut self, _: Time, command: Command) {
        if let Command::Reserve(order) | Command::Send(order) = &command {
            self.handle_report(order.id, Report::Connected(None));
        }
        if !matches!(command, Command::Reserve(_) | Command::EvictIdle | Command::WallTime(_)) {
            self.commands.push_back(command);
        }
    }

    fn poll_report(&mut self, _: Time) -> Option<(AttemptId, Report)> {
        self.reports.pop_front()
    }
}

/// A response with this head. An opaque one has status 0, which HTTP lacks: it stands as a 204, of
/// which there is as little to read and to retry.
pub fn response(status: u16, headers: HeaderMap) -> Response {
    let known = StatusCode::from_u16(status).ok();
    let response =
        Response::with_head(known.unwrap_or(StatusCode::NO_CONTENT), Version::HTTP_11, headers);
    if known.is_some() { response } else { unstorable(response) }
}

/// Records that `fetch` followed redirects from `request` to `url`.
pub fn redirected(mut response: Response, request: &Request, url: Url) -> Response {
    let is_within = url.origin() == request.url().origin();
    response.set_followed(if is_within { Followed::Within } else { Followed::Away });
    let mut last = request.clone();
    last.set_url(url);
    unstorable(response).answering(last)
}

/// The error of a `fetch` that failed. A refused connection, a lost one and an answer that CORS
/// withholds all look the same, so the server may have acted.
pub fn failure(online: bool) -> Error {
    let error = |message| Error::new(ErrorKind::ConnectionLost, message);
    let error = if online {
        error("the server is unreachable, the connection broke, or CORS forbids the request")
    } else {
        error("the request failed, and the browser is offline").blameless()
    };
    error.reached(Progress::MaybeProcessed)
}

/// The error of a request that `fetch` would not send.
pub fn refusal() -> Error {
    Error::new(ErrorKind::InvalidRequest, "fetch refuses the request")
}

/// Keeps out of the cache what is not the server's own answer to the request.
#[cfg(feature = "cache")]
fn unstorable(mut response: Response) -> Response {
    response.extensions_mut().insert(crate::pipeline::cache::Unstorable);
    response
}

#[cfg(not(feature = "cache"))]
fn unstorable(response: Response) -> Response {
    response
}
