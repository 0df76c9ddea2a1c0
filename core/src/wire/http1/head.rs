//! Reads a response head, and works out from it where the body ends.
//!
//! It accepts what curl and browsers accept where the meaning is plain: bare line feeds, folded
//! lines, space before a colon, lines that are no header. It refuses a length that is in doubt.

use std::mem::MaybeUninit;

use bytes::{Buf, Bytes};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};

use super::body::Framing;
use crate::message::headers;
use crate::{Error, ErrorKind, PeerError};

/// A head with more fields than this needs an allocation to be parsed.
const USUAL_FIELDS: usize = 64;

pub(super) struct HeadDecoder {
    /// The start of a head whose end has not come.
    partial: Vec<u8>,
    /// How many more bytes of heads and trailers the exchange may have.
    budget: usize,
}

pub(super) struct Head {
    pub(super) status: StatusCode,
    pub(super) version: Version,
    pub(super) headers: HeaderMap,
    pub(super) keep_alive: bool,
    declared: Declared,
}

/// What the fields say about the body and the connection.
#[derive(Default)]
struct Declared {
    length: Option<u64>,
    length_in_doubt: bool,
    chunked: bool,
    other_coding: bool,
    close: bool,
    keep_alive: bool,
}

impl HeadDecoder {
    pub(super) fn new(budget: usize) -> Self {
        Self { partial: Vec::new(), budget }
    }

