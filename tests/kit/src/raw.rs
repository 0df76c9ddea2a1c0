//! A server that sends exactly the bytes that a script tells it to, a thread per connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection};

use crate::{ClosedPort, Gate, Identity, Log};

/// Runs a script on each connection. When the script returns, the connection is closed properly.
/// An error just ends the script, because clients may hang up at any time.
pub struct RawServer {
    address: SocketAddr,
    tls: bool,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    sockets: Log<Weak<TcpStream>>,
    received: Log<Vec<u8>>,
    heads: Log<String>,
    finished: AtomicUsize,
    stopped: Gate,
}

impl RawServer {
    /// Starts a server, with TLS if it is given an identity.
    pub fn start(
        identity: Option<&Identity>,
        script: impl Fn(&mut Peer) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let config = identity.map(|identity| identity.server_config("http/1.1"));
        let port = ClosedPort::reserve();
        let server =
            Self { address: port.address(), tls: config.is_some(), shared: Arc::default() };
        let (listener, shared, script) = (port.listen(), server.shared.clone(), Arc::new(script));
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.stopped.is_open()) {
                let mut peer = Peer::new(socket, config.clone(), shared.clone());
                let (shared, script) = (shared.clone(), script.clone());
                thread::spawn(move || {
                    _ = script(&mut peer);
                    peer.close();
                    shared.finished.fetch_add(1, Ordering::SeqCst);
                });
            }
        });
        server
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of `path` on this server.
    pub fn url(&self, path: &str) -> String {
        crate::url(self.tls, self.address, path)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.shared.received.count()
    }

    /// How many scripts have ended and had their connection closed.
    pub fn finished(&self) -> usize {
        self.shared.finished.load(Ordering::SeqCst)
    }

    /// The request heads that scripts have read, in order.
    pub fn heads(&self) -> Vec<String> {
        self.shared.heads.entries()
    }

    /// Every byte read from each connection, after decryption.
    pub fn received(&self) -> Vec<Vec<u8>> {
        self.shared.received.entries()
    }
}

impl Drop for RawServer {
    fn drop(&mut self) {
        self.shared.stopped.open();
        // Wakes the thread that is blocked in `accept`.
        _ = TcpStream::connect(self.address);
        for socket in self.shared.sockets.entries().iter().filter_map(Weak::upgrade) {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// The server's end of one connection.
pub struct Peer(BufReader<Link>);

impl Peer {
    fn new(socket: TcpStream, config: Option<Arc<ServerConfig>>, shared: Arc<Shared>) -> Self {
        _ = socket.set_nodelay(true);
        let socket = Arc::new(socket);
        shared.sockets.push(Arc::downgrade(&socket));
        let tls = config.map(|config| ServerConnection::new(config).unwrap());
        let index = shared.received.push(Vec::new());
        Self(BufReader::new(Link { socket, tls, index, shared }))
    }

    /// How many connections came before this one.
    pub fn index(&self) -> usize {
        self.0.get_ref().index
    }

    /// Reads a request's head, with its empty line.
    pub fn read_head(&mut self) -> io::Result<String> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.read_line()?;
        }
        self.0.get_ref().shared.heads.push(head.clone());
        Ok(head)
    }

    /// Reads the body that `head` announced, sized or chunked.
    pub fn read_body(&mut self, head: &str) -> io::Result<Vec<u8>> {
        let head = head.to_ascii_lowercase();
        if !head.contains("\r\ntransfer-encoding: chunked\r\n") {
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            return self.read_bytes(length.map_or(0, |length| length.parse().unwrap()));
        }
        let mut body = Vec::new();
        while let size @ 1.. = usize::from_str_radix(self.read_line()?.trim(), 16).unwrap() {
            body.extend(self.read_bytes(size)?);
            assert_eq!(self.read_line()?, "\r\n", "a chunk ends with CRLF");
        }
        while self.read_line()? != "\r\n" {}
        Ok(body)
    }

    /// Reads a whole request and returns its head.
    pub fn read_request(&mut self) -> io::Result<String> {
        let head = self.read_head()?;
        self.read_body(&head)?;
        Ok(head)
    }

    /// Reads exactly `count` bytes.
    pub fn read_bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Sends `bytes` at once.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().with_stream(|stream| {
            stream.write_all(bytes.as_ref())?;
            stream.flush()
        })
    }

    /// Sends `bytes` one at a time, with a pause after each.
    pub fn trickle(&mut self, bytes: impl AsRef<[u8]>, pause: Duration) -> io::Result<()> {
        bytes.as_ref().iter().try_for_each(|&byte| self.send([byte]).map(|()| thread::sleep(pause)))
    }

    /// Reads, and answers nothing, until the client hangs up.
    pub fn wait_for_close(&mut self) -> io::Result<()> {
        io::copy(&mut self.0, &mut io::sink()).map(drop)
    }

    /// Neither reads nor writes until the server is dropped.
    pub fn freeze(&mut self) -> io::Result<()> {
        self.0.get_ref().shared.stopped.wait();
        Ok(())
    }

    /// Abandons TLS: later bytes are sent as they are, and no `close_notify` precedes the close.
    pub fn drop_tls(&mut self) -> io::Result<()> {
        self.0.get_mut().tls = None;
        Ok(())
    }

    /// Makes the close a TCP reset.
    pub fn reset(&mut self) -> io::Result<()> {
        self.drop_tls()?;
        socket2::SockRef::from(&*self.0.get_ref().socket).set_linger(Some(Duration::ZERO))
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        match self.0.read_until(b'\n', &mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(String::from_utf8_lossy(&line).into_owned()),
        }
    }

    fn close(self) {
        let Link { socket, tls, .. } = self.0.into_inner();
        if let Some(mut tls) = tls {
            tls.send_close_notify();
            _ = tls.write_tls(&mut &*socket);
        }
    }
}

/// A socket, perhaps with TLS, that records what is read from it.
struct Link {
    socket: Arc<TcpStream>,
    tls: Option<ServerConnection>,
    index: usize,
    shared: Arc<Shared>,
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

impl Link {
    fn with_stream<T>(&mut self, work: impl FnOnce(&mut dyn Stream) -> T) -> T {
        match &mut self.tls {
            Some(tls) => work(&mut rustls::Stream::new(tls, &mut &*self.socket)),
            None => work(&mut &*self.socket),
        }
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.with_stream(|stream| stream.read(buffer))?;
        self.shared.received.lock()[self.index].extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}
