use okwire_core::pipeline::cache::CacheMode;
use okwire_core::pipeline::cache::CacheStatus::*;
use okwire_sim::{Act, EPOCH, Mode, Reply, ms, secs};

use crate::{Caller, NOW, URL, fresh, reply, with_replies};

const IN_100_S: &str = "Tue, 14 Nov 2023 22:15:00 GMT";
const BEFORE_1000_S: &str = "Tue, 14 Nov 2023 21:56:40 GMT";

#[test]
fn a_response_is_fresh_for_as_long_as_its_headers_say() {
    let cases: &[(&[(&str, &str)], u64)] = &[
        (&[("cache-control", "max-age=100")], 100),
        (&[("cache-control", "x=\"a, max-age=5\", MAX-AGE=\"100\", max-age=7, s-maxage=1")], 100),
        (&[("cache-control", "max-age=100"), ("age", "30, 5")], 70),
        (&[("cache-control", "max-age=1100"), ("date", BEFORE_1000_S)], 100),
        (&[("cache-control", "max-age=50"), ("expires", IN_100_S)], 50),
        (&[("expires", IN_100_S), ("date", NOW)], 100),
        (&[("expires", "Tuesday, 14-Nov-23 22:15:00 GMT")], 100),
        (&[("last-modified", BEFORE_1000_S)], 100),
        (&[("last-modified", "Thu, 01 Jan 1970 00:00:01 GMT")], 86_400),
        (&[("cache-control", "max-age=99999999999999999999999")], 1 << 31),
        (&[("expires", "0"), ("last-modified", BEFORE_1000_S)], 0),
        (&[("cache-control", "max-age=-1"), ("expires", IN_100_S)], 0),
        (&[("cache-control", "max-age=100"), ("age", "soon")], 0),
        (&[("cache-control", "max-age=100, no-cache")], 0),
        (&[("cache-control", "max-age=100, x=\"unclosed, no-store")], 0),
        (&[("pragma", "no-cache"), ("expires", IN_100_S)], 0),
        (&[], 0),
    ];
    for &(headers, lifetime) in cases {
        let first =
            headers.iter().fold(Reply::ok("x"), |reply, (name, value)| reply.header(name, value));
        with_replies([first], |net| {
            net.ask(&[]);
            if lifetime > 0 {
                net.run_for(secs(lifetime - 1));
                assert_eq!(net.ask(&[]), Hit, "{headers:?}");
                net.run_for(secs(1));
            }
            assert_eq!(net.ask(&[]), Miss, "{headers:?}");
        });
    }
}

#[test]
fn no_lifetime_is_guessed_for_a_query() {
    with_replies([Reply::ok("x").header("last-modified", BEFORE_1000_S)], |net| {
        assert_eq!([0; 2].map(|_| net.ask_for("http://a.test/?q")), [Miss, Miss]);
    });
}

#[test]
fn a_hit_tells_its_age_which_includes_the_time_on_the_way() {
    with_replies([fresh("x").header("age", 10).after(secs(2))], |net| {
        net.ask(&[]);
        net.run_for(secs(5));
        let call = net.call(&[]);
        assert_eq!((net.text(call), net.header(call, "age")), ("x", Some("17")));
    });
}

#[test]
fn a_clock_that_is_set_back_keeps_nothing_fresh() {
    with_replies([fresh("x")], |net| {
        net.ask(&[]);
        net.engine.handle_wall_time(net.now(), EPOCH - secs(86_400));
        assert_eq!([net.ask(&[]), net.ask(&[])], [Miss, Hit]);
    });
}

#[test]
fn a_request_narrows_or_widens_what_is_served() {
    for (stored, age, asked, expected) in [
        ("max-age=60", 30, "max-age=31", Hit),
        ("max-age=60", 30, "max-age=30", Miss),
        ("max-age=60", 0, "max-age=0", Miss),
        ("max-age=60", 30, "min-fresh=29", Hit),
        ("max-age=60", 30, "min-fresh=31", Miss),
        ("max-age=60", 0, "no-cache", Miss),
        ("max-age=60", 0, "no-store", Miss),
        ("max-age=60", 70, "max-stale=11", Stale),
        ("max-age=60", 70, "max-stale=9", Miss),
        ("max-age=60", 9999, "max-stale", Stale),
        ("max-age=60, must-revalidate", 70, "max-stale", Miss),
        ("no-cache", 1, "max-stale", Miss),
        ("max-age=60", 30, "only-if-cached", Hit),
        ("max-age=60", 70, "only-if-cached", Unsatisfied),
        ("max-age=60, stale-while-revalidate=60", 70, "max-age=0", Miss),
    ] {
        with_replies([reply(stored, "x")], |net| {
            net.ask(&[]);
            net.run_for(secs(age));
            assert_eq!(net.ask(&[("cache-control", asked)]), expected, "{stored}; {asked}");
            assert_eq!(net.seen().len(), if expected == Miss { 2 } else { 1 });
        });
    }
}

