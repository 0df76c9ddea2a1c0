//! What is said on a new socket before HTTP. Each step is left out where the route does not need it:
//!
//! ```text
//! TLS with the proxy → the tunnel → TLS with the origin → open
//! ```

use std::time::Duration;

use bytes::Bytes;
use http::Version;

use super::{Dial, Step};
use crate::listener::EventKind;
use crate::message::Connection;
use crate::util::Key;
use crate::wire::channel::Channel;
use crate::wire::proxy::Tunnel;
use crate::wire::session::Session;
use crate::wire::tls::{self, Tls};
use crate::wire::{Wire, http1, http2};
use crate::{Error, ErrorKind, Time};

pub(super) enum Handshake {
    ProxyTls,
    Tunnel(Tunnel),
    OriginTls,
    Done(Option<tls::Handshake>),
}

/// What a handshake may touch.
struct Line<'a> {
    now: Time,
    wall_time: Duration,
    channel: &'a mut Channel,
    reports: &'a mut crate::wire::Reports,
}

impl Handshake {
    /// What to say if the connection ends now.
    pub(super) fn interruption(&self) -> &'static str {
        match self {
            Self::ProxyTls => "the connection ended during the TLS handshake with the proxy",
            Self::Tunnel(_) => "the proxy closed the connection before the tunnel was open",
            Self::OriginTls | Self::Done(_) => "the connection ended during the TLS handshake",
        }
    }
}

impl Wire {
    pub(super) fn begin_handshakes(&mut self, now: Time, key: Key, socket: Key) {
        self.shake(now, key, socket, Dial::secure_proxy);
    }

    /// Takes from `input` what belongs to the handshakes.
    pub(in crate::wire) fn continue_handshakes(
        &mut self,
        now: Time,
        key: Key,
        socket: Key,
        input: &mut Bytes,
    ) {
        if let Step::Shaking(handshake) = &mut self.dials[key].step {
            let handshake = std::mem::replace(handshake, Handshake::OriginTls);
            self.shake(now, key, socket, |dial, line| dial.advance(handshake, input, line));
        }
    }

    fn shake(
        &mut self,
        now: Time,
        key: Key,
        socket: Key,
        step: impl FnOnce(&mut Dial, &mut Line<'_>) -> Result<Handshake, Error>,
    ) {
        let (dial, channel) = (&mut self.dials[key], &mut self.sockets[socket].channel);
        match step(
            dial,
            &mut Line { now, wall_time: self.wall.at(now), channel, reports: &mut self.reports },
        ) {
            Ok(Handshake::Done(handshake)) => self.finish_dial(now, key, socket, handshake),
            Ok(handshake) => {
                dial.step = Step::Shaking(handshake);
                self.ask_to_write(socket);
            }
            Err(error) => self.lose_route(now, key, socket, error),
        }
    }

    fn finish_dial(&mut self, now: Time, key: Key, socket: Key, handshake: Option<tls::Handshake>) {
        let dial = self.remove_dial(key);
        let (address, home) = (dial.racers[0].1, self.pool.hold(dial.endpoint));
        let is_http2 = match &handshake {
            Some(handshake) => handshake.is_http2,
            None => home.settings.has_prior_knowledge() && !dial.route.http1_only,
        };
        let (version, session): (_, Box<dyn Session>) = if is_http2 {
            let channel = &mut self.sockets[socket].channel;
            (
                Version::HTTP_2,
                Box::new(http2::Connection::new(now, &dial.order, home.capacity, channel)),
            )
        } else {
            home.capacity = 1;
            let forwarder = dial.route.is_forwarded.then(|| dial.route.proxy.clone());
            (Version::HTTP_11, Box::new(http1::Connection::new(forwarder)))
        };
        dial.tell(&mut self.reports, || EventKind::ConnectEnd { address, version });
        self.routes.record_success(address);
        let (secure, proxy) = (handshake.is_some(), dial.route.proxy.clone());
        let info = Connection { id: socket.bits(), address, version, secure, handshake, proxy };
        self.open_connection(now, socket, dial.endpoint, info, session);
        let timings = Box::new(dial.timings);
        self.hand_over(now, dial, socket, Some(timings));
    }
}

impl Dial {
    fn advance(
        &mut self,
        mut handshake: Handshake,
        input: &mut Bytes,
        line: &mut Line<'_>,
    ) -> Result<Handshake, Error> {
        match &mut handshake {
            Handshake::ProxyTls if !line.channel.is_handshaking() => {
                self.check_peer(self.first_hop().0, line)?;
                self.open_tunnel(line)
            }
            Handshake::Tunnel(tunnel) => {
                if !tunnel.handle_data(input, line.channel.outbox.tail())? {
                    return Ok(handshake);
                } else if !input.is_empty() && self.order.request.url().is_secure() {
                    return Err(Error::new(
                        ErrorKind::Proxy,
                        "the proxy sent data ahead of the TLS handshake",
                    ));
                }
                self.secure_origin(line)
            }
            Handshake::OriginTls if !line.channel.is_handshaking() => {
                let details = self.check_peer(self.server_name(), line)?;
                self.timings.tls = Some(line.now - self.since);
                self.tell(line.reports, || EventKind::SecureConnectEnd);
                Ok(Handshake::Done(Some(details)))
            }
            _ => Ok(handshake),
        }
    }

    fn secure_proxy(&mut self, line: &mut Line<'_>) -> Result<Handshake, Error> {
        if !self.route.proxy.is_secure() {
            return self.open_tunnel(line);
        }
        self.begin_tls(self.first_hop().0, false, line).map(|()| Handshake::ProxyTls)
    }

    fn open_tunnel(&mut self, line: &mut Line<'_>) -> Result<Handshake, Error> {
        let out = line.channel.outbox.tail();
        match self.route.proxy.open_tunnel(&self.order, self.destination, out)? {
            Some(tunnel) => Ok(Handshake::Tunnel(tunnel)),
            None => self.secure_origin(line),
        }
    }

    fn secure_origin(&mut self, line: &mut Line<'_>) -> Result<Handshake, Error> {
        (self.timings.connect, self.since) = (Some(line.now - self.since), line.now);
        if !self.order.request.url().is_secure() {
            return Ok(Handshake::Done(None));
        }
        self.tell(line.reports, || EventKind::SecureConnectStart);
        self.begin_tls(self.server_name(), !self.route.http1_only, line)
            .map(|()| Handshake::OriginTls)
    }

    fn server_name(&self) -> &str {
        self.route.server_name.as_deref().unwrap_or(self.order.request.url().host())
    }

    fn begin_tls(&self, host: &str, offers_http2: bool, line: &mut Line<'_>) -> Result<(), Error> {
        let tls = Tls::begin(self.order.config.wire.tls()?, host, offers_http2, line.wall_time)?;
        line.channel.secure(tls);
        Ok(())
    }

    fn check_peer(&self, host: &str, line: &Line<'_>) -> Result<tls::Handshake, Error> {
        let details = line.channel.handshake().expect("a TLS handshake has just ended");
        self.order.config.wire.check_pins(host, &details, line.wall_time).map(|()| details)
    }
}
