use std::sync::Arc;

use http::Method;
use okwire_core::cluster::Cluster;
use okwire_core::pipeline::cache::CacheKey;
use okwire_core::pipeline::cache::CacheStatus::*;
use okwire_core::pipeline::{Context, Stage, Step};
use okwire_sim::{Act, Mode, Peer, Reply, ms, secs};

use crate::{Caller, URL, fresh, on_each_store, pattern, reply, with_replies};

/// Answers a GET with something fresh, and a write with this.
fn writable(answer: Reply) -> Peer {
    Peer::handling(move |seen| if seen.method == "GET" { fresh("x") } else { answer.clone() })
}

#[test]
fn what_is_stored() {
    for (status, control, is_stored) in [
        (200, "", true),
        (404, "", true),
        (302, "", false),
        (302, "private", true),
        (403, "max-age=9", true),
        (500, "private", false),
        (200, "max-age=9, no-store", false),
        (200, "max-age=9, no-store, must-understand", true),
        (599, "max-age=9, must-understand", false),
        (206, "max-age=9", false),
        (429, "max-age=9", false),
    ] {
        with_replies([Reply::status(status).header("cache-control", control)], |net| {
            net.ask(&[]);
            assert_eq!(net.cache().size().unwrap() > 0, is_stored, "{status} {control}");
        });
    }
}

#[test]
fn a_head_is_neither_stored_nor_served() {
    with_replies([fresh("x")], |net| {
        for method in [Method::HEAD, Method::GET, Method::HEAD, Method::GET] {
            net.execute(net.request(method, URL));
        }
        assert_eq!(
            net.seen().iter().map(|seen| &*seen.method).collect::<Vec<_>>(),
            ["HEAD", "GET", "HEAD"]
        );
    });
}

#[test]
fn headers_of_the_connection_are_not_stored() {
    let first = fresh("x")
        .header("connection", "X-Hop")
        .header("x-hop", 1)
        .header("keep-alive", "timeout=9");
    with_replies([first.header("x-kept", 1)], |net| {
        let [_, hit] = [0; 2].map(|_| net.call(&[]));
        let headers =
            ["connection", "x-hop", "keep-alive", "x-kept"].map(|name| net.header(hit, name));
        assert_eq!(headers, [None, None, None, Some("1")]);
    });
}

#[test]
fn variants_live_side_by_side() {
    let peer = || {
        Peer::handling(|seen| {
            let language = seen.header("accept-language").unwrap_or("none");
            fresh(language.to_owned()).header("vary", "Accept-Language, Accept-Encoding")
        })
    };
    on_each_store(peer, |net| {
        let name = "accept-language";
        let firsts = [net.ask(&[(name, "en, de")]), net.ask(&[(name, "de, en")]), net.ask(&[])];
        assert_eq!((firsts, net.ask(&[(name, "")])), ([Miss; 3], Miss));
        let calls =
            [net.call(&[(name, "EN"), (name, "de")]), net.call(&[(name, "de,en")]), net.call(&[])];
        assert_eq!(calls.map(|call| net.text(call)), ["en, de", "de, en", "none"]);
        assert_eq!(net.seen().len(), 4);
    });
    with_replies([fresh("x").header("vary", "a, *")], |net| {
        assert_eq!([net.ask(&[]), net.ask(&[])], [Miss, Miss]);
    });
}

#[test]
fn nobody_is_served_anothers_reply() {
    with_replies([reply("public, max-age=60", "x")], |net| {
        let users: [&[_]; 9] = [
            &[("authorization", "ann")],
            &[("authorization", "bob")],
            &[("cookie", "ann")],
            &[("authorization", "ann"), ("cookie", "ann")],
            &[("x-api-key", "ann")],
            &[("accessToken", "ann")],
            &[("x-session-id", "ann")],
            &[("host", "b.test")],
            &[],
        ];
        assert_eq!(users.map(|user| net.ask(user)), [Miss; 9]);
        assert_eq!(users.map(|user| net.ask(user)), [Hit; 9]);
    });
}

