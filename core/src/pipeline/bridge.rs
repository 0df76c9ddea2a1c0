//! Adds the headers that every request should have, and decodes what they invite.

use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, StatusCode};

#[cfg(feature = "cache")]
use super::cache::Recall;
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
        // An empty `User-Agent` is how a caller asks for none.
        let is_anonymous = request.headers().get(USER_AGENT).is_some_and(HeaderValue::is_empty);
        if is_anonymous {
            request.headers_mut().remove(USER_AGENT);
        }
        request.imply(match (is_anonymous, invites_codings(cx)) {
            (false, true) => &IMPLIED,
            (false, false) => &IMPLIED[..1],
            (true, true) => &IMPLIED[1..],
            (true, false) => &[],
        });
        Step::Proceed(request)
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        // Whoever sends it again must not seem to have asked for raw bytes.
        response.restore_request(cx.request());
        if response.header(&CONTENT_ENCODING).is_none() {
            return Step::Respond(response);
        }
        #[cfg(feature = "cache")]
        let recall = response.extensions_mut().remove::<Recall>();
        let codings = codings_to_undo(cx, &response);
        if codings.len() > MAX_CODINGS {
            #[cfg(feature = "cache")]
            recall.iter().for_each(Recall::demand);
            let message = format!("the body has more than {MAX_CODINGS} codings");
            return Step::Fail(
                Error::new(ErrorKind::Decode, message).reached(Progress::ResponseStarted),
            );
        }
        for (index, coding) in codings.iter().rev().enumerate() {
            let decoder = coding.decoder(index > 0);
            #[cfg(feature = "cache")]
            let decoder = Recall::watch(recall.clone(), decoder);
            response.body_mut().push_filter(decoder);
        }
        if !codings.is_empty() {
            response.headers_mut().remove(CONTENT_ENCODING);
            response.headers_mut().remove(CONTENT_LENGTH);
        }
        Step::Respond(response)
    }
}

/// In the order in which the server applied them. As in browsers, a body in an unknown coding is
/// handed over as it came, with its header.
fn codings_to_undo(cx: &Context<'_>, response: &Response) -> Vec<Coding> {
    let has_body = cx.request().method() != Method::HEAD
        && !matches!(
            response.status(),
            StatusCode::SWITCHING_PROTOCOLS | StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
        );
    if !(has_body && invites_codings(cx)) {
        return Vec::new();
    }
    let names = headers::list(response.headers(), &CONTENT_ENCODING)
        .filter(|name| !name.eq_ignore_ascii_case(b"identity"));
    names.map(Coding::named).collect::<Option<_>>().unwrap_or_default()
}

/// A caller who names codings gets the raw bytes, and a range of a coded body could not be decoded.
fn invites_codings(cx: &Context<'_>) -> bool {
    let headers = cx.request().headers();
    cx.config().decompress && !headers.contains_key(ACCEPT_ENCODING) && !headers.contains_key(RANGE)
}
