//! The logging interceptor.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::header::{CONTENT_LOCATION, LOCATION, REFERER};
use http::{HeaderName, HeaderValue};

use super::Redaction;
use super::tap::{DEFAULT_LIMIT, Excerpt, tap};
use crate::driver::after_unlock;
use crate::{Chain, Interceptor, MaybeSend, MaybeSync, Request, Response, Result};

/// The indent keeps a peer's text from passing for a record.
const NEW_LINE: &str = "\n    ";

/// How much a [`Logger`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A line for the request, and one for its response or failure.
    Basic,
    /// Their headers too.
    Headers,
    /// Their bodies too. A response's is logged when its caller has read or dropped it.
    Body,
}

/// Logs requests and responses: each call as an [interceptor](crate::Builder::interceptor), or each
/// exchange as a [network interceptor](crate::Builder::network_interceptor).
///
/// ```text
/// #1 --> POST https://example.com/login?lang=REDACTED (32-byte body)
/// #1 <-- 200 OK https://example.com/login?lang=REDACTED (41 ms)
/// ```
#[derive(Clone)]
pub struct Logger {
    level: Level,
    redaction: Arc<Redaction>,
    body_limit: usize,
    sink: Arc<dyn Sink>,
    requests: Arc<AtomicU64>,
}

trait Sink: Fn(&str) + MaybeSend + MaybeSync {}
impl<F: Fn(&str) + MaybeSend + MaybeSync> Sink for F {}

impl Logger {
    /// A logger that writes to standard error.
    pub fn new(level: Level) -> Self {
        let (redaction, requests) = Default::default();
        let sink = Arc::new(|record: &str| eprintln!("{record}"));
        Self { level, redaction, body_limit: DEFAULT_LIMIT, sink, requests }
    }

    /// Hands each record to `sink` instead. A record may have several lines, and has no final line
    /// break. If `sink` panics, the record is lost and the call goes on.
    pub fn to(self, sink: impl Fn(&str) + MaybeSend + MaybeSync + 'static) -> Self {
        Self { sink: Arc::new(sink), ..self }
    }

    /// Changes what is hidden.
    pub fn redaction(self, redaction: Redaction) -> Self {
        Self { redaction: Arc::new(redaction), ..self }
    }

    /// How many bytes of each body are shown. 64 KiB by default.
    pub fn body_limit(self, body_limit: usize) -> Self {
        Self { body_limit, ..self }
    }

    fn log_request(&self, number: u64, request: &Request, url: &str) {
        let mut record = begin(number, format_args!("--> {} {url}", request.method()));
        match request.body().length() {
            Some(0) => {}
            Some(length) => _ = write!(record, " ({length}-byte body)"),
            None => record.push_str(" (streamed body)"),
        }
        if self.level >= Level::Headers {
            self.add_headers(&mut record, request.headers_to_send());
        }
        if let (Level::Body, Some(body)) = (self.level, request.body().as_bytes()) {
            self.add_body(&mut record, &Excerpt::of(body, request.headers(), self.body_limit));
        }
        self.write(&record);
    }

    fn log_response(
        &self,
        number: u64,
        response: &okwire_core::Response,
        url: &str,
        took: Duration,
    ) {
        let (code, reason) = (response.status().as_u16(), response.status().canonical_reason());
        let (reason, millis) = (reason.unwrap_or("-"), took.as_millis());
        let mut record = begin(number, format_args!("<-- {code} {reason} {url} ({millis} ms)"));
        if self.level >= Level::Headers {
            self.add_headers(&mut record, response.headers().iter());
        }
        self.write(&record);
    }

    fn log_failure(&self, number: u64, why: &str, took: Duration) {
        let mut record = begin(number, format_args!("<-- FAILED after {} ms: ", took.as_millis()));
        add_printable(&mut record, why);
        let logger = self.clone();
        after_unlock(move || logger.write(&record));
    }

    fn log_body(&self, number: u64, body: &Excerpt) {
        let ending = if body.has_ended { "END" } else { "CUT OR DROPPED" };
        let mut record =
            begin(number, format_args!("<-- {ending} ({} bytes of body)", body.length));
        self.add_body(&mut record, body);
        self.write(&record);
    }

    fn add_headers<'a>(
        &self,
        record: &mut String,
        headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
    ) {
        for (name, value) in headers {
            let value = self.redaction.header(name, value);
            let mut shown = String::from_utf8_lossy(&value);
            if matches!(*name, LOCATION | CONTENT_LOCATION | REFERER) {
                shown = self.redaction.logged_url(&shown).into();
            }
            record.extend([NEW_LINE, name.as_str(), ": "]);
            add_printable(record, &shown);
        }
    }

    fn add_body(&self, record: &mut String, body: &Excerpt) {
        match body.text(&self.redaction) {
            _ if body.length == 0 => {}
            Some(text) => {
                record.push('\n');
                for line in text.lines() {
                    record.push_str(NEW_LINE);
                    add_printable(record, line);
                }
                if body.length > body.start.len() as u64 {
                    _ = write!(record, "{NEW_LINE}(only the first {} bytes)", body.start.len());
                }
            }
            None => record.extend([NEW_LINE, "(binary or compressed, not shown)"]),
        }
    }

    fn write(&self, record: &str) {
        _ = catch_unwind(AssertUnwindSafe(|| (self.sink)(record)));
    }
}

impl Interceptor for Logger {
    async fn intercept(&self, chain: Chain) -> Result<Response> {
        let (client, request) = (chain.client(), chain.request());
        let (number, platform) = (self.requests.fetch_add(1, Relaxed) + 1, client.hub().platform());
        let mut url = self.redaction.logged_url(request.url().as_str());
        self.log_request(number, request, &url);
        let start = platform.now();
        let failed = |why: &str| self.log_failure(number, why, platform.now() - start);
        // When a call ends from outside, its interceptors are dropped without being told why.
        let unanswered = scopeguard::guard((), |()| failed("cancelled, or past its deadline"));
        let outcome = chain.proceed(request.clone()).await;
        scopeguard::ScopeGuard::into_inner(unanswered);

        let response = outcome.inspect_err(|error| failed(&self.redaction.error(error)))?;
        if let Some(moved) = response.head().request().filter(|it| it.url() != request.url()) {
            url = self.redaction.logged_url(moved.url().as_str());
        }
        self.log_response(number, response.head(), &url, platform.now() - start);
        if self.level < Level::Body {
            return Ok(response);
        }
        let (logger, mut response) = (self.clone(), response.into_core(client.hub()));
        tap(&mut response, self.body_limit, move |body| {
            after_unlock(move || logger.log_body(number, &body));
        });
        Ok(Response::from_core(response, client))
    }
}

/// A record of this request, with room for a usual head.
fn begin(number: u64, line: fmt::Arguments<'_>) -> String {
    let mut record = String::with_capacity(512);
    _ = write!(record, "#{number} {line}");
    record
}

/// Adds text so that it cannot drive a terminal or begin a line.
fn add_printable(record: &mut String, text: &str) {
    let mut rest = text;
    while let Some((at, control)) =
        rest.char_indices().find(|&(_, it)| it.is_control() && it != '\t')
    {
        record.push_str(&rest[..at]);
        record.extend(control.escape_default());
        rest = &rest[at + control.len_utf8()..];
    }
    record.push_str(rest);
}

opaque_debug!(Logger);