    pub(super) fn budget(&self) -> usize {
        self.budget
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Takes one head off the front of `input`, or all of `input` if it does not finish one.
    pub(super) fn decode(&mut self, input: &mut Bytes) -> Result<Option<Head>, Error> {
        if self.partial.is_empty() {
            // Some servers end a body with a line break that its length does not count.
            let blank = input.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
            self.spend(blank)?;
            input.advance(blank);
            if let Some((head, length)) = parse(input, self.budget)? {
                self.spend(length)?;
                input.advance(length);
                return Ok(Some(head));
            }
        }
        // Parsing again only at a blank line keeps a head that trickles in from costing its square.
        let searched = self.partial.len().saturating_sub(2);
        let before = self.partial.len();
        self.partial
            .extend_from_slice(&input[..input.len().min((self.budget - before).saturating_add(1))]);
        let Some(end) = blank_line_end(&self.partial[searched..]).map(|end| searched + end) else {
            input.clear();
            return match &self.partial[..] {
                partial if partial.len() > self.budget => Err(too_large()),
                partial if !partial.starts_with(&b"HTTP/"[..partial.len().min(5)]) => {
                    Err(malformed("it is not HTTP"))
                }
                _ => Ok(None),
            };
        };
        self.spend(end)?;
        input.advance(end - before);
        self.partial.truncate(end);
        let (head, _) = parse(&std::mem::take(&mut self.partial).into(), end)?
            .ok_or_else(|| malformed("it is incomplete"))?;
        Ok(Some(head))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.budget = self.budget.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

impl Head {
    /// RFC 9112 §6.3. A head that hints at two framings is the last that its connection carries.
    pub(super) fn framing(&mut self, is_head_request: bool) -> Result<Framing, Error> {
        let Declared { length, length_in_doubt, chunked, other_coding, .. } = self.declared;
        let ambiguous = |why| Err(Error::new(ErrorKind::Peer(PeerError::AmbiguousLength), why));
        if is_head_request || self.status == StatusCode::NOT_MODIFIED {
            Ok(Framing::Length(0))
        } else if self.status == StatusCode::NO_CONTENT {
            self.keep_alive &= !chunked && length.unwrap_or(0) == 0;
            Ok(Framing::Length(0))
        } else if other_coding {
            ambiguous("the response has a Transfer-Encoding other than chunked")
        } else if chunked {
            let had_length = (length.is_some() || length_in_doubt)
                && self.headers.remove(CONTENT_LENGTH).is_some();
            self.keep_alive &= !had_length && self.version == Version::HTTP_11;
            Ok(Framing::Chunked)
        } else if length_in_doubt {
            ambiguous("the response's Content-Length is not one number")
        } else {
            self.keep_alive &= length.is_some();
            Ok(length.map_or(Framing::UntilClose, Framing::Length))
        }
    }
}

impl Declared {
    fn note(&mut self, name: &HeaderName, value: &[u8]) {
        match *name {
            CONTENT_LENGTH => {
                self.length_in_doubt |= headers::items(value).next().is_none();
                for length in headers::items(value).map(headers::number) {
                    self.length_in_doubt |= length.is_none_or(|new| {
                        new == u64::MAX || self.length.is_some_and(|old| old != new)
                    });
                    self.length = length;
                }
            }
            TRANSFER_ENCODING => {
                for coding in
                    headers::items(value).filter(|coding| !coding.eq_ignore_ascii_case(b"identity"))
                {
                    // A proxy may repeat `chunked` without chunking twice, and curl and browsers allow for it.
                    *(if coding.eq_ignore_ascii_case(b"chunked") {
                        &mut self.chunked
                    } else {
                        &mut self.other_coding
                    }) = true;
                }
            }
            CONNECTION => {
                for option in headers::items(value) {
                    self.close |= option.eq_ignore_ascii_case(b"close");
                    self.keep_alive |= option.eq_ignore_ascii_case(b"keep-alive");
                }
            }
            _ => {}
        }
    }
}

/// Parses a head from the first `limit` bytes, and says how long it was.
fn parse(input: &Bytes, limit: usize) -> Result<Option<(Head, usize)>, Error> {
    let text = &input[..input.len().min(limit)];
    match parse_into(input, text, &mut [const { MaybeUninit::uninit() }; USUAL_FIELDS]) {
        Err(error) if error.kind() == ErrorKind::Peer(PeerError::HeadTooLarge) => {
            let text = &text[..blank_line_end(text).unwrap_or(text.len())];
            parse_into(
                input,
                text,
                &mut vec![
                    MaybeUninit::uninit();
                    text.iter().filter(|&&byte| byte == b'\n').count()
                ],
            )
        }
        parsed => parsed,
    }
}

fn parse_into<'a>(
    owner: &Bytes,
    text: &'a [u8],
    fields: &mut [MaybeUninit<httparse::Header<'a>>],
) -> Result<Option<(Head, usize)>, Error> {
    let mut parsed = httparse::Response::new(&mut []);
    let outcome = httparse::ParserConfig::default()
        .allow_spaces_after_header_name_in_responses(true)
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response_with_uninit_headers(&mut parsed, text, fields);
    let length = match outcome {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(too_large()),
        Err(error) => return Err(malformed("it is not HTTP/1").caused_by(error)),
    };
    let status = parsed
        .code
        .and_then(|code| StatusCode::from_u16(code).ok())
        .ok_or_else(|| malformed("its status is below 100"))?;
    let version = if parsed.version == Some(0) { Version::HTTP_10 } else { Version::HTTP_11 };
    let mut declared = Declared::default();
    let headers = collect(owner, parsed.headers, |name, value| declared.note(name, value))?;
    let keep_alive = !declared.close && (version == Version::HTTP_11 || declared.keep_alive);
    Ok(Some((Head { status, version, headers, keep_alive, declared }, length)))
}

/// Makes a map whose values share the bytes of `owner`.
pub(super) fn collect(
    owner: &Bytes,
    fields: &[httparse::Header<'_>],
    mut note: impl FnMut(&HeaderName, &[u8]),
) -> Result<HeaderMap, Error> {
    let mut map = HeaderMap::try_with_capacity(fields.len()).map_err(|_| too_large())?;
    for field in fields {
        let name = HeaderName::from_bytes(field.name.as_bytes())
            .map_err(|_| malformed("a header's name is invalid"))?;
        let value = HeaderValue::from_maybe_shared(owner.slice_ref(field.value))
            .or_else(|_| unfold(field.value))?;
        note(&name, value.as_bytes());
        map.try_append(name, value).map_err(|_| too_large())?;
    }
    Ok(map)
}

/// RFC 9112 §5.2: a value that goes on over several lines is read with a space for each break.
fn unfold(value: &[u8]) -> Result<HeaderValue, Error> {
    let lines: Vec<&[u8]> = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
    HeaderValue::from_bytes(lines.join(&b' ').trim_ascii())
        .map_err(|_| malformed("a header's value is invalid"))
}

/// The end of the first empty line that follows a line break.
fn blank_line_end(text: &[u8]) -> Option<usize> {
    (1..text.len())
        .find(|&at| matches!(text[..=at], [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n']))
        .map(|at| at + 1)
}

fn malformed(why: &str) -> Error {
    Error::new(
        ErrorKind::Peer(PeerError::MalformedHead),
        format!("the response head cannot be read: {why}"),
    )
}

pub(super) fn too_large() -> Error {
    Error::new(
        ErrorKind::Peer(PeerError::HeadTooLarge),
        "the response's headers are too many or too long: see max_head_size",
    )
}
