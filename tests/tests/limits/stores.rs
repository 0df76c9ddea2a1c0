//! What a server can make the cookie jar and the cache keep.

use std::io::{self, Read};
use std::ops::Range;

use okwire::cache::{Cache, CacheMode};
use okwire::{CookieJar, ErrorKind};

use crate::{LITTLE, OK, answering, assert_refused, builder, capped, endless, fetch, reply};

fn lines(numbers: Range<usize>, line: impl Fn(usize) -> String) -> String {
    numbers.map(|number| line(number) + "\r\n").collect()
}

#[test]
fn cookies_without_end() {
    capped(LITTLE, || {
        let server = answering(|turn| {
            let names = turn * 2000..(turn + 1) * 2000;
            reply(200, &lines(names, |name| format!("set-cookie: {name}=a")), "")
        });
        let jar = CookieJar::new();
        let client = builder().cookies(jar.clone()).build().unwrap();
        (0..5).for_each(|_| assert!(fetch(&client, &server).is_ok()));
        assert_eq!(jar.cookies().len(), 180);

        let largest = format!("a={}", "b".repeat(4095));
        (0..20_000).for_each(|site| jar.add(format!("http://s{site}.test/"), &largest).unwrap());
        assert!((3000..=3300).contains(&jar.cookies().len()));
    });
}

#[test]
fn a_cookie_past_its_size() {
    capped(LITTLE, || {
        let (jar, long, kind) = (CookieJar::new(), "a".repeat(1 << 20), ErrorKind::InvalidSetting);
        assert_refused(jar.add("http://a.test/", &long), kind, "4096");
        // A server chooses the URL too, by a redirect.
        assert_refused(jar.add(format!("http://a.test/{long}/"), "a=b"), kind, "1024");
        assert_refused(jar.add(format!("http://{long}.test/"), "a=b"), kind, "1024");
    });
}

#[test]
fn a_cookie_file_past_the_jars_room() {
    capped(LITTLE, || {
        let one_site = lines(0..200_000, |name| format!("a.test\tFALSE\t/\tFALSE\t0\t{name}\tb"));
        assert_refused(CookieJar::new().import(one_site), ErrorKind::InvalidSetting, "180");
        let many = lines(0..200_000, |site| format!("s{site}.test\tFALSE\t/\tFALSE\t0\ta\tb"));
        assert_refused(CookieJar::new().import(many), ErrorKind::InvalidSetting, "3300");
    });
}

#[test]
fn a_body_past_the_caches_size() {
    capped(LITTLE, || {
        let folder = tempfile::tempdir().unwrap();
        let head = format!("{OK}cache-control: max-age=60\r\ntransfer-encoding: chunked\r\n\r\n");
        let server = endless(head, format!("ffff\r\n{}\r\n", "a".repeat(0xffff)));
        for cache in
            [Cache::memory(8 << 20), okwire_blocking::disk_cache(&folder, 8 << 20).unwrap()]
        {
            let client = builder().cache(cache.clone()).build().unwrap();
            let mut body = client.get(server.url("/")).send().unwrap().take(128 << 20);
            assert_eq!(io::copy(&mut body, &mut io::sink()).unwrap(), 128 << 20);
            assert_eq!(cache.stats().writes, 0);
        }
    });
}

#[test]
fn variants_and_urls_without_end() {
    capped(LITTLE, || {
        let body = "a".repeat(100_000);
        let server =
            answering(move |_| reply(200, "cache-control: max-age=60\r\nvary: a\r\n", &body));
        let cache = Cache::memory(8 << 20);
        let client = builder().cache(cache.clone()).build().unwrap();
        let get = |path: usize, variant: usize| {
            let request = client.get(server.url(&format!("/{path}"))).header("a", variant);
            request.send().unwrap().bytes().unwrap()
        };
        (0..500).for_each(|variant| drop(get(0, variant)));
        assert_eq!(cache.size().unwrap() / 100_000, 32);
        (0..1000).for_each(|path| drop(get(path, 0)));
        assert!(cache.size().unwrap() <= 8 << 20);
    });
}

/// Each 304 adds its headers to the stored ones.
#[test]
fn a_stored_head_that_grows_without_end() {
    capped(LITTLE, || {
        // Left to grow, the first would fill a header map exactly.
        for (count, length) in [(2457, 0), (1, 200_000)] {
            let server = okwire_testkit::RawServer::start(None, move |peer| {
                (0..).try_for_each(|turn| {
                    let status =
                        if peer.read_head()?.contains("if-none-match") { 304 } else { 200 };
                    let names = turn * count..(turn + 1) * count;
                    let new = lines(names, |name| format!("x{name}: {}", "a".repeat(length)));
                    let usual = "etag: \"a\"\r\ncache-control: no-cache\r\nb: 1\r\nc: 1\r\n";
                    peer.send(reply(status, &(new + usual), ""))
                })
            });
            let cache = Cache::memory(1 << 30);
            let client = builder().cache(cache.clone()).build().unwrap();
            for _ in 0..30 {
                assert_eq!(client.get(server.url("/")).send().unwrap().status(), 200);
                assert!(cache.size().unwrap() < 2 << 20);
                client.get(server.url("/")).cache_mode(CacheMode::OnlyIfCached).send().unwrap();
            }
        }
    });
}
