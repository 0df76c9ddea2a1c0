//! Ways to cut and read an input. All chance is drawn from the input, so a fault replays.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};
use okwire_core::Response;

pub fn whole(input: &[u8]) -> Vec<Bytes> {
    Vec::from_iter((!input.is_empty()).then(|| Bytes::copy_from_slice(input)))
}

/// The input in pieces of random sizes, sometimes a byte each.
pub fn cut(input: &[u8]) -> Vec<Bytes> {
    let mut rng = fastrand::Rng::with_seed(crc32fast::hash(input).into());
    let (mut rest, mut pieces) = (Bytes::copy_from_slice(input), Vec::new());
    let longest = [1, 4, 32, 256][rng.usize(..4)].max(input.len() / 64);
    while !rest.is_empty() {
        pieces.push(rest.split_to(rng.usize(1..=longest).min(rest.len())));
    }
    pieces
}

/// What comes before the first `separator`, and what comes after it.
pub fn split(input: &[u8], separator: u8) -> (&[u8], &[u8]) {
    let mut halves = input.splitn(2, |&byte| byte == separator);
    (halves.next().unwrap(), halves.next().unwrap_or_default())
}

/// The sections between `|`s.
pub fn sections(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == b'|')
}

/// The lines that are `name:value`.
pub fn headers(text: &[u8]) -> HeaderMap {
    let header = |line| {
        let (name, value) = split(line, b':');
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value.trim_ascii()).ok())
    };
    text.split(|&byte| byte == b'\n').filter_map(header).collect()
}

/// A final status in three digits, then headers.
pub fn head(text: &[u8]) -> Response {
    let status = text.get(..3).and_then(|digits| StatusCode::from_bytes(digits).ok());
    let status = status.filter(|status| !status.is_informational()).unwrap_or(StatusCode::OK);
    Response::with_head(status, Version::HTTP_11, headers(text.get(3..).unwrap_or_default()))
}

/// A well-framed HTTP/1.1 response with this head and, if its status allows one, this body.
pub fn framed(head: &Response, body: &[u8]) -> Vec<Bytes> {
    let body = if matches!(head.status().as_u16(), 204 | 304) { &[] } else { body };
    let mut text = format!("HTTP/1.1 {} \r\n", head.status().as_u16()).into_bytes();
    for (name, value) in head.headers() {
        if !matches!(name.as_str(), "content-length" | "transfer-encoding") {
            text.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
    }
    text.extend(format!("content-length: {}\r\n\r\n", body.len()).bytes());
    whole(&[&text, body].concat())
}
