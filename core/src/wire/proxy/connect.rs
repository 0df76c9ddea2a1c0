//! Asks an HTTP proxy for a tunnel (RFC 9110 §9.3.6). Of the request's headers it is shown only the
//! `User-Agent`, and its own answer is never taken for the origin's.

use std::fmt;

use bytes::Bytes;
use http::HeaderValue;
use http::header::USER_AGENT;

use crate::exchange::Order;
use crate::wire::http1::{HeadDecoder, field};
use crate::{Error, ErrorKind, Response};

pub(crate) struct Connect(HeadDecoder);

/// The cause of the error when a proxy declines.
#[derive(Debug)]
pub(super) struct Refusal(pub(super) Response);

impl Connect {
    pub(super) fn begin(
        Order { request, config, .. }: &Order,
        credentials: Option<&HeaderValue>,
        out: &mut Vec<u8>,
    ) -> Self {
        let target = super::join(request.url().host(), request.url().port());
        out.extend_from_slice(format!("CONNECT {target} HTTP/1.1\r\n").as_bytes());
        field(out, "host", target.as_bytes());
        if let Some((_, agent)) = request.headers_to_send().find(|&(name, _)| name == USER_AGENT) {
            field(out, "user-agent", agent.as_bytes());
        }
        if let Some(credentials) = credentials {
            field(out, "proxy-authorization", credentials.as_bytes());
        }
        out.extend_from_slice(b"\r\n");
        Self(HeadDecoder::new(config.wire.max_head_size))
    }

    pub(super) fn handle_data(&mut self, input: &mut Bytes) -> Result<bool, Error> {
        let garbled = |cause| {
            Error::new(ErrorKind::Proxy, "the proxy's answer cannot be read").caused_by(cause)
        };
        while let Some(head) = self.0.decode(input).map_err(garbled)? {
            let (kind, message) = match head.response.status().as_u16() {
                100..200 => continue,
                200..300 => return Ok(true),
                407 => (ErrorKind::Proxy, "the proxy wants other credentials"),
                500.. => (ErrorKind::Connect, "the proxy cannot reach the host"),
                _ => (ErrorKind::Proxy, "the proxy refused the tunnel"),
            };
            return Err(Error::new(kind, message).caused_by(Refusal(head.response)));
        }
        Ok(false)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it answered {}", self.0.status())
    }
}

impl std::error::Error for Refusal {}
