//! HPACK, against `loona-hpack`.

#[allow(unused_imports, reason = "it is the core's private module")]
#[path = "../../../../core/src/wire/http2/hpack/mod.rs"]
mod ours;

use ours::{Decoder, Encoder, Indexing};

use crate::input::{sections, split};

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

/// The blocks of one connection. What we accept must mean the same to the other decoder.
pub fn decode(input: &[u8]) {
    let (mut ours, mut theirs) = (Decoder::default(), loona_hpack::Decoder::new());
    for block in sections(input) {
        // The other refuses a block that only changes the table's size.
        let block = [block, b"\x88"].concat();
        let Some(fields) = read(&mut ours, &block) else { return };
        assert_eq!(theirs.decode(&block).unwrap(), fields);
    }
}

/// Blocks of lines. A block's first byte may change the table's size, and a line's says how to index.
pub fn round_trip(input: &[u8]) {
    let (mut encoder, mut ours) = (Encoder::default(), Decoder::default());
    let mut theirs = loona_hpack::Decoder::new();
    for section in sections(input) {
        let [size, lines @ ..] = section else { continue };
        if *size < 100 {
            encoder.set_limit(usize::from(*size).pow(2));
        }
        let (mut block, mut fields) = (Vec::new(), Fields::new());
        encoder.begin_block(&mut block);
        for line in lines.split(|&byte| byte == b'\n') {
            let (&kind, field) = line.split_first().unwrap_or((&0, b""));
            let (name, value) = split(field, b'=');
            let name = String::from_utf8_lossy(name);
            let kinds = [Indexing::Worthwhile, Indexing::Wasteful, Indexing::Never];
            encoder.field(&name, value, kinds[usize::from(kind % 3)], &mut block);
            fields.push((name.as_bytes().into(), value.into()));
        }
        assert_eq!(read(&mut ours, &block).unwrap(), fields);
        assert_eq!(theirs.decode(&block).unwrap(), fields);
    }
}

fn read(decoder: &mut Decoder, block: &[u8]) -> Option<Fields> {
    let mut fields = Fields::new();
    decoder.decode(block, |field| {
        // Such a field goes into a `HeaderMap` unchecked.
        if field.is_well_formed && !field.name().starts_with(b":") {
            http::HeaderName::from_lowercase(field.name()).unwrap();
            http::HeaderValue::from_bytes(field.value()).unwrap();
        }
        fields.push((field.name().into(), field.value().into()));
        Some(())
    })?;
    Some(fields)
}
