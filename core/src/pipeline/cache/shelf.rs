//! The store as the stage uses it: changes to a key happen one at a time, a reply that a write has
//! overtaken is never stored, and every fault is a miss.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::query::Query;
use super::{CacheStats, Entry, Head, Store};
use crate::portable::lock;
use crate::util::{Map, seeded_map};

/// The most responses under one key, over all variants and users. The oldest makes way.
const MAX_VARIANTS: usize = 32;
/// The most failed removals that are remembered.
const MAX_CONDEMNED: usize = 100_000;

pub(super) struct Shelf {
    pub(super) store: Box<dyn Store>,
    pub(super) stats: Mutex<CacheStats>,
    /// The bytes of the bodies that are on their way in.
    arriving: AtomicU64,
    stripes: [Stripe; 32],
    /// The keys that have tickets out, by their hash.
    watched: Mutex<Map<u64, Watch>>,
    /// The hashes of keys whose entries a write has outdated, until the store has removed them.
    condemned: Mutex<Map<u64, ()>>,
    /// The condemned keys that nobody has yet asked the store to remove.
    rejected: Mutex<Vec<Box<str>>>,
}

/// Serves all the keys of one hash.
#[derive(Default)]
struct Stripe {
    /// Held while the store changes, so never taken inside the engine if the store blocks.
    gate: Mutex<()>,
    fills: AtomicU32,
}

#[derive(Default)]
struct Watch {
    tickets: usize,
    writes: u64,
}

/// The right to store the reply to a request that is about to be sent. A write to its key voids it.
pub(super) struct Ticket {
    pub(super) shelf: Arc<Shelf>,
    hash: u64,
    writes: u64,
}

