//! Reads `Cache-Control` (RFC 9111 §5.2).

use std::time::Duration;

use http::HeaderMap;
use http::header::{CACHE_CONTROL, PRAGMA};

use crate::message::headers;

/// The directives of a request or a response that concern a private cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Directives {
    pub(super) max_age: Option<Duration>,
    pub(super) max_stale: Option<Duration>,
    pub(super) min_fresh: Option<Duration>,
    pub(super) stale_while_revalidate: Option<Duration>,
    pub(super) stale_if_error: Option<Duration>,
    pub(super) no_cache: bool,
    pub(super) no_store: bool,
    pub(super) only_if_cached: bool,
    pub(super) must_revalidate: bool,
    pub(super) must_understand: bool,
    pub(super) immutable: bool,
    /// `public` or `private`: either makes any status storable.
    pub(super) cacheable: bool,
}

impl Directives {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let mut directives = Self::default();
        if !headers.contains_key(CACHE_CONTROL) {
            directives.no_cache =
                headers::list(headers, &PRAGMA).any(|item| item.eq_ignore_ascii_case(b"no-cache"));
            return directives;
        }
        for line in headers.get_all(CACHE_CONTROL) {
            items(line.as_bytes()).for_each(|item| directives.add(item));
        }
        directives
    }

    fn add(&mut self, item: &[u8]) {
        let mut halves = item.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
        let (name, argument) = (halves.next().unwrap_or_default(), halves.next());
        // §4.2.1: the first of two counts, and a value that makes no sense makes a response stale.
        let span = |slot: &mut Option<Duration>, bare| {
            slot.get_or_insert(argument.map_or(bare, |text| seconds(text).unwrap_or_default()));
        };
        match &*name.to_ascii_lowercase() {
            b"max-age" => span(&mut self.max_age, Duration::ZERO),
            b"max-stale" => span(&mut self.max_stale, Duration::MAX),
            b"min-fresh" => span(&mut self.min_fresh, Duration::ZERO),
            b"stale-while-revalidate" => span(&mut self.stale_while_revalidate, Duration::ZERO),
            b"stale-if-error" => span(&mut self.stale_if_error, Duration::ZERO),
            b"no-cache" => self.no_cache = true,
            b"no-store" => self.no_store = true,
            b"only-if-cached" => self.only_if_cached = true,
            b"must-revalidate" => self.must_revalidate = true,
            b"must-understand" => self.must_understand = true,
            b"immutable" => self.immutable = true,
            b"public" | b"private" => self.cacheable = true,
            _ => {}
        }
    }
}

/// Delta-seconds, quoted or not. §1.2.2: a huge number counts as 2³¹.
pub(super) fn seconds(text: &[u8]) -> Option<Duration> {
    let unquoted = text.strip_prefix(b"\"").and_then(|text| text.strip_suffix(b"\""));
    Some(Duration::from_secs(headers::number(unquoted.unwrap_or(text))?.min(1 << 31)))
}

/// The items of a list, trimmed, where a comma inside quotes separates nothing.
pub(super) fn items(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scan = Quotes::default();
    line.iter().for_each(|&byte| scan.pass(byte));
    // An unclosed quote must not hide a `no-store` behind it.
    let (is_balanced, mut quotes) = (!scan.open, Quotes::default());
    let separates = move |&byte: &u8| {
        quotes.pass(byte);
        byte == b',' && !(quotes.open && is_balanced)
    };
    line.split(separates).map(<[u8]>::trim_ascii)
}

#[derive(Default)]
struct Quotes {
    open: bool,
    escaped: bool,
}

impl Quotes {
    fn pass(&mut self, byte: u8) {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = self.open,
            b'"' => self.open = !self.open,
            _ => {}
        }
    }
}
