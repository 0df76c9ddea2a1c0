//! Random reads, writes, cancels and faults, checked against what the server held.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::Method;
use okwire_core::ErrorKind;
use okwire_core::pipeline::cache::Cache;
use okwire_sim::{Peer, Reply, ms};

use crate::stores::{Faults, Slow};
use crate::{URL, reply, with_cache};

const CONTROLS: [&str; 4] =
    ["max-age=99", "no-cache", "max-age=0, stale-while-revalidate=9", "no-store"];

fn body(page: usize, user: &str, version: u32) -> Vec<u8> {
    format!("{version:04} {page} {user} ").repeat([1, 9, 70_000][version as usize % 3]).into()
}

#[test]
fn a_reader_gets_its_own_page_no_older_than_the_last_write_that_was_answered() {
    for seed in 0..60 {
        let (mut rng, faults) = (fastrand::Rng::with_seed(seed), Arc::<Faults>::default());
        faults.rate.store(if seed % 3 == 2 { 10 } else { 0 }, Ordering::Relaxed);
        let size = 3 << 20;
        let cache =
            if seed % 3 == 0 { Cache::memory(size) } else { Cache::new(Slow::new(size, faults)) };
        let (versions, mut delays) = (Rc::new(RefCell::new([0; 4])), rng.fork());
        let peer = Peer::handling(move |seen| {
            let (page, mut versions) =
                (seen.target[1..].parse::<usize>().unwrap(), versions.borrow_mut());
            versions[page] += u32::from(seen.method == "POST");
            let (version, user) = (versions[page], seen.header("cookie").unwrap_or(""));
            let tag = format!("\"{version}\"");
            match &*seen.method {
                "POST" => Reply::ok(format!("{version:04}")),
                _ if seen.header("if-none-match") == Some(&tag) => Reply::status(304),
                _ => reply(CONTROLS[page], body(page, user, version)).header("etag", tag),
            }
            .after(ms(delays.u64(..20)))
        });
        let mut net = with_cache(seed, cache, peer.bandwidth(100 << 20));
        let version_in = |body: &[u8]| str::from_utf8(&body[..4]).unwrap().parse::<u32>().unwrap();
        let (mut reads, mut writes) = (Vec::<(okwire_core::CallId, _, _, _)>::new(), Vec::new());
        for _ in 0..150 {
            let (page, user) = (rng.usize(..4), ["a", "b"][rng.usize(..2)]);
            let (url, victim) = (format!("{URL}{page}"), reads.last().map(|&(call, ..)| call));
            match (rng.u8(..12), victim) {
                (0, _) => writes.push((net.post(&url, "x"), page)),
                (1, Some(call)) => net.cancel(call),
                (2, Some(call)) => net.record_mut(call).drop_body(),
                (3, Some(call)) => net.hold_body(call, true),
                (4 | 5, _) => net.run_for(ms(rng.u64(..15))),
                _ => {
                    let answered = writes
                        .iter()
                        .filter(|write| write.1 == page)
                        .map(|write| net.record(write.0));
                    let floor = answered
                        .filter(|write| write.body.len() == 4)
                        .map(|write| version_in(&write.body))
                        .max();
                    let mut request = net.request(Method::GET, &url);
                    request.headers_mut().insert("cookie", user.parse().unwrap());
                    reads.push((net.start(request), page, user, floor.unwrap_or(0)));
                }
            }
        }
        reads.iter().for_each(|&(call, ..)| net.hold_body(call, false));
        net.run_for(ms(10_000));
        for (call, page, user, floor) in reads {
            let record = net.record(call);
            match record.result.as_ref().expect("a call hangs") {
                Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled),
                Ok(_) => {
                    let version = version_in(&record.body);
                    assert!(version >= floor && record.body == body(page, user, version));
                }
            }
        }
        assert!(net.config.cache.as_ref().unwrap().size().unwrap() <= size);
        net.assert_no_leaks();
    }
}
