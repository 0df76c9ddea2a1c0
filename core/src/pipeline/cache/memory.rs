//! The store in memory.

use std::io;
use std::sync::{Arc, Mutex};

use super::{Entry, Lru, Store};
use crate::portable::lock;

/// Keeps entries in memory, and evicts the least recently used URL. Its size counts headers and
/// bookkeeping too.
pub struct MemoryStore {
    entries: Mutex<Lru<String, Arc<[Entry]>>>,
    max_size: u64,
}

impl MemoryStore {
    /// A store of at most this many bytes.
    pub fn new(max_size: u64) -> Self {
        Self { entries: Mutex::new(Lru::new(max_size)), max_size }
    }
}

impl Store for MemoryStore {
    fn blocks(&self) -> bool {
        false
    }

    fn max_size(&self) -> u64 {
        self.max_size
    }

    fn size(&self) -> io::Result<u64> {
        Ok(lock(&self.entries).size())
    }

    fn get(&self, key: &str) -> io::Result<Option<Arc<[Entry]>>> {
        Ok(lock(&self.entries).get(key).cloned())
    }

    fn set(&self, key: &str, entries: Vec<Entry>) -> io::Result<()> {
        let mut all = lock(&self.entries);
        if entries.is_empty() {
            all.remove(key);
            return Ok(());
        }
        let sizes = entries.iter().map(|entry| entry.head.footprint() as u64 + entry.body.size());
        let size = sizes.sum::<u64>() + 2 * key.len() as u64;
        all.insert(key.into(), entries.into(), size);
        while all.evict().is_some() {}
        Ok(())
    }

    fn keys(&self) -> io::Result<Vec<String>> {
        Ok(lock(&self.entries).keys().cloned().collect())
    }
}