#[test]
fn the_modes_of_fetch() {
    let replies = [fresh("a"), fresh("b"), fresh("c").header("etag", "\"c\""), Reply::status(304)];
    with_replies(replies, |net| {
        assert_eq!(net.ask_in(CacheMode::OnlyIfCached), Unsatisfied);
        assert_eq!(net.ask_in(CacheMode::NoStore), Miss);
        assert_eq!(net.ask_in(CacheMode::ForceCache), Miss);
        assert_eq!(net.ask_in(CacheMode::Reload), Miss);
        assert_eq!(net.ask_in(CacheMode::NoCache), Revalidated);
        net.run_for(secs(100));
        assert_eq!(net.ask_in(CacheMode::ForceCache), Stale);
        assert_eq!(net.ask_in(CacheMode::OnlyIfCached), Stale);
        let sent: Vec<_> = net.seen().iter().map(|seen| seen.header("cache-control")).collect();
        assert_eq!(sent, [Some("no-cache"), None, Some("no-cache"), Some("max-age=0")]);
    });
}

#[test]
fn immutable_spares_a_reload_where_it_cannot_have_been_forged() {
    let immutable = reply("max-age=60, immutable", "x");
    with_replies([immutable.clone()], |net| {
        net.host("localhost")
            .at([127, 0, 0, 1].into(), okwire_sim::Peer::scripted([immutable.clone()]));
        for (url, expected) in [(URL, Miss), ("http://localhost/", Hit)] {
            net.ask_for(url);
            let mut reload = net.request(http::Method::GET, url);
            reload.options_mut().tags.insert(CacheMode::NoCache);
            let call = net.execute(reload);
            assert_eq!(net.how(call), expected);
        }
    });
}

#[test]
fn stale_while_revalidate_answers_at_once_and_asks_once() {
    let control = "max-age=10, stale-while-revalidate=20";
    with_replies([reply(control, "old"), reply(control, "new").after(secs(1))], |net| {
        net.ask(&[]);
        net.run_for(secs(15));
        let calls = [0; 20].map(|_| net.get(URL));
        net.run_for(ms(100));
        assert!(calls.iter().all(|&call| net.text(call) == "old" && net.how(call) == Stale));
        net.run_for(secs(1));
        let call = net.call(&[]);
        assert_eq!((net.text(call), net.how(call), net.seen().len()), ("new", Hit, 2));
        net.run_for(secs(30));
        assert_eq!(net.ask(&[]), Miss);
    });
}

#[test]
fn stale_if_error_covers_an_outage_within_its_window() {
    for outage in [Reply::status(503), Reply::nothing().then(Act::Reset), Reply::nothing()] {
        with_replies([reply("max-age=10, stale-if-error=500", "old"), outage], |net| {
            net.ask(&[]);
            net.run_for(secs(20));
            let call = net.call(&[]);
            assert_eq!((net.text(call), net.how(call)), ("old", StaleOnError));
            net.run_for(secs(500));
            let call = net.call(&[]);
            assert_ne!(net.record(call).body, b"old");
        });
    }
}

#[test]
fn a_failure_is_covered_only_by_leave() {
    for (stored, asked, is_covered) in [
        ("max-age=1", "", false),
        ("max-age=1", "stale-if-error=60", true),
        ("max-age=1, stale-if-error=60, must-revalidate", "", false),
    ] {
        with_replies([reply(stored, "old")], |net| {
            net.ask(&[]);
            net.run_for(secs(2));
            net.host("a.test").set_mode(Mode::Dead);
            let call = net.call(&[("cache-control", asked)]);
            assert_eq!(net.record(call).response.is_some(), is_covered, "{stored}; {asked}");
        });
    }
}

#[test]
fn stale_if_error_answers_before_the_deadline() {
    with_replies([reply("max-age=1, stale-if-error=60", "old"), Reply::nothing()], |net| {
        net.configure(|settings| settings.timeouts.deadline = Some(secs(5)));
        net.ask(&[]);
        net.run_for(secs(2));
        assert_eq!((net.ask(&[]), net.elapsed().as_secs()), (StaleOnError, 6));
    });
}

#[test]
fn only_a_few_revalidations_run_in_the_background() {
    with_replies([reply("max-age=0, stale-while-revalidate=999", "x").after(secs(5))], |net| {
        for (expected, requests) in [(Miss, 20), (Stale, 28), (Stale, 36)] {
            assert!((0..20).all(|index| net.ask_for(&format!("{URL}{index}")) == expected));
            net.run_for(secs(10));
            assert_eq!(net.seen().len(), requests);
        }
    });
}
