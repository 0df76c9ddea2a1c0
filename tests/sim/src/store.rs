//! A cache's store that behaves like a sick disk.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use okwire_core::pipeline::cache::{Blob, Chunks, Content, Entry, Head, MemoryStore, Spool, Store};

use crate::jobs::IS_IN_JOB;

/// A store that blocks, streams its bodies and fails on demand.
pub struct Slow(MemoryStore, Arc<Faults>);

pub struct Faults {
    /// Of 100 operations, how many fail.
    pub rate: AtomicU8,
    /// How many unfinished bodies were discarded anywhere but in a job.
    pub stray_discards: AtomicU8,
    rng: Mutex<fastrand::Rng>,
}

struct Kept(Vec<u8>, Arc<Faults>);

struct Spooling(Vec<u8>, Arc<Faults>);

impl Default for Faults {
    fn default() -> Self {
        Self::new(0, 1)
    }
}

impl Faults {
    pub fn new(rate: u8, seed: u64) -> Self {
        Self {
            rate: rate.into(),
            stray_discards: 0.into(),
            rng: Mutex::new(fastrand::Rng::with_seed(seed)),
        }
    }

    fn strike(&self) -> io::Result<()> {
        let fails = self.rng.lock().unwrap().u8(..100) < self.rate.load(Ordering::Relaxed);
        if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

impl Slow {
    pub fn new(max_size: u64, faults: Arc<Faults>) -> Self {
        Self(MemoryStore::new(max_size), faults)
    }
}

impl Store for Slow {
    fn blocks(&self) -> bool {
        true
    }

    fn max_size(&self) -> u64 {
        self.0.max_size()
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn get(&self, key: &str) -> io::Result<Option<Arc<[Entry]>>> {
        self.1.strike()?;
        self.0.get(key)
    }

    fn set(&self, key: &str, mut entries: Vec<Entry>) -> io::Result<()> {
        self.1.strike()?;
        for entry in &mut entries {
            entry.head = Arc::new(Head::from_bytes(entry.head.as_bytes().clone()).unwrap());
        }
        self.0.set(key, entries)
    }

    fn spool(&self, _: &str) -> io::Result<Box<dyn Spool>> {
        Ok(Box::new(Spooling(Vec::new(), self.1.clone())))
    }

    fn keys(&self) -> io::Result<Vec<String>> {
        self.0.keys()
    }
}

impl Spool for Spooling {
    fn append(&mut self, data: Vec<u8>) -> io::Result<()> {
        self.1.strike()?;
        self.0.extend_from_slice(&data);
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<Content> {
        Ok(Content::Blob(Arc::new(Kept(std::mem::take(&mut self.0), self.1.clone()))))
    }
}

impl Drop for Spooling {
    fn drop(&mut self) {
        self.1.stray_discards.fetch_add(u8::from(!IS_IN_JOB.get()), Ordering::Relaxed);
    }
}

impl Blob for Kept {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn open(&self, range: Range<u64>) -> io::Result<Box<dyn Chunks>> {
        self.1.strike()?;
        let chunks = self.0[range.start as usize..range.end as usize].chunks(100_000);
        let read = |chunk| self.1.strike().map(|()| Bytes::copy_from_slice(chunk));
        let chunks: Vec<_> = chunks.map(read).collect();
        Ok(Box::new(chunks.into_iter()))
    }
}
