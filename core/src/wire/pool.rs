//! Keeps idle connections by endpoint, hands out the most recently used, and says which to evict.

use std::collections::VecDeque;
use std::sync::Arc;

use super::WireSettings;
use crate::Time;
use crate::util::{Arena, Key, Map, seeded_map};

pub(super) struct Pool {
    endpoints: Arena<Endpoint>,
    by_origin: Map<Box<str>, Vec<Key>>,
    idle_count: usize,
    /// The default limit on idle connections.
    capacity: usize,
}

/// An origin as reached under one set of settings. Its connections can stand in for each other.
pub(super) struct Endpoint {
    origin: Box<str>,
    pub(super) settings: Arc<WireSettings>,
    /// Sockets and since when they are idle, oldest first.
    idle: VecDeque<(Time, Key)>,
    /// Its dials and connections. It is forgotten with the last.
    users: usize,
    /// The lookup that a new dial joins.
    pub(super) lookup: Option<Key>,
}

impl Pool {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            endpoints: Arena::default(),
            by_origin: seeded_map(seed),
            idle_count: 0,
            capacity: 512,
        }
    }

    pub(super) fn set_socket_limit(&mut self, limit: usize) {
        self.capacity = (limit / 2).min(4096);
    }

    /// Makes room for this many, so that a steady load never redials.
    pub(super) fn note_busy(&mut self, busy: usize) {
        self.capacity = self.capacity.max(busy);
    }

    pub(super) fn idle_count(&self) -> usize {
        self.idle_count
    }

    pub(super) fn endpoint(&mut self, key: Key) -> &mut Endpoint {
        &mut self.endpoints[key]
    }

    pub(super) fn find(&self, origin: &str, settings: &Arc<WireSettings>) -> Option<Key> {
        self.by_origin
            .get(origin)?
            .iter()
            .copied()
            .find(|&key| Arc::ptr_eq(&self.endpoints[key].settings, settings))
    }

    /// Counts a new dial among the users of its endpoint.
    pub(super) fn join(&mut self, origin: &str, settings: &Arc<WireSettings>) -> Key {
        let key = self.find(origin, settings).unwrap_or_else(|| {
            let (idle, settings) = (VecDeque::new(), settings.clone());
            let key = self.endpoints.insert(Endpoint {
                origin: origin.into(),
                settings,
                idle,
                users: 0,
                lookup: None,
            });
            self.by_origin.entry(origin.into()).or_default().push(key);
            key
        });
        self.endpoints[key].users += 1;
        key
    }

    pub(super) fn leave(&mut self, key: Key) {
        self.endpoints[key].users -= 1;
        if self.endpoints[key].users == 0
            && let Some(endpoint) = self.endpoints.remove(key)
            && let Some(siblings) = self.by_origin.get_mut(&endpoint.origin)
        {
            siblings.retain(|&sibling| sibling != key);
            if siblings.is_empty() {
                self.by_origin.remove(&endpoint.origin);
            }
        }
    }

    pub(super) fn check_out(&mut self, endpoint: Key) -> Option<Key> {
        let (_, socket) = self.endpoints[endpoint].idle.pop_back()?;
        self.idle_count -= 1;
        Some(socket)
    }

    /// Keeps a connection. Returns the one to close, if that makes one too many.
    pub(super) fn check_in(&mut self, now: Time, endpoint: Key, socket: Key) -> Option<Key> {
        let endpoint = &mut self.endpoints[endpoint];
        endpoint.idle.push_back((now, socket));
        self.idle_count += 1;
        if self.idle_count <= endpoint.settings.max_idle.unwrap_or(self.capacity) {
            return None;
        }
        self.endpoints
            .iter()
            .filter_map(|(_, endpoint)| endpoint.idle.front())
            .min()
            .map(|&(_, socket)| socket)
    }

    /// Forgets an idle connection that is being closed.
    pub(super) fn remove(&mut self, endpoint: Key, socket: Key) {
        let idle = &mut self.endpoints[endpoint].idle;
        if let Some(position) = idle.iter().position(|&(_, other)| other == socket) {
            idle.remove(position);
            self.idle_count -= 1;
        }
    }

    pub(super) fn all_idle(&self) -> Vec<Key> {
        self.endpoints
            .iter()
            .flat_map(|(_, endpoint)| &endpoint.idle)
            .map(|&(_, socket)| socket)
            .collect()
    }
}
