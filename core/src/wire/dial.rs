//! Makes a connection for an exchange: resolve the host, race its addresses, then shake hands.
//!
//! A new address is dialled every 250 ms, or at once when one fails (RFC 8305). The first to connect
//! does the TLS handshake alone; if that fails, the race resumes among the rest. One timeout covers
//! all of it, and dials to one endpoint share a lookup.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::Version;

use super::channel::{Channel, Ending};
use super::connection::Open;
use super::tls::Tls;
use super::{Action, LookupId, Place, Reports, Role, Socket, SocketId, Wire};
use crate::exchange::{Order, Report};
use crate::listener::EventKind;
use crate::message::{Connection, Timings};
use crate::util::Key;
use crate::{Error, ErrorKind, Time, Timer};

const STAGGER: Duration = Duration::from_millis(250);

pub(super) struct Dial {
    order: Order,
    then_send: bool,
    endpoint: Key,
    began: Time,
    limit: Duration,
    step: Step,
    /// When the step began.
    since: Time,
    untried: VecDeque<SocketAddr>,
    /// In the order in which they were dialled.
    racers: Vec<(Key, SocketAddr)>,
    first_error: Option<Error>,
    timings: Timings,
}

#[derive(Clone, Copy)]
enum Step {
    Resolving { lookup: Key },
    Racing { next_at: Time },
    Handshaking,
}

/// The dials that wait for one answer. Those that have given up are still listed, but not counted.
pub(super) struct Lookup {
    dials: Vec<Key>,
    waiting: usize,
}

impl Dial {
    fn tell(&self, reports: &mut Reports, kind: impl FnOnce() -> EventKind) {
        if self.order.observed {
            reports.push_back((self.order.id, Report::Event(Box::new(kind()))));
        }
    }

    fn host(&self) -> &str {
        self.order.request.url().host()
    }
}

impl Wire {
    pub(super) fn dial(&mut self, now: Time, order: Order, then_send: bool) {
        let (id, url) = (order.id, order.request.url());
        let endpoint = self.pool.join(url.origin(), &order.config.wire);
        let limit = order.request.options().timeouts.connect_limit(&order.config.timeouts);
        let (untried, racers, first_error, timings) = Default::default();
        let step = Step::Racing { next_at: now };
        let dial = Dial {
            order,
            then_send,
            endpoint,
            began: now,
            limit,
            step,
            since: now,
            untried,
            racers,
            first_error,
            timings,
        };
        dial.tell(&mut self.reports, || EventKind::ProxySelectStart);
        dial.tell(&mut self.reports, || EventKind::ProxySelectEnd);
        let literal = dial.host().parse::<IpAddr>();
        let key = self.dials.insert(dial);
        self.places.insert(id, Place::Dial(key));
        self.pool.note_busy(self.places.len());
        match literal {
            Ok(address) => self.begin_race(now, key, &[address]),
            Err(_) => self.join_lookup(now, key),
        }
    }

    fn join_lookup(&mut self, now: Time, key: Key) {
        let dial = &mut self.dials[key];
        dial.tell(&mut self.reports, || EventKind::DnsStart { host: dial.host().into() });
        let endpoint = self.pool.endpoint(dial.endpoint);
        let lookup = endpoint
            .lookup
            .filter(|&lookup| self.lookups.get(lookup).is_some())
            .unwrap_or_else(|| {
                let lookup = self.lookups.insert(Lookup { dials: Vec::new(), waiting: 0 });
                let (host, resolver) = (dial.host().into(), endpoint.settings.resolver.clone());
                self.actions.push_back(Action::Resolve {
                    lookup: LookupId(lookup),
                    host,
                    resolver,
                });
                lookup
            });
        (endpoint.lookup, dial.step) = (Some(lookup), Step::Resolving { lookup });
        self.lookups[lookup].dials.push(key);
        self.lookups[lookup].waiting += 1;
        self.advance_dial(now, key);
    }

    pub(super) fn finish_lookup(
        &mut self,
        now: Time,
        lookup: Key,
        answer: io::Result<Vec<IpAddr>>,
    ) {
        let Some(Lookup { dials, .. }) = self.lookups.remove(lookup) else { return };
        let failed = || Error::new(ErrorKind::Dns, "the host's name cannot be resolved");
        let answer = match answer {
            Ok(addresses) if addresses.is_empty() => Err(failed().caused_by("it has no address")),
            answer => answer.map_err(|error| failed().caused_by(error)),
        };
        for key in dials {
            match (self.dials.get_mut(key), &answer) {
                (Some(dial), Ok(addresses)) => {
                    dial.tell(&mut self.reports, || EventKind::DnsEnd {
                        host: dial.host().into(),
                        addresses: addresses.clone(),
                    });
                    dial.timings.dns = Some(now - dial.since);
                    self.begin_race(now, key, addresses);
                }
                (Some(_), Err(error)) => self.fail_dial(key, error.clone()),
                (None, _) => {}
            }
        }
    }

    fn begin_race(&mut self, now: Time, key: Key, addresses: &[IpAddr]) {
        let dial = &mut self.dials[key];
        dial.untried = self.routes.plan(now, addresses, dial.order.request.url().port());
        (dial.step, dial.since) = (Step::Racing { next_at: now }, now);
        self.advance_dial(now, key);
    }

