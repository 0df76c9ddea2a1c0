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

use std::io;

pub use okwire_core::pipeline::cache::*;

use crate::driver::{Lane, Mode, unblock};
use crate::{Builder, Client, Error, ErrorKind, MaybeSend, RequestBuilder, Response, Url};

impl<M: Mode> Builder<M> {
    /// Keeps responses in this cache and answers from it. `None` gives a derived client no cache.
    /// In wasm it is put [behind the browser](Cache::behind_browser).
    pub fn cache(self, cache: impl Into<Option<Cache>>) -> Self {
        let adapt =
            if cfg!(target_family = "wasm") { Cache::behind_browser } else { |cache| cache };
        self.set(|settings| settings.cache = cache.into().map(adapt))
    }
}

impl<M: Mode> Client<M> {
    /// Its cache.
    pub fn cache(&self) -> Option<&Cache> {
        self.config().cache.as_ref()
    }

    /// Lists, measures or removes on the executor, so that a disk holds up no event loop:
    /// `client.with_cache(Cache::urls).await?`.
    pub fn with_cache<T: MaybeSend + 'static>(
        &self,
        work: impl FnOnce(&Cache) -> io::Result<T> + MaybeSend + 'static,
    ) -> M::Done<'_, T> {
        let (hub, cache) = (self.hub(), self.cache().cloned());
        M::finish(hub, async move {
            let cache =
                cache.ok_or_else(|| Error::new(ErrorKind::Usage, "the client has no cache"))?;
            let done =
                unblock(&**hub.platform().executor(), Lane::Io, move || work(&cache)).await?;
            done.map_err(|error| {
                Error::new(ErrorKind::File, "the cache's store failed").caused_by(error)
            })
        })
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