#[test]
fn a_reply_that_was_chosen_by_a_change_below_the_cache_is_not_stored() {
    struct Change(&'static str);
    impl Stage for Change {
        fn on_request(&self, cx: &mut Context<'_>) -> Step {
            let mut request = cx.request().clone();
            match self.0.strip_prefix('?') {
                Some(query) => request.set_url(request.url().with_query(query).unwrap()),
                None => drop(request.headers_mut().insert(self.0, "1".parse().unwrap())),
            }
            Step::Proceed(request)
        }
    }
    for (change, expected) in
        [("authorization", Miss), ("x-tenant", Miss), ("?a=1", Miss), ("x-trace", Hit)]
    {
        with_replies([fresh("x").header("vary", "x-tenant, host, accept-encoding")], |net| {
            net.configure(|settings| settings.network_interceptors.push(Arc::new(Change(change))));
            assert_eq!([net.ask(&[]), net.ask(&[])], [Miss, expected], "{change}");
        });
    }
}

#[test]
fn a_body_whose_end_cannot_be_told_from_a_cut_is_not_stored() {
    let unmarked =
        Reply::raw("HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\n\r\nx").then(Act::Close);
    with_replies([unmarked, crate::chunked(b"x")], |net| {
        assert_eq!([0; 3].map(|_| net.ask(&[])), [Miss, Miss, Hit]);
    });
}

#[test]
fn a_body_that_is_read_late_does_not_replace_a_newer_one() {
    with_replies([fresh(pattern(1 << 20)), fresh("new")], |net| {
        let late = net.get(URL);
        net.hold_body(late, true);
        net.run_for(secs(1));
        net.ask(&[("cache-control", "no-cache")]);
        net.hold_body(late, false);
        net.finish(&[late]);
        let call = net.call(&[]);
        assert!(net.how(call) == Hit && net.record(call).body == b"new");
    });
}

#[test]
fn a_write_outdates_its_url_unless_it_was_refused() {
    for (method, answer, expected) in [
        ("POST", Reply::status(200), Miss),
        ("DELETE", Reply::status(204), Miss),
        ("MOVE", Reply::status(201), Miss),
        ("PATCH", Reply::nothing().then(Act::Close), Miss),
        ("PUT", Reply::status(409), Hit),
        ("OPTIONS", Reply::status(200), Hit),
    ] {
        on_each_store(
            || writable(answer.clone()),
            |net| {
                let users: [&[_]; 2] = [&[], &[("cookie", "a")]];
                let _ = users.map(|user| net.ask(user));
                net.execute(net.request(method.parse().unwrap(), URL));
                assert_eq!(users.map(|user| net.ask(user)), [expected; 2], "{method}");
            },
        );
    }
}

#[test]
fn a_cancelled_write_outdates_its_url() {
    on_each_store(
        || writable(Reply::nothing()),
        |net| {
            net.ask(&[]);
            let write = net.post(URL, "x");
            net.run_for(secs(1));
            net.cancel(write);
            net.run_for(ms(10));
            assert_eq!(net.ask(&[]), Miss);
        },
    );
}

#[test]
fn a_write_outdates_what_its_reply_names_within_its_origin() {
    let answer =
        |place| Reply::status(201).header("location", place).header("content-location", "b?c");
    let urls = ["http://a.test/d/a", "http://a.test/d/b?c", "http://b.test/"];
    for (place, expected) in [(urls[0], [Miss, Miss, Hit]), (urls[2], [Hit, Miss, Hit])] {
        on_each_store(
            || writable(answer(place)),
            |net| {
                net.host("b.test").address(Peer::scripted([fresh("x")]));
                let _ = urls.map(|url| net.ask_for(url));
                net.execute(net.request(Method::POST, "http://a.test/d/"));
                assert_eq!(urls.map(|url| net.ask_for(url)), expected);
            },
        );
    }
}

#[test]
fn the_servers_of_a_list_share_their_entries() {
    let peer = || {
        Peer::handling(|seen| match (&*seen.method, &*seen.target) {
            ("POST", _) => Reply::status(201).header("location", "new"),
            (_, "/base/old") => {
                Reply::status(301).header("location", "new").header("cache-control", "max-age=60")
            }
            _ => fresh("x"),
        })
    };
    on_each_store(peer, |net| {
        net.host("b.test").address(peer());
        let servers = Cluster::new(["http://a.test/base", "http://b.test/base"]).unwrap();
        net.configure(|settings| settings.cluster = Some(servers));
        assert_eq!([net.ask_for("/old"), net.ask_for("/old")], [Miss, Hit]);
        assert_eq!(net.seen().len(), 2);
        net.host("a.test").set_mode(Mode::Dead);
        net.run_for(secs(1));
        net.execute(net.request(Method::POST, "/all"));
        assert_eq!([net.ask_for("/new"), net.ask_for("/new")], [Miss, Hit]);
    });
}

#[test]
fn a_post_can_be_cached_under_a_key() {
    with_replies([fresh("x")], |net| {
        let mut search = |key: &str| {
            let mut request = net.request(Method::POST, URL);
            request.set_body(key.to_owned());
            request.options_mut().tags.insert(CacheKey(format!("{URL}?{key}").parse().unwrap()));
            let call = net.execute(request);
            net.how(call)
        };
        assert_eq!(["a", "b", "a"].map(&mut search), [Miss, Miss, Hit]);
    });
}

#[test]
fn a_cut_body_fails_its_reader_and_is_not_stored() {
    let cut =
        Reply::raw("HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\ncontent-length: 9\r\n\r\nabc");
    with_replies([cut.then(Act::Wait(ms(5))).then(Act::Close)], |net| {
        let call = net.call(&[]);
        assert_eq!(net.error(call).progress(), okwire_core::Progress::ResponseStarted);
        assert_eq!(net.cache().size().unwrap(), 0);
    });
}

#[test]
fn a_dropped_body_is_stored_if_it_ends_soon() {
    for (pause, expected) in [(ms(50), Hit), (ms(500), Miss)] {
        let head =
            Reply::raw("HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\ncontent-length: 1\r\n\r\n");
        with_replies([head.then(Act::Wait(pause)).then_send("x")], |net| {
            let call = net.get(URL);
            net.run_until(|net| net.record(call).response.is_some());
            net.record_mut(call).drop_body();
            net.run_for(secs(1));
            assert_eq!(net.ask(&[]), expected);
        });
    }
}

#[test]
fn unread_bodies_free_their_permits_as_soon_as_without_a_cache() {
    with_replies([fresh(pattern(1 << 20))], |net| {
        let calls: Vec<_> = (0..20).map(|index| net.get(&format!("{URL}{index}"))).collect();
        calls.iter().for_each(|&call| net.hold_body(call, true));
        net.run_for(ms(100));
        assert!(calls.iter().all(|&call| net.record(call).response.is_some()));
    });
}

#[test]
fn lists_that_give_the_same_servers_different_names_share_nothing() {
    with_replies([fresh("x")], |net| {
        let statuses = ["one.test", "two.test", "one.test"].map(|name| {
            let servers = Cluster::new([URL]).unwrap().host(name).unwrap();
            net.configure(|settings| settings.cluster = Some(servers));
            net.ask_for("/")
        });
        assert_eq!(statuses, [Miss, Miss, Hit]);
    });
}

#[test]
fn a_body_that_cannot_be_decoded_is_not_served_again() {
    let coded = |reply: Reply, coding| reply.header("content-encoding", coding);
    let long_and_damaged = [&[0x1f, 0x8b][..], &crate::pattern(600_000)].concat();
    for bad in [
        coded(fresh("not gzip"), "gzip"),
        coded(fresh(&[0x1f, 0x8b, 8, 0][..]), "gzip"),
        coded(fresh(long_and_damaged), "gzip"),
        coded(fresh("x"), "gzip, gzip, gzip, gzip, gzip"),
    ] {
        // Whoever first reads it finds out, be that the caller who fetched it or a later one.
        for is_left_unread in [false, true] {
            with_replies([bad.clone(), fresh("good")], |net| {
                let first = net.get(URL);
                net.hold_body(first, is_left_unread);
                net.run_for(okwire_sim::secs(1));
                if net.record(first).result.is_none() {
                    let reader = net.call(&[]);
                    assert_eq!(net.error(reader).kind(), okwire_core::ErrorKind::Decode);
                }
                let next = net.call(&[]);
                assert_eq!((net.text(next), net.seen().len()), ("good", 2));
                assert_eq!(net.ask(&[]), Hit);
            });
        }
    }
}

#[test]
fn engines_that_share_a_config_do_not_wait_for_each_others_exchange() {
    let slow = || okwire_sim::Peer::scripted([fresh("x").after(okwire_sim::secs(1))]);
    let cache = okwire_core::pipeline::cache::Cache::memory(crate::SIZE);
    let [mut one, mut other] = [1, 2].map(|seed| crate::with_cache(seed, cache.clone(), slow()));
    other.config = one.config.clone();
    one.get(URL);
    one.settle();
    assert_eq!((other.ask(&[]), other.elapsed()), (Miss, okwire_sim::secs(1)));
}

#[test]
fn a_body_that_is_given_up_while_the_store_has_it_is_not_discarded_inside_the_engine() {
    use okwire_sim::store::{Faults, Slow};

    // The reader leaves, or the store takes longer than it may.
    for (job_delay, is_dropped) in [(1, true), (20, false)] {
        let mut abandoned = 0;
        for seed in 0..10 {
            let faults = std::sync::Arc::<Faults>::default();
            let cache =
                okwire_core::pipeline::cache::Cache::new(Slow::new(crate::SIZE, faults.clone()));
            let peer = okwire_sim::Peer::scripted([fresh(crate::pattern(2 << 20))]);
            let mut net = crate::with_cache(seed, cache, peer);
            net.set_job_delay(okwire_sim::secs(job_delay));
            let call = net.get(URL);
            net.run_until(|net| net.record(call).body.len() >= 256 << 10);
            if !is_dropped {
                net.finish(&[call]);
            }
            net.assert_no_leaks();
            abandoned += net.cache().stats().abandoned_writes;
            assert_eq!(faults.stray_discards.load(std::sync::atomic::Ordering::Relaxed), 0);
        }
        assert!(abandoned > 0);
    }
}
