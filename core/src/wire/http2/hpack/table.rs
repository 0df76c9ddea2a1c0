//! The two tables that HPACK's indices point into (RFC 7541 §2.3).

use std::collections::VecDeque;

/// The size of the dynamic table that both sides start with. We neither offer nor use more.
pub(super) const CAPACITY: usize = 4096;

/// RFC 7541 appendix A. Its first index is 1.
pub(super) static STATIC: [(&str, &str); 61] = [
    (":authority", ""),
    (":method", "GET"),
    (":method", "POST"),
    (":path", "/"),
    (":path", "/index.html"),
    (":scheme", "http"),
    (":scheme", "https"),
    (":status", "200"),
    (":status", "204"),
    (":status", "206"),
    (":status", "304"),
    (":status", "400"),
    (":status", "404"),
    (":status", "500"),
    ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"),
    ("accept-language", ""),
    ("accept-ranges", ""),
    ("accept", ""),
    ("access-control-allow-origin", ""),
    ("age", ""),
    ("allow", ""),
    ("authorization", ""),
    ("cache-control", ""),
    ("content-disposition", ""),
    ("content-encoding", ""),
    ("content-language", ""),
    ("content-length", ""),
    ("content-location", ""),
    ("content-range", ""),
    ("content-type", ""),
    ("cookie", ""),
    ("date", ""),
    ("etag", ""),
    ("expect", ""),
    ("expires", ""),
    ("from", ""),
    ("host", ""),
    ("if-match", ""),
    ("if-modified-since", ""),
    ("if-none-match", ""),
    ("if-range", ""),
    ("if-unmodified-since", ""),
    ("last-modified", ""),
    ("link", ""),
    ("location", ""),
    ("max-forwards", ""),
    ("proxy-authenticate", ""),
    ("proxy-authorization", ""),
    ("range", ""),
    ("referer", ""),
    ("refresh", ""),
    ("retry-after", ""),
    ("server", ""),
    ("set-cookie", ""),
    ("strict-transport-security", ""),
    ("transfer-encoding", ""),
    ("user-agent", ""),
    ("vary", ""),
    ("via", ""),
    ("www-authenticate", ""),
];

/// The dynamic table, newest first, with each entry's size.
pub(super) struct Table<T> {
    entries: VecDeque<(T, usize)>,
    size: usize,
    capacity: usize,
}

/// What a field counts for, in a table and against the limit on a head.
pub(super) fn size_of(name: &[u8], value: &[u8]) -> usize {
    name.len() + value.len() + 32
}

impl<T> Table<T> {
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn get(&self, index: usize) -> Option<&T> {
        Some(&self.entries.get(index.checked_sub(STATIC.len() + 1)?)?.0)
    }

    /// The index of the newest entry of this size that is `wanted`.
    pub(super) fn find(&self, size: usize, wanted: impl Fn(&T) -> bool) -> Option<usize> {
        let place = self.entries.iter().position(|entry| entry.1 == size && wanted(&entry.0))?;
        Some(STATIC.len() + 1 + place)
    }

    pub(super) fn insert(&mut self, entry: T, size: usize) {
        self.entries.push_front((entry, size));
        self.size += size;
        self.resize(self.capacity);
    }

    pub(super) fn resize(&mut self, capacity: usize) {
        self.capacity = capacity;
        while self.size > capacity
            && let Some((_, size)) = self.entries.pop_back()
        {
            self.size -= size;
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), size: 0, capacity: CAPACITY }
    }
}
