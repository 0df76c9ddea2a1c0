//! Content codings, charsets and byte-order marks.

use super::prelude::*;

/// "abc" as bare deflate, and with the zlib wrapper.
const BARE: &[u8] = &[0x4B, 0x4C, 0x4A, 0x06, 0x00];
const WRAPPED: &[u8] = &[0x78, 0x9C, 0x4B, 0x4C, 0x4A, 0x06, 0x00, 0x02, 0x4D, 0x01, 0x27];

/// A server that echoes a request's body under the header that the request names.
fn labelling(setup: Setup, name: &'static str) -> Server {
    setup.server(move |exchange| {
        let value = exchange.request.header("x-label").unwrap().to_owned();
        let body = exchange.read_to_end();
        exchange.reply(200, &[(name, &value)], body);
    })
}

fn labelled(client: &Client, server: &Server, label: &str, body: &[u8]) -> RequestBuilder {
    client.post(server.url("/")).header("x-label", label).body(body.to_vec())
}

#[apply(everywhere)]
fn codings_are_removed_with_the_headers_that_described_them(setup: Setup) {
    let (server, client) = (labelling(setup, "content-encoding"), setup.client());
    for (coding, body) in [
        ("gzip", &gzip("abc")[..]),
        ("GZip", &gzip("abc")),
        ("x-gzip", &gzip("abc")),
        ("gzip", &[gzip("a"), gzip("bc")].concat()),
        ("deflate", WRAPPED),
        ("deflate", BARE),
        ("deflate, gzip", &gzip(WRAPPED)),
    ] {
        let response = labelled(&client, &server, coding, body).response();
        assert!(!response.headers().contains_key("content-encoding"), "{coding}");
        assert_eq!(response.content_length(), None, "{coding}");
        assert_eq!(response.text().wait().unwrap(), "abc", "{coding}");
    }
    assert_eq!(labelled(&client, &server, "gzip", b"").text(), "");
    assert_eq!(server.connections(), 1);
}

#[apply(everywhere)]
fn a_large_coded_body_is_decoded_as_it_streams(setup: Setup) {
    let (server, client) = (labelling(setup, "content-encoding"), setup.client());
    let response = labelled(&client, &server, "gzip", &gzip(pattern(2 * MIB))).response();
    assert!(response.bytes().wait().unwrap() == pattern(2 * MIB));
}

#[apply(over_http1)]
fn a_coded_body_may_arrive_a_byte_at_a_time(setup: Setup) {
    for (coding, body) in [("gzip", gzip("abc")), ("deflate", BARE.into())] {
        let server = setup.raw_server(move |peer| {
            peer.read_request()?;
            peer.send(format!("HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\n\r\n"))?;
            peer.trickle(&body, Duration::from_millis(1))
        });
        assert_eq!(setup.client().get(server.url("/")).text(), "abc");
    }
}

#[apply(once)]
fn a_cut_or_damaged_coding_is_an_error(setup: Setup) {
    let (server, client) = (labelling(setup, "content-encoding"), setup.client());
    let whole = gzip("some text to compress");
    let mut wrong_sum = whole.clone();
    wrong_sum[whole.len() - 6] ^= 1;
    let cuts = (1..whole.len()).map(|length| ("gzip", &whole[..length]));
    let others = [("gzip", &wrong_sum[..]), ("gzip", b"plain text"), ("deflate", &BARE[..3])];
    for (coding, body) in cuts.chain(others) {
        let error = labelled(&client, &server, coding, body).error();
        assert_eq!(error.kind(), ErrorKind::Decode, "{body:?}");
    }
}

#[apply(once)]
fn the_size_limit_counts_decoded_bytes(setup: Setup) {
    let server = labelling(setup, "content-encoding");
    let client = setup.builder().max_body_size(MIB).build().unwrap();
    let error = labelled(&client, &server, "gzip", &gzip(vec![0; 2 * MIB])).error();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
}

#[apply(once)]
fn a_caller_who_takes_charge_of_codings_gets_the_raw_bytes(setup: Setup) {
    let (server, client) = (labelling(setup, "content-encoding"), setup.client());
    let (undecoding, body) = (setup.builder().decompress(false).build().unwrap(), gzip("abc"));
    for (request, offered) in [
        (labelled(&client, &server, "gzip", &body).header("accept-encoding", "gzip"), Some("gzip")),
        (labelled(&client, &server, "gzip", &body).header("range", "bytes=0-"), None),
        (labelled(&undecoding, &server, "gzip", &body), None),
    ] {
        let response = request.response();
        assert_eq!(response.headers()["content-encoding"], "gzip");
        assert_eq!(response.bytes().wait().unwrap(), body);
        assert_eq!(server.requests().pop().unwrap().header("accept-encoding"), offered);
    }
}

#[apply(once)]
fn text_follows_the_mark_then_the_charset_then_utf8(setup: Setup) {
    let (server, client) = (labelling(setup, "content-type"), setup.client());
    for (media_type, body, text) in [
        ("text/plain", "café".as_bytes(), "café"),
        ("text/plain; charset=ISO-8859-1", b"caf\xE9", "café"),
        ("text/plain;format=flowed;Charset=\"shift_jis\"", b"\x93\xFA\x96\x7B", "日本"),
        ("text/plain; charset=unheard-of", "café".as_bytes(), "café"),
        ("text/plain; charset=ISO-8859-1", "\u{FEFF}café".as_bytes(), "café"),
        ("text/plain", b"\xFF\xFEh\0i\0", "hi"),
        ("text/plain", b"a\xFFb", "a\u{FFFD}b"),
    ] {
        assert_eq!(labelled(&client, &server, media_type, body).text(), text, "{media_type}");
    }
}

#[apply(once)]
fn json_drops_a_byte_order_mark_and_bytes_keeps_it(setup: Setup) {
    let (server, client) = (labelling(setup, "content-type"), setup.client());
    let get =
        |body: &str| labelled(&client, &server, "application/json", body.as_bytes()).response();
    assert_eq!(get("\u{FEFF}[1]").json::<Vec<u8>>().wait().unwrap(), [1]);
    assert_eq!(get("\u{FEFF}[1]").bytes().wait().unwrap(), "\u{FEFF}[1]");
    assert_eq!(get("[1,").json::<Vec<u8>>().wait().unwrap_err().kind(), ErrorKind::Decode);
}
