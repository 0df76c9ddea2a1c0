//! A hash map that draws no randomness of its own.

#[cfg(not(feature = "wire"))]
use browser::Seeded;
#[cfg(feature = "wire")]
use foldhash::fast::FixedState as Seeded;

pub(crate) type Map<K, V> = std::collections::HashMap<K, V, Seeded>;

/// An empty map. The seed keeps a peer from choosing keys that collide.
pub(crate) fn seeded_map<K, V>(seed: u64) -> Map<K, V> {
    Map::with_hasher(Seeded::with_seed(seed))
}

/// A page would have to download a second hasher, and `http` brings this one.
#[cfg(not(feature = "wire"))]
mod browser {
    use std::hash::{BuildHasher, DefaultHasher, Hasher};

    #[derive(Clone)]
    pub(crate) struct Seeded(u64);

    impl Seeded {
        pub(super) fn with_seed(seed: u64) -> Self {
            Self(seed)
        }
    }

    impl BuildHasher for Seeded {
        type Hasher = DefaultHasher;

        fn build_hasher(&self) -> DefaultHasher {
            let mut hasher = DefaultHasher::new();
            hasher.write_u64(self.0);
            hasher
        }
    }
}
