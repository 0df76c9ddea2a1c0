//! The content decoders.

use std::io::Read;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use okwire_core::Settings;

use crate::host::{Host, get};
use crate::input::{cut, split, whole};

/// A `Content-Encoding`, a line break and a body.
pub fn decode(input: &[u8]) {
    let (coding, body) = split(input, b'\n');
    let coding = String::from_utf8_lossy(coding).replace('\r', "");
    let (at_once, in_pieces) = (read(&coding, whole(body)), read(&coding, cut(body)));
    // Given a whole frame, zstd takes a short cut that does not check the window's size.
    if !coding.to_ascii_lowercase().contains("zstd") || (at_once.is_some() && in_pieces.is_some()) {
        assert_eq!(at_once, in_pieces);
    }
}

/// A byte that chooses the coding, then the content. It comes back, unless the end is missing.
pub fn round_trip(input: &[u8]) {
    let [kind, content @ ..] = input else { return };
    let (mut body, level) = (Vec::new(), Compression::fast());
    let (coding, written) = match kind % 4 {
        0 => ("gzip", GzEncoder::new(content, level).read_to_end(&mut body)),
        1 => ("deflate", ZlibEncoder::new(content, level).read_to_end(&mut body)),
        2 => ("deflate", DeflateEncoder::new(content, level).read_to_end(&mut body)),
        _ => ("zstd", zstd::bulk::compress(content, 1).unwrap().as_slice().read_to_end(&mut body)),
    };
    assert_eq!(read(coding, cut(&body)).unwrap(), content);
    let kept = 1 + crc32fast::hash(content) as usize % (written.unwrap() - 1);
    assert_eq!(read(coding, cut(&body[..kept])), None);
}

fn read(coding: &str, body: Vec<Bytes>) -> Option<Bytes> {
    let mut host = Host::new(Settings::default());
    host.start(get());
    host.receive(whole(format!("HTTP/1.1 200 \r\ncontent-encoding: {coding}\r\n\r\n").as_bytes()));
    host.receive(body);
    host.hang_up();
    Some(host.finish().remove(0).body?.0)
}
