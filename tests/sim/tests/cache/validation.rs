use std::io::Write;

use okwire_core::pipeline::cache::CacheStatus::*;
use okwire_core::pipeline::cache::{Cache, OmitsCredentials};
use okwire_sim::{Peer, Reply, secs};

use crate::{Caller, NOW, SIZE, fresh, pattern, reply, with_cache, with_replies};

fn tagged(body: impl Into<bytes::Bytes>) -> Reply {
    reply("no-cache", body).header("etag", "W/\"1\"")
}

#[test]
fn a_304_renews_the_stored_response_and_updates_its_headers() {
    let body = pattern(700_000);
    let first = tagged(body.clone()).header("last-modified", NOW).header("age", 50);
    let second = Reply::status(304).header("etag", "\"1\"").header("cache-control", "max-age=20");
    with_replies([first.header("a", 1).header("b", 1), second.header("b", 2)], |net| {
        net.ask(&[]);
        for expected in [Revalidated, Hit] {
            net.run_for(secs(15));
            let call = net.call(&[]);
            assert_eq!((net.status(call), net.how(call)), (200, expected));
            let headers = ["a", "b", "content-length"].map(|name| net.header(call, name).unwrap());
            assert_eq!(headers, ["1", "2", "700000"]);
            assert!(net.record(call).body == body);
        }
        assert_eq!(net.seen()[1].header("if-none-match"), Some("W/\"1\""));
        assert_eq!(net.seen()[1].header("if-modified-since"), Some(NOW));
    });
}

#[test]
fn a_304_that_names_a_coding_leaves_a_plain_body_readable() {
    with_replies([tagged("plain"), Reply::status(304).header("content-encoding", "gzip")], |net| {
        let calls = [0; 3].map(|_| net.call(&[]));
        assert_eq!(calls.map(|call| net.text(call)), ["plain"; 3]);
        assert_eq!(net.how(calls[2]), Revalidated);
    });
}

#[test]
fn a_coded_body_is_stored_coded_and_served_only_to_those_who_invited_it() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&[b'z'; 100_000]).unwrap();
    let coded = fresh(gzip.finish().unwrap()).header("content-encoding", "gzip");
    for coded in [coded.clone().header("vary", "Accept-Encoding"), coded] {
        with_replies([coded, fresh("plain")], |net| {
            let calls = [net.call(&[]), net.call(&[])];
            assert_eq!((net.how(calls[1]), net.text(calls[1]).len()), (Hit, 100_000));
            assert!(net.cache().size().unwrap() < 5000);
            let call = net.call(&[("accept-encoding", "identity")]);
            assert_eq!(net.text(call), "plain");
        });
    }
}

#[test]
fn a_304_for_another_version_is_not_trusted() {
    with_replies(
        [tagged("1"), Reply::status(304).header("etag", "\"2\""), Reply::ok("2")],
        |net| {
            let calls = [0; 2].map(|_| net.call(&[]));
            assert_eq!(calls.map(|call| net.text(call)), ["1", "2"]);
            assert_eq!(net.seen()[2].header("if-none-match"), None);
        },
    );
}

#[test]
fn no_store_in_the_answer_to_a_validation_removes_the_entry() {
    for status in [200, 304] {
        with_replies(
            [tagged(""), Reply::status(status).header("cache-control", "no-store")],
            |net| {
                let calls = [0; 2].map(|_| net.call(&[]));
                assert_eq!((net.status(calls[1]), net.cache().size().unwrap()), (200, 0));
            },
        );
    }
}

#[test]
fn a_callers_own_condition_gets_the_servers_own_answer() {
    with_replies([fresh("x"), Reply::status(304)], |net| {
        net.ask(&[]);
        let call = net.call(&[("if-none-match", "\"mine\"")]);
        assert_eq!((net.status(call), net.ask(&[])), (304, Hit));
    });
}

