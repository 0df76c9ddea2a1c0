//! Makes a connection: a `lookup`, a `race` between the addresses, then the `handshake`s.
//!
//! This file keeps the exchanges that wait for it. Where HTTP/2 is possible a burst of calls waits for
//! one dial, and each dials for itself as soon as that turns out to be HTTP/1.1. Each has its own
//! connect timeout, and the dial goes on as long as any is left.

mod handshake;
mod lookup;
mod race;

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use handshake::Handshake;
pub(super) use lookup::Lookup;

use super::routes::{Route, STAGGER};
use super::{Place, Reports, Wire};
use crate::exchange::{Order, Report};
use crate::listener::EventKind;
use crate::message::Timings;
use crate::util::Key;
use crate::{AttemptId, Error, Time, Timer};

/// An exchange that needs a connection.
pub(super) struct Waiter {
    pub(super) order: Order,
    pub(super) then_send: bool,
    pub(super) since: Time,
}

pub(super) struct Dial {
    /// The exchange that began it, whose listeners hear of its steps.
    order: Order,
    waiters: VecDeque<Waiter>,
    endpoint: Key,
    route: Route,
    /// When it is given up as stuck, so that the calls that came later get a fresh one.
    expires: Time,
    /// No later than anything that it waits for.
    wake_at: Time,
    step: Step,
    /// When the address that is shaking hands is given up for another.
    stalls_at: Time,
    /// When the step began.
    since: Time,
    /// The origin's address, for a SOCKS proxy that is not given names.
    destination: Option<IpAddr>,
    untried: VecDeque<SocketAddr>,
    /// In the order in which they were dialled.
    racers: Vec<(Key, SocketAddr)>,
    first_error: Option<Error>,
    timings: Timings,
}

enum Step {
    Resolving { lookup: Key },
    Racing { next_at: Time },
    Shaking(Handshake),
}

impl Waiter {
    fn limit(&self) -> Duration {
        self.order.request.options().timeouts.connect_limit(&self.order.config.timeouts)
    }

    fn due(&self) -> Time {
        self.since + self.limit()
    }
}

impl Dial {
    fn tell(&self, reports: &mut Reports, kind: impl FnOnce() -> EventKind) {
        if self.order.observed {
            reports.push_back((self.order.id, Report::Event(Box::new(kind()))));
        }
    }

    /// The host and port that the socket leads to: the proxy's, or else the origin's.
    fn first_hop(&self) -> (&str, u16) {
        let url = self.order.request.url();
        self.route.proxy.address().unwrap_or((url.host(), url.port()))
    }

    /// Whether it has a proxy that is not to blame if it fails now.
    fn is_beyond_proxy(&self) -> bool {
        let is_tunnelling =
            matches!(self.step, Step::Shaking(Handshake::Tunnel(_) | Handshake::OriginTls));
        self.route.proxy.address().is_some() && (is_tunnelling || self.needs_destination())
    }

    /// Marks an error that is no reason to try another proxy.
    fn attribute(&self, error: Error) -> Error {
        if self.is_beyond_proxy() { error.beyond_proxy() } else { error }
    }

    /// Says which proxy it was, if it was one, that could not be reached.
    fn describe(&self, otherwise: &'static str, what: &str) -> std::borrow::Cow<'static, str> {
        match self.route.proxy.address() {
            Some(_) => format!("{what} the proxy {}", self.route.proxy).into(),
            None => otherwise.into(),
        }
    }
}

impl Wire {
    pub(super) fn dial(&mut self, now: Time, waiter: Waiter, route: Route) {
        let Order { id, request, config, .. } = &waiter.order;
        let (id, due) = (*id, waiter.due());
        let endpoint = self.pool.find_or_add(request.url(), &config.wire, route.clone());
        self.pool.note_busy(self.places.len() + 1);
        let home = self.pool.get(endpoint);
        if let Some(key) = home.dial
            && let Some(dial) =
                self.dials.get_mut(key).filter(|dial| dial.waiters.len() < home.capacity)
        {
            dial.waiters.push_back(waiter);
            dial.wake_at = dial.wake_at.min(due);
            self.dial_timers.set(key.index(), dial.wake_at);
            self.places.insert(id, Place::Dial(key));
            return;
        }
        let dial = Dial {
            order: waiter.order.clone(),
            endpoint,
            route,
            expires: now + waiter.limit(),
            wake_at: due,
            waiters: [waiter].into(),
            step: Step::Racing { next_at: now },
            stalls_at: Time::NEVER,
            since: now,
            destination: None,
            untried: VecDeque::new(),
            racers: Vec::new(),
            first_error: None,
            timings: Timings::default(),
        };
        dial.tell(&mut self.reports, || EventKind::ProxySelectStart);
        dial.tell(&mut self.reports, || EventKind::ProxySelectEnd);
        let key = self.dials.insert(dial);
        self.pool.hold(endpoint).dial = Some(key);
        self.places.insert(id, Place::Dial(key));
        self.find_addresses(now, key);
    }

