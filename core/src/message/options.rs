//! What a request says about its own call, as opposed to what it sends.

use std::sync::Arc;
use std::time::Duration;

use http::Extensions;

use super::RequestBody;
use crate::dispatcher::Priority;
use crate::listener::Listener;
use crate::portable::AnyValue;
use crate::{ErrorKind, Timeouts};

/// The settings of one call.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Its place in the queue.
    pub priority: Priority,
    /// Those that are set override the client's.
    pub timeouts: Timeouts,
    /// The caller's word on whether sending it twice is harmless. It overrides the method's.
    pub idempotent: Option<bool>,
    /// For a request that is not idempotent: the outcomes after which it may be sent again all the
    /// same. A status is given as [`ErrorKind::Status`].
    pub resend_after: Option<fn(ErrorKind) -> bool>,
    /// How long the server may hold it. A long poll takes no permit and waits 1.5 times this long.
    pub long_poll: Option<Duration>,
    /// Its body has no natural end, as an event stream's or a WebSocket's. It takes no permit, and
    /// the client's timeouts and deadline apply only up to the head.
    pub open_ended: bool,
    /// Starts at once whatever the limits, but is counted against them.
    pub skip_queue: bool,
    /// Takes no connection from the pool.
    pub fresh_connection: bool,
    /// The name that TLS asks for and checks the certificate against, in place of the URL's host.
    pub server_name: Option<Arc<str>>,
    /// Set if the request asks to switch protocols: what to send once the server has answered `101`.
    /// The body of that response is what the server sends.
    pub upgrade: Option<Arc<RequestBody>>,
    /// The caller's own values, one for each type.
    pub tags: Tags,
    /// Told of this call's events, after the client's listeners.
    pub listener: Option<Arc<dyn Listener>>,
    /// Told how far its bodies have got.
    #[cfg(feature = "progress")]
    pub watchers: super::Watchers,
    /// Set if the call is made from an interceptor or an authenticator.
    pub nesting: Option<Nesting>,
    /// The proxy that was chosen for this attempt.
    #[cfg(feature = "wire")]
    pub(crate) proxy: crate::wire::Proxy,
    /// A redirect led away from the origin that the caller named.
    pub(crate) left_origin: bool,
    /// A timeout of this length is a cluster's, and not the one that it took the place of.
    pub(crate) patience: Option<Duration>,
    /// The member of the cluster that it is sent to.
    pub(crate) member: Option<u32>,
}

impl Options {
    /// Whether the server holds the call open on purpose, so that its length says nothing of the
    /// server's health.
    pub fn is_held(&self) -> bool {
        self.long_poll.is_some() || self.open_ended
    }

    /// Whether dropping them may run the user's code.
    pub(super) fn hold_foreign_values(&self) -> bool {
        #[cfg(feature = "progress")]
        if self.watchers.upload.is_some() || self.watchers.download.is_some() {
            return true;
        }
        !self.tags.is_empty() || self.listener.is_some() || self.upgrade.is_some()
    }
}

/// The caller's own values, one for each type. Copies of a request share them.
#[derive(Clone, Default)]
pub struct Tags(Option<Arc<Extensions>>);

impl Tags {
    /// The value of this type.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.as_ref()?.get()
    }

    /// Sets the value of this type, and returns the one that it replaces.
    pub fn insert<T: Clone + Send + Sync + 'static>(&mut self, value: T) -> Option<T> {
        Arc::make_mut(self.0.get_or_insert_default()).insert(value)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl From<Extensions> for Tags {
    fn from(extensions: Extensions) -> Self {
        Self((!extensions.is_empty()).then(|| extensions.into()))
    }
}

/// The interceptors and authenticators that are waiting for a call. Such a call skips the queue and
/// those authenticators, since it would otherwise wait for what waits for it. The default is one
/// level, for other code that a call waits for, such as its body.
#[derive(Clone, Debug, Default)]
pub struct Nesting {
    /// How many levels there are beyond the first.
    outer_levels: usize,
    /// The addresses of the authenticators among them.
    authenticators: Vec<usize>,
}

impl Nesting {
    /// Deeper than this, an interceptor is calling itself without end.
    const MAX_DEPTH: usize = 16;

    /// One level more than `outer`, which is this authenticator's if one is given.
    pub(crate) fn within(outer: Option<&Self>, authenticator: Option<&Arc<AnyValue>>) -> Self {
        let mut nesting = outer.cloned().unwrap_or_default();
        nesting.outer_levels += usize::from(outer.is_some());
        if let Some(authenticator) = authenticator {
            nesting.authenticators.push(Arc::as_ptr(authenticator).addr());
        }
        nesting
    }

    pub(crate) fn is_too_deep(&self) -> bool {
        self.outer_levels >= Self::MAX_DEPTH
    }

    pub(crate) fn is_inside(&self, authenticator: &Arc<AnyValue>) -> bool {
        self.authenticators.contains(&Arc::as_ptr(authenticator).addr())
    }
}
