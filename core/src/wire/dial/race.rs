//! Races a host's addresses (RFC 8305).
//!
//! A new address is dialled every 250 ms, or at once when one fails. The first to connect shakes hands
//! alone; if that fails or takes half of the time that is left, the race resumes among the rest.

use std::net::IpAddr;
use std::time::Duration;

use super::Step;
use crate::listener::EventKind;
use crate::util::Key;
use crate::wire::channel::{Channel, Ending};
use crate::wire::routes::STAGGER;
use crate::wire::{Action, Role, Socket, SocketId, Wire};
use crate::{Error, ErrorKind, Time};

/// No handshake is given up sooner than this for another address.
const SHORTEST_HANDSHAKE: Duration = Duration::from_secs(1);

impl Wire {
    pub(super) fn begin_race(&mut self, now: Time, key: Key, addresses: &[IpAddr], port: u16) {
        let dial = &mut self.dials[key];
        dial.untried = self.routes.plan(now, addresses, port);
        if let (Some(local), None) =
            (dial.order.config.wire.local_address, &dial.order.config.wire.unix_socket)
        {
            dial.untried.retain(|address| address.is_ipv4() == local.is_ipv4());
        }
        (dial.step, dial.since) = (Step::Racing { next_at: now }, now);
        self.advance_dial(now, key);
    }

    /// Dials the next address if its time has come, and sets the dial's timer.
    pub(super) fn run_race(&mut self, now: Time, key: Key) {
        let dial = &mut self.dials[key];
        if let Step::Racing { mut next_at } = dial.step {
            if let Some(address) = dial.untried.pop_front_if(|_| next_at <= now) {
                let socket = self
                    .sockets
                    .insert(Socket { channel: Channel::default(), role: Role::Dialling(key) });
                dial.racers.push((socket, address));
                next_at = now + STAGGER;
                dial.step = Step::Racing { next_at };
                dial.tell(&mut self.reports, || EventKind::ConnectStart { address });
                let (socket, settings) = (SocketId(socket), &dial.order.config.wire);
                self.actions.push_back(match settings.unix_socket.clone() {
                    Some(path) => Action::ConnectUnix { socket, path },
                    None => Action::Connect { socket, address, local: settings.local_address },
                });
            }
            if dial.racers.is_empty() {
                let unfit = || {
                    Error::new(
                        ErrorKind::Connect,
                        "the host has no address of local_address's family",
                    )
                };
                let error = dial.first_error.take().unwrap_or_else(unfit);
                return self.fail_dial(key, &error);
            } else if !dial.untried.is_empty() {
                dial.wake_at = dial.wake_at.min(next_at);
            }
        } else if let (Step::Shaking(_), false) = (&dial.step, dial.is_beyond_proxy()) {
            if dial.stalls_at <= now {
                let (socket, _) = dial.racers[0];
                let error =
                    Error::new(ErrorKind::Connect, "the server does not answer the handshake");
                return self.lose_route(now, key, socket, error);
            }
            dial.wake_at = dial.wake_at.min(dial.stalls_at);
        }
        self.dial_timers.set(key.index(), dial.wake_at);
    }

    pub(in crate::wire) fn win_race(&mut self, now: Time, key: Key, winner: Key) {
        let dial = &mut self.dials[key];
        let place = dial.racers.iter().position(|&(socket, _)| socket == winner);
        let (Some(place), Step::Racing { .. }) = (place, &dial.step) else { return };
        let racer = dial.racers.remove(place);
        let losers = std::mem::replace(&mut dial.racers, vec![racer]);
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
        let dial = &mut self.dials[key];
        let patience = ((dial.expires - now) / 2).max(SHORTEST_HANDSHAKE);
        dial.stalls_at = if dial.untried.is_empty() { Time::NEVER } else { now + patience };
        dial.wake_at = dial.wake_at.min(dial.stalls_at);
        self.dial_timers.set(key.index(), dial.wake_at);
        self.begin_handshakes(now, key, winner);
    }

    pub(in crate::wire) fn handle_dial_ending(
        &mut self,
        now: Time,
        key: Key,
        loser: Key,
        ending: &Ending,
    ) {
        let dial = &self.dials[key];
        let message = match &dial.step {
            Step::Shaking(handshake) => handshake.interruption().into(),
            _ => dial.describe("cannot connect", "cannot connect to"),
        };
        self.lose_route(now, key, loser, ending.error(ErrorKind::Connect, message));
    }

    pub(super) fn lose_route(&mut self, now: Time, key: Key, loser: Key, error: Error) {
        self.close_socket(loser);
        let dial = &mut self.dials[key];
        let Some(place) = dial.racers.iter().position(|&(socket, _)| socket == loser) else {
            return;
        };
        let (_, address) = dial.racers.remove(place);
        dial.tell(&mut self.reports, || EventKind::ConnectFailed { address, error: error.clone() });
        // The proxy has given its answer, and would give the same at its other addresses.
        if dial.is_beyond_proxy() {
            let error = error.beyond_proxy();
            return self.fail_dial(key, &error);
        }
        self.routes.record_failure(now, address);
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
}
