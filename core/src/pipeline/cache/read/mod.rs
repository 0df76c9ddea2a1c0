//! The run of a request that the cache may serve.
//!
//! ```text
//! looking ─┬─ usable ──────────────────────────────► opening ─► answer
//!          ├─ a flight is under way ─► waiting ────► opening, or looking again
//!          └─ else ─► fetching ─┬─ 304 ─► saving ──► opening
//!                               └─ else ─► saving or a fill ─► answer
//! ```
//! A stored body that cannot be opened sends the run back to fetching.

mod fetch;

use std::time::Duration;

use fetch::Fetch;

use super::context::{CacheContext, Permit, STORE_PATIENCE};
use super::flights::{FlightId, Landing};
use super::play::Reading;
use super::query::Query;
use super::rules::{self, Verdict};
use super::stage::{Cause, News, Run};
use super::{CacheStatus, Content, Entry, range};
use crate::Response;
use crate::listener::EventKind;
use crate::pipeline::Step;

/// How many flights a request waits for before it goes by itself.
const MAX_WAITS: u8 = 2;
/// How long it waits for a flight that gets nowhere, if its own timeouts are no shorter.
const MAX_PATIENCE: Duration = Duration::from_secs(30);
/// How much of its body a flight must get in that time. A trickle may never end.
const MIN_PROGRESS: u64 = 16 << 10;
/// The bytes a second at which a store is expected to check a body, at the least.
const MIN_CHECK_RATE: u64 = 10 << 20;

pub(super) struct Read {
    query: Query,
    audience: Audience,
    waits_left: u8,
    /// The flight that it leads.
    flight: Option<FlightId>,
    phase: Phase,
}

#[derive(PartialEq)]
enum Audience {
    Caller,
    /// Its caller has left, and it carries on while others wait.
    Waiters,
    /// It revalidates in the background.
    Store(Permit),
}

enum Phase {
    /// `fills` is the shelf's count before the lookup, unless this is the second one.
    Looking {
        fills: Option<u32>,
    },
    /// With how much the flight had received when it last looked.
    Waiting(FlightId, u64),
    Fetching(Fetch),
    /// The response waits for the store. It has its body, unless `confirmed` is to supply that.
    Saving {
        response: Response,
        confirmed: Option<Entry>,
    },
    Opening(Response, CacheStatus),
}

impl Read {
    pub(super) fn begin(query: Query, cx: &mut CacheContext<'_>) -> Step {
        cx.shelf().count(|stats| stats.requests += 1);
        let waits_left = if query.shares() { MAX_WAITS } else { 0 };
        let phase = Phase::Looking { fills: None };
        let read = Self { query, audience: Audience::Caller, waits_left, flight: None, phase };
        if read.query.reads { read.look(cx, true) } else { read.fetch(cx, None) }
    }

    pub(super) fn handle_wake(mut self, cx: &mut CacheContext<'_>, cause: Cause) -> Step {
        let phase = std::mem::replace(&mut self.phase, Phase::Looking { fills: None });
        match (phase, cause) {
            (Phase::Looking { fills }, Cause::News(News::Found(entry))) => {
                self.consider(cx, entry, fills)
            }
            (Phase::Looking { .. }, Cause::News(News::Lost) | Cause::Timer) => {
                self.consider(cx, None, None)
            }
            (Phase::Waiting(..), Cause::News(News::Landed(landing))) => match landing {
                Landing::Arrived(entry) => self.serve(cx, entry, CacheStatus::Shared),
                Landing::Diverted => self.look(cx, true),
                Landing::Grounded => Self { waits_left: 0, ..self }.look(cx, false),
            },
            (Phase::Waiting(flight, before), Cause::Timer) => {
                if cx.flights().received(flight) >= before + MIN_PROGRESS {
                    return self.await_flight(cx, flight);
                }
                cx.flights().leave(cx, flight);
                Self { waits_left: 0, ..self }.look(cx, false)
            }
            (Phase::Fetching(fetch), Cause::Timer) => self.stand_in(cx, fetch),
            (Phase::Fetching(_), Cause::News(News::Waiters))
                if self.audience == Audience::Waiters && !cx.flights().has_waiters(self.flight) =>
            {
                cx.land(self.flight, Landing::Diverted);
                Step::finish()
            }
            (
                Phase::Saving { response, confirmed },
                cause @ (Cause::News(News::Saved(_) | News::Lost) | Cause::Timer),
            ) => {
                let saved = if let Cause::News(News::Saved(entry)) = cause { entry } else { None };
                cx.land(self.flight.take(), saved.into());
                match confirmed {
                    Some(entry) => self.open(cx, &entry, response, CacheStatus::Revalidated),
                    None => answer(cx, response, CacheStatus::Miss),
                }
            }
            (Phase::Opening(response, status), Cause::News(News::Read(Some(reading)))) => {
                let body = reading.into_body(cx);
                answer(cx, response.with_body(body), status)
            }
            (Phase::Opening(..), Cause::News(News::Read(None) | News::Lost) | Cause::Timer) => {
                self.fetch(cx, None)
            }
            (phase, _) => Run::Read(Self { phase, ..self }).wait(cx),
        }
    }

