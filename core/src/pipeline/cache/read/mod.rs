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

use super::flights::{FlightId, Landing};
use super::play::Reading;
use super::query::Query;
use super::rules::{self, Verdict};
use super::stage::{Caching, Cause, News, Run};
use super::{CacheStatus, Content, Entry, range};
use crate::listener::EventKind;
use crate::pipeline::{Context, Step};
use crate::{Response, Time};

/// How many flights a request waits for before it goes by itself.
const MAX_WAITS: u8 = 2;
/// The longest that it waits for one, if its own timeouts are no shorter.
const MAX_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Read {
    query: Query,
    audience: Audience,
    waits_left: u8,
    /// The flight that it leads.
    flight: Option<FlightId>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    Caller,
    /// Its caller has left, and it carries on while others wait.
    Waiters,
    /// It revalidates in the background.
    Store,
}

enum Phase {
    /// `fills` is the shelf's count before the lookup, unless this is the second one.
    Looking {
        fills: Option<u32>,
    },
    Waiting(FlightId),
    Fetching(Fetch),
    /// The response waits for the store. It has its body, unless `confirmed` is to supply that.
    Saving {
        response: Response,
        confirmed: Option<Entry>,
    },
    Opening(Response, CacheStatus),
}

impl Read {
    pub(super) fn begin(query: Query, stage: &Caching, cx: &mut Context<'_>) -> Step {
        stage.shelf().count(|stats| stats.requests += 1);
        let waits_left = if query.shares() { MAX_WAITS } else { 0 };
        let phase = Phase::Looking { fills: None };
        let read = Self { query, audience: Audience::Caller, waits_left, flight: None, phase };
        if read.query.reads { read.look(stage, cx, true) } else { read.fetch(stage, cx, None) }
    }

    pub(super) fn handle_wake(
        mut self,
        stage: &Caching,
        cx: &mut Context<'_>,
        cause: Cause,
    ) -> Step {
        let phase = std::mem::replace(&mut self.phase, Phase::Looking { fills: None });
        match (phase, cause) {
            (Phase::Looking { fills }, Cause::News(News::Found(entry))) => {
                self.consider(stage, cx, entry, fills)
            }
            (Phase::Looking { .. }, Cause::News(News::Lost)) => {
                self.consider(stage, cx, None, None)
            }
            (Phase::Waiting(_), Cause::News(News::Landed(landing))) => {
                cx.set_timer(Time::NEVER);
                match landing {
                    Landing::Arrived(entry) => self.serve(stage, cx, entry, CacheStatus::Shared),
                    Landing::Diverted => self.look(stage, cx, true),
                    Landing::Grounded => Self { waits_left: 0, ..self }.look(stage, cx, false),
                }
            }
            (Phase::Waiting(flight), Cause::Timer) => {
                stage.flights().leave(cx, flight);
                Self { waits_left: 0, ..self }.look(stage, cx, false)
            }
            (Phase::Fetching(_), Cause::News(News::Waiters))
                if self.audience == Audience::Waiters
                    && !stage.flights().has_waiters(self.flight) =>
            {
                stage.flights().land(cx, self.flight, Landing::Diverted);
                Step::finish()
            }
            (
                Phase::Saving { response, confirmed },
                Cause::News(news @ (News::Saved(_) | News::Lost)),
            ) => {
                let saved = if let News::Saved(entry) = news { entry } else { None };
                stage.flights().land(cx, self.flight.take(), saved.into());
                match confirmed {
                    Some(entry) => self.open(stage, cx, &entry, response, CacheStatus::Revalidated),
                    None => answer(stage, cx, response, CacheStatus::Miss),
                }
            }
            (Phase::Opening(response, status), Cause::News(News::Read(Some(reading)))) => {
                let body = reading.into_body(cx);
                answer(stage, cx, response.with_body(body), status)
            }
            (Phase::Opening(..), Cause::News(News::Read(None) | News::Lost)) => {
                self.fetch(stage, cx, None)
            }
            (phase, _) => self.wait(cx, phase),
        }
    }

