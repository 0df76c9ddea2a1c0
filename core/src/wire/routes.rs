//! The way to an origin, the order in which its addresses are tried, and the memory of what failed.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::{Protocols, Proxy};
use crate::Time;
use crate::exchange::Order;
use crate::util::{Map, seeded_map};

/// An address that has not answered in this long has a rival dialled beside it (RFC 8305 §5).
pub(super) const STAGGER: Duration = Duration::from_millis(250);
/// How long an address that failed is tried last.
pub(super) const MEMORY: Duration = Duration::from_secs(60);
/// How long a server that has demanded HTTP/1.1 is offered nothing else.
const HTTP1_MEMORY: Duration = Duration::from_secs(3600);
const MAX_REMEMBERED: usize = 4096;
/// More addresses than this could not be tried within any connect timeout.
const MAX_ADDRESSES: usize = 64;

/// What a request asks of its connection, beside its origin and its client's settings.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Route {
    pub(super) proxy: Proxy,
    /// The proxy is sent the request itself, and not asked for a tunnel.
    pub(super) is_forwarded: bool,
    pub(super) http1_only: bool,
    pub(super) server_name: Option<Arc<str>>,
}

pub(super) struct Routes {
    failed_at: Map<SocketAddr, Time>,
    http1_until: Map<Box<str>, Time>,
}

impl Routes {
    pub(super) fn new(seed: u64) -> Self {
        Self { failed_at: seeded_map(seed), http1_until: seeded_map(seed) }
    }

    pub(super) fn choose(&self, now: Time, Order { request, config, .. }: &Order) -> Route {
        let (options, settings) = (request.options(), &*config.wire);
        let proxy = if settings.uses_proxies() { options.proxy.clone() } else { Proxy::DIRECT };
        let demands_http1 =
            || self.http1_until.get(request.url().origin()).is_some_and(|&until| now < until);
        let is_forwarded = proxy.forwards(request, settings);
        Route {
            proxy,
            is_forwarded,
            http1_only: settings.protocols == Protocols::Http1Only
                || options.upgrade.is_some()
                || demands_http1(),
            server_name: options.server_name.clone(),
        }
    }

    pub(super) fn require_http1(&mut self, now: Time, origin: &str) {
        if self.http1_until.len() >= MAX_REMEMBERED {
            self.http1_until.clear();
        }
        self.http1_until.insert(origin.into(), now + HTTP1_MEMORY);
    }

    pub(super) fn forget_failures(&mut self) {
        self.failed_at.clear();
    }

    /// RFC 8305 §4: the families take turns, IPv6 first. Addresses that failed lately go last, the
    /// latest failure at the very end.
    pub(super) fn plan(&self, now: Time, addresses: &[IpAddr], port: u16) -> VecDeque<SocketAddr> {
        let mut seen = [0, 0];
        let mut ranked: Vec<(Option<Time>, u32, bool, SocketAddr)> = Vec::new();
        for address in addresses.iter().take(MAX_ADDRESSES).map(|&ip| SocketAddr::new(ip, port)) {
            if ranked.iter().all(|&(.., other)| other != address) {
                let failed = self.failed_at.get(&address).copied().filter(|&at| now < at + MEMORY);
                let turn = &mut seen[usize::from(address.is_ipv4())];
                *turn += 1;
                ranked.push((failed, *turn, address.is_ipv4(), address));
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., address)| address).collect()
    }

    pub(super) fn record_failure(&mut self, now: Time, address: SocketAddr) {
        if self.failed_at.len() >= MAX_REMEMBERED {
            self.failed_at.clear();
        }
        self.failed_at.insert(address, now);
    }

    pub(super) fn record_success(&mut self, address: SocketAddr) {
        self.failed_at.remove(&address);
    }
}
