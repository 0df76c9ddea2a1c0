//! Holds a connection while the network interceptors run, and shows them the headers that a
//! transport would otherwise add behind their back.

use super::{Context, Stage, Step, Wake};
use crate::{Error, ErrorKind, Request, Response};

pub(super) struct Connect;

impl Stage for Connect {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        cx.reserve_connection();
        Step::Wait
    }

    fn on_wake(&self, cx: &mut Context<'_>, _connected: Wake) -> Step {
        Step::Proceed(spelt_out(cx.request().clone()))
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if cx.has_unused_connection() {
            return Step::Fail(Error::new(
                ErrorKind::Usage,
                "a network interceptor must proceed exactly once",
            ));
        }
        Step::Respond(response)
    }
}

#[cfg(feature = "wire")]
fn spelt_out(mut request: Request) -> Request {
    use http::HeaderValue;
    use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};

    let host =
        HeaderValue::from_str(request.url().authority()).expect("an authority is printable ASCII");
    let (length, has_body) = (request.content_length(), !request.body().is_empty());
    let headers = request.headers_mut();
    headers.entry(HOST).or_insert(host);
    match length {
        Some(length) if has_body => headers.insert(CONTENT_LENGTH, length.into()),
        Some(_) => None,
        None => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    request
}

/// A browser adds these headers itself, and forbids them to scripts.
#[cfg(not(feature = "wire"))]
fn spelt_out(request: Request) -> Request {
    request
}
