//! Folds a call's events into one record for each attempt, for spans and HAR entries alike.

use std::sync::Arc;

use crate::{AttemptId, CallEvent, Connection, Error, EventKind, Request, Time};

/// The attempts of one call, each with a `T` of the watcher's own.
pub(super) struct Attempts<T> {
    pub(super) all: Vec<(Attempt, Option<T>)>,
    /// The one that was heard of last.
    latest: usize,
}

/// One request's way to a server, and its response's way back.
pub(super) struct Attempt {
    id: Option<AttemptId>,
    pub(super) request: Request,
    pub(super) began: Time,
    /// When the request began to leave, and when all of it had.
    pub(super) sent: Option<(Time, Time)>,
    pub(super) sent_bytes: u64,
    pub(super) connection: Option<Arc<Connection>>,
    pub(super) head: Option<(Time, okwire_core::Response)>,
    /// The bytes of the response's body, before decoding.
    pub(super) received_bytes: Option<u64>,
    pub(super) error: Option<Error>,
    pub(super) ended: Option<Time>,
}

impl<T> Attempts<T> {
    pub(super) fn hear(&mut self, event: &CallEvent) {
        let at = event.at;
        match (&event.kind, event.attempt) {
            // It follows the end of an attempt, and adds nothing.
            (EventKind::ConnectionReleased, _) => {}
            (_, Some(_)) => {
                let known = self.all.iter().rposition(|(attempt, _)| attempt.id == event.attempt);
                self.latest = known.unwrap_or_else(|| self.begin(event));
                self.all[self.latest].0.hear(event);
            }
            // An attempt that sent nothing has no event for its end.
            (EventKind::RetryDecision { .. }, None) => {
                if let Some((attempt @ Attempt { sent: None, .. }, _)) =
                    self.all.get_mut(self.latest)
                {
                    attempt.ended.get_or_insert(at);
                }
            }
            (EventKind::CallFailed(error), None) => {
                if self.all.is_empty() {
                    self.begin(event);
                }
                for (attempt, _) in self.all.iter_mut().filter(|(it, _)| it.ended.is_none()) {
                    (attempt.error, attempt.ended) = (Some(error.clone()), Some(at));
                }
            }
            (EventKind::CallEnd, None) => {
                self.all.iter_mut().for_each(|(attempt, _)| _ = attempt.ended.get_or_insert(at))
            }
            _ => {}
        }
    }

    fn begin(&mut self, event: &CallEvent) -> usize {
        self.all.push((Attempt::new(event.attempt, event.request.clone(), event.at), None));
        self.all.len() - 1
    }
}

impl<T> Default for Attempts<T> {
    fn default() -> Self {
        Self { all: Vec::new(), latest: 0 }
    }
}

impl Attempt {
    pub(super) fn new(id: Option<AttemptId>, request: Request, began: Time) -> Self {
        let (sent, sent_bytes, connection, head, received_bytes, error, ended) = Default::default();
        Self {
            id,
            request,
            began,
            sent,
            sent_bytes,
            connection,
            head,
            received_bytes,
            error,
            ended,
        }
    }

    fn hear(&mut self, event: &CallEvent) {
        let at = event.at;
        match &event.kind {
            EventKind::ConnectFailed { error, .. } if self.connection.is_none() => {
                self.error = Some(error.clone())
            }
            EventKind::ConnectionAcquired { connection, .. } => {
                (self.connection, self.error) = (Some(connection.clone()), None)
            }
            EventKind::RequestHeadersStart => {
                (self.request, self.sent, self.ended) =
                    (event.request.clone(), Some((at, at)), None)
            }
            // The body may go on after an early response, but the wait for that is over.
            EventKind::RequestBodyEnd { bytes } => {
                self.sent_bytes = *bytes;
                if let (Some((_, left)), None) = (&mut self.sent, &self.head) {
                    *left = at;
                }
            }
            EventKind::ResponseHeadersEnd(response) => self.head = Some((at, response.snapshot())),
            EventKind::ResponseBodyEnd { bytes } => {
                (self.received_bytes, self.ended) = (Some(*bytes), Some(at))
            }
            EventKind::ResponseFailed(error) => {
                (self.error, self.ended) = (Some(error.clone()), Some(at))
            }
            _ => {}
        }
    }
}
