//! The order in which a host's addresses are tried, and the memory of those that failed.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use crate::Time;
use crate::util::{Map, seeded_map};

/// How long an address that failed is tried last.
const MEMORY: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 4096;
/// More addresses than this could not be tried within any connect timeout.
const MAX_ADDRESSES: usize = 64;

pub(super) struct Routes {
    failed_at: Map<SocketAddr, Time>,
}

impl Routes {
    pub(super) fn new(seed: u64) -> Self {
        Self { failed_at: seeded_map(seed) }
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
