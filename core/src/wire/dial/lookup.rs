//! Finds the addresses to dial. The dials to one endpoint share a lookup.

use std::io;
use std::net::{IpAddr, Ipv4Addr};

use super::{Dial, Step};
use crate::listener::EventKind;
use crate::util::Key;
use crate::wire::{Action, LookupId, Wire};
use crate::{Error, ErrorKind, Time};

/// The dials that wait for one answer. Those that have given up are still listed, but not counted.
pub(crate) struct Lookup {
    host: String,
    dials: Vec<Key>,
    waiting: usize,
}

impl Dial {
    pub(super) fn needs_destination(&self) -> bool {
        self.route.proxy.wants_addresses() && self.destination.is_none()
    }

    /// The host and port whose addresses are needed next.
    fn sought(&self) -> (&str, u16) {
        let url = self.order.request.url();
        if self.needs_destination() { (url.host(), url.port()) } else { self.first_hop() }
    }
}

impl Wire {
    pub(super) fn find_addresses(&mut self, now: Time, key: Key) {
        let dial = &self.dials[key];
        let ((host, port), settings) = (dial.sought(), &dial.order.config.wire);
        if settings.unix_socket.is_some() {
            return self.begin_race(now, key, &[Ipv4Addr::UNSPECIFIED.into()], 0);
        }
        match (settings.override_for(host, port).map(<[_]>::to_vec), host.parse()) {
            (Some(addresses), _) => self.use_addresses(now, key, &addresses),
            (None, Ok(literal)) => self.use_addresses(now, key, &[literal]),
            (None, Err(_)) => self.join_lookup(now, key),
        }
    }

    pub(in crate::wire) fn finish_lookup(
        &mut self,
        now: Time,
        lookup: Key,
        answer: io::Result<Vec<IpAddr>>,
    ) {
        let Some(Lookup { host, dials, .. }) = self.lookups.remove(lookup) else { return };
        let answer = match answer {
            Ok(addresses) if addresses.is_empty() => Err(io::Error::other("it has no address")),
            answer => answer,
        };
        let answer = answer.map_err(|error| {
            let unresolved = "the host's name cannot be resolved";
            let dial = dials
                .iter()
                .find_map(|&key| self.dials.get(key))
                .filter(|dial| !dial.needs_destination());
            let message = dial.map_or(unresolved.into(), |dial| {
                dial.describe(unresolved, "cannot resolve the name of")
            });
            Error::new(ErrorKind::Dns, message).caused_by(error)
        });
        for key in dials {
            match (self.dials.get_mut(key), &answer) {
                (Some(dial), Ok(addresses)) => {
                    dial.tell(&mut self.reports, || EventKind::DnsEnd {
                        host: host.clone(),
                        addresses: addresses.clone(),
                    });
                    dial.timings.dns = Some(now - dial.since);
                    self.use_addresses(now, key, addresses);
                }
                (Some(dial), Err(error)) => {
                    let error = dial.attribute(error.clone());
                    self.fail_dial(key, &error);
                }
                (None, _) => {}
            }
        }
    }

    pub(super) fn leave_lookup(&mut self, key: Key) {
        if let Some(Lookup { waiting, .. }) = self.lookups.get_mut(key) {
            *waiting -= 1;
            if *waiting == 0 {
                self.lookups.remove(key);
            }
        }
    }

    fn join_lookup(&mut self, now: Time, key: Key) {
        let dial = &mut self.dials[key];
        let host = dial.sought().0;
        dial.tell(&mut self.reports, || EventKind::DnsStart { host: host.into() });
        let endpoint = self.pool.endpoint(dial.endpoint);
        let running = endpoint
            .lookup
            .filter(|&lookup| self.lookups.get(lookup).is_some_and(|lookup| lookup.host == host));
        let lookup = running.unwrap_or_else(|| {
            let lookup =
                self.lookups.insert(Lookup { host: host.into(), dials: Vec::new(), waiting: 0 });
            let resolver = endpoint.settings.resolver.clone();
            self.actions.push_back(Action::Resolve {
                lookup: LookupId(lookup),
                host: host.into(),
                resolver,
            });
            lookup
        });
        (endpoint.lookup, dial.step) = (Some(lookup), Step::Resolving { lookup });
        self.lookups[lookup].dials.push(key);
        self.lookups[lookup].waiting += 1;
        self.advance_dial(now, key);
    }

    /// `addresses` is not empty.
    fn use_addresses(&mut self, now: Time, key: Key, addresses: &[IpAddr]) {
        let dial = &mut self.dials[key];
        if dial.needs_destination() {
            // The proxy tries only one address, and far more proxies have IPv4 than IPv6.
            dial.destination = addresses.iter().copied().min_by_key(IpAddr::is_ipv6);
            return self.find_addresses(now, key);
        }
        let (request, endpoint, port) =
            (dial.order.request.clone(), dial.endpoint, dial.first_hop().1);
        let is_replayable =
            dial.waiters.iter().all(|waiter| waiter.order.request.body().is_replayable());
        let places = addresses
            .iter()
            .filter(|_| is_replayable && !request.options().fresh_connection)
            .map(|&ip| (ip, port).into());
        match self.coalesce(now, endpoint, request.url().host(), places) {
            Some(socket) => {
                let dial = self.remove_dial(key);
                self.hand_over(now, dial, socket, None);
            }
            None => self.begin_race(now, key, addresses, port),
        }
    }
}
