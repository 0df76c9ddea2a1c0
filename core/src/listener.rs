//! The events of a call, named and ordered as OkHttp's are.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use http::{StatusCode, Version};

use crate::message::Connection;
use crate::pipeline::Reason;
use crate::portable::{MaybeSend, MaybeSync};
use crate::{AttemptId, CallId, Config, Error, Request, Response, Time};

/// Watches calls. It must not block: other calls wait while it runs.
pub trait Listener: MaybeSend + MaybeSync + 'static {
    /// Called for each event, in order.
    fn on_event(&self, event: &CallEvent);
}

impl<F: Fn(&CallEvent) + MaybeSend + MaybeSync + 'static> Listener for F {
    fn on_event(&self, event: &CallEvent) {
        self(event);
    }
}

/// Something that happened to a call.
#[non_exhaustive]
pub struct CallEvent {
    /// The call.
    pub call: CallId,
    /// The exchange, for events about one.
    pub attempt: Option<AttemptId>,
    /// When it happened.
    pub at: Time,
    /// The request as the exchange sends it, or else as the caller made it.
    pub request: Request,
    /// What happened.
    pub kind: EventKind,
    pub(crate) config: Config,
    pub(crate) listener: Option<Arc<dyn Listener>>,
}

/// What happened. Every call starts with `CallStart` and ends with `CallEnd` or `CallFailed`.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum EventKind {
    /// The call was submitted.
    CallStart,
    /// The response was handed over, and its body has arrived or was dropped.
    CallEnd,
    /// The call or its body failed.
    CallFailed(Error),
    /// The call was cancelled.
    Canceled,
    /// The call has to wait for a permit.
    DispatcherQueueStart,
    /// It no longer waits.
    DispatcherQueueEnd,
    /// No pooled connection fits, so a route is being chosen.
    ProxySelectStart,
    /// The route is chosen.
    ProxySelectEnd,
    /// The host is being resolved.
    DnsStart { host: String },
    /// The host has these addresses.
    DnsEnd { host: String, addresses: Vec<IpAddr> },
    /// An address is being dialled. Dials of one attempt may overlap.
    ConnectStart { address: SocketAddr },
    /// The TLS handshake began.
    SecureConnectStart,
    /// The TLS handshake is done.
    SecureConnectEnd,
    /// The connection is ready, and speaks this version.
    ConnectEnd { address: SocketAddr, version: Version },
    /// The dial failed or was given up.
    ConnectFailed { address: SocketAddr, error: Error },
    /// The attempt has a connection, which is new or reused.
    ConnectionAcquired { connection: Arc<Connection>, reused: bool },
    /// The attempt is done with its connection.
    ConnectionReleased,
    /// The request head is about to be sent.
    RequestHeadersStart,
    /// The request head is on its way.
    RequestHeadersEnd,
    /// The request body is about to be sent.
    RequestBodyStart,
    /// The request body has got this far. Only the request's upload watcher is told.
    #[cfg(feature = "progress")]
    RequestBodyProgress(crate::message::Transferred),
    /// The request body, of this many bytes, is on its way.
    RequestBodyEnd { bytes: u64 },
    /// The request body could not be sent. The call may still be retried.
    RequestFailed(Error),
    /// A response head has arrived.
    ResponseHeadersStart,
    /// The final head has been read. The response is a copy without the body.
    ResponseHeadersEnd(Response),
    /// The response body began.
    ResponseBodyStart,
    /// The response body ended or was dropped, after this many bytes before decoding.
    ResponseBodyEnd { bytes: u64 },
    /// The response did not come, or was cut. The call may still be retried.
    ResponseFailed(Error),
    /// The answer is a stored response, with or without the server's confirmation.
    CacheHit,
    /// The answer comes from the server.
    CacheMiss,
    /// The server is being asked whether a stored response still holds. A hit or a miss follows.
    CacheConditionalHit,
    /// The request allows only a stored response, and none fits.
    SatisfactionFailure,
    /// Whether the request is sent again after a failed attempt, and why.
    RetryDecision { retry: bool, reason: Reason },
    /// What follows a response of this status, and why.
    FollowUpDecision { status: StatusCode, next: Option<Request>, reason: Reason },
}

impl CallEvent {
    /// Tells the call's listeners. The engine leaves this to the host, which holds no lock for it.
    pub fn deliver(&self) {
        #[cfg(feature = "progress")]
        if let EventKind::RequestBodyProgress(so_far) = self.kind {
            return self
                .request
                .options()
                .watchers
                .upload
                .iter()
                .for_each(|watcher| watcher(so_far));
        }
        for listener in self.config.listeners.iter().chain(&self.listener) {
            listener.on_event(self);
        }
    }
}

impl EventKind {
    /// OkHttp's name for the event, such as `dnsStart`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::CallStart => "callStart",
            Self::CallEnd => "callEnd",
            Self::CallFailed(_) => "callFailed",
            Self::Canceled => "canceled",
            Self::DispatcherQueueStart => "dispatcherQueueStart",
            Self::DispatcherQueueEnd => "dispatcherQueueEnd",
            Self::ProxySelectStart => "proxySelectStart",
            Self::ProxySelectEnd => "proxySelectEnd",
            Self::DnsStart { .. } => "dnsStart",
            Self::DnsEnd { .. } => "dnsEnd",
            Self::ConnectStart { .. } => "connectStart",
            Self::SecureConnectStart => "secureConnectStart",
            Self::SecureConnectEnd => "secureConnectEnd",
            Self::ConnectEnd { .. } => "connectEnd",
            Self::ConnectFailed { .. } => "connectFailed",
            Self::ConnectionAcquired { .. } => "connectionAcquired",
            Self::ConnectionReleased => "connectionReleased",
            Self::RequestHeadersStart => "requestHeadersStart",
            Self::RequestHeadersEnd => "requestHeadersEnd",
            Self::RequestBodyStart => "requestBodyStart",
            #[cfg(feature = "progress")]
            Self::RequestBodyProgress(_) => "requestBodyProgress",
            Self::RequestBodyEnd { .. } => "requestBodyEnd",
            Self::RequestFailed(_) => "requestFailed",
            Self::ResponseHeadersStart => "responseHeadersStart",
            Self::ResponseHeadersEnd(_) => "responseHeadersEnd",
            Self::ResponseBodyStart => "responseBodyStart",
            Self::ResponseBodyEnd { .. } => "responseBodyEnd",
            Self::ResponseFailed(_) => "responseFailed",
            Self::CacheHit => "cacheHit",
            Self::CacheMiss => "cacheMiss",
            Self::CacheConditionalHit => "cacheConditionalHit",
            Self::SatisfactionFailure => "satisfactionFailure",
            Self::RetryDecision { .. } => "retryDecision",
            Self::FollowUpDecision { .. } => "followUpDecision",
        }
    }
}
