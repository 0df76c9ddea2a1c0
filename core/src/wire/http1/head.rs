//! Reads a response head, and works out from it where the body ends.
//!
//! It accepts what curl and browsers accept where the meaning is plain: bare line feeds, folded
//! lines, space before a colon, lines that are no header. It refuses a length that is in doubt.

use std::mem::MaybeUninit;
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::header::CONTENT_LENGTH;
use http::{StatusCode, Version};

use super::body::Framing;
use crate::message::fields::{Fields, Span};
use crate::message::headers;
use crate::wire::semantics::{Length, malformed, too_large};
use crate::{Error, ErrorKind, PeerError, Response};

/// A head with more fields than this needs an allocation to be parsed.
const USUAL_FIELDS: usize = 64;

pub(crate) struct HeadDecoder {
    /// The start of a head whose end has not come.
    partial: Vec<u8>,
    /// How many more bytes of heads and trailers the exchange may have.
    budget: usize,
}

pub(crate) struct Head {
    pub(crate) response: Response,
    pub(super) keep_alive: bool,
    /// The `timeout` of its `Keep-Alive`.
    pub(super) idle_limit: Option<Duration>,
    declared: Declared,
}

/// What the fields say about the body and the connection.
#[derive(Default)]
struct Declared {
    length: Length,
    idle_limit: Option<Duration>,
    chunked: bool,
    other_coding: bool,
    close: bool,
    keep_alive: bool,
}

impl HeadDecoder {
    pub(crate) fn new(budget: usize) -> Self {
        Self { partial: Vec::new(), budget }
    }

    pub(super) fn budget(&self) -> usize {
        self.budget
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Takes one head off the front of `input`, or all of `input` if it does not finish one.
    pub(crate) fn decode(&mut self, input: &mut Bytes) -> Result<Option<Head>, Error> {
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
        let Declared { length, chunked, other_coding, .. } = self.declared;
        if is_head_request || self.response.status() == StatusCode::NOT_MODIFIED {
            Ok(Framing::Length(0))
        } else if self.response.status() == StatusCode::NO_CONTENT {
            self.keep_alive &= !chunked && matches!(length, Length::Unstated | Length::Stated(0));
            Ok(Framing::Length(0))
        } else if other_coding {
            Err(Error::new(
                ErrorKind::Peer(PeerError::AmbiguousLength),
                "the response has a Transfer-Encoding other than chunked",
            ))
        } else if chunked {
            let had_length = length != Length::Unstated
                && self.response.headers_mut().remove(CONTENT_LENGTH).is_some();
            self.keep_alive &= !had_length && self.response.version() == Version::HTTP_11;
            Ok(Framing::Chunked)
        } else {
            let length = length.get()?;
            self.keep_alive &= length.is_some();
            Ok(length.map_or(Framing::UntilClose, Framing::Length))
        }
    }
}

impl Declared {
    fn note(&mut self, name: &str, value: &[u8]) {
        if name.eq_ignore_ascii_case("content-length") {
            self.length.note(value);
        } else if name.eq_ignore_ascii_case("transfer-encoding") {
            // A proxy may repeat `chunked` without chunking twice, and curl and browsers allow for it.
            for coding in headers::items(value) {
                let is_chunked = coding.eq_ignore_ascii_case(b"chunked");
                self.chunked |= is_chunked;
                self.other_coding |= !is_chunked && !coding.eq_ignore_ascii_case(b"identity");
            }
        } else if name.eq_ignore_ascii_case("keep-alive") {
            let timeout = headers::items(value).find_map(|item| {
                let (key, seconds) = item.split_at(item.iter().position(|&byte| byte == b'=')?);
                headers::number(seconds[1..].trim_ascii())
                    .filter(|_| key.trim_ascii().eq_ignore_ascii_case(b"timeout"))
            });
            self.idle_limit = timeout.map(Duration::from_secs);
        } else if name.eq_ignore_ascii_case("connection") {
            for option in headers::items(value) {
                self.close |= option.eq_ignore_ascii_case(b"close");
                self.keep_alive |= option.eq_ignore_ascii_case(b"keep-alive");
            }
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
    parsed.headers.iter().for_each(|field| declared.note(field.name, field.value));
    let response = Response::with_fields(status, version, locate(owner, parsed.headers)?);
    let keep_alive = !declared.close && (version == Version::HTTP_11 || declared.keep_alive);
    Ok(Some((Head { response, keep_alive, idle_limit: declared.idle_limit, declared }, length)))
}

/// Records where in `owner` the fields are.
pub(super) fn locate(owner: &Bytes, fields: &[httparse::Header<'_>]) -> Result<Fields, Error> {
    if fields.len() > Fields::MAX {
        return Err(too_large());
    }
    let place = |part: &[u8]| {
        let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - owner.as_ptr().addr() };
        start as u32..(start + part.len()) as u32
    };
    let spans = fields
        .iter()
        .map(|field| Span { name: place(field.name.as_bytes()), value: place(field.value) });
    Ok(Fields::new(owner.clone(), spans.collect()))
}

/// The end of the first empty line that follows a line break.
fn blank_line_end(text: &[u8]) -> Option<usize> {
    (1..text.len())
        .find(|&at| matches!(text[..=at], [.., b'\n', b'\n'] | [.., b'\n', b'\r', b'\n']))
        .map(|at| at + 1)
}
