//! Records calls for an HTTP Archive (HAR 1.2), which browsers' developer tools open.
//!
//! A listener follows each attempt. A stage adds what only the caller's side of the pipeline sees:
//! the decoded body, and an answer that needed no exchange.

mod entry;
mod json;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use entry::Entry;
use okwire_core::pipeline::{Context, Stage, Step};
use okwire_core::portable::lock;

use super::Redaction;
use super::attempts::Attempts;
use super::tap::{DEFAULT_LIMIT, Excerpt, tap};
use crate::driver::{Mode, after_unlock};
use crate::{AttemptId, Builder, CallEvent, CallId, EventKind, Listener, Time};

/// Records the latest calls of the clients that it is [given to](Builder::har). Clones share the
/// record.
#[derive(Clone)]
pub struct Har {
    calls: Arc<Mutex<VecDeque<Shared>>>,
    max_calls: usize,
    body_limit: usize,
    redaction: Arc<Redaction>,
}

type Shared = Arc<Mutex<Call>>;

enum Call {
    Open(Box<Recorded>),
    /// Cut down, so that its requests, with their whole bodies and their secrets, are let go.
    Closed(Vec<Entry>),
}

#[derive(Default)]
struct Recorded {
    /// When it began to run, by the client's clock and since the Unix epoch.
    began: (Time, Duration),
    attempts: Attempts<()>,
    /// What the caller was given, and when.
    answer: Option<(Time, okwire_core::Response)>,
    /// The run of the stage that gave the answer. An earlier answer's body may end after it.
    answered_by: Option<AttemptId>,
    body: Option<Excerpt>,
    has_ended: bool,
}

/// A recorder as one client uses it. Only within one client do ids tell calls apart.
#[derive(Clone)]
struct Attached {
    har: Har,
    running: Arc<Mutex<HashMap<CallId, Shared>>>,
}

impl Har {
    /// An empty record.
    pub fn new() -> Self {
        let (calls, redaction) = Default::default();
        Self { calls, max_calls: 1000, body_limit: DEFAULT_LIMIT, redaction }
    }

    /// How many calls are kept; one more pushes out the oldest. 1,000 by default.
    pub fn max_calls(self, max_calls: usize) -> Self {
        Self { max_calls, ..self }
    }

    /// How many bytes of each body are kept. 64 KiB by default.
    pub fn body_limit(self, body_limit: usize) -> Self {
        Self { body_limit, ..self }
    }

    /// Changes what is hidden.
    pub fn redaction(self, redaction: Redaction) -> Self {
        Self { redaction: Arc::new(redaction), ..self }
    }

    /// The archive, with an entry for each attempt that has ended.
    pub fn to_json(&self) -> String {
        let calls = lock(&self.calls).clone();
        let write = |entry: &Entry| (entry.began, json::entry(entry));
        let mut entries = Vec::new();
        for call in &calls {
            match &*lock(call) {
                Call::Open(call) => entries.extend(self.entries(call).iter().map(write)),
                Call::Closed(closed) => entries.extend(closed.iter().map(write)),
            }
        }
        entries.sort_by_key(|(began, _)| *began);
        json::archive(entries.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Forgets the calls so far.
    pub fn clear(&self) {
        lock(&self.calls).clear();
    }

    /// Changes the record of a call, and closes it if nothing more can come.
    fn update(&self, call: &Shared, change: impl FnOnce(&mut Recorded)) {
        let mut call = lock(call);
        let Call::Open(open) = &mut *call else { return };
        change(open);
        if open.has_ended && (open.answer.is_none() || open.body.is_some()) {
            *call = Call::Closed(self.entries(open));
        }
    }
}

impl Default for Har {
    fn default() -> Self {
        Self::new()
    }
}

impl<M: Mode> Builder<M> {
    /// Records every call in `har`: each redirect and retry too, with its timings.
    pub fn har(self, har: &Har) -> Self {
        let attached = Attached { har: har.clone(), running: Arc::default() };
        self.stage(attached.clone()).event_listener(attached)
    }
}

impl Stage for Attached {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let recorded = Recorded { began: (cx.now(), cx.wall_time()), ..Recorded::default() };
        let call = Arc::new(Mutex::new(Call::Open(Box::new(recorded))));
        // An interceptor outside this stage may proceed more than once.
        if Arc::ptr_eq(&call, lock(&self.running).entry(cx.id().call()).or_insert(call.clone())) {
            let mut calls = lock(&self.har.calls);
            calls.push_back(call);
            if calls.len() > self.har.max_calls {
                calls.pop_front();
            }
        }
        Step::Proceed(cx.request().clone())
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: okwire_core::Response) -> Step {
        let call = lock(&self.running).get(&cx.id().call()).cloned();
        if let Some(call) = call {
            let (har, head) = (self.har.clone(), response.snapshot().with_body(""));
            let run = Some(cx.id());
            har.update(&call, |call| {
                (call.answer, call.answered_by, call.body) = (Some((cx.now(), head)), run, None)
            });
            tap(&mut response, har.body_limit, move |body| {
                let keep = move |call: &mut Recorded| {
                    if call.answered_by == run {
                        call.body = Some(body);
                    }
                };
                after_unlock(move || har.update(&call, keep));
            });
        }
        Step::Respond(response)
    }
}

impl Listener for Attached {
    fn on_event(&self, event: &CallEvent) {
        let is_last = matches!(event.kind, EventKind::CallEnd | EventKind::CallFailed(_));
        let mut running = lock(&self.running);
        let call =
            if is_last { running.remove(&event.call) } else { running.get(&event.call).cloned() };
        drop(running);
        let Some(call) = call else { return };
        self.har.update(&call, |call| {
            call.attempts.hear(event);
            call.has_ended = is_last;
        });
    }
}

opaque_debug!(Har);
