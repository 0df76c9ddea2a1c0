//! A `tracing` span for each attempt, by OpenTelemetry's conventions for HTTP clients.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use okwire_core::Config;
use okwire_core::portable::lock;
use tracing::field::Empty;
use tracing::{Dispatch, Span, dispatcher};

use super::Redaction;
use super::attempts::{Attempt, Attempts};
use crate::driver::Mode;
use crate::{Builder, CallEvent, CallId, ErrorKind, EventKind, Listener, Request, Version};

/// Where a call was made. Its events may be heard on any thread, so this travels as a tag. The
/// listener takes it out, lest a response that is kept keep the caller's span open.
#[derive(Clone)]
struct Caller(Arc<Mutex<Option<(Dispatch, Span)>>>);

struct Tracer {
    redaction: Redaction,
    calls: Mutex<HashMap<CallId, Traced>>,
}

struct Traced {
    dispatch: Dispatch,
    parent: Span,
    attempts: Attempts<Span>,
}

/// The methods that the conventions name; any other is `_OTHER`.
const KNOWN_METHODS: [&str; 10] =
    ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "QUERY", "TRACE"];

impl<M: Mode> Builder<M> {
    /// Makes a span for each attempt, under the span in which its call was made. The spans are at
    /// the level `INFO`, with the target `okwire`.
    pub fn tracing(self) -> Self {
        self.tracing_with(Redaction::default())
    }

    /// As [`Self::tracing`], with a choice of what `url.full` hides.
    pub fn tracing_with(self, redaction: Redaction) -> Self {
        let tracer = Tracer { redaction, calls: Mutex::default() };
        self.set(|settings| settings.traced = true).event_listener(tracer)
    }
}

/// Records the current span in a request that is about to become a call.
pub(crate) fn with_caller(mut request: Request, config: &Config) -> Request {
    if config.traced {
        let place = (dispatcher::get_default(Dispatch::clone), Span::current());
        request.options_mut().tags.insert(Caller(Arc::new(Mutex::new(Some(place)))));
    }
    request
}

impl Listener for Tracer {
    fn on_event(&self, event: &CallEvent) {
        let mut calls = lock(&self.calls);
        if let (EventKind::CallStart, Some(Caller(caller))) = (&event.kind, event.request.tag())
            && let Some((dispatch, parent)) = lock(caller).take()
        {
            calls.insert(event.call, Traced { dispatch, parent, attempts: Attempts::default() });
        }
        let Some(Traced { dispatch, parent, attempts }) = calls.get_mut(&event.call) else {
            return;
        };
        attempts.hear(event);
        for (resends, (attempt, span)) in attempts.all.iter_mut().enumerate() {
            let open = || self.open(parent, attempt, resends);
            let span = span.get_or_insert_with(|| dispatcher::with_default(dispatch, open));
            if attempt.ended.is_some() {
                close(std::mem::replace(span, Span::none()), attempt);
            }
        }
        if let EventKind::CallEnd | EventKind::CallFailed(_) = event.kind {
            calls.remove(&event.call);
        }
    }
}

impl Tracer {
    fn open(&self, parent: &Span, attempt: &Attempt, resends: usize) -> Span {
        let (method, url) = (attempt.request.method().as_str(), attempt.request.url());
        let is_known = KNOWN_METHODS.contains(&method);
        tracing::info_span!(
            target: "okwire",
            parent: parent,
            "HTTP request",
            otel.name = if is_known { method } else { "HTTP" },
            otel.kind = "client",
            otel.status_code = Empty,
            http.request.method = if is_known { method } else { "_OTHER" },
            http.request.method_original = (!is_known).then_some(method),
            http.request.resend_count = (resends > 0).then_some(resends as i64),
            url.full = self.redaction.logged_url(url.as_str()),
            server.address = (!url.is_path()).then(|| url.host()),
            server.port = (!url.is_path()).then(|| i64::from(url.port())),
            network.peer.address = Empty,
            network.peer.port = Empty,
            network.protocol.version = Empty,
            http.response.status_code = Empty,
            http.response.body.size = Empty,
            error.type = Empty,
        )
    }
}

fn close(span: Span, attempt: &Attempt) {
    if span.is_disabled() {
        return;
    }
    if let Some(connection) = &attempt.connection {
        span.record("network.peer.address", connection.address.ip().to_string());
        span.record("network.peer.port", i64::from(connection.address.port()));
    }
    let head = attempt.head.as_ref().map(|(_, head)| head);
    span.record("network.protocol.version", head.map(|head| version_number(head.version())));
    span.record("http.response.status_code", head.map(|head| i64::from(head.status().as_u16())));
    span.record("http.response.body.size", attempt.received_bytes.map(u64::cast_signed));
    let failure = match (attempt.error.as_ref().map(|error| error.kind()), head) {
        // What the client itself gave up, such as a hedge that lost, is no error.
        (Some(ErrorKind::Cancelled), _) => None,
        (Some(kind), _) => Some(format!("{kind:?}")),
        (None, Some(head)) => {
            (head.status().as_u16() >= 400).then(|| head.status().as_str().into())
        }
        (None, None) => Some("_OTHER".into()),
    };
    if let Some(failure) = failure {
        span.record("error.type", failure).record("otel.status_code", "ERROR");
    }
}

fn version_number(version: Version) -> &'static str {
    match version {
        Version::HTTP_09 => "0.9",
        Version::HTTP_10 => "1.0",
        Version::HTTP_11 => "1.1",
        Version::HTTP_2 => "2",
        _ => "3",
    }
}