impl Shelf {
    pub(super) fn new(store: Box<dyn Store>) -> Self {
        Self {
            store,
            stats: Mutex::default(),
            arriving: AtomicU64::new(0),
            stripes: Default::default(),
            watched: Mutex::new(seeded_map(0)),
            condemned: Mutex::new(seeded_map(0)),
            rejected: Mutex::default(),
        }
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut CacheStats)) {
        change(&mut lock(&self.stats));
    }

    pub(super) fn max_body(&self) -> u64 {
        self.store.max_size() / 2
    }

    /// Counts bytes that are on their way in. False if there are more of those than the store holds.
    pub(super) fn count_arriving(&self, bytes: u64) -> bool {
        self.arriving.fetch_add(bytes, Ordering::Relaxed) + bytes <= self.store.max_size()
    }

    /// These bytes have been stored or given up.
    pub(super) fn count_arrived(&self, bytes: u64) {
        self.arriving.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// The same in every run, since which keys share a stripe shows in what the cache does.
    pub(super) fn hash(&self, key: &str) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
    }

    /// The newest entry that fits a request.
    pub(super) fn find(&self, query: &Query) -> Option<Entry> {
        self.remove_rejected();
        let entries = self.get(query.key())?;
        entries.iter().find(|entry| entry.head.fits(query)).cloned()
    }

    /// A number that changes whenever a response is stored under a key, and at some other times.
    pub(super) fn fills(&self, key: &str) -> u32 {
        self.stripe(key).fills.load(Ordering::SeqCst)
    }

    pub(super) fn ticket(self: &Arc<Self>, key: &str) -> Ticket {
        let (hash, mut watched) = (self.hash(key), lock(&self.watched));
        let watch = watched.entry(hash).or_default();
        watch.tickets += 1;
        Ticket { shelf: self.clone(), hash, writes: watch.writes }
    }

    /// Voids the tickets for a key. It does not block.
    pub(super) fn note_write(&self, key: &str) {
        if let Some(watch) = lock(&self.watched).get_mut(&self.hash(key)) {
            watch.writes += 1;
        }
    }

    /// Hides a key's entries, in case their removal is never run or fails. It does not block.
    pub(super) fn condemn(&self, key: &str) {
        self.note_write(key);
        let mut condemned = lock(&self.condemned);
        if condemned.len() < MAX_CONDEMNED {
            condemned.insert(self.hash(key), ());
        }
    }

    /// Condemns a key from a thread that may not use the store. The next lookup removes it, or else
    /// the shelf's end does.
    #[cfg(feature = "wire")]
    pub(super) fn reject(&self, key: &str) {
        self.condemn(key);
        lock(&self.rejected).push(key.into());
    }

    pub(super) fn remove(&self, key: &str) -> io::Result<()> {
        self.note_write(key);
        let _gate = lock(&self.stripe(key).gate);
        self.set(key, Vec::new())
    }

    /// Removes the entries that fit a request, but for any that is newer than `successor`.
    pub(super) fn discard(&self, query: &Query, successor: Option<&Head>) {
        let (key, _gate) = (query.key(), lock(&self.stripe(query.key()).gate));
        let is_newer =
            |old: &Head| successor.is_some_and(|new| old.is_newer_than(new, Duration::MAX));
        let mut entries = self.entries(key);
        let count = entries.len();
        entries.retain(|entry| !entry.head.fits(query) || is_newer(&entry.head));
        // A store that cannot write may still be able to remove.
        if entries.len() < count && self.attempt(|| self.set(key, entries)).is_none() {
            self.attempt(|| self.set(key, Vec::new()));
        }
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        lock(&self.watched).values_mut().for_each(|watch| watch.writes += 1);
        // Whoever checked a ticket before it was voided is done once its gate has been free.
        self.stripes.iter().for_each(|stripe| drop(lock(&stripe.gate)));
        self.store.clear()
    }

    /// Does something with the store, whose failure is counted and goes no further.
    pub(super) fn attempt<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Option<T> {
        let done = catch_unwind(AssertUnwindSafe(work)).ok().and_then(Result::ok);
        if done.is_none() {
            self.count(|stats| stats.store_errors += 1);
        }
        done
    }

    fn remove_rejected(&self) {
        let rejected = std::mem::take(&mut *lock(&self.rejected));
        for key in rejected {
            self.attempt(|| self.remove(&key));
        }
    }

    /// Stores an entry, unless a write or a newer response has overtaken it.
    pub(super) fn put(
        &self,
        ticket: &Ticket,
        query: &Query,
        new: Entry,
        now: Duration,
    ) -> Option<()> {
        let stripe = self.stripe(query.key());
        let _gate = lock(&stripe.gate);
        let mut entries = self.entries(query.key());
        let is_newer = |old: &Entry| old.head.fits(query) && old.head.is_newer_than(&new.head, now);
        if !ticket.is_valid() || entries.iter().any(is_newer) {
            return None;
        }
        entries.retain(|old| !old.head.fits(query));
        entries.truncate(MAX_VARIANTS - 1);
        entries.insert(0, new);
        // A key is evicted whole, so its variants together must leave room for other keys.
        while entries.iter().map(|entry| entry.body.size()).sum::<u64>() > self.max_body() {
            entries.pop();
        }
        self.attempt(|| self.set(query.key(), entries))?;
        stripe.fills.fetch_add(1, Ordering::SeqCst);
        Some(())
    }

    fn entries(&self, key: &str) -> Vec<Entry> {
        self.get(key).map_or_else(Vec::new, |all| all.to_vec())
    }

    fn get(&self, key: &str) -> Option<Arc<[Entry]>> {
        if lock(&self.condemned).contains_key(&self.hash(key)) {
            return None;
        }
        self.attempt(|| self.store.get(key))?
    }

    fn set(&self, key: &str, entries: Vec<Entry>) -> io::Result<()> {
        self.store.set(key, entries)?;
        lock(&self.condemned).remove(&self.hash(key));
        Ok(())
    }

    fn stripe(&self, key: &str) -> &Stripe {
        &self.stripes[self.hash(key) as usize % self.stripes.len()]
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        self.remove_rejected();
    }
}

impl Ticket {
    pub(super) fn is_valid(&self) -> bool {
        lock(&self.shelf.watched)[&self.hash].writes == self.writes
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut watched = lock(&self.shelf.watched);
        let watch = watched.get_mut(&self.hash).expect("a ticket keeps its watch");
        watch.tickets -= 1;
        if watch.tickets == 0 {
            watched.remove(&self.hash);
        }
    }
}
