//! The contract of a store. It keeps lists of entries under keys, and knows nothing of HTTP.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Head;
use crate::portable::{MaybeSend, MaybeSync};

/// Where a [`Cache`](super::Cache) keeps its entries.
///
/// A store may forget anything at any time. Its errors and panics become misses, but it must never
/// yield other bytes than it was given. One cache makes no two changes to a key at once.
pub trait Store: MaybeSend + MaybeSync + 'static {
    /// Whether it may block. If so, it is used on the executor, and never inside the engine.
    fn blocks(&self) -> bool;

    /// How many bytes it may hold.
    fn max_size(&self) -> u64;

    /// How many bytes it holds.
    fn size(&self) -> io::Result<u64>;

    /// What was last set for a key. This counts as a use of it.
    fn get(&self, key: &str) -> io::Result<Option<Arc<[Entry]>>>;

    /// Replaces all that a key has, in one step. No entries removes it.
    fn set(&self, key: &str, entries: Vec<Entry>) -> io::Result<()>;

    /// Takes a body that is about to arrive for a key. By default it is collected in memory.
    fn spool(&self, _key: &str) -> io::Result<Box<dyn Spool>> {
        Ok(Box::new(Vec::new()))
    }

    /// Every key that has entries.
    fn keys(&self) -> io::Result<Vec<String>>;

    /// Removes everything.
    fn clear(&self) -> io::Result<()> {
        self.keys()?.iter().try_for_each(|key| self.set(key, Vec::new()))
    }
}

/// One stored response.
#[derive(Clone)]
pub struct Entry {
    /// All but its body.
    pub head: Arc<Head>,
    /// Its body, as it came.
    pub body: Content,
}

/// A stored body.
#[derive(Clone)]
pub enum Content {
    /// It is in memory.
    Bytes(Bytes),
    /// The store reads it on demand.
    Blob(Arc<dyn Blob>),
}

/// A body that its store keeps. The store gets it back in [`Store::set`], and knows it by its type.
pub trait Blob: Any + MaybeSend + MaybeSync {
    /// Its length.
    fn size(&self) -> u64;

    /// Begins to read a part of it. Damage must be found here or by the first chunk: until then the
    /// server can be asked instead, and afterwards the caller's body can only fail.
    fn open(&self, range: Range<u64>) -> io::Result<Box<dyn Chunks>>;
}

/// The pieces of a body that is being read from a store.
pub trait Chunks: Iterator<Item = io::Result<Bytes>> + MaybeSend + MaybeSync {}
impl<T: Iterator<Item = io::Result<Bytes>> + MaybeSend + MaybeSync> Chunks for T {}

/// A body on its way into a store. Dropping it discards what it was given.
pub trait Spool: MaybeSend + MaybeSync {
    /// Takes the next piece.
    fn append(&mut self, data: Vec<u8>) -> io::Result<()>;

    /// The body was whole.
    fn finish(self: Box<Self>) -> io::Result<Content>;
}

impl Content {
    /// Its length.
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Blob(blob) => blob.size(),
        }
    }
}

impl Spool for Vec<u8> {
    fn append(&mut self, data: Vec<u8>) -> io::Result<()> {
        if self.is_empty() {
            *self = data;
        } else {
            self.extend_from_slice(&data);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<Content> {
        Ok(Content::Bytes(self.into_boxed_slice().into()))
    }
}
