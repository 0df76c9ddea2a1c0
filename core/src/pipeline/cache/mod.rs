//! A private HTTP cache (RFC 9111), as a stage between the bridge and retry.
//!
//! It sees one origin whichever server answers, and stores bodies as they came, before decoding.
//!
//! | Module | Its part |
//! |---|---|
//! | `directives`, `query`, `head` | Read `Cache-Control`, a request and a stored response |
//! | `rules`, `range` | Decide what is stored, what is served, and which bytes of it |
//! | `stage`, `context` | Hand each event to the run that it concerns, with all that it may use |
//! | `read`, `write` | The run of a request that may be served, and of one that changes things |
//! | `fill`, `play` | Carry a body into the store, and out of it |
//! | `flights` | Lets identical requests share an exchange |
//! | `shelf`, `filing` | Keep the store consistent, and turn its faults into misses |
//! | `recall` | Takes back a stored body that cannot be decoded |
//! | `store`, `memory`, `lru` | The contract of a store, and the one in memory |

mod context;
mod directives;
#[doc(hidden)]
pub mod fields;
mod filing;
mod fill;
mod flights;
mod head;
mod lru;
mod memory;
mod play;
mod query;
mod range;
mod read;
#[cfg(feature = "wire")]
mod recall;
mod rules;
mod shelf;
mod stage;
mod store;
mod write;

use std::io;
use std::sync::Arc;

pub use head::Head;
pub use lru::Lru;
pub use memory::MemoryStore;
#[cfg(feature = "wire")]
pub(super) use recall::Recall;
use shelf::Shelf;
pub(super) use stage::Caching;
pub use store::{Blob, Chunks, Content, Entry, Spool, Store};

use crate::Url;
use crate::portable::lock;

/// A cache, for any number of clients. Clones are the same cache.
///
/// The methods that return an [`io::Result`] use the store on the caller's thread.
#[derive(Clone)]
pub struct Cache {
    shelf: Arc<Shelf>,
    behind_browser: bool,
}

/// How one request uses the cache, as a tag on it. These are the `cache` modes of `fetch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheMode {
    /// By the rules of HTTP.
    #[default]
    Default,
    /// Neither read from it nor write to it.
    NoStore,
    /// Do not read from it, but store the reply.
    Reload,
    /// Have the server confirm a stored response, unless that is fresh and `immutable`.
    NoCache,
    /// Take a stored response however stale; ask the server only if there is none.
    ForceCache,
    /// Take a stored response however stale; the answer is a 504 if there is none.
    OnlyIfCached,
}

/// A tag that has a GET, QUERY or POST cached as a GET of this URL, which must stand for all that
/// decides the reply, the request's body included.
#[derive(Clone, Debug)]
pub struct CacheKey(pub Url);

/// A tag on a request to which the browser adds no cookies: see [`Cache::behind_browser`].
#[derive(Clone, Copy, Debug)]
pub struct OmitsCredentials;

/// An extension that keeps a response out of the cache, such as one that a transport got by
/// following a redirect itself.
#[derive(Clone, Copy, Debug)]
pub struct Unstorable;

/// How the cache took part in a response, as an extension on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheStatus {
    /// It was stored and fresh.
    Hit,
    /// It was stored and stale, which the request or `stale-while-revalidate` allowed.
    Stale,
    /// It was stored and stale, and stands in for a failure as `stale-if-error` allowed.
    StaleOnError,
    /// It was stored, and the server confirmed it with a 304.
    Revalidated,
    /// It is the reply to an identical request that was under way.
    Shared,
    /// It came from the server.
    Miss,
    /// It is a made-up 504: the request allowed only a stored response, and none fitted.
    Unsatisfied,
}

/// What a cache has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// Requests of a kind that it can serve.
    pub requests: u64,
    /// Requests that it sent on, conditional ones and background ones included.
    pub network: u64,
    /// Requests answered with a stored or shared body. A 304 counts here and in `network`.
    pub hits: u64,
    /// Responses that were stored or refreshed.
    pub writes: u64,
    /// Responses that it began to store and gave up: cut, dropped, too large, outdated or refused.
    pub abandoned_writes: u64,
    /// Failures of the store, each of which was a miss or an abandoned write.
    pub store_errors: u64,
}

impl Cache {
    /// A cache that keeps its entries in this store.
    pub fn new(store: impl Store) -> Self {
        Self { shelf: Arc::new(Shelf::new(Box::new(store))), behind_browser: false }
    }

    /// A cache of at most this many bytes in memory.
    pub fn memory(max_size: u64) -> Self {
        Self::new(MemoryStore::new(max_size))
    }

    /// For a client whose transport is a browser, which adds cookies unseen and has a cache of its
    /// own. Only requests tagged [`OmitsCredentials`] are served, and no header is added to any.
    pub fn behind_browser(self) -> Self {
        Self { behind_browser: true, ..self }
    }

    /// Its counters.
    pub fn stats(&self) -> CacheStats {
        *lock(&self.shelf.stats)
    }

    /// How many bytes it may hold. A body of more than half of this is not stored.
    pub fn max_size(&self) -> u64 {
        self.shelf.store.max_size()
    }

    /// How many bytes it holds.
    pub fn size(&self) -> io::Result<u64> {
        self.shelf.store.size()
    }

    /// The URLs that it holds responses for.
    pub fn urls(&self) -> io::Result<Vec<String>> {
        self.shelf.store.keys()
    }

    /// Removes every response for a URL, including any that is still arriving.
    pub fn remove(&self, url: &str) -> io::Result<()> {
        self.shelf.remove(url)?;
        match Url::parse(url) {
            Ok(canonical) if canonical.as_str() != url => self.shelf.remove(canonical.as_str()),
            _ => Ok(()),
        }
    }

    /// Removes everything.
    pub fn clear(&self) -> io::Result<()> {
        self.shelf.clear()
    }
}

impl CacheStatus {
    /// Its name, such as `revalidated`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Stale => "stale",
            Self::StaleOnError => "stale-on-error",
            Self::Revalidated => "revalidated",
            Self::Shared => "shared",
            Self::Miss => "miss",
            Self::Unsatisfied => "unsatisfied",
        }
    }
}
