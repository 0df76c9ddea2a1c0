//! Follows one exchange from above: its reports, its timeouts, its response body and its events.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, Version};

use super::call::Run;
use super::frames::{Input, Parent};
use super::pipes::Party;
use super::upload::Upload;
use super::{CARRIES_BODIES, PipeId, Room};
use crate::exchange::{Command, Link, Order, Report};
use crate::listener::EventKind;
use crate::message::{Connection, End, Part, Timings};
use crate::pipeline::Wake;
use crate::pipeline::retry::policy::blames_server;
use crate::{Attempt, Body, Error, ErrorKind, Progress, Request, Response, Time, Timer};

/// How long a full buffer keeps its call's permit, if it has never been read and if it has.
const UNREAD_GRACE: Duration = Duration::from_millis(10);
const PAUSED_GRACE: Duration = Duration::from_secs(1);
/// A body that has been silent this long when the deadline ends it has stalled.
const STALL: Duration = Duration::from_millis(500);
/// A call that reconnects for ever must not keep every failure.
const MAX_RECORDED: usize = 100;

pub(super) struct Exchange {
    pub(super) serial: u32,
    pub(super) parent: Parent,
    pub(super) detached: bool,
    /// The frame that reserved its connection for the network interceptors.
    reserved_by: Option<u32>,
    pub(super) request: Request,
    phase: Phase,
    pub(super) connection: Option<Arc<Connection>>,
    dialled: Option<Box<Timings>>,
    pub(super) upload: Option<Box<Upload>>,
    /// The server has switched protocols.
    pub(super) upgraded: bool,
    opened: Time,
    /// When the phase began.
    since: Time,
    pub(super) last_sent: Time,
    last_heard: Time,
    idle_limit: Duration,
    first_byte_limit: Duration,
}

enum Phase {
    Connecting { then_send: bool },
    Reserved,
    AwaitingHead { continued: bool },
    Receiving(Download),
}

struct Download {
    pipe: PipeId,
    bytes: u64,
    full_since: Option<Time>,
    last_read: Option<Time>,
}

impl Exchange {
    /// When it times out, and by which timer. None runs while the caller is the slow side.
    pub(super) fn timer(&self) -> (Time, Timer) {
        let idle = (self.last_sent.max(self.last_heard) + self.idle_limit, Timer::Idle);
        let first_byte = (self.last_sent + self.first_byte_limit, Timer::FirstByte);
        match &self.phase {
            _ if self.upload.as_ref().is_some_and(|upload| upload.awaits_caller()) => {
                (Time::NEVER, Timer::Idle)
            }
            Phase::AwaitingHead { .. } if first_byte.0 < idle.0 => first_byte,
            Phase::AwaitingHead { .. } | Phase::Receiving(Download { full_since: None, .. }) => {
                idle
            }
            _ => (Time::NEVER, Timer::Idle),
        }
    }

    pub(super) fn permit_expiry(&self) -> Time {
        match self.phase {
            Phase::Receiving(Download { full_since: Some(_), last_read: Some(read), .. }) => {
                read + PAUSED_GRACE
            }
            Phase::Receiving(Download { full_since: Some(full), .. }) => full + UNREAD_GRACE,
            _ => Time::NEVER,
        }
    }

    pub(super) fn is_reserved(&self) -> bool {
        matches!(self.phase, Phase::Reserved)
    }

    /// Has a timeout that a cluster shortened name the cluster's setting.
    fn name_timer(&self, error: Error) -> Error {
        let options = self.request.options();
        let limit = match error.kind() {
            ErrorKind::Timeout(Timer::Dns | Timer::Connect) => options.timeouts.connect,
            ErrorKind::Timeout(Timer::FirstByte) => options.timeouts.first_byte,
            _ => None,
        };
        match limit.filter(|_| limit == options.patience) {
            Some(limit) => error
                .timed_out("on one server: attempt_timeout, or its share of the deadline,", limit),
            None => error,
        }
    }

    /// How far the request has got, as far as can be told from above.
    fn progress(&self) -> Progress {
        match self.phase {
            Phase::Connecting { .. } | Phase::Reserved => Progress::NotSent,
            Phase::AwaitingHead { .. } => Progress::MaybeProcessed,
            Phase::Receiving(_) => Progress::ResponseStarted,
        }
    }
}

