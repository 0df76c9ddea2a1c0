//! A request: one shared allocation, copied only when a stage changes it.

use std::fmt;
use std::sync::Arc;

use http::header::{AUTHORIZATION, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::{Options, RequestBody, Url, headers};
use crate::features::SEES_ALL_HEADERS;
use crate::{Error, ErrorKind};

/// What to send, and how. Cheap to clone.
#[derive(Clone)]
pub struct Request {
    parts: Arc<Parts>,
    /// Sent unless `parts` has a header of the same name. Keeping the bridge's constant headers
    /// apart spares every call a copy of its parts.
    implied: &'static [(HeaderName, HeaderValue)],
}

#[derive(Clone)]
struct Parts {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: RequestBody,
    options: Options,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: Method, url: Url) -> Self {
        let mut parts = Parts {
            method,
            url,
            headers: HeaderMap::new(),
            body: RequestBody::default(),
            options: Options::default(),
        };
        parts.apply_login();
        Self { parts: Arc::new(parts), implied: &[] }
    }

    /// A GET of this URL.
    pub fn get(url: &str) -> Result<Self, Error> {
        Ok(Self::new(Method::GET, url.parse()?))
    }

    /// The method.
    pub fn method(&self) -> &Method {
        &self.parts.method
    }

    /// The URL.
    pub fn url(&self) -> &Url {
        &self.parts.url
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.parts.headers
    }

    /// The body.
    pub fn body(&self) -> &RequestBody {
        &self.parts.body
    }

    /// The settings of its call.
    pub fn options(&self) -> &Options {
        &self.parts.options
    }

    /// The caller's tag of this type.
    pub fn tag<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.options().tags.get()
    }

    /// Changes the method.
    pub fn set_method(&mut self, method: Method) {
        self.parts_mut().method = method;
    }

    /// Changes the URL.
    pub fn set_url(&mut self, url: Url) {
        let parts = self.parts_mut();
        parts.url = url;
        parts.apply_login();
    }

    /// Replaces the body, and forgets any length declared for the old one.
    pub fn set_body(&mut self, body: impl Into<RequestBody>) {
        let parts = self.parts_mut();
        let old = std::mem::replace(&mut parts.body, body.into());
        if SEES_ALL_HEADERS && !old.is_empty() {
            parts.headers.remove(CONTENT_LENGTH);
        }
    }

    /// The headers, to change.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        let implied = std::mem::take(&mut self.implied);
        let headers = &mut self.parts_mut().headers;
        for (name, value) in implied.iter().filter(|_| cfg!(feature = "wire")) {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        headers
    }

    /// The settings of its call, to change.
    pub fn options_mut(&mut self) -> &mut Options {
        &mut self.parts_mut().options
    }

    /// Whether sending it twice is as good as sending it once: by the caller's word, else by its
    /// method or an `Idempotency-Key`.
    pub fn is_idempotent(&self) -> bool {
        let by_itself = || {
            self.method().is_idempotent() || self.headers().contains_key(headers::IDEMPOTENCY_KEY)
        };
        self.options().idempotent.unwrap_or_else(by_itself)
    }

    /// The length of the body: its own, else what a `Content-Length` header declares.
    pub fn content_length(&self) -> Option<u64> {
        self.body()
            .length()
            .or_else(|| headers::number(self.headers().get(CONTENT_LENGTH)?.as_bytes()))
    }

    /// Every header that a transport must send, except those that it derives from the URL and body.
    pub fn headers_to_send(&self) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
        let implied = self.implied.iter().filter(|(name, _)| !self.headers().contains_key(name));
        self.headers().iter().chain(implied.map(|(name, value)| (name, value)))
    }

    #[cfg(feature = "wire")]
    pub(crate) fn imply(&mut self, headers: &'static [(HeaderName, HeaderValue)]) {
        self.implied = headers;
    }

    /// Whether dropping it may run the user's code.
    pub(crate) fn holds_foreign_values(&self) -> bool {
        self.options().hold_foreign_values() || self.body().as_bytes().is_none()
    }

    /// Makes it `earlier` again in all but its URL.
    #[cfg(feature = "wire")]
    pub(super) fn revert_to(&mut self, earlier: &Self) {
        if Arc::ptr_eq(&self.parts, &earlier.parts) {
            self.implied = earlier.implied;
        } else if self.url() == earlier.url() {
            *self = earlier.clone();
        } else {
            self.implied = earlier.implied;
            let parts = self.parts_mut();
            *parts = Parts { url: parts.url.clone(), ..Parts::clone(&earlier.parts) };
        }
    }

    /// Refuses what could not be sent, or would be misread if it were.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let declared = || self.headers().get_all(CONTENT_LENGTH);
        let is_true = |value: &HeaderValue| {
            headers::number(value.as_bytes())
                .is_some_and(|length| Some(length) == self.content_length())
        };
        let fault = if self.url().is_path() {
            "the URL is only a path, and the client has no server list"
        } else if self.method() == Method::CONNECT {
            "CONNECT is for proxies and cannot be sent as a request"
        } else if SEES_ALL_HEADERS && !declared().iter().all(is_true) {
            "the Content-Length header is not the length of the body"
        } else if !self.body().can_send() {
            "the body is a stream that has been sent already"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidRequest, fault).at(self.url()))
    }

    fn parts_mut(&mut self) -> &mut Parts {
        Arc::make_mut(&mut self.parts)
    }
}

impl Parts {
    fn apply_login(&mut self) {
        if cfg!(feature = "wire")
            && let Some(login) = self.url.take_login()
        {
            self.headers.entry(AUTHORIZATION).or_insert(login);
        }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", self.method())
            .field("url", self.url())
            .field("headers", &headers::Redacted(self.headers()))
            .finish_non_exhaustive()
    }
}
