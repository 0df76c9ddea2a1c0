//! Bodies that are held in memory, and what codings can make of a few bytes.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzEncoder;
use okwire::ErrorKind;
use okwire_testkit::RawServer;

use crate::{LITTLE, OK, assert_refused, capped, client, endless, fetch};

fn coded(codings: &str, start: &[u8], unit: &[u8]) -> RawServer {
    endless([format!("{OK}content-encoding: {codings}\r\n\r\n").as_bytes(), start].concat(), unit)
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut coded = Vec::new();
    GzEncoder::new(content, Compression::fast()).read_to_end(&mut coded).unwrap();
    coded
}

#[test]
fn a_body_without_end() {
    capped(256 + LITTLE, || {
        let chunk = format!("ffff\r\n{}\r\n", "a".repeat(0xffff));
        let bomb = zstd::encode_all(&vec![0; 4 << 20][..], 1).unwrap();
        for server in [
            endless(format!("{OK}\r\n"), "a"),
            endless(format!("{OK}transfer-encoding: chunked\r\n\r\n"), chunk),
            coded("zstd", b"", &bomb),
            coded("zstd, gzip", b"", &gzip(&bomb)),
        ] {
            assert_refused(fetch(&client(), &server), ErrorKind::TooLarge, "max_body_size");
        }
    });
}

#[test]
fn a_length_past_the_limit_is_refused_unread() {
    capped(LITTLE, || {
        let server = endless(format!("{OK}content-length: {}\r\n\r\n", u64::MAX - 1), "a");
        assert_refused(fetch(&client(), &server), ErrorKind::TooLarge, "max_body_size");
    });
}

#[test]
fn a_stream_holds_little_whether_it_is_read_or_not() {
    capped(LITTLE, || {
        let (client, server) = (client(), endless(format!("{OK}\r\n"), "a"));
        let [_unread, read] = [(); 2].map(|()| client.get(server.url("/")).send().unwrap());
        assert_eq!(io::copy(&mut read.take(512 << 20), &mut io::sink()).unwrap(), 512 << 20);
    });
}

#[test]
fn too_many_codings() {
    capped(LITTLE, || {
        let server = coded(&"gzip,".repeat(50_000), b"", b"a");
        assert_refused(fetch(&client(), &server), ErrorKind::Decode, "more than 4 codings");
    });
}

#[test]
fn a_window_past_the_limit() {
    capped(LITTLE, || {
        // Each asks for 1 GiB.
        let zstd = coded("zstd", b"\x28\xb5\x2f\xfd\x00\xa0", b"\x08\x00\x00a");
        assert_refused(fetch(&client(), &zstd), ErrorKind::Decode, "8 MiB");
        assert_refused(
            fetch(&client(), &coded("br", b"\x11\x1e", b"a")),
            ErrorKind::Decode,
            "16 MiB",
        );
    });
}

/// `max_body_size` never sees these, and `idle_timeout` takes them for progress.
#[test]
fn coded_bytes_without_end_that_decode_to_nothing() {
    capped(LITTLE, || {
        for (codings, start, unit) in [
            ("gzip", &gzip(b"a")[..], &b"\0"[..]),
            ("gzip", b"", &gzip(b"")),
            ("deflate", b"", b"\0\0\0\xff\xff"),
            ("br", b"\x06", b"\0"),
            ("zstd", b"", b"\x50\x2a\x4d\x18\0\0\0\0"),
            ("gzip, gzip", &gzip(&gzip(b"a")), &gzip(&[0; 1 << 16])),
        ] {
            let outcome = fetch(&client(), &coded(codings, start, unit));
            assert_refused(outcome, ErrorKind::Decode, "mostly padding");
        }
    });
}
