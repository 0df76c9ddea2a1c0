//! The order in which a store gives things up.

use std::borrow::Borrow;
use std::hash::Hash;

use foldhash::fast::RandomState;
use lru::LruCache;

/// Values with sizes, in order of use, and a limit on the sum of those sizes.
pub struct Lru<K, V> {
    /// The hasher is seeded by addresses, which shows in no output.
    order: LruCache<K, (V, u64), RandomState>,
    size: u64,
    max_size: u64,
}

impl<K: Hash + Eq, V> Lru<K, V> {
    /// An empty one.
    pub fn new(max_size: u64) -> Self {
        Self { order: LruCache::unbounded_with_hasher(RandomState::default()), size: 0, max_size }
    }

    /// The sum of the sizes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A key's value, which becomes the most recently used.
    pub fn get<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.order.get(key).map(|(value, _)| value)
    }

    /// Sets a key's value as the most recently used, and returns the one before.
    pub fn insert(&mut self, key: K, value: V, size: u64) -> Option<V> {
        let old = self.remove(&key);
        self.order.put(key, (value, size));
        self.size += size;
        old
    }

    /// Removes a key.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (value, size) = self.order.pop(key)?;
        self.size -= size;
        Some(value)
    }

    /// Removes the least recently used, if the sum is over the limit. Call it until it returns `None`.
    pub fn evict(&mut self) -> Option<(K, V)> {
        (self.size > self.max_size).then_some(())?;
        let (key, (value, size)) = self.order.pop_lru()?;
        self.size -= size;
        Some((key, value))
    }

    /// The keys, most recently used first.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.order.iter().map(|(key, _)| key)
    }
}