    /// Does what the time calls for, and sets the dial's timer.
    pub(super) fn advance_dial(&mut self, now: Time, key: Key) {
        let dial = &mut self.dials[key];
        let timer =
            if matches!(dial.step, Step::Resolving { .. }) { Timer::Dns } else { Timer::Connect };
        for waiter in dial.waiters.iter().filter(|waiter| waiter.due() <= now) {
            let (id, error) =
                (waiter.order.id, dial.attribute(Error::timeout(timer, waiter.limit())));
            for &(_, address) in dial.racers.iter().filter(|_| id == dial.order.id) {
                dial.tell(&mut self.reports, || EventKind::ConnectFailed {
                    address,
                    error: error.clone(),
                });
            }
            self.places.remove(&id);
            self.reports.push_back((id, Report::Failed(error)));
        }
        dial.waiters.retain(|waiter| now < waiter.due());
        match dial.waiters.iter().map(Waiter::due).min().filter(|_| now < dial.expires) {
            Some(due) => {
                dial.wake_at = due.min(dial.expires);
                self.run_race(now, key);
            }
            None => self.abandon_dial(now, key),
        }
    }

    pub(super) fn leave_dial(&mut self, now: Time, key: Key, id: AttemptId) {
        let waiters = &mut self.dials[key].waiters;
        if let Some(position) = waiters.iter().position(|waiter| waiter.order.id == id) {
            waiters.remove(position);
        }
        if waiters.is_empty() {
            if self.dials[key].since + STAGGER <= now {
                self.blame_racers(now, key);
            }
            self.drop_dial(key);
        }
    }

    pub(super) fn restart_dials(&mut self, now: Time) {
        let dials: Vec<Key> = self.dials.iter().map(|(key, _)| key).collect();
        let waiters: Vec<Waiter> = dials.into_iter().flat_map(|key| self.drop_dial(key)).collect();
        waiters.into_iter().for_each(|waiter| self.find_connection(now, waiter));
    }

    fn blame_racers(&mut self, now: Time, key: Key) {
        let dial = &self.dials[key];
        for &(_, address) in dial.racers.iter().filter(|_| !dial.is_beyond_proxy()) {
            self.routes.record_failure(now, address);
        }
    }

    /// Gives up a dial that has taken too long. The calls that still have time start afresh.
    fn abandon_dial(&mut self, now: Time, key: Key) {
        self.blame_racers(now, key);
        let dial = &self.dials[key];
        // The lookup may be stuck, so later dials make their own.
        self.pool
            .endpoint(dial.endpoint)
            .lookup
            .take_if(|_| matches!(dial.step, Step::Resolving { .. }));
        for waiter in self.drop_dial(key) {
            self.find_connection(now, waiter);
        }
    }

    /// Gives a connection as many of the dial's exchanges as it takes. The rest look for another.
    fn hand_over(&mut self, now: Time, dial: Dial, socket: Key, mut dialled: Option<Box<Timings>>) {
        for waiter in dial.waiters {
            match dialled.take() {
                None if !self.has_room(socket) => self.find_connection(now, waiter),
                dialled => self.assign(now, socket, &waiter, dialled),
            }
        }
        self.pool.leave(dial.endpoint);
    }

    fn fail_dial(&mut self, key: Key, error: &Error) {
        for Waiter { order, .. } in self.drop_dial(key) {
            self.places.remove(&order.id);
            self.reports.push_back((order.id, Report::Failed(error.clone())));
        }
    }

    fn drop_dial(&mut self, key: Key) -> VecDeque<Waiter> {
        let dial = self.remove_dial(key);
        for (socket, _) in dial.racers {
            self.close_socket(socket);
        }
        if let Step::Resolving { lookup } = dial.step {
            self.leave_lookup(lookup);
        }
        self.pool.leave(dial.endpoint);
        dial.waiters
    }

    fn remove_dial(&mut self, key: Key) -> Dial {
        self.dial_timers.set(key.index(), Time::NEVER);
        self.dials.remove(key).expect("a dial is removed once")
    }
}
