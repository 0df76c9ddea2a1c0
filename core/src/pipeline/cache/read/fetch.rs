//! The part of a read that asks the server, and stores what it says.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::CONTENT_LENGTH;

use super::{Audience, Phase, Read, answer};
use crate::listener::EventKind;
use crate::message::headers;
use crate::pipeline::Step;
use crate::pipeline::cache::context::{CacheContext, STORE_PATIENCE};
use crate::pipeline::cache::filing::Filing;
use crate::pipeline::cache::fill::Fill;
use crate::pipeline::cache::flights::Landing;
use crate::pipeline::cache::head::Span;
use crate::pipeline::cache::shelf::Ticket;
use crate::pipeline::cache::stage::{News, Run};
use crate::pipeline::cache::{CacheStatus, Entry, Unstorable, rules};
use crate::{AttemptId, Error, Response};

/// How long before a call's deadline a stale response stands in, at most.
const LAST_MOMENT: Duration = Duration::from_millis(100);

pub(super) struct Fetch {
    pub(super) attempt: AttemptId,
    ticket: Arc<Ticket>,
    requested: Duration,
    stored: Option<Entry>,
    is_conditional: bool,
}

impl Read {
    pub(super) fn revalidate_in_background(&self, cx: &mut CacheContext<'_>, stored: &Entry) {
        if self.query.directives.only_if_cached || cx.flights().find(cx, &self.query).is_some() {
            return;
        }
        let Some(permit) = cx.background_permit() else { return };
        let (query, phase) = (self.query.clone(), Phase::Looking { fills: None });
        let mut twin =
            Self { query, audience: Audience::Store(permit), waits_left: 0, flight: None, phase };
        let fetch = twin.send(cx, Some(stored.clone()));
        let (attempt, flight) = (fetch.attempt, twin.flight.expect("it shares, so it leads"));
        twin.phase = Phase::Fetching(fetch);
        cx.flights().hand_over(flight, cx.detach(attempt, Run::Read(twin)));
    }

    pub(super) fn fetch(mut self, cx: &mut CacheContext<'_>, stored: Option<Entry>) -> Step {
        if self.query.directives.only_if_cached {
            let response = Response::new(StatusCode::GATEWAY_TIMEOUT);
            return answer(cx, response, CacheStatus::Unsatisfied);
        }
        let fetch = self.send(cx, stored);
        cx.notify(|| match fetch.is_conditional {
            true => EventKind::CacheConditionalHit,
            false => EventKind::CacheMiss,
        });
        // The deadline itself would end the call before a stale response could stand in.
        let left =
            cx.deadline().finite().filter(|_| fetch.stored.is_some()).map(|end| end - cx.now());
        let patience = left.map_or(Duration::MAX, |left| left - LAST_MOMENT.min(left / 10));
        self.wait(cx, Phase::Fetching(fetch), patience)
    }

    /// The call's deadline is near.
    pub(super) fn stand_in(mut self, cx: &mut CacheContext<'_>, fetch: Fetch) -> Step {
        match fetch.stored {
            Some(stored) if rules::may_stand_in(&stored.head, &self.query, cx.wall_time()) => {
                cx.cancel_all();
                cx.land(self.flight.take(), Landing::Diverted);
                self.serve(cx, stored, CacheStatus::StaleOnError)
            }
            _ => self.wait(cx, Phase::Fetching(fetch), Duration::MAX),
        }
    }

    fn send(&mut self, cx: &mut CacheContext<'_>, stored: Option<Entry>) -> Fetch {
        let query = &self.query;
        let conditional = stored.as_ref().and_then(|entry| rules::conditional(&entry.head, query));
        let is_conditional = conditional.is_some();
        let mut request = conditional.unwrap_or_else(|| query.request.clone());
        if !query.behind_browser {
            rules::announce_mode(&mut request);
        }
        let ticket = Arc::new(cx.shelf().ticket(query.key()));
        if query.shares() && self.flight.is_none() {
            self.flight = Some(cx.flights().lead(cx, query, ticket.clone()));
        }
        cx.shelf().count(|stats| stats.network += 1);
        Fetch {
            attempt: cx.start(request),
            ticket,
            requested: cx.wall_time(),
            stored,
            is_conditional,
        }
    }

