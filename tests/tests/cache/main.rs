//! The cache with real files, processes and servers. Its rules are tested on the simulator.

mod crashes;
mod disk;
mod servers;

use std::path::{Path, PathBuf};

use okwire::cache::CacheStatus;
use okwire_blocking::{Client, disk_cache};
use okwire_testkit::{Protocol, Server, Transport};

const FRESH: (&str, &str) = ("cache-control", "max-age=600");
const PLAIN: Transport = Transport { protocol: Protocol::Http1, tls: false };

fn client_in(folder: impl AsRef<Path>, max_size: u64) -> Client {
    okwire_blocking::builder().cache(disk_cache(folder, max_size).unwrap()).build().unwrap()
}

/// Bytes that differ from place to place, and from seed to seed.
fn pattern(length: usize, seed: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..251).map(|index| (index * 7 + seed) as u8).collect();
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    bytes
}

/// The length that a path such as `/5000/anything` asks for.
fn length_in(target: &str) -> usize {
    target.split('/').nth(1).unwrap().parse().unwrap()
}

/// Serves fresh bodies of the length asked for, each of them different, with its seed in a header.
fn server() -> Server {
    Server::start(PLAIN, |exchange| {
        let (length, seed) = (length_in(exchange.target()), exchange.index);
        exchange.reply(200, &[FRESH, ("seed", &seed.to_string())], pattern(length, seed));
    })
}

/// Reads a response of [`server`], and checks that its body is whole and belongs to its head.
#[track_caller]
fn check(response: okwire_blocking::Response) -> CacheStatus {
    let (status, length) = (response.cache_status().unwrap(), length_in(response.url().path()));
    let seed = response.headers()["seed"].to_str().unwrap().parse().unwrap();
    assert!(response.bytes().unwrap() == pattern(length, seed), "a wrong body");
    status
}

#[track_caller]
fn get(client: &Client, url: &str) -> CacheStatus {
    check(client.get(url).send().unwrap())
}

/// The cache's files but for its lock, by name.
fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let listing = std::fs::read_dir(folder.as_ref().join("okwire-cache-1")).unwrap();
    let mut files: Vec<_> = listing.map(|file| file.unwrap().path()).collect();
    files.retain(|file| !file.ends_with("lock"));
    files.sort();
    files
}

fn bytes_in(folder: impl AsRef<Path>) -> u64 {
    files(folder).iter().map(|file| file.metadata().unwrap().len().next_multiple_of(4096)).sum()
}

/// Drops a client, and waits until its last job has let go of the folder.
fn close(client: Client, folder: impl AsRef<Path>) {
    drop(client);
    let lock = std::fs::File::open(folder.as_ref().join("okwire-cache-1/lock")).unwrap();
    okwire_testkit::eventually("the folder is free", || lock.try_lock().is_ok());
    lock.unlock().unwrap();
}
