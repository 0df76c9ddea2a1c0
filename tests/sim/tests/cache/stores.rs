//! A store of a user's own, and what the cache does when a store fails or fills.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use okwire_core::ErrorKind;
use okwire_core::pipeline::cache::CacheStatus::{Hit, Miss};
use okwire_core::pipeline::cache::{Cache, Entry, Head, Store};
use okwire_sim::store::{Faults, Slow};
use okwire_sim::{Peer, Reply, secs};

use crate::{Caller, SIZE, URL, chunked, fresh, pattern, with_cache, with_replies};

#[test]
fn a_store_that_fails_halfway_through_a_body_costs_the_caller_nothing() {
    let (faults, body) = (Arc::<Faults>::default(), pattern(4 << 20));
    let peer = Peer::scripted([fresh(body.clone())]).bandwidth(1 << 20);
    let mut net = with_cache(1, Cache::new(Slow::new(SIZE, faults.clone())), peer);
    let calls = [net.get(URL), net.get(URL)];
    net.run_for(secs(2));
    faults.rate.store(100, Ordering::Relaxed);
    net.finish(&calls);
    assert!(calls.iter().all(|&call| net.how(call) == Miss && net.record(call).body == body));
    let stats = net.cache().stats();
    assert_eq!((stats.writes, stats.abandoned_writes), (0, 2));
    net.assert_no_leaks();
}

#[test]
fn the_least_recently_used_url_makes_way() {
    let mut net = with_cache(1, Cache::memory(35_000), Peer::scripted([fresh(pattern(10_000))]));
    for path in ["a", "b", "c", "a", "d"] {
        net.ask_for(&format!("{URL}{path}"));
    }
    assert_eq!(net.cache().urls().unwrap(), ["d", "a", "c"].map(|path| format!("{URL}{path}")));
    assert!((30_000..=35_000).contains(&net.cache().size().unwrap()));
}

#[test]
fn a_body_over_half_the_size_is_passed_on_and_not_stored() {
    let body = pattern(600_000);
    for reply in [fresh(body.clone()), chunked(&body)] {
        let mut net = with_cache(1, Cache::memory(1 << 20), Peer::scripted([reply]));
        let call = net.call(&[]);
        assert!(net.record(call).body == body);
        assert_eq!(net.cache().size().unwrap(), 0);
    }
}

#[test]
fn urls_are_listed_removed_and_counted() {
    with_replies([fresh("x")], |net| {
        let other = "http://a.test/a%20b";
        assert_eq!([URL, other, URL].map(|url| net.ask_for(url)), [Miss, Miss, Hit]);
        let stats = net.cache().stats();
        assert_eq!((stats.requests, stats.network, stats.hits, stats.writes), (3, 2, 1, 2));
        net.cache().remove("HTTP://A.test:80/a b").unwrap();
        assert_eq!(net.cache().urls().unwrap(), [URL]);
        net.cache().clear().unwrap();
        assert_eq!((net.cache().size().unwrap(), net.ask(&[])), (0, Miss));
    });
}

#[test]
fn no_cut_or_garbled_head_panics() {
    let store = Arc::new(Mutex::new(Bytes::new()));
    struct Spy(Arc<Mutex<Bytes>>);
    impl Store for Spy {
        fn blocks(&self) -> bool {
            false
        }
        fn max_size(&self) -> u64 {
            SIZE
        }
        fn size(&self) -> io::Result<u64> {
            Ok(0)
        }
        fn get(&self, _: &str) -> io::Result<Option<Arc<[Entry]>>> {
            Err(io::ErrorKind::Other.into())
        }
        fn set(&self, _: &str, entries: Vec<Entry>) -> io::Result<()> {
            *self.0.lock().unwrap() = entries[0].head.as_bytes().clone();
            panic!("a store's panic is a miss too")
        }
        fn keys(&self) -> io::Result<Vec<String>> {
            Ok(Vec::new())
        }
    }
    let reply = fresh("x").header("vary", "accept").header("date", crate::NOW).header("age", 3);
    let mut net = with_cache(1, Cache::new(Spy(store.clone())), Peer::scripted([reply]));
    assert_eq!(net.ask(&[]), Miss);
    let (encoded, mut rng) = (store.lock().unwrap().clone(), fastrand::Rng::with_seed(1));
    assert!(Head::from_bytes(encoded.clone()).is_some());
    for _ in 0..20_000 {
        let mut garbled = encoded.to_vec();
        (0..3).for_each(|_| garbled[rng.usize(..encoded.len())] = rng.u8(..));
        garbled.truncate(rng.usize(..encoded.len() * 2));
        let is_ours = garbled.first() == encoded.first();
        assert!(Head::from_bytes(garbled.into()).is_none() || is_ours);
    }
}

#[test]
fn a_reply_that_cannot_be_stored_still_outdates_the_one_before() {
    let peer = Peer::scripted([fresh("old"), chunked(&pattern(600_000)), fresh("new")]);
    let mut net = with_cache(1, Cache::memory(1 << 20), peer);
    assert_eq!([net.ask(&[]), net.ask(&[("cache-control", "no-cache")]), net.ask(&[])], [Miss; 3]);
}

#[test]
fn bodies_that_are_arriving_hold_no_more_than_the_size_together() {
    let unfinished = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nfffff\r\n";
    let peer = Peer::scripted([Reply::raw(unfinished).then_send(pattern(400_000))]);
    let mut net = with_cache(1, Cache::memory(1 << 20), peer);
    let calls = [0, 1, 2, 3, 4].map(|index| net.get(&format!("{URL}{index}")));
    net.run_for(secs(1));
    assert!(calls.iter().all(|&call| net.record(call).body.len() == 400_000));
    assert!((3..5).contains(&net.cache().stats().abandoned_writes));
}

#[test]
fn a_store_that_hangs_delays_calls_and_fails_none() {
    let body = pattern(600_000);
    let mut net = with_cache(
        1,
        Cache::new(Slow::new(SIZE, Arc::default())),
        Peer::scripted([fresh(body.clone())]),
    );
    net.ask(&[]);
    net.set_job_delay(secs(100_000));
    let calls = [net.get(URL), net.post(&format!("{URL}other"), "x")];
    net.run_for(secs(11));
    assert!(calls.iter().all(|&call| net.status(call) == 200 && net.record(call).body == body));
    net.assert_no_leaks();
}

#[test]
fn a_shutdown_fails_a_body_that_is_being_stored_as_it_does_any_other() {
    let head = "HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\ncontent-length: 9\r\n\r\nabc";
    with_replies([Reply::raw(head)], |net| {
        let call = net.get(URL);
        net.engine.shutdown(net.now(), secs(1));
        net.finish(&[call]);
        assert_eq!(net.error(call).kind(), ErrorKind::Shutdown);
    });
}

#[test]
fn the_cache_draws_no_randomness_of_its_own() {
    let run = || {
        let cache = Cache::new(Slow::new(SIZE, Arc::default()));
        let mut net = with_cache(1, cache, Peer::scripted([fresh("x")]));
        let calls: Vec<_> = (0..200).map(|page| net.get(&format!("{URL}{page}"))).collect();
        net.finish(&calls);
        calls.iter().map(|&call| net.record(call).finished_at).collect::<Vec<_>>()
    };
    assert_eq!(run(), run());
}