impl Run<'_> {
    /// Sends a request from the last stage, on the reserved connection if there are network interceptors.
    pub(super) fn send(&mut self, from: u32, detached: bool, request: Request) -> u32 {
        if self.config.network_interceptors.is_empty() {
            let verdict = request.check();
            return self.open(from, detached, request, verdict, true);
        }
        let usage = |rule| Error::new(ErrorKind::Usage, rule);
        let verdict = match self.reservation_above(from).filter(|exchange| exchange.is_reserved()) {
            None => Err(usage("a network interceptor must proceed exactly once")),
            Some(reserved) if reserved.request.url().origin() != request.url().origin() => {
                Err(usage("a network interceptor must keep the scheme, host and port"))
            }
            Some(reserved) => request.check().map(|()| reserved.serial),
        };
        let Ok(serial) = verdict else {
            return self.open(from, detached, request, verdict.map(drop), true);
        };
        let exchange = self.exchange_mut(serial).expect("it was just found");
        (exchange.parent, exchange.request) = (Parent::Frame(from), request.clone());
        let order = self.order(serial, request);
        self.env.commands.push_back(Command::Send(order));
        self.begin_sending(serial);
        serial
    }

    pub(super) fn reserve(&mut self, from: u32, detached: bool, request: Request) {
        let verdict = request.check();
        self.open(from, detached, request, verdict, false);
    }

    fn open(
        &mut self,
        from: u32,
        detached: bool,
        request: Request,
        verdict: Result<(), Error>,
        send: bool,
    ) -> u32 {
        let serial = self.call.next_serial();
        match verdict {
            Ok(()) => {
                let order = self.order(serial, request.clone());
                self.env.commands.push_back(if send {
                    Command::Send(order)
                } else {
                    Command::Reserve(order)
                });
            }
            Err(error) => self.env.inputs.push_back((self.attempt(serial), Input::Refused(error))),
        }
        self.call.work.exchanges.push(Exchange {
            serial,
            parent: Parent::Frame(from),
            detached,
            reserved_by: (!send).then_some(from),
            request,
            phase: Phase::Connecting { then_send: send },
            connection: None,
            dialled: None,
            upload: None,
            upgraded: false,
            opened: self.env.now,
            since: self.env.now,
            last_sent: self.env.now,
            last_heard: self.env.now,
            idle_limit: Duration::MAX,
            first_byte_limit: Duration::MAX,
        });
        serial
    }

    fn order(&self, serial: u32, request: Request) -> Order {
        Order {
            id: self.attempt(serial),
            request,
            config: self.config.clone(),
            observed: self.call.observed,
        }
    }

    pub(super) fn handle_report(&mut self, serial: u32, report: Report) {
        let now = self.env.now;
        let Some(exchange) = self.exchange_mut(serial) else { return };
        match report {
            Report::Event(kind) => self.tell(serial, || *kind),
            Report::Connected(link) => self.handle_connected(serial, link),
            Report::Sent => exchange.last_sent = now,
            Report::SendingUnseen => exchange.last_sent = Time::NEVER,
            Report::Heard => exchange.last_heard = now,
            Report::Continue => {
                if let Phase::AwaitingHead { continued: continued @ false } = &mut exchange.phase {
                    *continued = true;
                    self.tell(serial, || EventKind::ResponseHeadersStart);
                }
            }
            Report::Head { response, complete } => self.handle_head(serial, response, complete),
            Report::Failed(error) => self.fail_exchange(serial, error),
            _ if !CARRIES_BODIES => {}
            Report::BodyWanted => self.handle_body_wanted(serial),
            Report::Data(data) => self.handle_data(serial, data),
            Report::End(trailers) => self.handle_end(serial, trailers),
        }
    }

    fn handle_connected(&mut self, serial: u32, link: Option<Link>) {
        let observed = self.call.observed;
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let Phase::Connecting { then_send } = exchange.phase else { return };
        let (parent, is_own_host) = (exchange.parent, !exchange.request.options().left_origin);
        let multiplexed =
            link.as_ref().is_none_or(|link| link.connection.version >= Version::HTTP_2);
        exchange.phase = Phase::Reserved;
        if let Some(Link { connection, dialled }) = link {
            let acquired = observed.then(|| EventKind::ConnectionAcquired {
                connection: connection.clone(),
                reused: dialled.is_none(),
            });
            (exchange.connection, exchange.dialled) = (Some(connection), dialled);
            if let Some(acquired) = acquired {
                self.tell(serial, || acquired);
            }
        }
        if is_own_host {
            self.note_multiplexed(multiplexed);
        }
        match parent {
            _ if then_send => self.begin_sending(serial),
            Parent::Frame(parent) => self.handle_input(parent, Input::Wake(Wake::Connected)),
            _ => {}
        }
    }

    fn begin_sending(&mut self, serial: u32) {
        let (now, client) = (self.env.now, &self.config.timeouts);
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let options = exchange.request.options();
        (exchange.idle_limit, exchange.first_byte_limit) = match options.long_poll {
            Some(hold) => (hold.saturating_add(hold / 2), Duration::MAX),
            None => {
                (options.timeouts.idle_limit(client), options.timeouts.first_byte_limit(client))
            }
        };
        (exchange.phase, exchange.since, exchange.last_sent) =
            (Phase::AwaitingHead { continued: false }, now, now);
        self.tell(serial, || EventKind::RequestHeadersStart);
        self.tell(serial, || EventKind::RequestHeadersEnd);
    }

    fn handle_head(&mut self, serial: u32, mut response: Response, complete: bool) {
        if response.status().as_u16() >= 400 {
            self.record(serial, Ok(response.status()));
        }
        let (now, queue, observed) = (self.env.now, self.call.queued_for, self.call.observed);
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let Phase::AwaitingHead { continued } = exchange.phase else { return };
        let reused = exchange.connection.is_some() && exchange.dialled.is_none();
        let dialled = exchange.dialled.take().map(|timings| *timings).unwrap_or_default();
        let timings = Timings { queue, first_byte: now - exchange.since, reused, ..dialled };
        let parent = std::mem::replace(&mut exchange.parent, Parent::Nobody);
        if complete && !observed {
            let exchange =
                self.remove_exchange(serial, Progress::ResponseStarted).expect("it was just found");
            response.came_on(exchange.connection, timings);
            return self.deliver(parent, serial, Ok(response.answering(exchange.request)));
        }

        response.came_on(exchange.connection.clone(), timings);
        let mut response = response.answering(exchange.request.clone());
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            // The connection is the caller's now, for as long and as quietly as it likes.
            (exchange.upgraded, exchange.idle_limit) = (true, Duration::MAX);
            self.call.deadline = Time::NEVER;
            self.give_back_ticket();
        }
        let body = std::mem::take(response.body_mut());
        if !continued {
            self.tell(serial, || EventKind::ResponseHeadersStart);
        }
        self.tell(serial, || EventKind::ResponseHeadersEnd(response.snapshot()));
        match body.as_bytes() {
            // Listeners hear of a body that came with its head as of any other.
            Some(data) if CARRIES_BODIES && (!complete || !data.is_empty()) => {
                *response.body_mut() = self.begin_receiving(serial);
                self.deliver(parent, serial, Ok(response));
                self.handle_data(serial, data.clone());
                if complete {
                    self.handle_end(serial, None);
                }
            }
            _ => {
                self.tell_body_end(serial, 0);
                let exchange = self
                    .remove_exchange(serial, Progress::ResponseStarted)
                    .expect("it was just found");
                self.deliver(parent, serial, Ok(response.with_body(body)));
                self.tell_released(&exchange);
            }
        }
    }

    fn begin_receiving(&mut self, serial: u32) -> Body {
        let (now, reader) =
            (self.env.now, self.env.pipes.open(Party::Attempt(self.attempt(serial))));
        let exchange = self.exchange_mut(serial).expect("its head has just come");
        exchange.phase = Phase::Receiving(Download {
            pipe: reader.id(),
            bytes: 0,
            full_since: None,
            last_read: None,
        });
        (exchange.since, exchange.last_sent, exchange.last_heard) = (now, now, now);
        let options = exchange.request.options();
        if options.open_ended {
            exchange.idle_limit = options.timeouts.idle.unwrap_or(Duration::MAX);
        }
        Body::from_pipe(reader)
    }

    fn handle_data(&mut self, serial: u32, data: Bytes) {
        let exchange =
            self.call.work.exchanges.iter_mut().find(|exchange| exchange.serial == serial);
        let Some(Exchange { phase: Phase::Receiving(download), last_heard, .. }) = exchange else {
            return;
        };
        let is_first = download.bytes == 0 && !data.is_empty();
        download.bytes += data.len() as u64;
        *last_heard = self.env.now;
        if self.env.write_pipe(download.pipe, Ok(Part::Data(data))) == Room::Full {
            download.full_since.get_or_insert(self.env.now);
        }
        if is_first {
            self.tell(serial, || EventKind::ResponseBodyStart);
        }
    }

    pub(super) fn handle_taken(&mut self, serial: u32, bytes: usize) {
        let exchange =
            self.call.work.exchanges.iter_mut().find(|exchange| exchange.serial == serial);
        let Some(Exchange { phase: Phase::Receiving(download), last_heard, .. }) = exchange else {
            return;
        };
        download.last_read = Some(self.env.now);
        if self.env.pipes.room(download.pipe) != Room::Full && download.full_since.take().is_some()
        {
            *last_heard = self.env.now;
        }
        self.env.commands.push_back(Command::Release { id: self.attempt(serial), bytes });
    }

    fn handle_end(&mut self, serial: u32, trailers: Option<Box<HeaderMap>>) {
        let Some(&mut Exchange {
            phase: Phase::Receiving(Download { pipe, bytes, .. }),
            since,
            ..
        }) = self.exchange_mut(serial)
        else {
            return;
        };
        self.tell_body_end(serial, bytes);
        self.env.write_pipe(pipe, Ok(Part::End(End { trailers, took: self.env.now - since })));
        let exchange =
            self.remove_exchange(serial, Progress::ResponseStarted).expect("it was just found");
        // A stage that is reading the body away decides what follows before the connection is released.
        if let Some(reader) =
            self.env.pipes.last_reader(pipe).filter(|reader| reader.call == self.id)
        {
            self.handle_input(reader.serial, Input::Readable);
        }
        self.tell_released(&exchange);
    }

    /// The response body was dropped before its end.
    pub(super) fn handle_dropped(&mut self, serial: u32) {
        let Some(&mut Exchange { phase: Phase::Receiving(Download { bytes, .. }), .. }) =
            self.exchange_mut(serial)
        else {
            return;
        };
        self.tell_body_end(serial, bytes);
        self.env.commands.push_back(Command::Cancel { id: self.attempt(serial), drain: true });
        let exchange =
            self.remove_exchange(serial, Progress::ResponseStarted).expect("it was just found");
        self.tell_released(&exchange);
    }

    pub(super) fn expire_exchanges(&mut self) {
        while let Some(exchange) =
            self.call.work.exchanges.iter().find(|exchange| exchange.timer().0 <= self.env.now)
        {
            let (timer, limit) = match exchange.timer().1 {
                Timer::FirstByte => (Timer::FirstByte, exchange.first_byte_limit),
                _ if exchange.request.options().long_poll.is_some() => {
                    (Timer::LongPoll, exchange.idle_limit)
                }
                idle => (idle, exchange.idle_limit),
            };
            self.abort_exchange(exchange.serial, Error::timeout(timer, limit));
        }
    }

    /// Stops an exchange that its parent no longer wants.
    pub(super) fn abandon_exchange(&mut self, serial: u32, why: Error) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        exchange.parent = Parent::Nobody;
        self.abort_exchange(serial, why);
    }

    /// Stops an exchange that the transport still carries, and fails it.
    pub(super) fn abort_exchange(&mut self, serial: u32, error: Error) {
        let Some(progress) = self.exchange_mut(serial).map(|exchange| exchange.progress()) else {
            return;
        };
        self.env.commands.push_back(Command::Cancel { id: self.attempt(serial), drain: false });
        self.fail_exchange(serial, error.reached(progress));
    }

    pub(super) fn fail_exchange(&mut self, serial: u32, error: Error) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let (was_uploading, was_sent) =
            (exchange.upload.is_some(), exchange.progress() > Progress::NotSent);
        let error = exchange.name_timer(error).at(exchange.request.url());
        if exchange.progress() < Progress::ResponseStarted {
            self.record(serial, Err(error.clone()));
        }
        if was_uploading {
            self.tell(serial, || EventKind::RequestFailed(error.clone()));
        }
        if was_sent {
            self.tell(serial, || EventKind::ResponseFailed(error.clone()));
        }
        let exchange = self.remove_exchange(serial, error.progress()).expect("it was just found");
        if CARRIES_BODIES && let Phase::Receiving(Download { pipe, .. }) = exchange.phase {
            self.blame_member(&exchange, &error);
            self.call.cut_body = Some((pipe, error.clone()));
            self.env.write_pipe(pipe, Err(error));
        } else {
            self.deliver(exchange.parent, serial, Err(error));
        }
        self.tell_released(&exchange);
    }

    /// A body fails after the retry stage has gone, so the cluster hears of it from here.
    fn blame_member(&self, exchange: &Exchange, error: &Error) {
        let (now, options) = (self.env.now, exchange.request.options());
        let has_stalled = error.is_timeout()
            && exchange.timer().0 != Time::NEVER
            && exchange.last_heard + STALL <= now;
        if let (Some(cluster), Some(member)) = (&self.config.cluster, options.member)
            && (has_stalled || blames_server(error))
            && !(options.is_held() || error.is_blameless())
        {
            cluster.roster().record_cut(now, member, exchange.opened);
        }
    }

    fn record(&mut self, serial: u32, outcome: Result<StatusCode, Error>) {
        let (now, submitted) = (self.env.now, self.call.submitted);
        let has_room = self.call.attempts.len() < MAX_RECORDED;
        if let Some(exchange) = self.exchange_mut(serial).filter(|it| has_room && !it.detached) {
            let (url, opened) = (exchange.request.url().clone(), exchange.opened);
            let (started, took) = (opened - submitted, now - opened);
            self.call.attempts.push(Attempt { url, outcome, started, took });
        }
    }

    fn remove_exchange(&mut self, serial: u32, progress: Progress) -> Option<Exchange> {
        self.call.progress = self.call.progress.max(progress);
        let index =
            self.call.work.exchanges.iter().position(|exchange| exchange.serial == serial)?;
        Some(self.call.work.exchanges.swap_remove(index))
    }

    /// The exchange whose connection was reserved by this frame or one above it.
    pub(super) fn reservation_above(&self, serial: u32) -> Option<&Exchange> {
        let above = |&serial: &u32| match self.frame(serial)?.parent {
            Parent::Frame(parent) => Some(parent),
            _ => None,
        };
        let reserved_by = |frame| {
            self.call.work.exchanges.iter().find(|exchange| exchange.reserved_by == Some(frame))
        };
        std::iter::successors(Some(serial), above).find_map(reserved_by)
    }

    pub(super) fn exchange_mut(&mut self, serial: u32) -> Option<&mut Exchange> {
        self.call.work.exchanges.iter_mut().find(|exchange| exchange.serial == serial)
    }

    /// Tells the listeners, if there are any, of something that concerns one exchange.
    #[inline]
    pub(super) fn tell(&mut self, serial: u32, kind: impl FnOnce() -> EventKind) {
        if self.call.observed
            && let Some(request) =
                self.exchange_mut(serial).map(|exchange| exchange.request.clone())
        {
            self.push_notice(Some(self.attempt(serial)), request, kind());
        }
    }

    fn tell_body_end(&mut self, serial: u32, bytes: u64) {
        if bytes == 0 {
            self.tell(serial, || EventKind::ResponseBodyStart);
        }
        self.tell(serial, || EventKind::ResponseBodyEnd { bytes });
    }

    fn tell_released(&mut self, exchange: &Exchange) {
        if self.call.observed && exchange.connection.is_some() {
            self.push_notice(
                Some(self.attempt(exchange.serial)),
                exchange.request.clone(),
                EventKind::ConnectionReleased,
            );
        }
    }
}
