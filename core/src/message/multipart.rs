//! The framing of a multipart body (RFC 7578, RFC 2046 §5.1): what goes around the parts' contents.

use bytes::Bytes;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};

use super::RequestBody;

const MULTIPART: &[u8] = b"multipart/";
/// Up to this size a piece in memory is copied to join its neighbours, which saves a write.
const MAX_JOINED: usize = 64 << 10;

/// A multipart body, as the pieces that are sent one after another.
pub struct MultipartLayout {
    boundary: String,
    pieces: Vec<RequestBody>,
    pending: Vec<u8>,
}

impl MultipartLayout {
    /// Contents are not searched for the boundary, so whoever writes them must be unable to guess
    /// `random`.
    pub fn new(random: [u8; 16]) -> Self {
        let boundary = format!("okwire-{:032x}", u128::from_le_bytes(random));
        Self { boundary, pieces: Vec::new(), pending: Vec::new() }
    }

    /// What the `Content-Type` must give as its `boundary`.
    pub fn boundary(&self) -> &str {
        &self.boundary
    }

    /// Whether these headers name a multipart type.
    pub fn is_declared_in(headers: &HeaderMap) -> bool {
        let start = headers.get(CONTENT_TYPE).and_then(|it| it.as_bytes().get(..MULTIPART.len()));
        start.is_some_and(|start| start.eq_ignore_ascii_case(MULTIPART))
    }

    /// Names the boundary in a multipart `Content-Type`, which people often set by hand and without
    /// one.
    pub fn declare(boundary: &str, headers: &mut HeaderMap) {
        if Self::is_declared_in(headers) {
            let is_kept =
                |piece: &&[u8]| !piece.trim_ascii().to_ascii_lowercase().starts_with(b"boundary=");
            let own = format!(" boundary={boundary}");
            let pieces = headers[CONTENT_TYPE].as_bytes().split(|&byte| byte == b';');
            let pieces: Vec<_> = pieces.filter(is_kept).chain([own.as_bytes()]).collect();
            if let Ok(declared) = HeaderValue::try_from(pieces.join(&b';')) {
                headers.insert(CONTENT_TYPE, declared);
            }
        }
    }

    /// Adds a part. With a `name` it is a form's field, and with a `file_name` a file.
    pub fn push(
        &mut self,
        name: Option<&str>,
        file_name: Option<&str>,
        own_headers: HeaderMap,
        contents: RequestBody,
    ) {
        // Some parsers look for the disposition on the first line only.
        let disposition = name.map(|name| (CONTENT_DISPOSITION, disposition(name, file_name)));
        let mut headers = HeaderMap::from_iter(disposition);
        headers.extend(own_headers);
        if file_name.is_some() {
            let unknown = HeaderValue::from_static("application/octet-stream");
            headers.entry(CONTENT_TYPE).or_insert(unknown);
        }
        self.pending.extend([b"--", self.boundary.as_bytes(), b"\r\n"].concat());
        for (name, value) in &headers {
            // Some parsers know these two only as browsers spell them.
            let name = match name.as_str() {
                "content-disposition" => "Content-Disposition",
                "content-type" => "Content-Type",
                other => other,
            };
            self.pending.extend([name.as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        self.pending.extend(b"\r\n");
        match contents {
            RequestBody::Bytes(bytes) if bytes.len() <= MAX_JOINED => self.pending.extend(&bytes),
            contents => {
                let framing = Bytes::from(std::mem::take(&mut self.pending));
                self.pieces.extend([framing.into(), contents]);
            }
        }
        self.pending.extend(b"\r\n");
    }

    /// The pieces. If there is only one, it is in memory.
    pub fn finish(mut self) -> Vec<RequestBody> {
        self.pending.extend([b"--", self.boundary.as_bytes(), b"--\r\n"].concat());
        self.pieces.push(self.pending.into());
        self.pieces
    }
}

fn disposition(name: &str, file_name: Option<&str>) -> HeaderValue {
    let mut value = format!("form-data; name=\"{}\"", quoted(name));
    if let Some(file_name) = file_name {
        value += &format!("; filename=\"{}\"", quoted(file_name));
    }
    HeaderValue::try_from(value.into_bytes()).expect("control characters have been escaped")
}

/// Escapes as browsers do, and also a last backslash, with which many parsers would skip the closing quote.
fn quoted(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, c) in text.char_indices() {
        if c == '"' || c.is_ascii_control() || (c == '\\' && index + 1 == text.len()) {
            escaped += percent_encoding::percent_encode_byte(c as u8);
        } else {
            escaped.push(c);
        }
    }
    escaped
}
