//! The pages, and bodies that cost nothing to make yet differ from each other at every place.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use okwire_sim::secs;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Page {
    pub name: &'static str,
    pub cache_control: &'static str,
    /// For how long a cache may serve it without the server's word.
    pub usable_for: Option<Duration>,
}

/// The service shows `private` only to a user or to the bearer of its latest token.
pub static PAGES: [Page; 6] = [
    page("fresh", "max-age=5", Some(secs(5))),
    page("checked", "no-cache", None),
    page("renewed", "max-age=0, stale-while-revalidate=20", Some(secs(20))),
    page("sturdy", "max-age=0, stale-if-error=60", Some(secs(60))),
    page("live", "no-store", None),
    page("private", "max-age=2", Some(secs(2))),
];

/// Every body is a slice of this.
static NOISE: LazyLock<Bytes> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..1_300_000).map(|_| rng.u8(b'a'..=b'p')).collect()
});

const fn page(
    name: &'static str,
    cache_control: &'static str,
    usable_for: Option<Duration>,
) -> Page {
    Page { name, cache_control, usable_for }
}

pub fn digest(name: impl Hash) -> usize {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish() as usize
}

/// The body that goes by this name.
pub fn body(name: impl Hash, size: usize) -> Bytes {
    NOISE.slice(digest(name) % 251..).slice(..size)
}

/// What a call sends.
pub fn upload(call: usize, size: usize) -> Bytes {
    body(("upload", call), size)
}

pub fn gzip(body: &Bytes) -> Bytes {
    thread_local!(static MADE: RefCell<HashMap<(usize, usize), Bytes>> = RefCell::default());
    let make = || {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(body).unwrap();
        encoder.finish().unwrap().into()
    };
    let slice = (body.as_ptr().addr(), body.len());
    MADE.with_borrow_mut(|made| made.entry(slice).or_insert_with(make).clone())
}
