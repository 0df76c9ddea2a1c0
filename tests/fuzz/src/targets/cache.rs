//! The headers that the cache reads, and the formats that it stores.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_RANGE};
use http::{HeaderMap, StatusCode};
use okwire_core::pipeline::cache::{Cache, CacheStatus, Head};

use crate::host::{Host, bare, get};
use crate::input::{self, framed, sections, split};

/// Turns of: a byte of seconds to wait, the request's headers, `>`, and the head of any reply.
pub fn headers(input: &[u8]) {
    let mut host = host(Cache::memory(1 << 20));
    // The body and the headers of each reply that the server gave.
    let mut given: Vec<(Vec<u8>, HeaderMap)> = Vec::new();
    for (turn, section) in sections(input).take(8).enumerate() {
        let [pause, rest @ ..] = section else { continue };
        let ((asked, reply), mut request) = (split(rest, b'>'), get());
        *request.headers_mut() = input::headers(asked);
        host.wait(Duration::from_secs((*pause).into()));
        host.start(request);
        // A 304 that does not fit is followed by a plain request.
        for head in [input::head(reply), input::head(b"200")] {
            if !std::mem::take(&mut host.sent).is_empty() {
                let body = format!("the body of turn {turn}, {}", given.len()).into_bytes();
                host.receive(framed(&head, &body));
                given.push((body, head.headers().clone()));
            }
        }
        check_stored(&host, &given);
    }
    host.finish();
}

/// What comes from the store is what the server sent and allowed to be kept, or the stated part of it.
fn check_stored(host: &Host, given: &[(Vec<u8>, HeaderMap)]) {
    let call = host.last_call();
    let Some(response) = call.response.as_ref().filter(|_| !call.body.is_empty()) else { return };
    let Some(CacheStatus::Hit | CacheStatus::Stale) = response.extensions().get() else { return };
    let is_source = |(body, headers): &(Vec<u8>, HeaderMap)| {
        let part = if response.status() == StatusCode::PARTIAL_CONTENT {
            let stated = response.headers()[CONTENT_RANGE].to_str().unwrap();
            let numbers: Vec<usize> = stated.split([' ', '-', '/']).flat_map(str::parse).collect();
            body.get(numbers[0]..=numbers[1]).filter(|_| numbers[2] == body.len())
        } else {
            Some(&body[..])
        };
        let mut directives = headers.get_all(CACHE_CONTROL).iter();
        let is_forbidden =
            directives.next().is_some_and(|it| it == "no-store") && directives.next().is_none();
        part == Some(&call.body) && !is_forbidden
    };
    assert!(given.iter().any(is_source));
}

/// A head's numbers, then its URL and fields with `|` between them.
pub fn head(input: &[u8]) {
    Head::from_bytes(Bytes::copy_from_slice(input));
    let encoded = Bytes::from(encode_head(input));
    if let Some(head) = Head::from_bytes(encoded.clone()) {
        assert_eq!(*head.as_bytes(), encoded);
    }
}

/// A record on disk with a right checksum: a head as above, `>`, and the raw rest of the record.
/// Whatever it holds, the call is answered: from the store, or else by the server.
pub fn record(input: &[u8]) {
    static STORE: LazyLock<(Cache, PathBuf)> = LazyLock::new(|| {
        let folder = std::env::current_exe().unwrap().with_file_name("cache");
        let cache = okwire_native::disk_cache(&folder, 1 << 20).unwrap();
        cache.clear().unwrap();
        let mut host = host(cache.clone());
        host.start(get());
        host.receive(framed(&input::head(b"200"), b"body"));
        let files = fs::read_dir(folder.join("okwire-cache-1")).unwrap();
        let mut paths = files.map(|file| file.unwrap().path());
        (cache, paths.find(|path| !path.ends_with("lock")).unwrap())
    });
    let ((cache, path), (head, rest)) = (&*STORE, split(input, b'>'));
    let key = field(get().url().as_str().as_bytes());
    let mut record = [&b"okwire\0\x01"[..], &key, &field(&encode_head(head)), rest].concat();
    record.extend(crc32fast::hash(&record).to_le_bytes());
    fs::write(path, record).unwrap();

    let mut host = host(cache.clone());
    host.start(get());
    if !host.sent.is_empty() {
        host.receive(framed(&input::head(b"200cache-control:no-store"), b"body"));
    }
    let (body, _) = host.finish().remove(0).body.expect("the call failed");
    assert!(body == "body" || body.is_empty() || rest.windows(body.len()).any(|part| part == body));
}

fn host(cache: Cache) -> Host {
    let mut settings = bare(|_| {});
    settings.cache = Some(cache);
    Host::new(settings)
}

/// The first 20 bytes are the format, the status, the version and two times. The digests are zero.
fn encode_head(input: &[u8]) -> Vec<u8> {
    let (numbers, fields) = input.split_at(input.len().min(20));
    [numbers, &[0; 64]].concat().into_iter().chain(sections(fields).flat_map(field)).collect()
}

fn field(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}
