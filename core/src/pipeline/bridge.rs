//! Adds the headers that every request should have, and decodes what they invite.

use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, StatusCode};

use super::decode::Coding;
use super::{Context, Stage, Step};
use crate::message::headers;
use crate::{Error, ErrorKind, Progress, Response};

/// Each coding multiplies what a small body can grow to.
const MAX_CODINGS: usize = 4;

static IMPLIED: [(HeaderName, HeaderValue); 2] = [
    (USER_AGENT, HeaderValue::from_static(concat!("okwire/", env!("CARGO_PKG_VERSION")))),
    (ACCEPT_ENCODING, HeaderValue::from_static(Coding::ACCEPTED)),
];

pub(super) struct Bridge;

impl Stage for Bridge {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let mut request = cx.request().clone();
        request.imply(if invites_codings(cx) { &IMPLIED } else { &IMPLIED[..1] });
        Step::Proceed(request)
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        // Whoever sends it again must not seem to have asked for raw bytes.
        response.request_mut().into_iter().for_each(|sent| cx.request().restore(sent));
        let has_body = cx.request().method() != Method::HEAD
            && !matches!(
                response.status(),
                StatusCode::SWITCHING_PROTOCOLS | StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
            );
        if !(response.header(&CONTENT_ENCODING).is_some() && has_body && invites_codings(cx)) {
            return Step::Respond(response);
        }
        let names = headers::list(response.headers(), &CONTENT_ENCODING)
            .filter(|name| !name.eq_ignore_ascii_case(b"identity"));
        // As in browsers, a body in an unknown coding is handed over as it came, with its header.
        let Some(codings) = names
            .map(Coding::named)
            .collect::<Option<Vec<_>>>()
            .filter(|codings| !codings.is_empty())
        else {
            return Step::Respond(response);
        };
        if codings.len() > MAX_CODINGS {
            let message = format!("the body has more than {MAX_CODINGS} codings");
            return Step::Fail(
                Error::new(ErrorKind::Decode, message).reached(Progress::ResponseStarted),
            );
        }
        for (index, coding) in codings.into_iter().rev().enumerate() {
            coding.decode(response.body_mut(), index > 0);
        }
        response.headers_mut().remove(CONTENT_ENCODING);
        response.headers_mut().remove(CONTENT_LENGTH);
        Step::Respond(response)
    }
}

/// A caller who names codings gets the raw bytes, and a range of a coded body could not be decoded.
fn invites_codings(cx: &Context<'_>) -> bool {
    let headers = cx.request().headers();
    cx.config().decompress && !headers.contains_key(ACCEPT_ENCODING) && !headers.contains_key(RANGE)
}
