//! Server-sent events. JavaScript makes the calls, and asks here what they mean.
//!
//! A verdict is the milliseconds to wait before the next call, or [`FINISH`] or [`FAIL`].

use okwire_core::event_stream::{self, EventStreamOptions, Next};
use okwire_core::http::header::{CONTENT_TYPE, RETRY_AFTER};
use okwire_core::http::{HeaderMap, HeaderName, HeaderValue};
use okwire_core::{Error, ErrorKind, Request, Time, Url, fetch};
use wasm_bindgen::prelude::*;

use crate::units::{self, count, millis, stand_in, time};

const FINISH: f64 = -1.0;
/// With the error that JavaScript has.
const FAIL: f64 = -2.0;

#[wasm_bindgen]
extern "C" {
    /// Collects events.
    pub type Sink;

    #[wasm_bindgen(method)]
    fn event(sink: &Sink, name: &str, data: &str, id: &str);
}

/// One event stream, over any number of calls.
#[wasm_bindgen]
pub struct Subscription(event_stream::Subscription);

#[wasm_bindgen]
impl Subscription {
    /// It resumes after `last_event_id`, unless that is empty.
    #[wasm_bindgen(constructor)]
    pub fn new(
        method: &str,
        idempotent: f64,
        last_event_id: &str,
        seed: u32,
    ) -> Result<Self, JsError> {
        units::lend_date_parser();
        let url = Url::parse_path("/").map_err(refuse)?;
        let mut request = Request::new(stand_in(method), url);
        request.options_mut().idempotent = count(idempotent).map(|word| word == 1);
        if let Ok(id) = HeaderValue::from_str(last_event_id) {
            request.headers_mut().insert(const { HeaderName::from_static("last-event-id") }, id);
        }
        Ok(Self(event_stream::Subscription::new(
            request,
            EventStreamOptions::default(),
            seed.into(),
        )))
    }

    /// The `Last-Event-ID` for the next call, with a character for each byte as `fetch` wants it.
    pub fn resume_from(&self) -> String {
        self.0.last_event_id().unwrap_or("").bytes().map(char::from).collect()
    }

    /// Takes a response's head. Returns `NaN` if its body is to be decoded, and otherwise a verdict.
    pub fn head(
        &mut self,
        status: u16,
        content_type: &str,
        retry_after: &str,
        date: f64,
    ) -> Result<f64, JsError> {
        let mut headers = HeaderMap::new();
        for (name, value) in [(CONTENT_TYPE, content_type), (RETRY_AFTER, retry_after)] {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        }
        match self.0.handle_head(&fetch::response(status, headers), time(date) - Time::ZERO) {
            Ok(()) => Ok(f64::NAN),
            Err(Next::Fail(error)) if error.kind() == ErrorKind::Decode => Err(refuse(error)),
            Err(next) => Ok(verdict(next)),
        }
    }

    /// Tells `sink` of the events that this part of a body completes.
    pub fn decode(&mut self, part: Vec<u8>, sink: &Sink) -> Result<(), JsError> {
        let mut part = part.into();
        while let Some(event) = self.0.decode(&mut part).map_err(refuse)? {
            sink.event(&event.name, &event.data, event.id.as_deref().unwrap_or(""));
        }
        Ok(())
    }

    /// The verdict after a body that ended properly, or after a call or body that was `lost`.
    pub fn end(&mut self, lost: bool) -> f64 {
        verdict(if lost {
            self.0.handle_failure(fetch::failure(true))
        } else {
            self.0.handle_end()
        })
    }
}

fn verdict(next: Next) -> f64 {
    match next {
        Next::Reconnect(wait) => millis(wait),
        Next::Finish => FINISH,
        Next::Fail(_) => FAIL,
    }
}

fn refuse(error: Error) -> JsError {
    JsError::new(error.message())
}
