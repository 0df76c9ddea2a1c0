//! Building a request. The first mistake is kept, and reported when the request is sent.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use okwire_core::Settings;
use serde::Serialize;

use crate::driver::{Async, Mode};
use crate::{
    Body, Call, Client, Credentials, Error, ErrorKind, Listener, Options, Priority, Request,
    RequestBody, ResponseFuture, Result,
};

/// A request in the making.
#[must_use = "a request does nothing until it is sent"]
pub struct RequestBuilder<M = Async> {
    client: Client<M>,
    request: Result<Request>,
    #[cfg(feature = "compress")]
    pub(crate) compression: Option<crate::Compression>,
    #[cfg(feature = "multipart")]
    pub(crate) boundary: Option<String>,
}

/// What [`Client::new_call`] takes.
pub trait IntoRequest {
    /// Makes the request for a client with these settings.
    fn into_request(self, settings: &Settings) -> Result<Request>;
}

impl<M: Mode> RequestBuilder<M> {
    pub(crate) fn new(client: Client<M>, request: Result<Request>) -> Self {
        Self {
            client,
            request,
            #[cfg(feature = "compress")]
            compression: None,
            #[cfg(feature = "multipart")]
            boundary: None,
        }
    }

    /// Adds a header. One that a request can have only once, such as `Content-Type`, is replaced.
    pub fn header(self, name: impl TryInto<HeaderName>, value: impl TryInto<HeaderValue>) -> Self {
        self.change(|request| add_header(request.headers_mut(), name, value))
    }

    /// Sets these headers, in place of any of the same names.
    pub fn headers(self, headers: HeaderMap) -> Self {
        self.change(|request| {
            set_headers(request, headers);
            Ok(())
        })
    }

    /// Sets `Authorization: Basic`.
    pub fn basic_auth(self, user: impl AsRef<str>, password: impl AsRef<str>) -> Self {
        self.credentials(Credentials::basic(user, password))
    }

    /// Sets `Authorization: Bearer`.
    pub fn bearer_auth(self, token: impl AsRef<str>) -> Self {
        self.credentials(Credentials::bearer(token))
    }

    /// Adds to the query: a struct, a map or a slice of pairs. A list repeats its name, and `None` is
    /// left out.
    pub fn query<T: Serialize + ?Sized>(self, pairs: &T) -> Self {
        self.change(|request| {
            let pairs = serde_html_form::to_string(pairs)
                .map_err(|error| invalid("the query cannot be encoded").caused_by(error))?;
            request.set_url(request.url().with_query(&pairs)?);
            Ok(())
        })
    }

    /// Sets the body: bytes, a string or a [`Body`].
    pub fn body(self, body: impl Into<RequestBody>) -> Self {
        self.change(|request| {
            request.set_body(body);
            Ok(())
        })
    }

    /// Sets the body to this value as JSON.
    pub fn json<T: Serialize + ?Sized>(self, value: &T) -> Self {
        let body = serde_json::to_vec(value)
            .map_err(|error| invalid("the value cannot be written as JSON").caused_by(error));
        self.typed_body(body, "application/json")
    }

    /// Sets the body to a URL-encoded form: a struct, a map or a slice of pairs.
    pub fn form<T: Serialize + ?Sized>(self, pairs: &T) -> Self {
        let body = serde_html_form::to_string(pairs)
            .map_err(|error| invalid("the form cannot be encoded").caused_by(error));
        self.typed_body(body, "application/x-www-form-urlencoded")
    }

