//! Turns each scripted reply into the reports of an exchange, each at its time.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode};

use super::reply::{Ending, Kind};
use super::{Recorded, Reply, Script};
use crate::exchange::{Command, Link, Order, Report, Transport};
use crate::listener::EventKind;
use crate::message::Connection;
use crate::{AttemptId, Error, Progress, Response, Time, Timer};

/// The transport that plays a [`Script`]. Each exchange gets a connection of its own, at once.
pub struct Playback {
    script: Script,
    exchanges: BTreeMap<AttemptId, Exchange>,
    /// What each exchange has to report, by when, and then in the order in which that was decided.
    agenda: BTreeMap<(Time, u64), (AttemptId, Report)>,
    entries: u64,
}

struct Exchange {
    order: Order,
    /// Its place in the script's record.
    place: usize,
    reply: Reply,
    uploaded: Vec<u8>,
    /// Its entries in the agenda.
    planned: Vec<(Time, u64)>,
}

impl Playback {
    /// A transport for one engine.
    pub fn new(script: Script) -> Self {
        Self { script, exchanges: BTreeMap::new(), agenda: BTreeMap::new(), entries: 0 }
    }

    /// Finds the exchange its reply and, if the reply allows, a connection. True if it has one.
    fn connect(&mut self, now: Time, order: &Order) -> bool {
        let (id, url) = (order.id, order.request.url());
        let (place, reply) = self.script.take(now, &order.request);
        let (failure, version) = (failure_to_connect(&reply, order), reply.version);
        let (uploaded, planned) = (Vec::new(), Vec::new());
        self.exchanges
            .insert(id, Exchange { order: order.clone(), place, reply, uploaded, planned });

        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, url.port()));
        self.tell(now, order, EventKind::ConnectStart { address });
        if let Some((wait, error)) = failure {
            self.tell(
                now + wait,
                order,
                EventKind::ConnectFailed { address, error: error.clone() },
            );
            self.plan(now + wait, id, Report::Failed(error));
            return false;
        }
        self.tell(now, order, EventKind::ConnectEnd { address, version });
        let connection = Connection {
            id: place as u64,
            address,
            version,
            secure: url.is_secure(),
            #[cfg(feature = "wire")]
            handshake: None,
            #[cfg(feature = "wire")]
            proxy: crate::wire::Proxy::DIRECT,
        };
        let link = Link { connection: Arc::new(connection), dialled: Some(Box::default()) };
        self.plan(now, id, Report::Connected(Some(link)));
        true
    }

    fn send(&mut self, now: Time, order: Order) {
        let (id, has_body) = (order.id, !order.request.body().is_empty());
        if let Some(reserved) = self.exchanges.get_mut(&id) {
            reserved.order = order;
        } else if !self.connect(now, &order) {
            return;
        }
        if has_body { self.plan(now, id, Report::BodyWanted) } else { self.answer(now, id) }
    }

    fn handle_body(&mut self, now: Time, id: AttemptId, data: &[u8], last: bool) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        exchange.uploaded.extend_from_slice(data);
        if last { self.answer(now, id) } else { self.plan(now, id, Report::BodyWanted) }
    }

    /// Plans all that follows a whole request.
    fn answer(&mut self, now: Time, id: AttemptId) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        let body = Bytes::from(std::mem::take(&mut exchange.uploaded));
        let recorded = self.script.complete(exchange.place, &exchange.order.request, body);
        let reply = computed(exchange.reply.clone(), &recorded);
        let (failure, mut at) = (failure_to_connect(&reply, &exchange.order), now + reply.delay);
        let status = match (reply.kind, failure) {
            (_, Some((wait, error))) => return self.plan(now + wait, id, Report::Failed(error)),
            (Kind::Fault(error), _) => return self.plan(at, id, Report::Failed(error)),
            (Kind::Status(status), _) => status,
            _ => return,
        };
        let mut response = Response::with_head(status, reply.version, reply.headers);
        let is_bodiless = recorded.request.method() == Method::HEAD
            || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        let complete = match (&reply.parts[..], &reply.ending) {
            _ if is_bodiless => true,
            ([], Ending::Whole) => true,
            ([(Duration::ZERO, body)], Ending::Whole) => {
                response = response.with_body(body.clone());
                true
            }
            _ => false,
        };
        self.plan(at, id, Report::Head { response, complete });
        if complete {
            return;
        }
        for (wait, data) in reply.parts {
            at = at + wait;
            self.plan(at, id, if data.is_empty() { Report::Heard } else { Report::Data(data) });
        }
        match reply.ending {
            Ending::Whole => self.plan(at, id, Report::End(None)),
            Ending::Fault(error) => self.plan(at, id, Report::Failed(error)),
            Ending::Stall => {}
        }
    }

    fn tell(&mut self, at: Time, order: &Order, event: EventKind) {
        if order.observed {
            self.plan(at, order.id, Report::Event(Box::new(event)));
        }
    }

    fn plan(&mut self, at: Time, id: AttemptId, report: Report) {
        let exchange = self.exchanges.get_mut(&id).expect("only a live exchange makes plans");
        self.entries += 1;
        exchange.planned.push((at, self.entries));
        self.agenda.insert((at, self.entries), (id, report));
    }

    fn forget(&mut self, id: AttemptId) {
        for entry in self.exchanges.remove(&id).into_iter().flat_map(|exchange| exchange.planned) {
            self.agenda.remove(&entry);
        }
    }
}

impl Transport for Playback {
    fn handle_command(&mut self, now: Time, command: Command) {
        match command {
            Command::Reserve(order) => _ = self.connect(now, &order),
            Command::Send(order) => self.send(now, order),
            Command::Body { id, data, last } => self.handle_body(now, id, &data, last),
            Command::Cancel { id, .. } => self.forget(id),
            _ => {}
        }
    }

    fn poll_report(&mut self, now: Time) -> Option<(AttemptId, Report)> {
        let (id, report) = self.agenda.first_entry().filter(|due| due.key().0 <= now)?.remove();
        if let Report::Head { complete: true, .. } | Report::End(_) | Report::Failed(_) = report {
            self.forget(id);
        }
        Some((id, report))
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.agenda.first_key_value().and_then(|((at, _), _)| at.finite())
    }
}

/// After how long, and with what, the reply fails an attempt before anything is sent.
fn failure_to_connect(reply: &Reply, order: &Order) -> Option<(Duration, Error)> {
    let limit = order.request.options().timeouts.connect_limit(&order.config.timeouts);
    match &reply.kind {
        Kind::Fault(error) if error.progress() > Progress::NotSent => None,
        Kind::Fault(error) if reply.delay < limit => Some((reply.delay, error.clone())),
        Kind::Fault(_) | Kind::Unreachable => Some((limit, Error::timeout(Timer::Connect, limit))),
        _ => None,
    }
}

/// The reply itself, or what it computes.
fn computed(reply: Reply, request: &Recorded) -> Reply {
    let Kind::Computed(compute) = &reply.kind else { return reply };
    let mut made = match catch_unwind(AssertUnwindSafe(|| compute(request))) {
        Ok(made) => computed(made, request),
        Err(panic) => Reply::error(Error::panicked("the mock's reply", &*panic)),
    };
    made.headers.extend(reply.headers);
    made.delay = made.delay.saturating_add(reply.delay);
    made.version = made.version.max(reply.version);
    made
}
