//! Answers a `Range` from a whole stored body (RFC 9110 §14).

use std::ops::Range;

use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderValue, StatusCode};

use super::Entry;
use super::query::Query;
use crate::Response;
use crate::message::headers;

/// The bytes of a stored body that answer a request. `None` leaves it to the server: several
/// ranges, one that cannot be met, or one of a coded body, which `fetch` has decoded already.
pub(super) fn wanted(entry: &Entry, query: &Query) -> Option<Range<u64>> {
    let length = entry.body.size();
    if !query.is_ranged {
        return Some(0..length);
    }
    if entry.head.status != StatusCode::OK || entry.head.headers.contains_key(CONTENT_ENCODING) {
        return None;
    }
    let mut ranges = headers::list(query.request.headers(), &RANGE);
    let range = ranges.next().filter(|_| ranges.next().is_none())?.strip_prefix(b"bytes=")?;
    let (first, last) = range.split_at(range.iter().position(|&byte| byte == b'-')?);
    let range = match (first, &last[1..]) {
        ([], count) => length.saturating_sub(headers::number(count)?)..length,
        (first, []) => headers::number(first)?..length,
        (first, last) => {
            headers::number(first)?..length.min(headers::number(last)?.saturating_add(1))
        }
    };
    (!range.is_empty()).then_some(range)
}

/// Makes the head of a whole body of `length` bytes into that of a part.
pub(super) fn narrow(response: &mut Response, range: &Range<u64>, length: u64) {
    let described = format!("bytes {}-{}/{length}", range.start, range.end - 1);
    response.set_status(StatusCode::PARTIAL_CONTENT);
    let headers = response.headers_mut();
    headers.insert(CONTENT_RANGE, HeaderValue::from_str(&described).expect("it is ASCII"));
    headers.insert(CONTENT_LENGTH, (range.end - range.start).into());
}