    pub(super) fn cancel(self, stage: &Caching, cx: &mut Context<'_>) {
        let mut flights = stage.flights();
        match (&self.phase, self.flight) {
            (&Phase::Waiting(flight), _) => flights.leave(cx, flight),
            (&Phase::Fetching(Fetch { attempt, .. }), Some(flight))
                if self.audience == Audience::Caller && flights.has_waiters(self.flight) =>
            {
                let heir = Run::Read(Self { audience: Audience::Waiters, ..self });
                flights.hand_over(flight, cx.detach(attempt, heir));
            }
            _ => flights.land(cx, self.flight, Landing::Diverted),
        }
    }

    fn look(self, stage: &Caching, cx: &mut Context<'_>, may_repeat: bool) -> Step {
        if !stage.shelf().store.blocks() {
            let entry = stage.shelf().find(&self.query);
            return self.consider(stage, cx, entry, None);
        }
        let fills = may_repeat.then(|| stage.shelf().fills(self.query.key()));
        let query = self.query.clone();
        stage.ask(cx, move |shelf| News::Found(shelf.find(&query)));
        self.wait(cx, Phase::Looking { fills })
    }

    fn consider(
        mut self,
        stage: &Caching,
        cx: &mut Context<'_>,
        stored: Option<Entry>,
        fills: Option<u32>,
    ) -> Step {
        let (query, now) = (&self.query, cx.wall_time());
        let stored = stored.filter(|entry| range::wanted(entry, query).is_some());
        let stored = match stored.map(|entry| (rules::judge(&entry.head, query, now), entry)) {
            Some((Verdict::Fresh, entry)) => return self.serve(stage, cx, entry, CacheStatus::Hit),
            Some((Verdict::StaleAccepted, entry)) => {
                return self.serve(stage, cx, entry, CacheStatus::Stale);
            }
            Some((Verdict::StaleWhileRevalidating, entry)) if query.shares() => {
                self.revalidate_in_background(stage, cx, &entry);
                return self.serve(stage, cx, entry, CacheStatus::Stale);
            }
            other => other.map(|(_, entry)| entry),
        };
        // A flight may have landed between the lookup and its news.
        if fills.is_some_and(|before| before != stage.shelf().fills(query.key())) {
            return self.look(stage, cx, false);
        }
        let mut flights = stage.flights();
        if self.waits_left > 0
            && !query.directives.only_if_cached
            && !flights.is_unshared(stage.shelf().hash(query.key()))
            && let Some(flight) = flights.find(cx, query)
        {
            flights.join(cx, flight, query.clone());
            let (own, client) = (&query.request.options().timeouts, &cx.config().timeouts);
            let patience = own.first_byte_limit(client).min(own.idle_limit(client));
            cx.set_timer(cx.now() + patience.min(MAX_PATIENCE));
            self.waits_left -= 1;
            return self.wait(cx, Phase::Waiting(flight));
        }
        drop(flights);
        self.fetch(stage, cx, stored)
    }

    fn serve(
        self,
        stage: &Caching,
        cx: &mut Context<'_>,
        entry: Entry,
        status: CacheStatus,
    ) -> Step {
        let response = entry.head.response(&self.query, cx.wall_time());
        self.open(stage, cx, &entry, response, status)
    }

    /// Gives a response the part of a stored body that the request wants.
    fn open(
        self,
        stage: &Caching,
        cx: &mut Context<'_>,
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
        match &entry.body {
            Content::Bytes(bytes) => {
                let part = bytes.slice(range.start as usize..range.end as usize);
                answer(stage, cx, response.with_body(part), status)
            }
            Content::Blob(blob) => {
                let (blob, query) = (blob.clone(), self.query.clone());
                stage.ask(cx, move |shelf| {
                    let reading = Reading::open(shelf, &*blob, range);
                    if reading.is_none() {
                        shelf.discard(&query);
                    }
                    News::Read(reading)
                });
                self.wait(cx, Phase::Opening(response, status))
            }
        }
    }

    fn wait(self, cx: &mut Context<'_>, phase: Phase) -> Step {
        Run::Read(Self { phase, ..self }).wait(cx)
    }
}

fn answer(
    stage: &Caching,
    cx: &mut Context<'_>,
    mut response: Response,
    status: CacheStatus,
) -> Step {
    match status {
        CacheStatus::Miss => {}
        CacheStatus::Unsatisfied => cx.notify(|| EventKind::SatisfactionFailure),
        _ => {
            stage.shelf().count(|stats| stats.hits += 1);
            cx.notify(|| EventKind::CacheHit);
        }
    }
    response.extensions_mut().insert(status);
    Step::Respond(response)
}
