//! Writes entries in HAR's format.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::HeaderName;
use http::header::LOCATION;
use serde_json::{Value, json};

use super::entry::{Content, Entry, Phases, Shown};

pub(super) fn archive(entries: Vec<Value>) -> String {
    let creator = json!({ "name": "okwire", "version": env!("CARGO_PKG_VERSION") });
    let mut archive = json!({ "log": { "version": "1.2", "creator": creator } });
    archive["log"]["entries"] = entries.into();
    format!("{archive:#}")
}

pub(super) fn entry(entry: &Entry) -> Value {
    let began = humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + entry.began);
    let mut written = json!({
        "startedDateTime": began.to_string(),
        "time": millis(entry.phases.total),
        "request": request(entry),
        "response": response(entry),
        "cache": {},
        "timings": timings(&entry.phases),
    });
    if let Some((address, id)) = entry.connection {
        written["serverIPAddress"] = address.to_string().into();
        written["connection"] = id.to_string().into();
    }
    if entry.is_local {
        written["comment"] = "answered without an exchange".into();
    }
    written
}

fn request(Entry { request, version, .. }: &Entry) -> Value {
    let query = request.url.split_once('?').map_or("", |(_, query)| query);
    let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    let mut written = json!({
        "method": request.method.as_str(),
        "url": as_uri(&request.url, request.origin_length),
        "httpVersion": format!("{version:?}"),
        "cookies": [],
        "headers": headers(&request.headers),
        "queryString": pairs.iter().map(|(name, value)| pair(name, value)).collect::<Value>(),
        "headersSize": -1,
        "bodySize": request.size,
    });
    if let Some(body) = &request.content {
        written["postData"] = content(body);
    }
    written
}

/// An attempt that got no response has the status 0, as in browsers' archives.
fn response(Entry { response, version, .. }: &Entry) -> Value {
    let location = response.headers.iter().find(|(name, _)| name == LOCATION);
    let mut written = json!({
        "status": response.status.map_or(0, |status| status.as_u16()),
        "statusText": response.status.and_then(|it| it.canonical_reason()).unwrap_or_default(),
        "httpVersion": format!("{version:?}"),
        "cookies": [],
        "headers": headers(&response.headers),
        "content": content(&response.content),
        "redirectURL": location.map_or("", |(_, value)| value),
        "headersSize": -1,
        "bodySize": response.size.map_or(-1, u64::cast_signed),
    });
    written["content"]["size"] = response.content.length.or(response.size).unwrap_or(0).into();
    match &response.error {
        Some(error) => written["_error"] = error.as_str().into(),
        None if response.status.is_none() => written["_error"] = "no connection was made".into(),
        None => {}
    }
    written
}

fn content(content: &Content) -> Value {
    let mut written = json!({ "mimeType": content.media_type });
    if !content.is_whole {
        written["comment"] = "only the start of the body was recorded".into();
    }
    match &content.shown {
        Shown::Text(text) => written["text"] = text.as_str().into(),
        Shown::Binary(bytes) => {
            written["text"] = BASE64_STANDARD.encode(bytes).into();
            written["encoding"] = "base64".into();
        }
        Shown::Nothing => written["comment"] = "the body was not recorded".into(),
    }
    written
}

/// As HAR has it, `ssl` is a part of `connect`, and a phase that did not happen is -1.
fn timings(phases: &Phases) -> Value {
    let optional = |phase: Option<Duration>| phase.map_or(-1.0, millis);
    json!({
        "blocked": millis(phases.blocked),
        "dns": optional(phases.dns),
        "connect": optional(phases.tcp.map(|tcp| tcp + phases.tls.unwrap_or_default())),
        "ssl": optional(phases.tls),
        "send": millis(phases.send),
        "wait": millis(phases.wait),
        "receive": millis(phases.receive),
    })
}

fn headers(headers: &[(HeaderName, String)]) -> Value {
    headers.iter().map(|(name, value)| pair(name.as_str(), value)).collect()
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
