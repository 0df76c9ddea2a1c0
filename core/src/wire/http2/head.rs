//! A request's head as a header block, and a header block as a response's head (RFC 9113 §8).

use http::StatusCode;
use http::header::{CONTENT_LENGTH, EXPECT, HOST, PROXY_AUTHORIZATION, TE};

use super::hpack::{Encoder, Field, Indexing};
use crate::message::fields::{Fields, Span};
use crate::message::headers;
use crate::wire::semantics::{self, Length};
use crate::{Error, Request};

/// A response head or trailers, while their block is decoded.
pub(super) struct Block {
    pub(super) status: Option<StatusCode>,
    text: Vec<u8>,
    spans: Vec<Span>,
    pub(super) length: Length,
    /// How many more bytes of fields the stream may have.
    pub(super) budget: usize,
    /// What is wrong with it. The rest is still decoded, to keep the table in step.
    pub(super) fault: Option<Error>,
}

/// How large a block was.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    bytes: usize,
    fields: usize,
}

/// Returns whether the request expects a `100 Continue`.
pub(super) fn encode(request: &Request, encoder: &mut Encoder, out: &mut Vec<u8>) -> bool {
    let url = request.url();
    encoder.begin_block(out);
    let mut field = |name: &str, value: &[u8], indexing| encoder.field(name, value, indexing, out);
    field(":method", request.method().as_str().as_bytes(), Indexing::Wasteful);
    field(":scheme", if url.is_secure() { b"https" } else { b"http" }, Indexing::Wasteful);
    field(":authority", semantics::authority(request).trim_ascii(), Indexing::Worthwhile);
    field(":path", url.target().as_bytes(), Indexing::Wasteful);

    let mut expects_continue = false;
    for (name, value) in request.headers_to_send() {
        match *name {
            HOST | CONTENT_LENGTH | PROXY_AUTHORIZATION => {}
            TE if semantics::lists(value, "trailers") => {
                field("te", b"trailers", Indexing::Worthwhile)
            }
            EXPECT if request.body().is_empty() => {}
            _ if is_about_connection(name.as_ref()) => {}
            _ => {
                expects_continue |= name == EXPECT && semantics::lists(value, "100-continue");
                let indexing = if headers::is_secret(name, value) {
                    Indexing::Never
                } else {
                    Indexing::Worthwhile
                };
                // §8.2.1: a value must not start or end with a blank.
                field(name.as_str(), value.as_bytes().trim_ascii(), indexing);
            }
        }
    }
    if let Some(length) = semantics::length_to_state(request) {
        field("content-length", length.to_string().as_bytes(), Indexing::Wasteful);
    }
    expects_continue
}

impl Block {
    /// Most heads on a connection are as large as the one before.
    pub(super) fn new(budget: usize, like: Extent) -> Self {
        let (text, spans) = (Vec::with_capacity(like.bytes), Vec::with_capacity(like.fields));
        Self { status: None, text, spans, length: Length::Unstated, budget, fault: None }
    }

    pub(super) fn extent(&self) -> Extent {
        Extent { bytes: self.text.len().min(4096), fields: self.spans.len().min(64) }
    }

    pub(super) fn accept(&mut self, field: &Field) {
        if self.fault.is_none() {
            self.fault = self.add(field).err();
        }
    }

    pub(super) fn into_fields(self) -> Fields {
        Fields::new(self.text.into(), self.spans)
    }

    fn add(&mut self, field: &Field) -> Result<(), Error> {
        let budget =
            self.budget.checked_sub(field.size()).filter(|_| self.spans.len() < Fields::MAX);
        self.budget = budget.ok_or_else(semantics::too_large)?;
        match field.name() {
            _ if !field.is_well_formed => {
                return Err(semantics::malformed("a header's name or value is invalid"));
            }
            b":status" if self.status.is_none() && self.spans.is_empty() => {
                let status = StatusCode::from_bytes(field.value());
                self.status =
                    Some(status.map_err(|_| semantics::malformed("its status is invalid"))?);
            }
            [b':', ..] => return Err(semantics::malformed("a pseudo-header is out of place")),
            name if is_about_connection(name) => {}
            name => {
                if name == b"content-length" {
                    self.length.note(field.value());
                }
                let start = self.text.len() as u32;
                let middle = start + name.len() as u32;
                self.text.extend_from_slice(name);
                self.text.extend_from_slice(field.value().trim_ascii());
                self.spans
                    .push(Span { name: start..middle, value: middle..self.text.len() as u32 });
            }
        }
        Ok(())
    }
}

/// §8.2.2: these mean something only in HTTP/1.
fn is_about_connection(name: &[u8]) -> bool {
    matches!(
        name,
        b"connection"
            | b"keep-alive"
            | b"proxy-connection"
            | b"te"
            | b"transfer-encoding"
            | b"upgrade"
    )
}