    /// Does what the time calls for, and sets the dial's timer.
    pub(super) fn advance_dial(&mut self, now: Time, key: Key) {
        let dial = &mut self.dials[key];
        let mut due = dial.began + dial.limit;
        if due <= now {
            return self.time_out_dial(now, key);
        }
        if let Step::Racing { next_at } = dial.step {
            if let Some(address) = dial.untried.pop_front_if(|_| next_at <= now) {
                let socket = self
                    .sockets
                    .insert(Socket { channel: Channel::default(), role: Role::Dialling(key) });
                dial.racers.push((socket, address));
                dial.step = Step::Racing { next_at: now + STAGGER };
                dial.tell(&mut self.reports, || EventKind::ConnectStart { address });
                self.actions.push_back(Action::Connect { socket: SocketId(socket), address });
            }
            if dial.racers.is_empty() {
                let error = dial.first_error.take().expect("a race ends after a failure");
                return self.fail_dial(key, error);
            }
        }
        if let (Step::Racing { next_at }, false) = (dial.step, dial.untried.is_empty()) {
            due = due.min(next_at);
        }
        self.dial_timers.set(key.index(), due);
    }

    fn time_out_dial(&mut self, now: Time, key: Key) {
        let dial = &self.dials[key];
        let timer =
            if matches!(dial.step, Step::Resolving { .. }) { Timer::Dns } else { Timer::Connect };
        let error = Error::timeout(timer, dial.limit);
        for &(_, address) in &dial.racers {
            self.routes.record_failure(now, address);
            dial.tell(&mut self.reports, || EventKind::ConnectFailed {
                address,
                error: error.clone(),
            });
        }
        if timer == Timer::Dns {
            // The lookup may be stuck, so later dials make their own.
            self.pool.endpoint(dial.endpoint).lookup = None;
        }
        self.fail_dial(key, error);
    }

    pub(super) fn win_race(&mut self, now: Time, key: Key, winner: Key) {
        let dial = &mut self.dials[key];
        let Some(place) = dial.racers.iter().position(|&(socket, _)| socket == winner) else {
            return;
        };
        if matches!(dial.step, Step::Handshaking) {
            return;
        }
        let racer = dial.racers.remove(place);
        let losers = std::mem::replace(&mut dial.racers, vec![racer]);
        dial.timings.connect = Some(now - dial.since);
        (dial.step, dial.since) = (Step::Handshaking, now);
        for (index, &(socket, address)) in losers.iter().enumerate().rev() {
            if index < place {
                self.routes.record_failure(now, address);
            }
            self.close_socket(socket);
            let dial = &mut self.dials[key];
            dial.untried.push_front(address);
            let error = || Error::new(ErrorKind::Cancelled, "another address connected first");
            dial.tell(&mut self.reports, || EventKind::ConnectFailed { address, error: error() });
        }

        let dial = &self.dials[key];
        if !dial.order.request.url().is_secure() {
            return self.finish_dial(now, key, winner);
        }
        dial.tell(&mut self.reports, || EventKind::SecureConnectStart);
        match dial
            .order
            .config
            .wire
            .tls()
            .and_then(|config| Tls::begin(config, dial.host(), self.wall.at(now)))
        {
            Ok(tls) => {
                self.sockets[winner].channel.secure(tls);
                self.ask_to_write(winner);
            }
            Err(error) => self.lose_route(now, key, winner, Ending::Tls(error)),
        }
    }

    pub(super) fn lose_route(&mut self, now: Time, key: Key, loser: Key, ending: Ending) {
        self.close_socket(loser);
        let dial = &mut self.dials[key];
        let Some(place) = dial.racers.iter().position(|&(socket, _)| socket == loser) else {
            return;
        };
        let (_, address) = dial.racers.remove(place);
        let error = match dial.step {
            Step::Handshaking => ending
                .into_error(ErrorKind::Connect, "the connection ended during the TLS handshake"),
            _ => ending.into_error(ErrorKind::Connect, "cannot connect"),
        };
        self.routes.record_failure(now, address);
        dial.tell(&mut self.reports, || EventKind::ConnectFailed { address, error: error.clone() });
        // A refused certificate says more than the refused connection of another address.
        if dial
            .first_error
            .as_ref()
            .is_none_or(|first| first.kind() != ErrorKind::Tls && error.kind() == ErrorKind::Tls)
        {
            dial.first_error = Some(error);
        }
        dial.step = Step::Racing { next_at: now };
        self.advance_dial(now, key);
    }

    pub(super) fn finish_dial(&mut self, now: Time, key: Key, socket: Key) {
        if !matches!(self.dials[key].step, Step::Handshaking) {
            return;
        }
        let mut dial = self.remove_dial(key);
        let (address, secure, version) =
            (dial.racers[0].1, dial.order.request.url().is_secure(), Version::HTTP_11);
        if secure {
            dial.timings.tls = Some(now - dial.since);
            dial.tell(&mut self.reports, || EventKind::SecureConnectEnd);
        }
        dial.tell(&mut self.reports, || EventKind::ConnectEnd { address, version });
        self.routes.record_success(address);
        let connection = Connection { id: socket.bits(), address, version, secure };
        self.sockets[socket].role =
            Role::Open(Open::new(dial.endpoint, connection, &dial.order.config.wire));
        self.assign(now, socket, &dial.order, dial.then_send, Some(Box::new(dial.timings)));
    }

    fn fail_dial(&mut self, key: Key, error: Error) {
        self.fail(self.dials[key].order.id, error);
        self.drop_dial(key);
    }

    pub(super) fn drop_dial(&mut self, key: Key) {
        let dial = self.remove_dial(key);
        for (socket, _) in dial.racers {
            self.close_socket(socket);
        }
        if let Step::Resolving { lookup } = dial.step
            && let Some(Lookup { waiting, .. }) = self.lookups.get_mut(lookup)
        {
            *waiting -= 1;
            if *waiting == 0 {
                self.lookups.remove(lookup);
            }
        }
        self.pool.leave(dial.endpoint);
    }

    fn remove_dial(&mut self, key: Key) -> Dial {
        self.dial_timers.set(key.index(), Time::NEVER);
        self.dials.remove(key).expect("a dial is removed once")
    }
}
