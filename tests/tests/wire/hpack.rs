//! HPACK against other implementations: nghttp2's recorded stories, and the `loona-hpack` decoder.

#[allow(dead_code, unused_imports, reason = "it is the core's private module")]
#[path = "../../../core/src/wire/http2/hpack/mod.rs"]
mod ours;

use std::io::Write;
use std::path::Path;
use std::process::Command;

use ours::{Decoder, Encoder, Indexing};
use serde_json::Value;

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

fn decode(decoder: &mut Decoder, block: &[u8]) -> Option<Fields> {
    let mut fields = Vec::new();
    decoder.decode(block, |field| {
        fields.push((field.name().into(), field.value().into()));
        Some(())
    })?;
    Some(fields)
}

fn encode(
    encoder: &mut Encoder,
    fields: &Fields,
    mut indexing: impl FnMut() -> Indexing,
) -> Vec<u8> {
    let mut block = Vec::new();
    encoder.begin_block(&mut block);
    for (name, value) in fields {
        encoder.field(str::from_utf8(name).unwrap(), value, indexing(), &mut block);
    }
    block
}

/// The stories are by the HTTP/2 Japan Community: <https://github.com/http2jp/hpack-test-case>.
#[test]
fn every_story_decodes_and_is_read_by_another_decoder_when_we_encode_it() {
    let Some(corpora) = std::env::var_os("OKWIRE_CORPORA") else {
        return writeln!(std::io::stderr(), "skipped the HPACK stories: OKWIRE_CORPORA is not set")
            .unwrap();
    };
    let archive = Path::new(&corpora).join("hpack-test-case.tar.xz");
    let json = Command::new("tar")
        .arg("--exclude=LICENSE")
        .arg("-xOf")
        .arg(archive)
        .output()
        .unwrap()
        .stdout;
    let mut stories = 0;
    for story in serde_json::Deserializer::from_slice(&json).into_iter::<Value>() {
        let (mut decoder, mut encoder, mut other) =
            (Decoder::default(), Encoder::default(), loona_hpack::Decoder::new());
        for case in story.unwrap()["cases"].as_array().unwrap() {
            let hex = case["wire"].as_str().unwrap();
            let wire: Vec<u8> = (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect();
            let fields = case["headers"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|field| field.as_object().unwrap());
            let fields: Fields = fields
                .map(|(name, value)| (name.as_str().into(), value.as_str().unwrap().into()))
                .collect();
            assert_eq!(decode(&mut decoder, &wire).as_ref(), Some(&fields), "story {stories}");
            if let Some(limit) = case["header_table_size"].as_u64() {
                encoder.set_limit(limit as usize);
            }
            let block = encode(&mut encoder, &fields, || Indexing::Worthwhile);
            assert_eq!(other.decode(&block).unwrap(), fields, "story {stories}");
        }
        stories += 1;
    }
    assert_eq!(stories, 63);
}

#[test]
fn random_fields_survive_both_decoders_as_the_table_changes_size() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut decoder, mut encoder, mut other) =
            (Decoder::default(), Encoder::default(), loona_hpack::Decoder::new());
        for _ in 0..20 {
            for _ in 0..rng.choice([0, 0, 1, 2]).unwrap() {
                encoder.set_limit(rng.usize(..6000));
            }
            let mut field = |_| {
                let name = rng.choice([":method", "accept", "x-a", "x-b"]).unwrap();
                let value = match rng.u8(..3) {
                    0 => rng.choice(["", "GET", "again"]).unwrap().into(),
                    // Mostly short codes, so that the rare long ones are Huffman-coded too.
                    _ => (0..rng.usize(..300))
                        .map(|_| if rng.u8(..12) == 0 { rng.u8(..) } else { b'e' })
                        .collect(),
                };
                (name.into(), value)
            };
            let fields: Fields = (0..4).map(&mut field).collect();
            let block = encode(&mut encoder, &fields, || {
                rng.choice([Indexing::Worthwhile, Indexing::Wasteful, Indexing::Never]).unwrap()
            });
            assert_eq!(other.decode(&block).unwrap(), fields, "seed {seed}");
            assert_eq!(decode(&mut decoder, &block), Some(fields), "seed {seed}");
        }
    }
}

#[test]
fn a_secret_is_marked_and_spelt_out_every_time() {
    let (mut encoder, fields) =
        (Encoder::default(), vec![("authorization".into(), "s3cret".into())]);
    let first = encode(&mut encoder, &fields, || Indexing::Never);
    assert_eq!(first[0] & 0xf0, 0x10);
    assert_eq!(encode(&mut encoder, &fields, || Indexing::Never), first);
}

#[test]
fn garbled_blocks_are_refused() {
    let blocks: [&[u8]; 6] = [
        b"\x80",
        b"\xbe",
        b"\xff\xff\xff\xff\xff\x7f",
        b"\x3f\xe2\x1f",
        b"\x88\x20",
        b"\x00\x05ab",
    ];
    for block in blocks {
        assert_eq!(decode(&mut Decoder::default(), block), None, "{block:?}");
    }
    let coded_value = |text: &[u8]| [&[0x01, 0x80 | text.len() as u8], text].concat();
    // Padding of zeros, padding of a whole byte, and the end marker.
    for text in [&b"\x00"[..], b"\x07\xff", b"\xff\xff\xff\xff"] {
        assert_eq!(decode(&mut Decoder::default(), &coded_value(text)), None, "{text:?}");
    }
    assert!(decode(&mut Decoder::default(), &coded_value(b"\x07")).is_some());
}
