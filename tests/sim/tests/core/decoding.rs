use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use http::Method;
use okwire_core::ErrorKind;
use okwire_sim::{Faults, Reply};

use crate::{URL, with_replies};

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(data: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(data, Compression::fast()))
}

fn decode(coding: &str, body: &[u8], split: Option<usize>) -> Result<Vec<u8>, ErrorKind> {
    let mut net = with_replies([Reply::ok(body.to_vec()).header("content-encoding", coding)]);
    net.set_faults(Faults { split, ..Faults::default() });
    let call = net.fetch(URL);
    let record = net.record(call);
    record.result.clone().unwrap().map(|_| record.body.clone()).map_err(|error| error.kind())
}

#[test]
fn decodes_however_the_bytes_are_cut() {
    let text = &b"the quick brown fox ".repeat(20_000)[..];
    for (coding, body) in [
        ("gzip", gzip(text)),
        ("X-GZIP, identity", [gzip(&text[..5]), gzip(&text[5..]), vec![0; 3]].concat()),
        ("deflate", all(ZlibEncoder::new(text, Compression::fast()))),
        ("deflate", all(DeflateEncoder::new(text, Compression::fast()))),
        ("deflate, gzip", gzip(&all(ZlibEncoder::new(text, Compression::fast())))),
        ("utf-8", text.to_vec()),
    ] {
        for split in [None, Some(1), Some(50)]
            .into_iter()
            .filter(|split| body.len() < 100_000 || split.is_none())
        {
            assert!(decode(coding, &body, split).unwrap() == text, "{coding} {split:?}");
        }
    }
    assert_eq!(decode("deflate", &[0x4b, 0x4c, 0x4a, 0x06, 0x00], None).unwrap(), b"abc");
    assert_eq!(decode("gzip", b"", None).unwrap(), b"");
}

#[test]
fn a_cut_or_damaged_body_is_never_passed_as_whole() {
    let body = gzip(b"some text that is worth compressing, compressing, compressing");
    for length in 1..body.len() {
        assert_eq!(decode("gzip", &body[..length], None), Err(ErrorKind::Decode), "{length}");
    }
    for at in 10..body.len() {
        let mut damaged = body.clone();
        damaged[at] ^= 1;
        assert_eq!(decode("gzip", &damaged, Some(5)), Err(ErrorKind::Decode), "{at}");
    }
}

#[test]
fn a_caller_who_names_a_coding_or_a_range_gets_the_raw_bytes() {
    for (name, offered) in [("accept-encoding", Some("gzip")), ("range", None)] {
        let mut net = with_replies([Reply::ok(gzip(b"abc")).header("content-encoding", "gzip")]);
        let mut request = net.request(Method::GET, URL);
        request.headers_mut().insert(name, "gzip".parse().unwrap());
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!(
            (&net.record(call).body, net.seen()[0].header("accept-encoding")),
            (&gzip(b"abc"), offered)
        );
    }
}
