//! The core's requests and responses as stand-ins for JavaScript's.
//!
//! Headers cross as text: a line for each name and a line for each value.

use std::cell::Cell;

use okwire_core::http::header::{AUTHORIZATION, COOKIE, DATE, RETRY_AFTER};
use okwire_core::http::{HeaderMap, HeaderName, HeaderValue};
use okwire_core::message::headers::{self, IDEMPOTENCY_KEY};
use okwire_core::message::{Followed, RequestBody, Source};
use okwire_core::{Body, Error, Request, Response, Settings, Timeouts, fetch};
use wasm_bindgen::JsValue;

use crate::host;
use crate::units::{count, millis, stand_in};

/// What JavaScript has of a request, with its URL as that has it.
struct Parcel {
    message: JsValue,
    url: Box<str>,
}

/// A `Response`, which is freed if the core drops it.
struct Held(Cell<JsValue>);

/// `length` is that of the body of `message`, which `is_stream` if it can be sent only once.
pub fn request(
    settings: &Settings,
    message: JsValue,
    method: &str,
    url: &str,
    headers: &str,
    length: f64,
    is_stream: bool,
) -> Result<Request, Error> {
    let mut request = Request::new(stand_in(method), settings.parse_url(url)?);
    add_headers(request.headers_mut(), headers);
    let length = count(length).map(|length| length as u64);
    request.set_body(Source::new(
        Box::new(Parcel { message, url: url.into() }),
        length,
        !is_stream,
    ));
    Ok(request)
}

/// Gives JavaScript the message behind a request, with the URL and headers as the core has them.
/// The URL is empty if it is unchanged, since making a string is slow.
pub fn hand_out(request: &Request, to: impl FnOnce(&JsValue, &str, &str)) {
    let credentials = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let lines = credentials.map_or(String::new(), |value| ["authorization\n", value].concat());
    let Some(Parcel { message, url }) = parcel(request) else { return };
    let canonical = request.url().as_str();
    to(message, if canonical == &**url { "" } else { canonical }, &lines);
}

/// What JavaScript has of a request.
#[cfg(feature = "cache")]
pub fn parcel_of(request: &Request) -> JsValue {
    parcel(request).map_or(JsValue::UNDEFINED, |parcel| parcel.message.clone())
}

/// Has a request without a body stand for another message.
#[cfg(feature = "cache")]
pub fn set_parcel(request: &mut Request, message: JsValue) {
    if let Some(Parcel { url, .. }) = parcel(request).filter(|_| request.body().is_empty()) {
        request.set_body(Source::new(
            Box::new(Parcel { message, url: url.clone() }),
            Some(0),
            true,
        ));
    }
}

fn parcel(request: &Request) -> Option<&Parcel> {
    let RequestBody::Source(source) = request.body() else { return None };
    source.object().downcast_ref()
}

/// Notes that JavaScript has the request's body, and may read it.
pub fn spend_body(request: &Request) {
    if let RequestBody::Source(source) = request.body() {
        source.claim();
    }
}

pub fn response(response: JsValue, status: u16, headers: &str, followed: u8) -> Response {
    let mut map = HeaderMap::new();
    add_headers(&mut map, headers);
    let mut response = fetch::response(status, map).with_body(hold(response));
    response.set_followed(match followed {
        0 => Followed::Nowhere,
        1 => Followed::Within,
        _ => Followed::Away,
    });
    response
}

/// How long a response's body may be silent.
pub fn idle_limit(response: &Response) -> f64 {
    let client = &Timeouts::default();
    let timeouts = response.request().map_or(client, |request| &request.options().timeouts);
    millis(timeouts.idle_limit(client))
}

/// A body that stands for a `Response`.
pub fn hold(response: JsValue) -> Body {
    Body::from_host(Box::new(Held(Cell::new(response))))
}

/// The `Response` behind this one, which is JavaScript's to free from now on.
pub fn release(response: &Response) -> JsValue {
    take(response.body())
}

/// The same, for the body alone.
pub fn take(body: &Body) -> JsValue {
    let held = body.as_host().and_then(|host| host.downcast_ref());
    held.map_or(JsValue::UNDEFINED, |Held(response)| response.replace(JsValue::UNDEFINED))
}

/// The names and values in `lines`.
pub fn pairs(lines: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut lines = lines.as_bytes().split(|&byte| byte == b'\n');
    std::iter::from_fn(move || lines.next().zip(lines.next()))
}

/// Takes the headers that the core reads. A value that it could not hold stays in JavaScript.
fn add_headers(map: &mut HeaderMap, lines: &str) {
    static READ: [(&str, HeaderName); 4] = [
        ("authorization", AUTHORIZATION),
        ("idempotency-key", IDEMPOTENCY_KEY),
        ("retry-after", RETRY_AFTER),
        ("date", DATE),
    ];
    let mut secrets = Vec::new();
    for (name, value) in pairs(lines) {
        if let Some((_, name)) = READ.iter().find(|(known, _)| known.as_bytes() == name) {
            insert(map, name, value);
        } else if headers::is_secret_name(name) {
            secrets.extend_from_slice(value);
            secrets.push(b'\t');
        }
    }
    // They tell callers apart, who must not share a token. Their names do not matter for that.
    if !secrets.is_empty() {
        insert(map, &COOKIE, &secrets);
    }
}

fn insert(map: &mut HeaderMap, name: &HeaderName, value: &[u8]) {
    if let Ok(mut value) = HeaderValue::from_bytes(value) {
        value.set_sensitive(name == COOKIE);
        map.insert(name.clone(), value);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        host::discard(self.0.get_mut());
    }
}
