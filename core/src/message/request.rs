//! A request: one shared allocation, copied only when a stage changes it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::{Options, Url, headers};
use crate::portable::AnyValue;
use crate::{Error, ErrorKind};

/// If not, the host keeps `Content-Length`, and the guards on this let the linker drop its checks.
const SEES_ALL_HEADERS: bool = cfg!(feature = "full");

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

/// The body of a request.
#[derive(Clone)]
pub enum RequestBody {
    /// All of it, in memory. Empty if there is no body.
    Bytes(Bytes),
    /// Something that the host reads when an attempt needs it.
    Source(Arc<Source>),
}

/// A request body that the host keeps: a file, a reader, a stream.
pub struct Source {
    object: Box<AnyValue>,
    length: Option<u64>,
    replayable: bool,
    claimed: AtomicBool,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: Method, url: Url) -> Self {
        let (headers, body, options) = Default::default();
        let mut parts = Parts { method, url, headers, body, options };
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
        let options = self.options();
        !options.tags.is_empty() || options.listener.is_some() || self.body().as_bytes().is_none()
    }

    /// Undoes what the stages below added to `sent`, all but its URL.
    #[cfg(feature = "wire")]
    pub(crate) fn restore(&self, sent: &mut Self) {
        sent.implied = self.implied;
        if !Arc::ptr_eq(&self.parts, &sent.parts) {
            let url = (sent.url() != self.url()).then(|| sent.url().clone());
            *sent = self.clone();
            url.into_iter().for_each(|url| sent.set_url(url));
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

impl RequestBody {
    /// The bytes, if they are in memory.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Source(_) => None,
        }
    }

    /// The length, if it is known ahead.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Source(source) => source.length,
        }
    }

    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.length() == Some(0)
    }

    /// Whether it can be sent any number of times.
    pub fn is_replayable(&self) -> bool {
        match self {
            Self::Bytes(_) => true,
            Self::Source(source) => source.replayable,
        }
    }

    /// Whether another attempt could send it: it can be replayed, or no attempt has touched it.
    pub fn can_send(&self) -> bool {
        match self {
            Self::Bytes(_) => true,
            Self::Source(source) => source.replayable || !source.claimed.load(Ordering::Relaxed),
        }
    }
}

impl Source {
    /// `object` means something to the host alone. It is `replayable` if it can be read afresh.
    pub fn new(object: Box<AnyValue>, length: Option<u64>, replayable: bool) -> Self {
        Self { object, length, replayable, claimed: AtomicBool::new(false) }
    }

    /// The host's object.
    pub fn object(&self) -> &AnyValue {
        &*self.object
    }

    /// Marks it as being read. False if it has been read before and cannot be again.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::Relaxed) || self.replayable
    }
}

impl Default for RequestBody {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl From<Source> for RequestBody {
    fn from(source: Source) -> Self {
        Self::Source(Arc::new(source))
    }
}

/// Lets each owner of bytes be given wherever a body is wanted.
#[doc(hidden)]
#[macro_export]
macro_rules! from_bytes {
    ($body:ty, $make:expr) => {
        $crate::from_bytes!($body, $make, Bytes, Vec<u8>, String, &'static str, &'static [u8]);
    };
    ($body:ty, $make:expr, $($owner:ty),+) => {$(
        impl From<$owner> for $body {
            fn from(bytes: $owner) -> Self {
                $make(Bytes::from(bytes))
            }
        }
    )+};
}

from_bytes!(RequestBody, RequestBody::Bytes);

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", self.method())
            .field("url", self.url())
            .field("headers", &headers::Redacted(self.headers()))
            .finish_non_exhaustive()
    }
}
