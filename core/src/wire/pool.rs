//! Keeps connections by endpoint, says which could take a call, and which idle one to evict.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use super::WireSettings;
use super::http2::USUAL_STREAM_LIMIT;
use super::routes::Route;
use crate::util::{Arena, Key, Map, seeded_map};
use crate::{Time, Url};

pub(super) struct Pool {
    endpoints: Arena<Endpoint>,
    by_origin: Map<Box<str>, Vec<Key>>,
    /// The connections that other hosts at the same address may use.
    by_address: Map<SocketAddr, Vec<Key>>,
    idle_count: usize,
    /// The limit on idle connections, unless a client sets its own.
    max_idle: usize,
}

/// An origin as reached by one route under one set of settings. Its connections can stand in for
/// each other.
pub(super) struct Endpoint {
    pub(super) origin: Box<str>,
    pub(super) settings: Arc<WireSettings>,
    pub(super) route: Route,
    /// Sockets and since when they are idle, oldest first.
    idle: VecDeque<(Time, Key)>,
    /// Its HTTP/2 connections, busy or idle, oldest first.
    pub(super) shared: Vec<Key>,
    /// How many calls a new connection is expected to take at once, and so may wait for one dial.
    pub(super) capacity: usize,
    /// Its dials and connections. It is forgotten with the last.
    users: usize,
    /// The dial that a new call joins, and the lookup that a new dial joins.
    pub(super) dial: Option<Key>,
    pub(super) lookup: Option<Key>,
}

impl Endpoint {
    /// Whether it may share connections with other hosts. Only names that we resolve and verify do.
    pub(super) fn may_coalesce(&self) -> bool {
        self.origin.starts_with("https")
            && self.route == Route::default()
            && self.settings.custom_tls.is_none()
            && self.settings.unix_socket.is_none()
    }
}

impl Pool {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            endpoints: Arena::default(),
            by_origin: seeded_map(seed),
            by_address: seeded_map(seed),
            idle_count: 0,
            max_idle: 512,
        }
    }

    pub(super) fn set_socket_limit(&mut self, limit: usize) {
        self.max_idle = (limit / 2).min(4096);
    }

    /// Makes room for this many, so that a steady load never redials.
    pub(super) fn note_busy(&mut self, busy: usize) {
        self.max_idle = self.max_idle.max(busy);
    }

    pub(super) fn idle_count(&self) -> usize {
        self.idle_count
    }

    pub(super) fn get(&self, key: Key) -> &Endpoint {
        &self.endpoints[key]
    }

    pub(super) fn endpoint(&mut self, key: Key) -> &mut Endpoint {
        &mut self.endpoints[key]
    }

    pub(super) fn find(
        &self,
        origin: &str,
        settings: &Arc<WireSettings>,
        route: &Route,
    ) -> Option<Key> {
        let fits = |endpoint: &Endpoint| {
            Arc::ptr_eq(&endpoint.settings, settings) && endpoint.route == *route
        };
        self.by_origin.get(origin)?.iter().copied().find(|&key| fits(&self.endpoints[key]))
    }

    /// The endpoint, made if need be. A new one must be [held](Self::hold).
    pub(super) fn find_or_add(
        &mut self,
        url: &Url,
        settings: &Arc<WireSettings>,
        route: Route,
    ) -> Key {
        self.find(url.origin(), settings, &route).unwrap_or_else(|| {
            let may_share =
                !route.http1_only && (url.is_secure() || settings.has_prior_knowledge());
            let key = self.endpoints.insert(Endpoint {
                origin: url.origin().into(),
                settings: settings.clone(),
                route,
                idle: VecDeque::new(),
                shared: Vec::new(),
                capacity: if may_share { USUAL_STREAM_LIMIT } else { 1 },
                users: 0,
                dial: None,
                lookup: None,
            });
            self.by_origin.entry(url.origin().into()).or_default().push(key);
            key
        })
    }

    /// Counts a new dial or connection among the users of an endpoint.
    pub(super) fn hold(&mut self, key: Key) -> &mut Endpoint {
        let endpoint = &mut self.endpoints[key];
        endpoint.users += 1;
        endpoint
    }

    pub(super) fn leave(&mut self, key: Key) {
        self.endpoints[key].users -= 1;
        if self.endpoints[key].users == 0
            && let Some(endpoint) = self.endpoints.remove(key)
        {
            unlist(&mut self.by_origin, endpoint.origin, key);
        }
    }

    /// The endpoint no longer uses this connection, which is not idle.
    pub(super) fn disconnect(&mut self, endpoint: Key, socket: Key) {
        self.endpoints[endpoint].shared.retain(|&other| other != socket);
        self.leave(endpoint);
    }

    /// The connections that might take a call, best first: HTTP/2, then the one used last.
    pub(super) fn candidates(&self, endpoint: Key) -> impl Iterator<Item = Key> {
        let Endpoint { shared, idle, .. } = &self.endpoints[endpoint];
        shared.iter().copied().chain(idle.iter().rev().map(|&(_, socket)| socket))
    }

    pub(super) fn offer(&mut self, address: SocketAddr, socket: Key) {
        self.by_address.entry(address).or_default().push(socket);
    }

    pub(super) fn withdraw(&mut self, address: SocketAddr, socket: Key) {
        unlist(&mut self.by_address, address, socket);
    }

    pub(super) fn offers(&self, address: SocketAddr) -> &[Key] {
        self.by_address.get(&address).map_or(&[], Vec::as_slice)
    }

    /// Counts a connection as idle. Returns the one to close, if that makes one too many.
    pub(super) fn check_in(&mut self, now: Time, endpoint: Key, socket: Key) -> Option<Key> {
        let endpoint = &mut self.endpoints[endpoint];
        endpoint.idle.push_back((now, socket));
        self.idle_count += 1;
        let limit = endpoint.settings.max_idle.unwrap_or(self.max_idle);
        if self.idle_count <= limit {
            return None;
        }
        // A limit that a client has set is on its own connections, and not on all that share the pool.
        let own = endpoint.settings.max_idle.map(|_| Arc::as_ptr(&endpoint.settings));
        let counted = || {
            self.endpoints
                .iter()
                .map(|(_, endpoint)| endpoint)
                .filter(|endpoint| own.is_none_or(|own| own == Arc::as_ptr(&endpoint.settings)))
        };
        let &(_, oldest) = counted().filter_map(|endpoint| endpoint.idle.front()).min()?;
        (counted().map(|endpoint| endpoint.idle.len()).sum::<usize>() > limit).then_some(oldest)
    }

    /// A connection is no longer idle. Most are taken from the back; those that expire, from the front.
    pub(super) fn check_out(&mut self, endpoint: Key, socket: Key) {
        let idle = &mut self.endpoints[endpoint].idle;
        if idle.pop_back_if(|&mut (_, last)| last == socket).is_none()
            && let Some(position) = idle.iter().position(|&(_, other)| other == socket)
        {
            idle.remove(position);
        }
        self.idle_count -= 1;
    }

    pub(super) fn all_idle(&self) -> Vec<Key> {
        self.endpoints
            .iter()
            .flat_map(|(_, endpoint)| &endpoint.idle)
            .map(|&(_, socket)| socket)
            .collect()
    }
}

fn unlist<K: Eq + std::hash::Hash>(lists: &mut Map<K, Vec<Key>>, name: K, key: Key) {
    if let Some(list) = lists.get_mut(&name) {
        list.retain(|&other| other != key);
        if list.is_empty() {
            lists.remove(&name);
        }
    }
}
