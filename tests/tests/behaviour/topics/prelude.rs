//! What every scenario uses, in the types of the adapter under test.

pub use std::sync::Arc;
pub use std::time::{Duration, Instant};
pub use std::{io, thread};

pub use macro_rules_attribute::apply;
pub use okwire::{
    Body, CallEvent, Counts, Error, ErrorKind, EventKind, Method, PeerError, Progress, Reason,
    Result, RetryPolicy, StatusCode, Timer,
};
pub use okwire_testkit::{
    Authority, ClosedPort, Exchange, Gate, Identity, Log, Peer, Protocol, RawServer, Server,
    SilentPort, Site, Transport, eventually,
};

pub(crate) use super::super::adapter::{self, Builder, Chain, Client, RequestBuilder, Response};
pub use super::super::{Wait, authenticator, interceptor, start, wait_for};
pub use crate::fixtures::*;

/// Makes clients and servers that speak one transport.
#[derive(Clone, Copy)]
pub struct Setup(pub Transport);

impl Setup {
    pub fn builder(self) -> Builder {
        let builder = adapter::builder().direct().resolver(resolve);
        match self.0 {
            Transport { tls: true, .. } => {
                builder.add_root_certificate_pem(Authority::trusted().pem())
            }
            Transport { protocol: Protocol::Http2, .. } => builder.http2_prior_knowledge(),
            _ => builder,
        }
    }

    pub fn client(self) -> Client {
        self.builder().build().unwrap()
    }

    /// A client with a listener.
    pub fn watched_client(self) -> (Client, Events) {
        let events = Events::default();
        (self.builder().event_listener(events.clone()).build().unwrap(), events)
    }

    pub fn server(self, handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
        Server::start(self.0, handler)
    }

    pub fn raw_server(
        self,
        script: impl Fn(&mut Peer) -> io::Result<()> + Send + Sync + 'static,
    ) -> RawServer {
        RawServer::start(self.0.tls.then(Identity::local), script)
    }
}

/// The ways in which a scenario expects a request to end.
pub trait Expect {
    /// It gets a response.
    fn response(self) -> Response;
    /// It gets a whole response, with this text.
    fn text(self) -> String;
    /// It fails, before the head or in the body.
    fn error(self) -> Error;
    /// It is enqueued, and its text or the kind of its error goes to `outcomes`.
    fn enqueue_to(self, outcomes: &Outcomes);
}

pub type Outcomes = Log<Result<String, ErrorKind>>;

impl Expect for RequestBuilder {
    #[track_caller]
    fn response(self) -> Response {
        self.send().wait().unwrap()
    }

    #[track_caller]
    fn text(self) -> String {
        self.response().text().wait().unwrap()
    }

    #[track_caller]
    fn error(self) -> Error {
        read(self.send().wait()).expect_err("the call should fail")
    }

    fn enqueue_to(self, outcomes: &Outcomes) {
        self.call().enqueue(record_in(outcomes)).unwrap();
    }
}

/// The text of a response that may not have come.
pub fn read(outcome: Result<Response>) -> Result<String> {
    outcome?.text().wait()
}

/// A callback for `enqueue`.
pub fn record_in(outcomes: &Outcomes) -> impl FnOnce(Result<Response>) + use<> {
    let outcomes = outcomes.clone();
    move |outcome| _ = outcomes.push(read(outcome).map_err(|error| error.kind()))
}

/// Proceeds with the request as it is.
pub async fn pass_on(chain: &Chain) -> Result<Response> {
    chain.proceed(chain.request().clone()).settled().await
}

#[track_caller]
pub fn wait_until_idle(client: &Client) {
    eventually("the client is idle", || client.counts() == Counts::default());
}

#[track_caller]
pub fn assert_mentions(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{words:?} is not in {error:?}");
}
