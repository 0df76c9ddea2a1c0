//! The logging interceptor.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::header::{CONTENT_LOCATION, LOCATION, REFERER};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::Redaction;
use super::tap::{DEFAULT_LIMIT, Excerpt, tap};
use crate::driver::after_unlock;
use crate::{Chain, Interceptor, MaybeSend, MaybeSync, Request, Response, Result};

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

    fn request(&self, request: &Request) -> String {
        let url = self.redaction.logged_url(request.url().as_str());
        let mut record = format!("--> {} {url}", request.method());
        match request.body().length() {
            Some(0) => {}
            Some(length) => _ = write!(record, " ({length}-byte body)"),
            None => record.push_str(" (streamed body)"),
        }
        self.add_headers(&mut record, request.headers_to_send());
        if let (Level::Body, Some(body)) = (self.level, request.body().as_bytes()) {
            self.add_body(&mut record, &Excerpt::of(body, self.body_limit), request.headers());
        }
        record
    }

    fn response(
        &self,
        response: &okwire_core::Response,
        asked: &Request,
        took: Duration,
    ) -> String {
        let url = self.redaction.logged_url(response.request().unwrap_or(asked).url().as_str());
        let (code, reason) = (response.status().as_u16(), response.status().canonical_reason());
        let (reason, millis) = (reason.unwrap_or("-"), took.as_millis());
        let mut record = format!("<-- {code} {reason} {url} ({millis} ms)");
        self.add_headers(&mut record, response.headers().iter());
        record
    }

    fn add_headers<'a>(
        &self,
        record: &mut String,
        headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
    ) {
        for (name, value) in headers.filter(|_| self.level >= Level::Headers) {
            let mut shown =
                String::from_utf8_lossy(&self.redaction.header(name, value)).into_owned();
            if matches!(*name, LOCATION | CONTENT_LOCATION | REFERER) {
                shown = self.redaction.logged_url(&shown);
            }
            add_line(record, &format!("{name}: {shown}"));
        }
    }

    fn add_body(&self, record: &mut String, body: &Excerpt, headers: &HeaderMap) {
        match body.text(headers, &self.redaction) {
            _ if body.length == 0 => {}
            Some(text) => {
                record.push('\n');
                text.lines().for_each(|line| add_line(record, line));
                if body.length > body.start.len() as u64 {
                    add_line(record, &format!("(only the first {} bytes)", body.start.len()));
                }
            }
            None => add_line(record, "(binary or compressed, not shown)"),
        }
    }

    fn watch_body(&self, number: u64, response: &mut okwire_core::Response) {
        let (logger, headers) = (self.clone(), response.headers().clone());
        tap(response, self.body_limit, move |body| {
            after_unlock(move || {
                let ending = if body.has_ended { "END" } else { "CUT OR DROPPED" };
                let mut record = format!("<-- {ending} ({} bytes of body)", body.length);
                logger.add_body(&mut record, &body, &headers);
                logger.write(number, &record);
            });
        });
    }

    fn write(&self, number: u64, record: &str) {
        _ = catch_unwind(AssertUnwindSafe(|| (self.sink)(&format!("#{number} {record}"))));
    }
}

impl Interceptor for Logger {
    async fn intercept(&self, chain: Chain) -> Result<Response> {
        let (client, request) = (chain.client(), chain.request());
        let (number, platform) = (self.requests.fetch_add(1, Relaxed) + 1, client.hub().platform());
        self.write(number, &self.request(request));
        let start = platform.now();
        let failed = |why: &str| {
            let millis = (platform.now() - start).as_millis();
            let record = format!("<-- FAILED after {millis} ms: {}", printable(why));
            let logger = self.clone();
            after_unlock(move || logger.write(number, &record));
        };
        // When a call ends from outside, its interceptors are dropped without being told why.
        let unanswered = scopeguard::guard((), |()| failed("cancelled, or past its deadline"));
        let outcome = chain.proceed(request.clone()).await;
        scopeguard::ScopeGuard::into_inner(unanswered);

        let mut response = outcome
            .inspect_err(|error| failed(&self.redaction.error(error)))?
            .into_core(client.hub());
        self.write(number, &self.response(&response, request, platform.now() - start));
        if self.level == Level::Body {
            self.watch_body(number, &mut response);
        }
        Ok(Response::from_core(response, client))
    }
}

/// The indent keeps a peer's text from passing for a record.
fn add_line(record: &mut String, line: &str) {
    record.extend(["\n    ", &printable(line)]);
}

/// Text that cannot drive a terminal or begin a line.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
