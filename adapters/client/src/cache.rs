//! The HTTP cache: RFC 9111, with shared exchanges. It is off until a builder is given one.
//!
//! ```no_run
//! # async fn run(builder: okwire::Builder) -> okwire::Result<()> {
//! use okwire::cache::{Cache, CacheStatus};
//!
//! let client = builder.cache(Cache::memory(64 << 20)).build()?;
//! client.get("https://example.com/").send().await?.bytes().await?;
//! let again = client.get("https://example.com/").send().await?;
//! assert_eq!(again.cache_status(), Some(CacheStatus::Hit));
//! # Ok(()) }
//! ```
//!
//! Each native adapter has a `disk_cache` too.

pub use okwire_core::pipeline::cache::*;

use crate::driver::Mode;
use crate::{Builder, Client, RequestBuilder, Response, Url};

impl<M: Mode> Builder<M> {
    /// Keeps responses in this cache and answers from it. `None` gives a derived client no cache.
    pub fn cache(self, cache: impl Into<Option<Cache>>) -> Self {
        self.set(|settings| settings.cache = cache.into())
    }
}

impl<M: Mode> Client<M> {
    /// Its cache, for counters, listing and removal.
    pub fn cache(&self) -> Option<&Cache> {
        self.config().cache.as_ref()
    }
}

impl<M: Mode> RequestBuilder<M> {
    /// How this request uses the cache.
    pub fn cache_mode(self, mode: CacheMode) -> Self {
        self.tag(mode)
    }

    /// Has this GET, QUERY or POST cached as a GET of `url`: see [`CacheKey`].
    pub fn cache_key(self, url: Url) -> Self {
        self.tag(CacheKey(url))
    }
}

impl Response {
    /// How the cache took part. `None` if there is none, or the request is not of a kind that it serves.
    pub fn cache_status(&self) -> Option<CacheStatus> {
        self.extensions().get().copied()
    }
}
