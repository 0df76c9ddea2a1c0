//! A snapshot of all that a client is doing.

use std::fmt;

use okwire_core::workers::PoolStats;

use crate::driver::{Lane, Mode};
use crate::{Client, Cluster, Counts, Limits, ServerHealth};

/// What [`Client::stats`] found. Its `Display` is a line for each part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// The dispatcher's calls.
    pub calls: Counts,
    /// The dispatcher's limits.
    pub limits: Limits,
    /// The connection pool. A browser keeps its own to itself.
    pub connections: Option<ConnectionCounts>,
    /// The cache's counters, if the client has one.
    #[cfg(feature = "cache")]
    pub cache: Option<crate::cache::CacheStats>,
    /// Each server of its list.
    pub servers: Vec<ServerHealth>,
    /// The worker pool of each lane. Clients that share a pool see each other's work in it.
    pub workers: Vec<(Lane, PoolStats)>,
}

/// How many connections a pool has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConnectionCounts {
    /// All of them, including those that are being made.
    pub open: usize,
    /// Those that carry no exchange.
    pub idle: usize,
}

impl<M: Mode> Client<M> {
    /// The state of the dispatcher, connections, cache, servers and workers. It does no I/O, and
    /// each part is of one instant.
    pub fn stats(&self) -> Stats {
        let (hub, platform) = (self.hub(), self.hub().platform());
        let (calls, limits) = hub.peek(|state| (state.engine.counts(), state.engine.limits()));
        let pool_of = |lane| Some((lane, platform.executor().stats(lane)?));
        let lanes = [Lane::Io, Lane::User, Lane::Callback, Lane::Task];
        Stats {
            calls,
            limits,
            connections: platform.connections(hub),
            #[cfg(feature = "cache")]
            cache: self.cache().map(|cache| cache.stats()),
            servers: self.cluster().map(Cluster::health).unwrap_or_default(),
            workers: lanes.into_iter().filter_map(pool_of).collect(),
        }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Counts { running, queued }, most) = (self.calls, self.limits.max_requests);
        write!(f, "calls: {running} of {most} running, {queued} queued")?;
        if let Some(ConnectionCounts { open, idle }) = self.connections {
            write!(f, "\nconnections: {open} open, {idle} idle")?;
        }
        #[cfg(feature = "cache")]
        if let Some(crate::cache::CacheStats { requests, hits, network, .. }) = self.cache {
            write!(f, "\ncache: {requests} requests, {hits} hits, {network} to the network")?;
        }
        for ServerHealth { url, state, latency, in_flight, answered, failed, .. } in &self.servers {
            write!(f, "\nserver {}: {}", url.redacted(), state.as_str())?;
            latency.iter().try_for_each(|latency| write!(f, ", {latency:.1?}"))?;
            write!(f, ", {in_flight} in flight, {answered} answered, {failed} failed")?;
        }
        for (lane, pool) in self.workers.iter().filter(|(_, pool)| *pool != PoolStats::default()) {
            let PoolStats { threads, active, queued, completed, rejected, .. } = pool;
            write!(f, "\n{lane:?} workers: {active} of {threads} busy, {queued} queued")?;
            write!(f, ", {completed} completed, {rejected} rejected")?;
        }
        Ok(())
    }
}
