//! Opens an exchange, and follows it until its request is on its way.

use std::time::Duration;

use http::Version;

use super::{Exchange, Phase};
use crate::engine::call::Run;
use crate::engine::frames::{Input, Parent};
use crate::exchange::{Command, Link, Order};
use crate::listener::EventKind;
use crate::pipeline::Wake;
use crate::{Error, ErrorKind, Request};

impl Run<'_> {
    /// Sends a request from the last stage, on the reserved connection if there are network interceptors.
    pub(in crate::engine) fn send(&mut self, from: u32, detached: bool, request: Request) -> u32 {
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

    pub(in crate::engine) fn reserve(&mut self, from: u32, detached: bool, request: Request) {
        let verdict = request.check();
        self.open(from, detached, request, verdict, false);
    }

    /// The exchange whose connection was reserved by this frame or one above it.
    pub(in crate::engine) fn reservation_above(&self, serial: u32) -> Option<&Exchange> {
        let above = |&serial: &u32| match self.frame(serial)?.parent {
            Parent::Frame(parent) => Some(parent),
            _ => None,
        };
        let reserved_by = |frame| {
            self.call.work.exchanges.iter().find(|exchange| exchange.reserved_by == Some(frame))
        };
        std::iter::successors(Some(serial), above).find_map(reserved_by)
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

    pub(super) fn handle_connected(&mut self, serial: u32, link: Option<Link>) {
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
}
