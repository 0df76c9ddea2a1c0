//! The containers that the machines keep their state in.

mod arena;
mod timers;

pub(crate) use arena::{Arena, Key};
pub(crate) use timers::Timers;

/// A hash map that draws no randomness of its own.
pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// An empty map. The seed keeps a peer from choosing keys that collide.
pub(crate) fn seeded_map<K, V>(seed: u64) -> Map<K, V> {
    Map::with_hasher(foldhash::fast::FixedState::with_seed(seed))
}
