//! Edge-triggered sockets, clear or under TLS, that make no needless system call.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use bench_measure::Job;
use mio::net::TcpStream;
use mio::{Interest, Poll, Token};
use rustls::{ClientConfig, ClientConnection};

pub const READ_SIZE: usize = 256 << 10;

pub struct Network {
    pub poll: Poll,
    tls: Option<Arc<ClientConfig>>,
}

impl Network {
    pub fn new(job: &Job) -> Result<Self> {
        let tls = job.shape.tls.then(|| crate::tls_config(job).map(Arc::new)).transpose()?;
        Ok(Self { poll: Poll::new()?, tls })
    }

    pub fn connect(&self, address: SocketAddr, token: usize) -> Result<Socket> {
        let mut tcp = TcpStream::connect(address)?;
        tcp.set_nodelay(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poll.registry().register(&mut tcp, Token(token), interest)?;
        let tls = self.tls.clone().map(|config| ClientConnection::new(config, address.ip().into()));
        Ok(Socket { tcp, tls: tls.transpose()?.map(Box::new) })
    }
}

pub struct Socket {
    tcp: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Socket {
    /// Writes until the socket is full, and returns how many bytes it took.
    pub fn send(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut sent = 0;
        loop {
            let rest = &bytes[sent..];
            let written = match &mut self.tls {
                None if rest.is_empty() => return Ok(sent),
                None => unless_blocked(self.tcp.write(rest))?.inspect(|count| sent += count),
                Some(tls) => {
                    // Topping up a buffer that has not drained would cut small records.
                    if !rest.is_empty() && !tls.wants_write() {
                        sent += tls.writer().write(rest)?;
                    }
                    if !tls.wants_write() {
                        return Ok(sent);
                    }
                    unless_blocked(tls.write_tls(&mut self.tcp))?
                }
            };
            if written.is_none() {
                return Ok(sent);
            }
        }
    }

    /// Shows `consume` all that has arrived. A short read means that the socket is drained.
    pub fn receive(
        &mut self,
        buffer: &mut [u8],
        mut consume: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while let Some(count) = unless_blocked(self.tcp.read(buffer))? {
            let mut received = &buffer[..count];
            match &mut self.tls {
                None => consume(received)?,
                Some(tls) => {
                    while !received.is_empty() && tls.read_tls(&mut received)? > 0 {
                        tls.process_new_packets()?;
                        let mut reader = tls.reader();
                        while let Some(plain @ [_, ..]) = unless_blocked(reader.fill_buf())? {
                            let length = plain.len();
                            consume(plain)?;
                            reader.consume(length);
                        }
                    }
                }
            }
            if count < buffer.len() {
                break;
            }
        }
        Ok(())
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