    pub(super) fn cancel(self, cx: &mut CacheContext<'_>) {
        let mut flights = cx.flights();
        match (&self.phase, self.flight) {
            (&Phase::Waiting(flight, _), _) => flights.leave(cx, flight),
            (&Phase::Fetching(Fetch { attempt, .. }), Some(flight))
                if self.audience == Audience::Caller && flights.has_waiters(self.flight) =>
            {
                let heir = Run::Read(Self { audience: Audience::Waiters, ..self });
                flights.hand_over(flight, cx.detach(attempt, heir));
            }
            _ => flights.land(cx, self.flight, Landing::Diverted),
        }
    }

    fn look(self, cx: &mut CacheContext<'_>, may_repeat: bool) -> Step {
        if !cx.shelf().store.blocks() {
            let entry = cx.shelf().find(&self.query);
            return self.consider(cx, entry, None);
        }
        let fills = may_repeat.then(|| cx.shelf().fills(self.query.key()));
        let query = self.query.clone();
        cx.ask(move |shelf| News::Found(shelf.find(&query)));
        self.wait(cx, Phase::Looking { fills }, STORE_PATIENCE)
    }

    fn consider(
        mut self,
        cx: &mut CacheContext<'_>,
        stored: Option<Entry>,
        fills: Option<u32>,
    ) -> Step {
        let (query, now) = (&self.query, cx.wall_time());
        let stored = stored.filter(|entry| range::wanted(entry, query).is_some());
        let stored = match stored.map(|entry| (rules::judge(&entry.head, query, now), entry)) {
            Some((Verdict::Fresh, entry)) => return self.serve(cx, entry, CacheStatus::Hit),
            Some((Verdict::StaleAccepted, entry)) => {
                return self.serve(cx, entry, CacheStatus::Stale);
            }
            Some((Verdict::StaleWhileRevalidating, entry)) if query.shares() => {
                self.revalidate_in_background(cx, &entry);
                return self.serve(cx, entry, CacheStatus::Stale);
            }
            other => other.map(|(_, entry)| entry),
        };
        // A flight may have landed between the lookup and its news.
        if fills.is_some_and(|before| before != cx.shelf().fills(query.key())) {
            return self.look(cx, false);
        }
        let mut flights = cx.flights();
        if self.waits_left > 0
            && !query.directives.only_if_cached
            && !flights.is_unshared(cx.shelf().hash(query.key()))
            && let Some(flight) = flights.find(cx, query)
        {
            flights.join(cx, flight, query.clone());
            drop(flights);
            self.waits_left -= 1;
            return self.await_flight(cx, flight);
        }
        drop(flights);
        self.fetch(cx, stored)
    }

    fn await_flight(self, cx: &mut CacheContext<'_>, flight: FlightId) -> Step {
        let (own, client) = (&self.query.request.options().timeouts, &cx.config().timeouts);
        let patience = own.first_byte_limit(client).min(own.idle_limit(client)).min(MAX_PATIENCE);
        let received = cx.flights().received(flight);
        self.wait(cx, Phase::Waiting(flight, received), patience)
    }

    fn serve(self, cx: &mut CacheContext<'_>, entry: Entry, status: CacheStatus) -> Step {
        let response = entry.head.response(&self.query, cx.wall_time());
        self.open(cx, &entry, response, status)
    }

    /// Gives a response the part of a stored body that the request wants.
    fn open(
        self,
        cx: &mut CacheContext<'_>,
        entry: &Entry,
        mut response: Response,
        status: CacheStatus,
    ) -> Step {
        if self.audience != Audience::Caller {
            return Step::finish();
        }
        let range = range::wanted(entry, &self.query).expect("only such an entry is chosen");
        if self.query.is_ranged {
            range::narrow(&mut response, &range, entry.body.size());
        }
        #[cfg(feature = "wire")]
        super::Recall::attach(&mut response, cx.shelf(), self.query.key());
        match &entry.body {
            Content::Bytes(bytes) => {
                let part = bytes.slice(range.start as usize..range.end as usize);
                answer(cx, response.with_body(part), status)
            }
            Content::Blob(blob) => {
                let checking = Duration::from_secs((range.end - range.start) / MIN_CHECK_RATE);
                let (blob, query) = (blob.clone(), self.query.clone());
                cx.ask(move |shelf| {
                    let reading = Reading::open(shelf, &*blob, range);
                    if reading.is_none() {
                        shelf.discard(&query, None);
                    }
                    News::Read(reading)
                });
                self.wait(cx, Phase::Opening(response, status), STORE_PATIENCE + checking)
            }
        }
    }

    fn wait(self, cx: &mut CacheContext<'_>, phase: Phase, patience: Duration) -> Step {
        cx.wake_after(patience);
        Run::Read(Self { phase, ..self }).wait(cx)
    }
}

fn answer(cx: &mut CacheContext<'_>, mut response: Response, status: CacheStatus) -> Step {
    match status {
        CacheStatus::Miss => {}
        CacheStatus::Unsatisfied => cx.notify(|| EventKind::SatisfactionFailure),
        _ => {
            cx.shelf().count(|stats| stats.hits += 1);
            cx.notify(|| EventKind::CacheHit);
        }
    }
    response.extensions_mut().insert(status);
    Step::Respond(response)
}
