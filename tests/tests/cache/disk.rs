use std::fs;

use okwire::ErrorKind;
use okwire::cache::CacheStatus::{Hit, Miss};
use okwire_testkit::eventually;
use tempfile::tempdir;

use crate::{bytes_in, check, client_in, close, files, get, pattern, server};

const SIZE: u64 = 64 << 20;

#[test]
fn bodies_of_every_size_outlive_their_client() {
    let (server, folder) = (server(), tempdir().unwrap());
    let lengths = [0, 1, 32 << 10, (32 << 10) + 1, 256 << 10, (256 << 10) + 1, 3_000_000];
    let urls = lengths.map(|length| server.url(&format!("/{length}")));
    for expected in [Miss, Hit] {
        let client = client_in(&folder, SIZE);
        assert_eq!(urls.each_ref().map(|url| get(&client, url)), [expected; 7]);
        assert_eq!(client.cache().unwrap().size().unwrap(), bytes_in(&folder));
        close(client, &folder);
    }
}

#[test]
fn a_range_is_cut_from_the_blocks_that_hold_it() {
    let (server, folder) = (server(), tempdir().unwrap());
    let (client, url) = (client_in(&folder, SIZE), server.url("/1000000"));
    get(&client, &url);
    for (first, last) in [(0, 0), (262_143, 262_144), (262_144, 524_287), (5, 999_999)] {
        let response =
            client.get(&url).header("range", format!("bytes={first}-{last}")).send().unwrap();
        assert_eq!(response.cache_status(), Some(Hit));
        assert!(response.bytes().unwrap() == pattern(1_000_000, 0)[first..=last]);
    }
}

#[test]
fn the_order_of_use_outlives_a_client_and_decides_eviction() {
    let (server, folder) = (server(), tempdir().unwrap());
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| server.url(&format!("/100000/{name}")));
    let client = client_in(&folder, 350_000);
    assert_eq!([&a, &b, &c, &a].map(|url| get(&client, url)), [Miss, Miss, Miss, Hit]);
    close(client, &folder);

    let client = client_in(&folder, 350_000);
    get(&client, &d);
    let cache = client.cache().unwrap();
    assert_eq!(cache.size().unwrap(), bytes_in(&folder));
    let mut urls = cache.urls().unwrap();
    urls.sort();
    assert_eq!(urls, [a, c, d]);
    cache.clear().unwrap();
    assert_eq!((cache.size().unwrap(), files(&folder).len()), (0, 0));
}

#[test]
fn any_damage_to_any_file_is_a_miss_and_is_then_mended() {
    let (server, folder) = (server(), tempdir().unwrap());
    let client = client_in(&folder, SIZE);
    let harms: [fn(&mut Vec<u8>); 6] = [
        |bytes| bytes[0] ^= 1,
        |bytes| *bytes.iter_mut().rev().nth(100).unwrap() ^= 1,
        |bytes| bytes.fill(0),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes.truncate(3),
        Vec::clear,
    ];
    for (length, file) in [(500, 0), (900_000, 0), (900_000, 1)] {
        let url = server.url(&format!("/{length}"));
        for harm in harms.map(Some).into_iter().chain([None]) {
            client.cache().unwrap().clear().unwrap();
            get(&client, &url);
            let file = &files(&folder)[file];
            let mut bytes = fs::read(file).unwrap();
            fs::remove_file(file).unwrap();
            if let Some(harm) = harm {
                harm(&mut bytes);
                fs::write(file, bytes).unwrap();
            }
            assert_eq!([get(&client, &url), get(&client, &url)], [Miss, Hit]);
        }
    }
}

#[test]
fn a_record_under_anothers_name_is_a_miss() {
    let (server, folder) = (server(), tempdir().unwrap());
    let (client, urls) = (client_in(&folder, SIZE), [server.url("/5"), server.url("/6")]);
    get(&client, &urls[0]);
    let first = fs::read(&files(&folder)[0]).unwrap();
    get(&client, &urls[1]);
    files(&folder).iter().for_each(|file| fs::write(file, &first).unwrap());
    assert_eq!(urls.map(|url| get(&client, &url)), [Hit, Miss]);
}

#[test]
fn a_folder_that_is_deleted_under_a_client_is_made_again() {
    let (server, folder) = (server(), tempdir().unwrap());
    let (client, url) = (client_in(&folder, SIZE), server.url("/900000"));
    get(&client, &url);
    let being_read = client.get(&url).send().unwrap();
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!([check(being_read), get(&client, &url), get(&client, &url)], [Hit, Miss, Hit]);
}

#[test]
fn a_second_user_of_a_folder_reads_and_invalidates_and_writes_once_the_first_has_gone() {
    let (server, folder) = (server(), tempdir().unwrap());
    let (first, second) = (client_in(&folder, SIZE), client_in(&folder, SIZE));
    let url = server.url("/100000");
    assert_eq!([&second, &first, &second].map(|client| get(client, &url)), [Miss, Miss, Hit]);
    second.post(&url).send().unwrap();
    assert_eq!([&second, &second].map(|client| get(client, &url)), [Miss, Miss]);
    close(first, &folder);
    assert_eq!([&second, &second].map(|client| get(client, &url)), [Miss, Hit]);
}

#[test]
fn a_body_that_is_dropped_leaves_no_file() {
    let server = okwire_testkit::Server::start(crate::PLAIN, |exchange| {
        exchange.start(200, &[crate::FRESH]);
        exchange.write(pattern(1 << 20, 0));
        exchange.wait_for_hang_up();
    });
    let folder = tempdir().unwrap();
    let mut response = client_in(&folder, SIZE).get(server.url("/")).send().unwrap();
    std::io::Read::read_exact(&mut response, &mut vec![0; 1 << 20]).unwrap();
    assert_eq!(files(&folder).len(), 1);
    drop(response);
    eventually("the draft is deleted", || files(&folder).is_empty());
}

#[cfg(unix)]
#[test]
fn its_files_are_private_and_hold_no_credentials() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (server, folder) = (server(), tempdir().unwrap());
    let inner = folder.path().join("okwire-cache-1");
    symlink(folder.path(), &inner).unwrap();
    let refusal = okwire_blocking::disk_cache(&folder, SIZE).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::InvalidSetting);
    fs::remove_file(&inner).unwrap();
    fs::create_dir(&inner).unwrap();

    let client = client_in(&folder, SIZE);
    check(client.get(server.url("/100000")).bearer_auth("sesame").send().unwrap());
    assert_eq!(inner.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(files(&folder).len(), 2);
    for file in files(&folder) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains("sesame"));
    }
}

#[test]
fn a_body_that_cannot_be_decoded_does_not_outlive_its_client() {
    // In one write, so that the body is stored whole before anyone has tried to decode it.
    let server = okwire_testkit::RawServer::start(None, |peer| {
        peer.read_request()?;
        let head = "cache-control: max-age=600\r\ncontent-encoding: gzip\r\ncontent-length: 8";
        peer.send(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\nnot gzip"))
    });
    let folder = tempdir().unwrap();
    let client = client_in(&folder, SIZE);
    let response = client.get(server.url("/")).send().unwrap();
    okwire_testkit::eventually("it is stored", || client.cache().unwrap().stats().writes == 1);
    assert_eq!(response.bytes().unwrap_err().kind(), ErrorKind::Decode);
    close(client, &folder);
    assert_eq!(files(&folder).len(), 0);
}