    /// Attaches a value, one for each type, for interceptors, listeners and [`Client::cancel_tagged`].
    pub fn tag<T: Clone + Send + Sync + 'static>(self, tag: T) -> Self {
        self.options(|options| drop(options.tags.insert(tag)))
    }

    /// Sets its place in the queue.
    pub fn priority(self, priority: Priority) -> Self {
        self.options(|options| options.priority = priority)
    }

    /// Says whether sending it twice is harmless, whatever its method.
    pub fn idempotent(self, idempotent: bool) -> Self {
        self.options(|options| options.idempotent = Some(idempotent))
    }

    /// Says that the server may hold it this long. It takes no permit, and waits 1.5 times as long.
    pub fn long_poll(self, hold: Duration) -> Self {
        self.options(|options| options.long_poll = Some(hold))
    }

    /// Adds a listener for this call alone.
    pub fn event_listener(self, listener: impl Listener) -> Self {
        self.options(|options| options.listener = Some(Arc::new(listener)))
    }

    /// Overrides [`Builder::connect_timeout`](crate::Builder::connect_timeout).
    pub fn connect_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.options(|options| options.timeouts.connect = timeout_setting(limit))
    }

    /// Overrides [`Builder::first_byte_timeout`](crate::Builder::first_byte_timeout).
    pub fn first_byte_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.options(|options| options.timeouts.first_byte = timeout_setting(limit))
    }

    /// Overrides [`Builder::idle_timeout`](crate::Builder::idle_timeout).
    pub fn idle_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.options(|options| options.timeouts.idle = timeout_setting(limit))
    }

    /// Overrides [`Builder::deadline`](crate::Builder::deadline).
    pub fn deadline(self, limit: impl Into<Option<Duration>>) -> Self {
        self.options(|options| options.timeouts.deadline = timeout_setting(limit))
    }

    /// The request, without sending it.
    pub fn build(self) -> Result<Request> {
        self.finish().1
    }

    /// A call, to enqueue or cancel.
    pub fn call(self) -> Call<M> {
        let (client, request) = self.finish();
        Call::new(client, request)
    }

    /// Runs the call, up to the head of its final response. A 4xx or 5xx is a response, not an error.
    pub fn send(self) -> M::Sent {
        let (client, request) = self.finish();
        ResponseFuture::send_once(client, request)
    }

    /// The client and the request, for an operation that makes several calls of it.
    #[cfg(any(feature = "download", feature = "event-stream", feature = "websocket"))]
    pub(crate) fn into_parts(self) -> (Client, Result<Request>) {
        let (client, mut request) = self.finish();
        if let Ok(request) = &mut request {
            request.options_mut().skip_queue |= M::BLOCKS;
        }
        (client.into_mode(), request)
    }

    /// Does what must come last, in whichever order it was asked for.
    fn finish(self) -> (Client<M>, Result<Request>) {
        #[allow(unused_mut, reason = "only optional features change it")]
        let mut request = self.request;
        #[cfg(feature = "multipart")]
        if let (Some(boundary), Ok(request)) = (self.boundary, &mut request) {
            okwire_core::message::MultipartLayout::declare(&boundary, request.headers_mut());
        }
        #[cfg(feature = "compress")]
        if let Some(compression) = self.compression {
            request = request.and_then(|it| crate::body::compress::apply(compression, it));
        }
        (self.client, request)
    }

    fn credentials(self, credentials: Result<Credentials>) -> Self {
        self.change(|request| {
            add_header(request.headers_mut(), AUTHORIZATION, HeaderValue::from(credentials?))
        })
    }

    pub(crate) fn typed_body(
        self,
        body: Result<impl Into<RequestBody>>,
        media_type: &'static str,
    ) -> Self {
        self.change(|request| {
            request.set_body(body?);
            request
                .headers_mut()
                .entry(CONTENT_TYPE)
                .or_insert(HeaderValue::from_static(media_type));
            Ok(())
        })
    }

    pub(crate) fn options(self, change: impl FnOnce(&mut Options)) -> Self {
        self.change(|request| {
            change(request.options_mut());
            Ok(())
        })
    }

    pub(crate) fn change(self, change: impl FnOnce(&mut Request) -> Result<()>) -> Self {
        Self {
            request: self.request.and_then(|mut request| change(&mut request).map(|()| request)),
            ..self
        }
    }
}

impl IntoRequest for Request {
    fn into_request(self, _: &Settings) -> Result<Request> {
        Ok(self)
    }
}

/// Its extensions become the call's tags.
impl<B: Into<Body>> IntoRequest for http::Request<B> {
    fn into_request(self, settings: &Settings) -> Result<Request> {
        let (parts, body) = self.into_parts();
        let mut request = Request::new(parts.method, settings.parse_url(&parts.uri.to_string())?);
        request.set_body(body.into());
        set_headers(&mut request, parts.headers);
        request.options_mut().tags = parts.extensions.into();
        Ok(request)
    }
}

/// A timeout as the core keeps it, where `None` would mean "inherit".
pub(crate) fn timeout_setting(limit: impl Into<Option<Duration>>) -> Option<Duration> {
    Some(limit.into().unwrap_or(Duration::MAX))
}

/// The error names the header but never shows its value, which may be a secret.
pub(crate) fn add_header(
    headers: &mut HeaderMap,
    name: impl TryInto<HeaderName>,
    value: impl TryInto<HeaderValue>,
) -> Result<()> {
    let name = name
        .try_into()
        .map_err(|_| invalid("a header's name is empty or holds a space, a colon or the like"))?;
    let Ok(value) = value.try_into() else {
        return Err(invalid(format!(
            "the value of the header {name} holds a line break, another control character or, \
             unless it is given as bytes, one outside ASCII"
        )));
    };
    let added = match name {
        AUTHORIZATION | CONTENT_LENGTH | CONTENT_TYPE | HOST | USER_AGENT => {
            headers.try_insert(name, value).map(drop)
        }
        _ => headers.try_append(name, value).map(drop),
    };
    added.map_err(|_| invalid("there are too many headers"))
}

fn set_headers(request: &mut Request, headers: HeaderMap) {
    match request.headers_mut() {
        own if own.is_empty() => *own = headers,
        own => own.extend(headers),
    }
}

fn invalid(message: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

opaque_debug!(RequestBuilder<M>);
