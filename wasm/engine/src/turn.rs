//! An interceptor's or authenticator's turn: what the core waits for JavaScript to do.

use okwire_core::engine::Suspension;
use okwire_core::pipeline::Task;
use okwire_core::{Request, Response};
use wasm_bindgen::prelude::*;

use crate::host::Host;
use crate::message;

/// A suspended stage.
#[wasm_bindgen]
pub struct Turn(pub(crate) Suspension);

impl Turn {
    pub(crate) fn give_to(self, host: &Host) {
        let (call, serial) = (self.0.stage.call().to_bits(), self.0.stage.serial());
        match &self.0.task {
            Task::Intercept { interceptor, request, .. } => {
                let (index, request) = (*interceptor.downcast_ref().unwrap_or(&0), request.clone());
                message::spend_body(&request);
                message::hand_out(&request, |message, url, headers| {
                    host.intercept(self, call, serial, index, message, url, headers);
                });
            }
            Task::Proceeded(outcome) => {
                let value =
                    outcome.as_ref().map_or_else(|error| host.convert(error), message::release);
                let (ok, idle) =
                    (outcome.is_ok(), outcome.as_ref().map_or(0.0, message::idle_limit));
                host.proceeded(self, call, serial, ok, &value, idle);
            }
            Task::Authenticate { challenge, .. } => {
                let Some(request) = Response::request(challenge).cloned() else { return };
                message::hand_out(&request, |message, _, headers| {
                    host.authenticate(self, message, headers)
                });
            }
            // Only a store on disk asks for this.
            Task::Io(_) => {}
        }
    }

    /// The request that an interceptor was given.
    pub(crate) fn request(&self) -> Option<&Request> {
        match &self.0.task {
            Task::Intercept { request, .. } => Some(request),
            _ => None,
        }
    }
}