    pub(in crate::pipeline::cache) fn handle_outcome(
        mut self,
        cx: &mut CacheContext<'_>,
        outcome: Result<Response, Error>,
    ) -> Step {
        let Phase::Fetching(fetch) =
            std::mem::replace(&mut self.phase, Phase::Looking { fills: None })
        else {
            unreachable!("only a run that is fetching has an attempt")
        };
        let now = cx.wall_time();
        match (outcome, fetch.stored.clone()) {
            (outcome, Some(stored))
                if rules::covers(&stored.head, &self.query, outcome.as_ref(), now) =>
            {
                cx.land(self.flight.take(), Landing::Grounded);
                self.serve(cx, stored, CacheStatus::StaleOnError)
            }
            (Ok(response), Some(stored))
                if fetch.is_conditional && response.status() == StatusCode::NOT_MODIFIED =>
            {
                self.confirm(cx, fetch, stored, response)
            }
            (Ok(response), _) => self.receive(cx, fetch, response),
            (Err(error), _) => {
                cx.land(self.flight, Landing::Grounded);
                Step::Fail(error)
            }
        }
    }

    /// Takes a 304 to a condition that the cache added.
    fn confirm(
        mut self,
        cx: &mut CacheContext<'_>,
        fetch: Fetch,
        stored: Entry,
        mut response: Response,
    ) -> Step {
        if !rules::confirms(&stored.head, &response) {
            return self.fetch(cx, None);
        }
        rules::refresh(&stored.head, &mut response);
        let (body, now) = (stored.body.clone(), cx.wall_time());
        match self.file(cx, &fetch, &response, false) {
            Some(filing) => cx.ask(move |_| News::Saved(Some(filing.finish_with(body, now)))),
            None => self.discard(cx),
        }
        self.wait(cx, Phase::Saving { response, confirmed: Some(stored) }, STORE_PATIENCE)
    }

    /// Takes a response that is the server's own.
    fn receive(mut self, cx: &mut CacheContext<'_>, fetch: Fetch, mut response: Response) -> Step {
        if fetch.is_conditional {
            cx.notify(|| EventKind::CacheMiss);
        }
        if rules::ends_unmarked(&response) {
            response.extensions_mut().insert(Unstorable);
        }
        let may_be_stored = fetch.stored.is_some() || !self.query.reads;
        let outdates = may_be_stored
            && !self.query.directives.no_store
            && rules::supersedes(response.status());
        let filing = self.file(cx, &fetch, &response, outdates);
        #[cfg(feature = "wire")]
        if filing.is_some() {
            crate::pipeline::cache::Recall::attach(&mut response, cx.shelf(), self.query.key());
        }
        match (filing, response.body().as_bytes()) {
            (Some(filing), None) => {
                let source = std::mem::take(response.body_mut());
                let permit =
                    if let Audience::Store(permit) = self.audience { Some(permit) } else { None };
                let body = Fill::start(cx, source, filing, self.flight, permit);
                return answer(cx, response.with_body(body), CacheStatus::Miss);
            }
            (Some(mut filing), Some(whole)) => {
                let (fits, now) = (filing.push(whole), cx.wall_time());
                cx.ask(move |_| News::Saved(fits.then(|| filing.finish(now)).flatten()));
            }
            (None, _) if outdates => self.discard(cx),
            (None, _) => return answer(cx, response, CacheStatus::Miss),
        }
        self.wait(cx, Phase::Saving { response, confirmed: None }, STORE_PATIENCE)
    }

    /// Begins to store a response if it may be stored, and lets go the waiters that it cannot serve.
    fn file(
        &mut self,
        cx: &mut CacheContext<'_>,
        fetch: &Fetch,
        response: &Response,
        outdates: bool,
    ) -> Option<Filing> {
        let (query, now) = (&self.query, cx.wall_time());
        let length = response.headers().get(CONTENT_LENGTH);
        let length = length.and_then(|length| headers::number(length.as_bytes())).unwrap_or(0);
        let head =
            rules::storable(query, response, Span { requested: fetch.requested, received: now })
                .filter(|_| length <= cx.shelf().max_body())
                .map(Arc::new);
        if let Some(flight) = self.flight {
            let mut flights = cx.flights();
            let shareable = head.as_ref().filter(|head| rules::is_reusable(head, now));
            flights.note_shareable(cx.shelf().hash(query.key()), shareable.is_some());
            match shareable {
                Some(head) => flights.show(cx, flight, head),
                None => flights.land(cx, self.flight.take(), Landing::Grounded),
            }
        }
        head.map(|head| Filing::new(fetch.ticket.clone(), query.clone(), head, outdates))
    }

    /// Removes what is stored for this request, and saves nothing in its place.
    fn discard(&self, cx: &mut CacheContext<'_>) {
        let query = self.query.clone();
        cx.ask(move |shelf| {
            shelf.discard(&query, None);
            News::Saved(None)
        });
    }
}
