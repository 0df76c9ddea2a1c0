//! Lets identical requests share one exchange.
//!
//! The first leads a flight, and the others wait until its body is whole. Each is then served from
//! the stored entry at its own pace, so none holds a buffer or can hold another up. A waiter is let
//! go as soon as the head shows that the reply will not serve it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::query::{Digest, Query};
use super::rules::{self, Verdict};
use super::shelf::Ticket;
use super::stage::News;
use super::{Entry, Head};
use crate::AttemptId;
use crate::engine::EngineId;
use crate::pipeline::Context;
use crate::util::{Map, seeded_map};

const UNSHARED_SLOTS: usize = 256;

/// The flights of one client.
pub(super) struct Flights {
    flights: Map<FlightId, Flight>,
    /// The flights for each engine, key and user.
    routes: Map<Route, Vec<FlightId>>,
    last_id: u64,
    /// Hashes of keys whose last reply could not be shared. Waiting for the next would be time lost.
    unshared: [u64; UNSHARED_SLOTS],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FlightId(u64);

type Route = (EngineId, Box<str>, Digest);

struct Flight {
    route: Route,
    ticket: Arc<Ticket>,
    /// The run that carries it, which is told when its first waiter comes and when its last goes.
    pilot: AttemptId,
    head: Option<Arc<Head>>,
    /// How much of its body has come.
    received: u64,
    waiters: BTreeMap<AttemptId, Query>,
}

/// What a waiter is told in the end.
#[derive(Clone)]
pub(super) enum Landing {
    Arrived(Entry),
    /// This flight will not serve it, but another might.
    Diverted,
    /// Replies for this key cannot be shared, or the server is failing.
    Grounded,
}

impl Flights {
    pub(super) fn new() -> Self {
        let (flights, routes) = (seeded_map(0), seeded_map(0));
        Self { flights, routes, last_id: 0, unshared: [0; UNSHARED_SLOTS] }
    }

    /// A flight that may serve a request, unless its key has been written to since it left.
    pub(super) fn find(&self, cx: &Context<'_>, query: &Query) -> Option<FlightId> {
        let ids = self.routes.get(&route(cx, query))?;
        ids.iter().copied().find(|id| {
            let Flight { ticket, head, .. } = &self.flights[id];
            match head {
                Some(head) => ticket.is_valid() && serves(cx, head, query),
                None => ticket.is_valid(),
            }
        })
    }

    /// Whether waiting for a reply for this key is known to be pointless.
    pub(super) fn is_unshared(&self, key_hash: u64) -> bool {
        self.unshared[key_hash as usize % UNSHARED_SLOTS] == key_hash
    }

    pub(super) fn note_shareable(&mut self, key_hash: u64, is_shareable: bool) {
        if !is_shareable || self.is_unshared(key_hash) {
            self.unshared[key_hash as usize % UNSHARED_SLOTS] =
                if is_shareable { 0 } else { key_hash };
        }
    }

    pub(super) fn lead(
        &mut self,
        cx: &Context<'_>,
        query: &Query,
        ticket: Arc<Ticket>,
    ) -> FlightId {
        self.last_id += 1;
        let (id, route, pilot) = (FlightId(self.last_id), route(cx, query), cx.id());
        self.routes.entry(route.clone()).or_default().push(id);
        self.flights.insert(
            id,
            Flight { route, ticket, pilot, head: None, received: 0, waiters: BTreeMap::new() },
        );
        id
    }

    pub(super) fn hand_over(&mut self, id: FlightId, pilot: AttemptId) {
        if let Some(flight) = self.flights.get_mut(&id) {
            flight.pilot = pilot;
        }
    }

    pub(super) fn join(&mut self, cx: &mut Context<'_>, id: FlightId, query: Query) {
        let Some(flight) = self.flights.get_mut(&id) else { return };
        if flight.waiters.is_empty() {
            cx.wake(flight.pilot, News::Waiters);
        }
        flight.waiters.insert(cx.id(), query);
    }

    pub(super) fn leave(&mut self, cx: &mut Context<'_>, id: FlightId) {
        let Some(flight) = self.flights.get_mut(&id) else { return };
        flight.waiters.remove(&cx.id());
        if flight.waiters.is_empty() {
            cx.wake(flight.pilot, News::Waiters);
        }
    }

    pub(super) fn note_received(&mut self, id: Option<FlightId>, bytes: usize) {
        if let Some(flight) = id.and_then(|id| self.flights.get_mut(&id)) {
            flight.received += bytes as u64;
        }
    }

    pub(super) fn received(&self, id: FlightId) -> u64 {
        self.flights.get(&id).map_or(0, |flight| flight.received)
    }

    pub(super) fn has_waiters(&self, id: Option<FlightId>) -> bool {
        id.and_then(|id| self.flights.get(&id)).is_some_and(|flight| !flight.waiters.is_empty())
    }

    /// The head has come, and can be shared. Those whom it does not serve are let go.
    pub(super) fn show(&mut self, cx: &mut Context<'_>, id: FlightId, head: &Arc<Head>) {
        let Some(flight) = self.flights.get_mut(&id) else { return };
        flight.head = Some(head.clone());
        flight.waiters.retain(|&waiter, query| {
            let stays = serves(cx, head, query);
            if !stays {
                cx.wake(waiter, News::Landed(Landing::Diverted));
            }
            stays
        });
    }

    /// Ends a flight, if there is one.
    pub(super) fn land(&mut self, cx: &mut Context<'_>, id: Option<FlightId>, landing: Landing) {
        let Some(flight) = id.and_then(|id| self.flights.remove(&id)) else { return };
        let others = self.routes.get_mut(&flight.route).expect("a flight has its route");
        others.retain(|&other| Some(other) != id);
        if others.is_empty() {
            self.routes.remove(&flight.route);
        }
        for waiter in flight.waiters.into_keys() {
            cx.wake(waiter, News::Landed(landing.clone()));
        }
    }
}

impl From<Option<Entry>> for Landing {
    fn from(entry: Option<Entry>) -> Self {
        entry.map_or(Self::Grounded, Self::Arrived)
    }
}

fn route(cx: &Context<'_>, query: &Query) -> Route {
    (cx.engine(), query.key().into(), query.credentials)
}

/// RFC 9111 §4: requests may be collapsed only where a stored reply could have been reused.
fn serves(cx: &Context<'_>, head: &Head, query: &Query) -> bool {
    head.fits(query) && rules::judge(head, query, cx.wall_time()) != Verdict::Revalidate
}
