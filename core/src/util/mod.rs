//! The containers that the machines keep their state in.

mod arena;
mod timers;

pub(crate) use arena::{Arena, Key};
pub(crate) use timers::Timers;

/// A number in decimal. Code that every page links uses this, as `format!` would add 1 KB to it.
pub(crate) fn digits(number: u64) -> String {
    let mut text = if number < 10 { String::new() } else { digits(number / 10) };
    text.push(char::from(b'0' + (number % 10) as u8));
    text
}

/// A hash map that draws no randomness of its own.
#[cfg(feature = "wire")]
pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

/// An empty map. The seed keeps a peer from choosing keys that collide.
#[cfg(feature = "wire")]
pub(crate) fn seeded_map<K, V>(seed: u64) -> Map<K, V> {
    Map::with_hasher(foldhash::fast::FixedState::with_seed(seed))
}

/// A page would have to download a second hasher, and `http` brings this one.
#[cfg(not(feature = "wire"))]
pub(crate) type Map<K, V> = std::collections::HashMap<K, V, Seeded>;

#[cfg(not(feature = "wire"))]
pub(crate) fn seeded_map<K, V>(seed: u64) -> Map<K, V> {
    Map::with_hasher(Seeded(seed))
}

#[cfg(not(feature = "wire"))]
#[derive(Clone)]
pub(crate) struct Seeded(u64);

#[cfg(not(feature = "wire"))]
impl std::hash::BuildHasher for Seeded {
    type Hasher = std::hash::DefaultHasher;

    fn build_hasher(&self) -> Self::Hasher {
        let mut hasher = Self::Hasher::new();
        std::hash::Hasher::write_u64(&mut hasher, self.0);
        hasher
    }
}
