//! Writes a recorded call as HAR entries.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Version};
use serde_json::{Value, json};

use super::{Entries, Har, Recorded};
use crate::observe::attempts::Attempt;
use crate::observe::tap::Excerpt;
use crate::{Time, Timings};

/// The head that the caller was given, and its body.
type Content<'a> = Option<(&'a okwire_core::Response, &'a Excerpt)>;

impl Har {
    pub(super) fn entries(&self, call: &Recorded) -> Entries {
        let answer = call.answer.as_ref();
        let content = answer.map(|(_, head)| head).zip(call.body.as_ref());
        let attempts: Vec<_> = call.attempts.all.iter().map(|(attempt, _)| attempt).collect();
        // After a 304 the caller's body came from the cache, not from the exchange.
        let last_head = attempts.iter().filter_map(|it| it.head.as_ref()).max_by_key(|it| it.0);
        let gave_answer = |attempt: &Attempt| match (&attempt.head, last_head, answer) {
            (Some(own), Some(last), Some((_, answer))) => {
                std::ptr::eq(own, last) && own.1.status() == answer.status()
            }
            _ => false,
        };
        let dated = |attempt: &Attempt, content, queue| {
            let began = (call.began.1 + (attempt.began - call.began.0)).saturating_sub(queue);
            (began, self.entry(attempt, content, began, queue))
        };
        if let (true, true, Some((at, head))) = (attempts.is_empty(), call.has_ended, answer) {
            let request = head.request().expect("a response that has left a stage has its request");
            let mut local = Attempt::new(None, request.clone(), call.began.0);
            (local.head, local.ended) = (Some((*at, head.snapshot())), Some(*at));
            (local.sent, local.received_bytes) = (Some((*at, *at)), Some(0));
            let (began, mut entry) = dated(&local, content, Duration::ZERO);
            entry["comment"] = "answered without an exchange".into();
            return vec![(began, entry)];
        }
        // A caller may have read the body to its end before the listener has heard of that.
        let is_over = |it: &Attempt| it.ended.is_some() || (content.is_some() && gave_answer(it));
        let ended = attempts.into_iter().enumerate().filter(|(_, it)| is_over(it));
        let entries = ended.map(|(index, attempt)| {
            let queue = last_head.filter(|_| index == 0).map(|(_, head)| head.timings().queue);
            dated(attempt, content.filter(|_| gave_answer(attempt)), queue.unwrap_or_default())
        });
        entries.collect()
    }

    fn entry(
        &self,
        attempt: &Attempt,
        content: Content,
        began: Duration,
        queue: Duration,
    ) -> Value {
        let version = attempt.head.as_ref().map(|(_, head)| head.version());
        let version = version.or(attempt.connection.as_ref().map(|it| it.version));
        let version = format!("{:?}", version.unwrap_or(Version::HTTP_11));
        let ended =
            attempt.ended.or(attempt.head.as_ref().map(|(at, _)| *at)).unwrap_or(attempt.began);
        let mut entry = json!({
            "startedDateTime": date(began),
            "time": millis(queue + (ended - attempt.began)),
            "request": self.request(attempt, &version),
            "response": self.response(attempt, content, &version),
            "cache": {},
            "timings": timings(attempt, queue, ended),
        });
        if let Some(connection) = &attempt.connection {
            entry["serverIPAddress"] = connection.address.ip().to_string().into();
            entry["connection"] = connection.id.to_string().into();
        }
        entry
    }

    fn request(&self, attempt: &Attempt, version: &str) -> Value {
        let (request, url) = (&attempt.request, self.redaction.url(attempt.request.url()));
        let query = url.split_once('?').map_or("", |(_, query)| query);
        let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
        let mut written = json!({
            "method": request.method().as_str(),
            "url": as_uri(&url, request.url().origin().len()),
            "httpVersion": version,
            "cookies": [],
            "headers": self.headers(request.headers_to_send()),
            "queryString": pairs.iter().map(|(name, value)| pair(name, value)).collect::<Value>(),
            "headersSize": -1,
            "bodySize": attempt.sent_bytes,
        });
        if !request.body().is_empty() {
            let body = request.body().as_bytes().map(|body| Excerpt::of(body, self.body_limit));
            written["postData"] = self.body(body.as_ref(), request.headers());
        }
        written
    }

