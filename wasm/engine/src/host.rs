//! What JavaScript offers the engine, and how errors and events are put to it.

use std::fmt;

use okwire_core::listener::{CallEvent, EventKind};
use okwire_core::{Attempt, Error, ErrorKind, Timer, Url};
use wasm_bindgen::prelude::*;

use crate::Turn;
use crate::units::millis;

#[wasm_bindgen]
extern "C" {
    /// `Hub` in `hub.ts`. Its methods neither throw nor run the user's code, so nothing re-enters.
    pub type Host;

    #[wasm_bindgen(method)]
    pub fn send(host: &Host, call: u64, serial: u32, message: &JsValue, url: &str, headers: &str);
    #[wasm_bindgen(method)]
    pub fn intercept(
        host: &Host,
        turn: Turn,
        call: u64,
        serial: u32,
        index: u32,
        message: &JsValue,
        url: &str,
        headers: &str,
    );
    #[wasm_bindgen(method)]
    pub fn authenticate(host: &Host, turn: Turn, message: &JsValue, headers: &str);
    #[wasm_bindgen(method)]
    pub fn proceeded(
        host: &Host,
        turn: Turn,
        call: u64,
        serial: u32,
        ok: bool,
        value: &JsValue,
        idle: f64,
    );
    #[wasm_bindgen(method)]
    pub fn withdraw(host: &Host, call: u64, serial: u32);
    #[wasm_bindgen(method)]
    pub fn resolve(
        host: &Host,
        call: u64,
        response: &JsValue,
        queue: f64,
        first_byte: f64,
        idle: f64,
    );
    #[wasm_bindgen(method)]
    pub fn reject(host: &Host, call: u64, error: JsValue);
    #[wasm_bindgen(method)]
    fn notice(
        host: &Host,
        call: u64,
        attempt: u32,
        at: f64,
        name: &str,
        url: &str,
        reason: &str,
        again: bool,
        error: JsValue,
    );
    #[wasm_bindgen(method)]
    fn attempt(host: &Host, url: &str, status: u16, error: JsValue, started: f64, took: f64);
    #[wasm_bindgen(method)]
    fn error(
        host: &Host,
        kind: &str,
        progress: u8,
        url: &str,
        message: &str,
        attempts: usize,
        cause: JsValue,
    ) -> JsValue;
}

#[wasm_bindgen(raw_module = "../../src/imports.ts")]
extern "C" {
    /// The URL's `href`, or nothing if it has none. `base` may be empty.
    fn href(text: &str, base: &str) -> String;
    /// Frees what lies behind a `Response` that nobody will read.
    pub fn discard(response: &JsValue);
}

/// A JavaScript value as the cause of an error.
pub struct Thrown(pub JsValue);

impl Host {
    pub fn convert(&self, error: &Error) -> JsValue {
        let kind = match error.kind() {
            ErrorKind::Timeout(Timer::Deadline) => "deadline",
            ErrorKind::Timeout(Timer::FirstByte) => "firstByte",
            ErrorKind::Timeout(_) => "idle",
            ErrorKind::ConnectionLost => "network",
            ErrorKind::QueueFull => "queueFull",
            ErrorKind::Cancelled => "cancelled",
            ErrorKind::Interceptor => "thrown",
            _ => "invalid",
        };
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
        let cause = cause.map_or(JsValue::UNDEFINED, |Thrown(value)| value.clone());
        let url = error.url().map_or("", Url::as_str);
        self.list(error.attempts());
        self.error(
            kind,
            error.progress() as u8,
            url,
            error.message(),
            error.attempts().len(),
            cause,
        )
    }

    /// Goes before the response or error whose attempts these are.
    pub fn list(&self, attempts: &[Attempt]) {
        for Attempt { url, outcome, started, took, .. } in attempts {
            let (status, error) = match outcome {
                Ok(status) => (status.as_u16(), JsValue::UNDEFINED),
                Err(error) => (0, self.convert(error)),
            };
            self.attempt(url.as_str(), status, error, millis(*started), millis(*took));
        }
    }

    /// Passes an event on, unless it concerns a connection or a body, of which `fetch` shows nothing.
    pub fn tell(&self, event: &CallEvent) {
        let (reason, again, error) = match &event.kind {
            EventKind::CallFailed(error) | EventKind::ResponseFailed(error) => {
                ("", false, Some(error))
            }
            EventKind::RetryDecision { retry, reason } => (reason.as_str(), *retry, None),
            EventKind::FollowUpDecision { next, reason, .. } => {
                (reason.as_str(), next.is_some(), None)
            }
            EventKind::RequestHeadersEnd
            | EventKind::ResponseHeadersStart
            | EventKind::ResponseBodyStart
            | EventKind::ResponseBodyEnd { .. } => return,
            _ => ("", false, None),
        };
        self.notice(
            event.call.to_bits(),
            event.attempt.map_or(0, |attempt| attempt.serial()),
            millis(event.at),
            event.kind.name(),
            event.request.url().as_str(),
            reason,
            again,
            error.map_or(JsValue::UNDEFINED, |error| self.convert(error)),
        );
    }
}

/// The browser's URL parser, for [`okwire_core::Url::set_parser`].
pub fn parse_url(text: &str, base: Option<&str>) -> Result<String, String> {
    let href = href(text, base.unwrap_or(""));
    Some(href).filter(|href| !href.is_empty()).ok_or_else(|| "it cannot be parsed".into())
}

impl fmt::Display for Thrown {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl fmt::Debug for Thrown {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Thrown {}
