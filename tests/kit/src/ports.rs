//! Loopback ports with no working server. Each stays bound, so no other test can be given it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

/// A port that refuses connections.
pub struct ClosedPort(Socket);

impl ClosedPort {
    /// Takes a free port on 127.0.0.1.
    pub fn reserve() -> Self {
        Self(bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap())
    }

    /// Takes exactly this address.
    pub fn at(address: SocketAddr) -> io::Result<Self> {
        bind(address).map(Self)
    }

    /// Where it is.
    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap().as_socket().unwrap()
    }

    /// The `http` URL of `path` here.
    pub fn url(&self, path: &str) -> String {
        crate::url(false, self.address(), path)
    }

    pub(crate) fn listen(self) -> TcpListener {
        self.0.listen(1024).unwrap();
        self.0.into()
    }
}

/// A port where connecting neither succeeds nor fails: its accept queue is kept full, so the
/// kernel drops each SYN.
pub struct SilentPort {
    port: ClosedPort,
    _queue: Vec<TcpStream>,
}

impl SilentPort {
    /// Takes a free port on `ip`.
    pub fn on(ip: impl Into<IpAddr>) -> io::Result<Self> {
        Self::at(SocketAddr::new(ip.into(), 0))
    }

    /// Takes exactly this address.
    pub fn at(address: SocketAddr) -> io::Result<Self> {
        let port = ClosedPort::at(address)?;
        port.0.listen(1)?;
        let connect = || TcpStream::connect_timeout(&port.address(), Duration::from_millis(200));
        let queue = std::iter::from_fn(|| connect().ok()).collect();
        Ok(Self { port, _queue: queue })
    }

    /// Where it is.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The `http` URL of `path` here.
    pub fn url(&self, path: &str) -> String {
        self.port.url(path)
    }
}

fn bind(address: SocketAddr) -> io::Result<Socket> {
    assert!(address.ip().is_loopback(), "tests stay on loopback");
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // Lets a server process listen on a port that is being held for it.
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}
