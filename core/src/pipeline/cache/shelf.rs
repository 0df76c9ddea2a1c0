//! The store as the stage uses it: changes to a key happen one at a time, a reply that a write has
//! overtaken is never stored, and every fault is a miss.

use std::hash::BuildHasher;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::fast::RandomState;

use super::query::Query;
use super::{CacheStats, Content, Entry, Head, Spool, Store};
use crate::portable::lock;
use crate::util::{Map, seeded_map};

/// The most responses under one key, over all variants and users. The oldest makes way.
const MAX_VARIANTS: usize = 32;
/// The most failed removals that are remembered.
const MAX_CONDEMNED: usize = 100_000;
/// How much of a body goes to the store at once.
const BATCH: usize = 256 << 10;

pub(super) struct Shelf {
    pub(super) store: Box<dyn Store>,
    pub(super) stats: Mutex<CacheStats>,
    /// The bytes of the bodies that are on their way in.
    arriving: AtomicU64,
    hasher: RandomState,
    stripes: [Stripe; 32],
    /// The keys that have tickets out, by their hash.
    watched: Mutex<Map<u64, Watch>>,
    /// The hashes of keys whose entries a write has outdated, until the store has removed them.
    condemned: Mutex<Map<u64, ()>>,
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
    shelf: Arc<Shelf>,
    hash: u64,
    writes: u64,
}

/// A response on its way into the store. Only [`Self::push`] may be called inside the engine.
pub(super) struct Filing {
    ticket: Arc<Ticket>,
    query: Query,
    head: Arc<Head>,
    spool: Option<Box<dyn Spool>>,
    batch: Vec<u8>,
    size: u64,
    is_stored: bool,
    /// Whether the entries that it is to replace must go even if it is not stored.
    outdates: bool,
}

impl Shelf {
    pub(super) fn new(store: Box<dyn Store>) -> Self {
        let (stats, arriving, hasher, stripes) = Default::default();
        let (watched, condemned) = (Mutex::new(seeded_map(0)), Mutex::new(seeded_map(0)));
        Self { store, stats, arriving, hasher, stripes, watched, condemned }
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut CacheStats)) {
        change(&mut lock(&self.stats));
    }

    pub(super) fn max_body(&self) -> u64 {
        self.store.max_size() / 2
    }

    pub(super) fn hash(&self, key: &str) -> u64 {
        self.hasher.hash_one(key)
    }

    /// The newest entry that fits a request.
    pub(super) fn find(&self, query: &Query) -> Option<Entry> {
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

    fn put(&self, ticket: &Ticket, query: &Query, new: Entry, now: Duration) -> Option<()> {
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

impl Filing {
    pub(super) fn new(ticket: Arc<Ticket>, query: Query, head: Arc<Head>, outdates: bool) -> Self {
        let (spool, batch, size, is_stored) = Default::default();
        Self { ticket, query, head, spool, batch, size, is_stored, outdates }
    }

    /// Takes more of the body. False if that makes it, or all that are arriving, too large.
    pub(super) fn push(&mut self, data: &[u8]) -> bool {
        let (shelf, length) = (&self.ticket.shelf, data.len() as u64);
        self.size += length;
        let arriving = shelf.arriving.fetch_add(length, Ordering::Relaxed) + length;
        let fits = self.size <= shelf.max_body() && arriving <= shelf.store.max_size();
        if fits {
            self.batch.extend_from_slice(data);
        }
        fits
    }

    pub(super) fn wants_flush(&self) -> bool {
        self.batch.len() >= BATCH
    }

    /// Hands the store what has been pushed. `None` if the store fails.
    pub(super) fn flush(mut self) -> Option<Self> {
        let Self { ticket, query, spool, batch, .. } = &mut self;
        ticket.shelf.attempt(|| match spool {
            Some(spool) => spool.append(std::mem::take(batch)),
            None => {
                spool.insert(ticket.shelf.store.spool(query.key())?).append(std::mem::take(batch))
            }
        })?;
        Some(self)
    }

    /// Stores the response with the body that was pushed. The entry is good for those who shared
    /// its exchange even if it could not be stored.
    pub(super) fn finish(self, now: Duration) -> Option<Entry> {
        let mut filing = self.flush()?;
        let spool = filing.spool.take()?;
        let body = filing.ticket.shelf.attempt(|| spool.finish())?;
        Some(filing.finish_with(body, now))
    }

    /// Stores the response with a body that the store has already.
    pub(super) fn finish_with(mut self, body: Content, now: Duration) -> Entry {
        let entry = Entry { head: self.head.clone(), body };
        self.is_stored =
            self.ticket.shelf.put(&self.ticket, &self.query, entry.clone(), now).is_some();
        entry
    }
}

impl Drop for Filing {
    fn drop(&mut self) {
        let shelf = &self.ticket.shelf;
        shelf.arriving.fetch_sub(self.size, Ordering::Relaxed);
        if self.outdates && !self.is_stored {
            shelf.discard(&self.query, Some(&self.head));
        }
        shelf.count(|stats| match self.is_stored {
            true => stats.writes += 1,
            false => stats.abandoned_writes += 1,
        });
    }
}
