//! Brotli and zstd responses, and compressed requests.

use std::io::{Cursor, Write};
use std::task::Poll;

use okwire::{Body, Compression, ErrorKind};
use okwire_blocking::Response;
use okwire_testkit::RawServer;
use serde_json::Value;

use crate::{Node, builder, client, digest, sample, serve};

fn brotli(node: &Node, plain: &[u8]) -> Vec<u8> {
    client().post(node.url("/brotli")).body(plain.to_vec()).send().unwrap().bytes().unwrap().into()
}

fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

/// Reads `coded` as it would arrive in pieces of at most `piece` bytes.
fn decode(coding: &'static str, coded: &[u8], piece: usize) -> okwire::Result<Vec<u8>> {
    let pieces: Vec<Vec<u8>> = coded.chunks(piece).map(Vec::from).collect();
    let cut = okwire_blocking::interceptor(move |chain| {
        let mut response = chain.proceed(chain.request().clone())?;
        let mut pieces = pieces.clone().into_iter().map(Ok::<_, std::io::Error>);
        *response.body_mut() =
            Body::from_stream(futures::stream::poll_fn(move |_| Poll::Ready(pieces.next())));
        Ok(response)
    });
    let server = serve(move |exchange| exchange.reply(200, &[("content-encoding", coding)], ""));
    let response: Response =
        builder().network_interceptor(cut).build()?.get(server.url("/")).send()?;
    assert!(!response.headers().contains_key("content-encoding"));
    response.bytes().map(Into::into)
}

#[test]
fn a_body_decodes_the_same_in_any_pieces_and_never_when_cut() {
    let Some(node) = Node::start() else { return };
    for plain in [Vec::new(), sample(20, 1), sample(4096, 2), vec![0; 1 << 20], sample(200_000, 3)]
    {
        let twice = [zstd(&plain[..plain.len() / 2]), zstd(&plain[plain.len() / 2..])].concat();
        for (coding, coded) in [
            ("br", brotli(&node, &plain)),
            ("ZSTD", zstd(&plain)),
            ("zstd", twice),
            ("br, zstd", zstd(&brotli(&node, &plain))),
        ] {
            for piece in [1 + plain.len() / 50_000, 1000, usize::MAX] {
                assert!(decode(coding, &coded, piece).unwrap() == plain, "{coding}, {piece}");
            }
            if coded.len() > 1 {
                let error = decode(coding, &coded[..coded.len() - 1], 1000).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Decode, "{coding}");
            }
        }
    }
    for coding in ["br", "zstd"] {
        assert_eq!(decode(coding, b"", 1).unwrap(), b"");
        assert_eq!(
            decode(coding, b"<html>not coded</html>", 5).unwrap_err().kind(),
            ErrorKind::Decode
        );
    }
}

#[test]
fn what_a_server_has_flushed_is_read_before_more_comes() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(&[7; 100_000]).and_then(|()| encoder.flush()).unwrap();
    let flushed = encoder.get_ref().clone();
    let server = RawServer::start(None, move |peer| {
        assert!(peer.read_head()?.contains("accept-encoding: gzip, deflate, br, zstd\r\n"));
        peer.send([b"HTTP/1.1 200 OK\r\ncontent-encoding: zstd\r\n\r\n", &flushed[..]].concat())?;
        peer.wait_for_close()
    });
    let mut response = client().get(server.url("/")).send().unwrap();
    std::io::Read::read_exact(&mut response, &mut [0; 100_000]).unwrap();
}

#[test]
fn bombs_are_refused_at_the_limit_and_huge_windows_at_once() {
    let Some(node) = Node::start() else { return };
    let zeros = vec![0; 20 << 20];
    for (coding, bomb) in [("br", brotli(&node, &zeros)), ("zstd", zstd(&zeros).repeat(1000))] {
        let server =
            serve(move |exchange| exchange.reply(200, &[("content-encoding", coding)], &bomb));
        let client = builder().max_body_size(1 << 20).build().unwrap();
        let error = client.get(server.url("/")).send().unwrap().bytes().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(24).and_then(|()| encoder.write_all(b"small")).unwrap();
    let error = decode("zstd", &encoder.finish().unwrap(), 100).unwrap_err();
    assert!(error.to_string().contains("window over 8 MiB"), "{error}");
}

#[test]
fn a_compressed_request_is_understood_and_can_be_sent_again() {
    let Some(node) = Node::start() else { return };
    let (plain, mut file) = (sample(700_000, 1), tempfile::NamedTempFile::new().unwrap());
    file.write_all(&plain).unwrap();
    for (path, body) in [
        ("/moved?to=/gunzip", Body::from(plain.clone())),
        ("/moved?to=/gunzip", Body::file(file.path()).unwrap()),
        ("/gunzip", Body::from_reader(Cursor::new(plain.clone()))),
    ] {
        let request = client().post(node.url(path)).compress(Compression::Gzip).body(body);
        assert_eq!(request.send().unwrap().json::<Value>().unwrap(), digest(&plain));
    }

    let server = serve(|exchange| exchange.ok(""));
    let request = client().post(server.url("/")).body(plain.clone());
    request.compress(Compression::Zstd).send().unwrap();
    client().post(server.url("/")).compress(Compression::Zstd).send().unwrap();
    let [full, empty] = &server.requests()[..] else { panic!() };
    assert_eq!(
        (full.header("content-encoding"), empty.header("content-encoding")),
        (Some("zstd"), None)
    );
    assert_eq!(full.header("content-length"), Some(&*full.body.len().to_string()));
    assert!(zstd::decode_all(&full.body[..]).unwrap() == plain);
}

#[test]
fn padding_between_stacked_codings_is_refused() {
    let member = Compression::Gzip.compress("hi".into()).unwrap();
    let terabyte = zstd(&zstd(&vec![0; 16 << 20]).repeat(1 << 16));
    let coded = [zstd(&zstd(&member)), terabyte].concat();
    let error = decode("gzip, zstd, zstd", &coded, usize::MAX).unwrap_err();
    assert!(error.to_string().contains("mostly padding"), "{error}");
}

#[test]
fn a_body_of_the_wrong_length_is_not_compressed_as_if_whole() {
    let server = serve(|exchange| exchange.ok(""));
    for declared in [3, 5] {
        let body = Body::from_reader(Cursor::new("four")).with_length(declared);
        let request = client().post(server.url("/")).body(body).compress(Compression::Gzip);
        assert_eq!(request.send().unwrap_err().kind(), ErrorKind::Body);
    }
    assert!(server.requests().iter().all(|request| !request.complete));
}
