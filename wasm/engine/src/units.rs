//! JavaScript's numbers and words as the core's types, and back.

use std::time::Duration;

use okwire_core::Time;
use okwire_core::http::Method;

pub fn time(millis: f64) -> Time {
    Time::from_nanos((millis * 1e6) as u64)
}

pub fn span(millis: f64) -> Option<Duration> {
    (!millis.is_nan()).then(|| time(millis) - Time::ZERO)
}

pub fn count(number: f64) -> Option<usize> {
    (!number.is_nan()).then_some(number as usize)
}

pub fn millis(time: impl Into<Time>) -> f64 {
    time.into().finite().map_or(f64::INFINITY, |time| time.as_nanos() as f64 / 1e6)
}

/// The core asks of a method only whether it is safe or idempotent; JavaScript sends the real one.
pub fn stand_in(method: &str) -> Method {
    match method {
        "GET" => Method::GET,
        "HEAD" => Method::HEAD,
        "OPTIONS" => Method::OPTIONS,
        "PUT" => Method::PUT,
        "DELETE" => Method::DELETE,
        _ => Method::POST,
    }
}

/// Lends the core JavaScript's parser of dates. The cache needs a stricter one, and brings it.
pub fn lend_date_parser() {
    #[cfg(not(feature = "cache"))]
    {
        #[wasm_bindgen::prelude::wasm_bindgen]
        extern "C" {
            #[wasm_bindgen(js_namespace = Date)]
            fn parse(text: &str) -> f64;
        }
        okwire_core::message::headers::set_date_parser(|text| span(parse(text)));
    }
}
