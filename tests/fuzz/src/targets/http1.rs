//! HTTP/1 heads and framing.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, EXPECT, HeaderValue};
use http::{Method, StatusCode};

use crate::host::{Host, Seen, bare, get};
use crate::input::{cut, whole};

/// A byte that chooses the request, then the server's bytes.
pub fn reply(input: &[u8]) {
    let [kind, reply @ ..] = input else { return };
    let seen = call(*kind, whole(reply));
    assert_eq!(seen, call(*kind, cut(reply)));

    if let Seen { head: Some((StatusCode::OK, headers)), body: Some((body, _)) } = seen
        && let Some(Ok(length)) = headers.get(CONTENT_LENGTH).map(HeaderValue::to_str)
        && let Ok(length) = length.parse::<usize>()
    {
        assert_eq!(body.len(), if kind % 4 == 1 { 0 } else { length });
    }
}

/// Any bytes come out of chunks as they went in, and a body that lacks its end is never whole.
pub fn chunked(body: &[u8]) {
    let mut reply = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
    for chunk in cut(body) {
        reply.extend([format!("{:X};a=b\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat());
    }
    reply.extend(b"0\r\n\r\n");
    assert_eq!(call(0, cut(&reply)).body.unwrap().0, body);
    assert_eq!(call(0, cut(&reply[..crc32fast::hash(body) as usize % reply.len()])).body, None);
}

fn call(kind: u8, reply: Vec<Bytes>) -> Seen {
    let mut request = get();
    match kind % 4 {
        0 => {}
        1 => request.set_method(Method::HEAD),
        2 => request.options_mut().upgrade = Some(Arc::default()),
        _ => {
            request.set_method(Method::POST);
            request.set_body("body");
            request.headers_mut().insert(EXPECT, HeaderValue::from_static("100-continue"));
        }
    }
    let max_head_size = if kind & 4 == 0 { 4096 } else { 100 };
    let mut host = Host::new(bare(|wire| wire.max_head_size = max_head_size));
    host.start(request);
    host.receive(reply);
    host.hang_up();
    host.finish().remove(0)
}
