use std::fs::File;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use okwire::cache::CacheStatus::{Hit, Miss, Revalidated};
use okwire::cache::{Cache, CacheMode};
use okwire::{Body, Chain};
use okwire_smol::disk_cache;
use okwire_testkit::{Authority, Nginx};
use tempfile::tempdir;

use crate::{get, pattern, server};

const SIZE: u64 = 64 << 20;

fn on_each_store(test: impl Fn(Cache)) {
    let folder = tempdir().unwrap();
    [Cache::memory(SIZE), disk_cache(&folder, SIZE).unwrap()].into_iter().for_each(test);
}

#[test]
fn a_thousand_identical_gets_reach_the_server_once() {
    for builder in [okwire_smol::builder, okwire_async_std::builder] {
        for length in [100, 400_000] {
            on_each_store(|cache| {
                let (server, client) = (server(), builder().cache(cache).build().unwrap());
                let calls = (0..1000).map(|_| client.get(server.url(&format!("/{length}"))).send());
                smol::block_on(async {
                    // All the heads are collected before any body is read.
                    for response in join_all(calls).await {
                        assert!(response.unwrap().bytes().await.unwrap() == pattern(length, 0));
                    }
                });
                assert_eq!(server.requests().len(), 1);
            });
        }
    }
}

#[test]
fn threads_share_an_exchange() {
    on_each_store(|cache| {
        let (server, client) = (server(), okwire_blocking::builder().cache(cache).build().unwrap());
        std::thread::scope(|scope| {
            (0..32).for_each(|_| drop(scope.spawn(|| get(&client, &server.url("/400000")))));
        });
        assert_eq!(server.requests().len(), 1);
    });
}

#[test]
fn a_body_that_a_network_interceptor_has_wrapped_is_stored() {
    on_each_store(|cache| {
        let wrap = |chain: Chain| async move {
            let mut response = chain.proceed(chain.request().clone()).await?;
            *response.body_mut() = Body::from_stream(std::mem::take(response.body_mut()));
            Ok(response)
        };
        let client =
            okwire_blocking::builder().network_interceptor(wrap).cache(cache).build().unwrap();
        let server = server();
        assert_eq!([0; 2].map(|_| get(&client, &server.url("/900000"))), [Miss, Hit]);
    });
}

#[test]
fn derived_clients_share_entries_unless_their_certificates_differ() {
    on_each_store(|cache| {
        let (server, client) = (server(), okwire_blocking::builder().cache(cache).build().unwrap());
        let [ann, bob] = ["ann", "bob"].map(|name| {
            let identity = Authority::trusted().issue(&[name]);
            let builder = client.new_builder();
            builder
                .client_certificate_pem(identity.certificate_pem(), identity.key_pem())
                .build()
                .unwrap()
        });
        let (url, twin) = (server.url("/9"), ann.new_builder().build().unwrap());
        let statuses = [&ann, &bob, &client, &twin].map(|client| get(client, &url));
        assert_eq!(statuses, [Miss, Miss, Miss, Hit]);
        assert_eq!(client.with_cache(Cache::urls).unwrap(), [url]);
    });
}

#[test]
fn nginx() {
    let Some(nginx) = Nginx::start(
        "location /gzip { gzip on; gzip_types *; gzip_vary on; expires 1h; }
         location /checked { expires -1; }",
    ) else {
        return;
    };
    on_each_store(|cache| {
        let client = okwire_blocking::builder().cache(cache).build().unwrap();
        let fetch = |path, mode| {
            let response = client.get(nginx.url(false, path)).cache_mode(mode).send().unwrap();
            (response.cache_status().unwrap(), response.bytes().unwrap())
        };
        let publish = |name, seed| {
            nginx.publish(name, pattern(600_000, seed));
            let modified = SystemTime::now() - Duration::from_secs(100_000 * seed as u64);
            File::open(nginx.file(name)).unwrap().set_modified(modified).unwrap();
            okwire::Bytes::from(pattern(600_000, seed))
        };
        let body = ["gzip", "checked", "guessed"].map(|name| publish(name, 2))[0].clone();
        for (path, mode, expected) in [
            ("/gzip", CacheMode::Default, Miss),
            ("/gzip", CacheMode::Default, Hit),
            // nginx weakens the tag of what it compresses, and not that of a 304.
            ("/gzip", CacheMode::NoCache, Revalidated),
            ("/gzip", CacheMode::Default, Hit),
            ("/checked", CacheMode::Default, Miss),
            ("/checked", CacheMode::Default, Revalidated),
            ("/guessed", CacheMode::Default, Miss),
            ("/guessed", CacheMode::Default, Hit),
        ] {
            assert!(fetch(path, mode) == (expected, body.clone()), "{path} should be {expected:?}");
        }
        let changed = publish("checked", 1);
        assert!(fetch("/checked", CacheMode::Default) == (Miss, changed));

        let [ours, theirs] = [CacheMode::Default, CacheMode::NoStore].map(|mode| {
            let request = client.get(nginx.url(false, "/guessed")).header("range", "bytes=-300000");
            let response = request.cache_mode(mode).send().unwrap();
            let head = ["content-range", "content-length", "etag"]
                .map(|name| response.headers()[name].clone());
            (response.cache_status(), (response.status(), head, response.bytes().unwrap()))
        });
        assert!(ours.0 == Some(Hit) && ours.1 == theirs.1);
    });
}
