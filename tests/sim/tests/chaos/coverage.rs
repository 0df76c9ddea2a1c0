//! Counts what really happened, so that the simulation cannot go hollow unnoticed.

use std::cell::RefCell;
use std::collections::BTreeMap;

/// Each of these must happen in any run of the quick run's size.
#[rustfmt::skip]
const REQUIRED: &[&str] = &[
    "call succeeded", "call waited in the queue", "call held to the rate limit", "batch",
    "shutdown", "slow reader filled its buffer", "streamed upload", "upload refused early",
    "POST processed", "gzip", "cookie sent back", "redirect followed", "401 answered",
    "token refreshed", "interceptor proceeded twice", "hedge", "server list changed",
    "server list discovered", "retry: idempotent", "retry: not processed",
    "retry: stale connection", "no retry: budget spent", "no retry: maybe processed", "cache: hit",
    "cache: range", "cache: revalidated", "cache: shared exchange", "cache: stale",
    "cache: stale on error", "cache: store failed", "CONNECT tunnel", "SOCKS tunnel",
    "request forwarded by a proxy", "proxy login", "TLS handshake", "HTTP/1.1 request",
    "HTTP/1.1: answer cut short", "HTTP/1.1: close unannounced", "HTTP/1.1: no answer",
    "HTTP/2 request", "HTTP/2: GOAWAY after a stream", "HTTP/2: GOAWAY before a stream",
    "HTTP/2: HTTP/1.1 required", "HTTP/2: misdirected", "HTTP/2: stream refused",
    "HTTP/2: stream reset", "HTTP/2: stream stalled", "lie: a broken frame", "lie: a wrong length",
    "lie: bytes after the answer", "lie: gzip that ends early", "lie: not HTTP", "lie: two lengths",
    "monotonic clock jumped", "wall clock set back", "wall clock set forward", "error: cancelled",
    "error: deadline", "error: queue full", "error: shutdown", "error: spoiled upload",
    "error: timeout",
];

thread_local!(static COUNTS: RefCell<BTreeMap<&'static str, u64>> = RefCell::default());

pub fn note(what: &'static str) {
    COUNTS.with_borrow_mut(|counts| *counts.entry(what).or_default() += 1);
}

pub fn note_if(happened: bool, what: &'static str) {
    if happened {
        note(what);
    }
}

pub fn unrecorded<T>(act: impl FnOnce() -> T) -> T {
    let counts = COUNTS.take();
    let result = act();
    COUNTS.set(counts);
    result
}

pub fn print() {
    COUNTS.with_borrow(|counts| counts.iter().for_each(|(what, n)| println!("{n:>10} {what}")));
}

pub fn assert_whole() {
    let counts = COUNTS.take();
    let missing: Vec<_> = REQUIRED.iter().filter(|what| !counts.contains_key(*what)).collect();
    assert!(missing.is_empty(), "these never happened: {missing:?}");
}
