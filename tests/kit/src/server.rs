//! A well-behaved server on hyper, whose handlers do not know which HTTP version they serve.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::{ClosedPort, Exchange, Identity, Log, Received, eventually};

/// The HTTP version that a [`Server`] speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP/1.1.
    Http1,
    /// HTTP/2: by ALPN over TLS, by prior knowledge in the clear.
    Http2,
}

/// How a [`Server`] is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transport {
    /// The only version on offer.
    pub protocol: Protocol,
    /// Whether it is wrapped in TLS.
    pub tls: bool,
}

/// Runs a blocking handler for each request, and records requests and connections. Dropping it
/// closes its port and its connections.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
    /// Keeps the port from other tests once the server has stopped.
    _reservation: Option<ClosedPort>,
}

struct Shared {
    protocol: Protocol,
    tls: Option<TlsAcceptor>,
    handler: Box<dyn Fn(&mut Exchange) + Send + Sync>,
    requests: Log<Received>,
    connections: Log<Connection>,
}

struct Connection {
    open: bool,
    server_name: Option<String>,
}

impl Server {
    /// Starts a server that presents [`Identity::local`] if the transport has TLS.
    pub fn start(
        transport: Transport,
        handler: impl Fn(&mut Exchange) + Send + Sync + 'static,
    ) -> Self {
        let identity = transport.tls.then(Identity::local);
        Self::start_on(ClosedPort::reserve(), transport.protocol, identity, handler)
    }

    /// Starts a server of HTTP/1.1 in the clear.
    pub fn plain(handler: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Self {
        Self::start(Transport { protocol: Protocol::Http1, tls: false }, handler)
    }

    /// Starts a server on a given port, with TLS if it is given an identity.
    pub fn start_on(
        port: ClosedPort,
        protocol: Protocol,
        identity: Option<&Identity>,
        handler: impl Fn(&mut Exchange) + Send + Sync + 'static,
    ) -> Self {
        let alpn = match protocol {
            Protocol::Http1 => "http/1.1",
            Protocol::Http2 => "h2",
        };
        let shared = Arc::new(Shared {
            protocol,
            tls: identity.map(|identity| identity.server_config(alpn).into()),
            handler: Box::new(handler),
            requests: Log::default(),
            connections: Log::default(),
        });
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_io().build().unwrap();
        let address = port.address();
        let reservation = ClosedPort::at(address).ok();
        runtime.spawn(shared.clone().accept(port.listen()));
        Self { address, shared, runtime: Some(runtime), _reservation: reservation }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of `path` on this server.
    pub fn url(&self, path: &str) -> String {
        crate::url(self.shared.tls.is_some(), self.address, path)
    }

    /// The same URL with `host` in place of the address.
    pub fn named_url(&self, host: &str, path: &str) -> String {
        self.url(path).replacen(&self.address.ip().to_string(), host, 1)
    }

    /// The requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<Received> {
        self.shared.requests.entries()
    }

    /// The path and query of each request so far.
    pub fn targets(&self) -> Vec<String> {
        self.shared.requests.lock().iter().map(|request| request.target.clone()).collect()
    }

    /// Waits until the heads of `count` requests have arrived.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        let what = format!("the server has {count} requests");
        eventually(&what, || self.shared.requests.count() >= count);
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.count()
    }

    /// How many of them are still open.
    pub fn open_connections(&self) -> usize {
        self.shared.connections.lock().iter().filter(|connection| connection.open).count()
    }

    /// The name that the client gave in this connection's TLS handshake.
    pub fn server_name(&self, connection: usize) -> Option<String> {
        self.shared.connections.lock()[connection].server_name.clone()
    }

    /// Closes the port and every connection, as a crash would.
    pub fn stop(&mut self) {
        // A handler may be waiting at a gate that a failed test will never open.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

impl Shared {
    async fn accept(self: Arc<Self>, listener: std::net::TcpListener) {
        listener.set_nonblocking(true).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        while let Ok((socket, _)) = listener.accept().await {
            let index = self.connections.push(Connection { open: true, server_name: None });
            let shared = self.clone();
            tokio::spawn(async move {
                // Clients hang up and reject certificates on purpose.
                _ = shared.secure(socket, index).await;
                shared.connections.lock()[index].open = false;
            });
        }
    }

    async fn secure(self: &Arc<Self>, socket: TcpStream, connection: usize) -> Outcome {
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return self.serve(socket, connection).await };
        let stream = tls.accept(socket).await?;
        let server_name = stream.get_ref().1.server_name().map(str::to_owned);
        self.connections.lock()[connection].server_name = server_name;
        self.serve(stream, connection).await
    }

    async fn serve(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        connection: usize,
    ) -> Outcome {
        let service = service_fn(|request| {
            let (mut exchange, response) = Exchange::new(request, connection, &self.requests);
            let shared = self.clone();
            tokio::task::spawn_blocking(move || (shared.handler)(&mut exchange));
            response
        });
        let io = TokioIo::new(stream);
        match self.protocol {
            Protocol::Http1 => http1::Builder::new().serve_connection(io, service).await?,
            Protocol::Http2 => {
                // Tests cancel streams faster than a public server would put up with.
                http2::Builder::new(TokioExecutor::new())
                    .max_pending_accept_reset_streams(usize::MAX)
                    .max_local_error_reset_streams(None)
                    .serve_connection(io, service)
                    .await?
            }
        }
        Ok(())
    }
}