#[test]
fn only_the_server_sets_cookies() {
    let first = tagged("x").header("set-cookie", "a=1");
    let second =
        Reply::status(304).header("set-cookie", "a=2").header("cache-control", "max-age=9");
    with_replies([first, second], |net| {
        let calls = [0; 3].map(|_| net.call(&[]));
        assert_eq!(
            calls.map(|call| net.header(call, "set-cookie")),
            [Some("a=1"), Some("a=2"), None]
        );
    });
}

#[test]
fn ranges_come_from_a_stored_body() {
    let body = pattern(500_000);
    with_replies([fresh(body.clone()), Reply::status(416)], |net| {
        net.ask(&[]);
        for (range, start, end) in [
            ("bytes=0-0", 0, 1),
            ("bytes=99-300000", 99, 300_001),
            ("bytes=499990-", 499_990, 500_000),
            ("bytes=-10", 499_990, 500_000),
            ("bytes=-999999", 0, 500_000),
            ("bytes=5-99999999999999999999999", 5, 500_000),
        ] {
            let call = net.call(&[("range", range)]);
            assert_eq!((net.status(call), net.how(call)), (206, Hit));
            let described = format!("bytes {start}-{}/500000", end - 1);
            assert_eq!(net.header(call, "content-range"), Some(&*described));
            assert_eq!(net.header(call, "content-length"), Some(&*(end - start).to_string()));
            assert!(net.record(call).body == body[start..end]);
        }
        for range in
            ["bytes=500000-", "bytes=5-4", "bytes=-0", "bytes=0-1,5-6", "bytes=-", "rows=0-1"]
        {
            assert_eq!(net.ask(&[("range", range)]), Miss, "{range}");
        }
        assert_eq!(net.ask(&[]), Hit);
    });
}

#[test]
fn listeners_hear_how_the_cache_took_part() {
    with_replies(
        [tagged("1"), tagged("2"), Reply::status(304).header("cache-control", "max-age=9")],
        |net| {
            net.observe();
            let unmet = net.call(&[("cache-control", "only-if-cached")]);
            assert_eq!(net.events(unmet), "callStart satisfactionFailure followUpDecision callEnd");
            let calls = [0; 4].map(|_| net.call(&[]));
            let heard = calls.map(|call| {
                let events = net.events(call);
                events
                    .split(' ')
                    .filter(|name| name.starts_with("cache"))
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            let expected = [
                "cacheMiss",
                "cacheConditionalHit cacheMiss",
                "cacheConditionalHit cacheHit",
                "cacheHit",
            ];
            assert_eq!(heard, expected);
            assert_eq!(net.events(calls[3]), "callStart cacheHit followUpDecision callEnd");
        },
    );
}

#[test]
fn behind_a_browser_only_anonymous_requests_are_served_and_none_gets_a_validator() {
    let peer = Peer::scripted([fresh("x").header("etag", "\"1\"")]);
    let mut net = with_cache(1, Cache::memory(SIZE).behind_browser(), peer);
    net.call(&[]);
    assert_eq!(net.cache().size().unwrap(), 0);
    let mut ask = |pause, headers| {
        net.run_for(secs(pause));
        let mut request = net.with(headers);
        request.options_mut().tags.insert(OmitsCredentials);
        let call = net.execute(request);
        net.how(call)
    };
    assert_eq!(
        [ask(0, &[]), ask(0, &[]), ask(0, &[("a", "1")]), ask(99, &[])],
        [Miss, Hit, Miss, Miss]
    );
    assert!(net.seen().iter().all(|seen| seen.header("if-none-match").is_none()));
}

#[test]
fn a_304_with_another_date_and_no_tag_is_not_trusted() {
    let other = Reply::status(304).header("last-modified", "Thu, 01 Jan 2015 00:00:00 GMT");
    with_replies(
        [reply("no-cache", "1").header("last-modified", NOW), other, Reply::ok("2")],
        |net| {
            let calls = [0; 2].map(|_| net.call(&[]));
            assert_eq!(calls.map(|call| net.text(call)), ["1", "2"]);
        },
    );
}
