//! Puts a request into the browser's form, and takes a response head out of it.

use js_sys::Array;
use okwire::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderName, HeaderValue};
use okwire::{HeaderMap, StatusCode, Url};
use okwire_core::exchange::Order;
use okwire_core::{Response, fetch};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{
    AbortSignal, Blob, Headers, RequestCredentials, RequestInit, RequestRedirect, ResponseType,
};

/// As a request's [tag](okwire::RequestBuilder::tag): `fetch`'s `credentials` option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SendCookies {
    /// To no one.
    Never,
    /// To the page's own origin.
    #[default]
    SameOrigin,
    /// To other origins too, if CORS allows it.
    Always,
}

pub(crate) fn request(
    order: &Order,
    body: &Array,
    signal: &AbortSignal,
) -> Result<web_sys::Request, JsValue> {
    let (request, init, headers) = (&order.request, RequestInit::new(), Headers::new()?);
    for (name, value) in request.headers_to_send() {
        // To a browser each character of a header is one byte.
        let value: String = value.as_bytes().iter().copied().map(char::from).collect();
        headers.append(name.as_str(), &value)?;
    }
    init.set_method(request.method().as_str());
    init.set_headers(&headers);
    init.set_signal(Some(signal));
    init.set_credentials(match request.tag().copied().unwrap_or_default() {
        #[cfg(feature = "cache")]
        _ if request.tag::<okwire::cache::OmitsCredentials>().is_some() => RequestCredentials::Omit,
        SendCookies::Never => RequestCredentials::Omit,
        SendCookies::SameOrigin => RequestCredentials::SameOrigin,
        SendCookies::Always => RequestCredentials::Include,
    });
    if order.config.max_redirects == 0 {
        init.set_redirect(RequestRedirect::Manual);
    }
    match body.length() {
        0 => {}
        1 => init.set_body(&body.get(0)),
        _ => init.set_body(&Blob::new_with_u8_array_sequence(body)?.into()),
    }
    web_sys::Request::new_with_str_and_init(request.url().as_str(), &init)
}

pub(crate) fn response(order: &Order, answer: &web_sys::Response) -> Response {
    let mut headers = HeaderMap::new();
    for (name, value) in answer.headers().entries().into_iter().flatten().filter_map(header) {
        // A browser accepts no head with more headers than a map holds.
        headers.try_append(name, value).unwrap_or_default();
    }
    // The browser has decoded the body.
    if answer.body().is_some() && headers.remove(CONTENT_ENCODING).is_some() {
        headers.remove(CONTENT_LENGTH);
    }
    let mut response = fetch::response(answer.status(), headers);
    if answer.type_() == ResponseType::Opaqueredirect {
        response.set_status(StatusCode::FOUND);
    }
    match answer.redirected().then(|| Url::parse(&answer.url())) {
        Some(Ok(url)) => fetch::redirected(response, &order.request, url),
        _ => response,
    }
}

fn header(pair: JsValue) -> Option<(HeaderName, HeaderValue)> {
    let pair: Array = pair.unchecked_into();
    let value: Vec<u8> =
        pair.get(1).as_string()?.chars().map(|character| character as u8).collect();
    Some((pair.get(0).as_string()?.parse().ok()?, value.try_into().ok()?))
}