    /// An attempt that got no response has the status 0, as in browsers' archives.
    fn response(&self, attempt: &Attempt, content: Content, version: &str) -> Value {
        let (head, none) = (attempt.head.as_ref().map(|(_, head)| head), HeaderMap::new());
        let (status, headers) = (head.map(|it| it.status()), head.map_or(&none, |it| it.headers()));
        let location = headers.get(LOCATION).map(|value| self.value(&LOCATION, value));
        let (decoded, body) =
            content.map_or((headers, None), |(it, body)| (it.headers(), Some(body)));
        let mut written = json!({
            "status": status.map_or(0, |status| status.as_u16()),
            "statusText": status.and_then(|status| status.canonical_reason()).unwrap_or_default(),
            "httpVersion": version,
            "cookies": [],
            "headers": self.headers(headers.iter()),
            "content": self.body(body, decoded),
            "redirectURL": location.unwrap_or_default(),
            "headersSize": -1,
            "bodySize": attempt.received_bytes.map_or(-1, u64::cast_signed),
        });
        let size = body.map(|body| body.length).or(attempt.received_bytes);
        written["content"]["size"] = size.unwrap_or(0).into();
        match &attempt.error {
            Some(error) => written["_error"] = self.redaction.error(error).into(),
            None if head.is_none() => written["_error"] = "no connection was made".into(),
            None => {}
        }
        written
    }

    fn body(&self, body: Option<&Excerpt>, headers: &HeaderMap) -> Value {
        let media_type = headers.get(CONTENT_TYPE).map(|value| self.value(&CONTENT_TYPE, value));
        let mut written = json!({ "mimeType": media_type.unwrap_or_default() });
        match body.map(|body| (body, body.text(headers, &self.redaction))) {
            Some((_, Some(text))) => written["text"] = text.into(),
            Some((body, None)) if self.redaction.shows_opaque() => {
                written["text"] = BASE64_STANDARD.encode(&body.start).into();
                written["encoding"] = "base64".into();
            }
            _ => {}
        }
        if written.get("text").is_none() {
            written["comment"] = "the body was not recorded".into();
        } else if !body.is_some_and(Excerpt::is_whole) {
            written["comment"] = "only the start of the body was recorded".into();
        }
        written
    }

    fn headers<'a>(&self, all: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>) -> Value {
        all.map(|(name, value)| pair(name.as_str(), &self.value(name, value))).collect()
    }

    fn value(&self, name: &HeaderName, value: &HeaderValue) -> String {
        String::from_utf8_lossy(&self.redaction.header(name, value)).into_owned()
    }
}

/// The phases add up to the entry's time. As HAR has it, `ssl` is a part of `connect`, and a phase
/// that did not happen is -1.
fn timings(attempt: &Attempt, queue: Duration, ended: Time) -> Value {
    let (sending, sent) = attempt.sent.unwrap_or((ended, ended));
    let (answered, Timings { dns, connect, tls, .. }) =
        attempt.head.as_ref().map_or((ended, Timings::default()), |(at, it)| (*at, it.timings()));
    // A dial that this attempt only joined began before it did.
    let mut waited = sending - attempt.began;
    let mut share = |phase: Duration| {
        let phase = phase.min(waited);
        waited -= phase;
        phase
    };
    let (tls, tcp, dns) = (tls.map(&mut share), connect.map(&mut share), dns.map(&mut share));
    let optional = |phase: Option<Duration>| phase.map_or(-1.0, millis);
    json!({
        "blocked": millis(queue + waited),
        "dns": optional(dns),
        "connect": optional(tcp.map(|tcp| tcp + tls.unwrap_or_default())),
        "ssl": optional(tls),
        "send": millis(sent - sending),
        "wait": millis(answered - sent),
        "receive": millis(ended - answered),
    })
}

/// URLs on the web leave characters bare that RFC 3986, and so HAR's schema, does not allow.
fn as_uri(url: &str, origin_length: usize) -> String {
    let mut uri = String::with_capacity(url.len());
    for (at, byte) in url.bytes().enumerate() {
        let is_escape = || {
            url.as_bytes()
                .get(at + 1..at + 3)
                .is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
        };
        match byte {
            b'%' if is_escape() => uri.push('%'),
            _ if at < origin_length || byte.is_ascii_alphanumeric() => uri.push(byte.into()),
            _ if b"-._~:/?@!$&'()*+,;=".contains(&byte) => uri.push(byte.into()),
            _ => uri.push_str(&format!("%{byte:02X}")),
        }
    }
    uri
}

fn pair(name: &str, value: &str) -> Value {
    json!({ "name": name, "value": value })
}

fn millis(span: Duration) -> f64 {
    span.as_micros() as f64 / 1000.0
}

fn date(since_epoch: Duration) -> String {
    humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + since_epoch).to_string()
}
