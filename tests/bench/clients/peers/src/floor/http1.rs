//! The HTTP/1.1 floor: a connection for each call in flight, kept for its host afterwards.

use std::io::Write;

use anyhow::{Context, Result};
use bench_measure::{Job, Lane, Meter, Reply};
use memchr::memmem::Finder;

use super::socket::{Network, READ_SIZE, Socket};

pub fn run(job: &'static Job, meter: &'static Meter, network: Network) -> Result<()> {
    let mut floor = Floor {
        job,
        network,
        requests: job.addresses.iter().map(|host| request(job, host)).collect::<Result<_>>()?,
        connections: Vec::new(),
        idle: vec![Vec::new(); job.shape.hosts],
        closed: Vec::new(),
    };
    for _ in 0..job.shape.in_flight {
        floor.start(meter.lane())?;
    }
    let scanner = Scanner { head_end: Finder::new("\r\n\r\n"), length: Finder::new("t-Length: ") };
    let mut events = mio::Events::with_capacity(1024);
    let mut buffer = vec![0; READ_SIZE];
    loop {
        floor.network.poll.poll(&mut events, None)?;
        for event in &events {
            let token = event.token().0;
            let Connection { socket, host, call: Some(call) } = &mut floor.connections[token]
            else {
                continue;
            };
            if event.is_readable() {
                socket.receive(&mut buffer, |bytes| call.receive(bytes, &scanner))?;
            }
            match call.reply() {
                Some(reply) => floor.finish(token, reply)?,
                None => call.sent += socket.send(&floor.requests[*host][call.sent..])?,
            }
        }
    }
}

fn request(job: &Job, host: &std::net::SocketAddr) -> Result<Vec<u8>> {
    let mut request = Vec::new();
    write!(request, "{} {} HTTP/1.1\r\nhost: {host}\r\n", job.method(), job.path)?;
    for (name, value) in job.header_fields() {
        write!(request, "{name}: {value}\r\n")?;
    }
    if job.shape.upload > 0 {
        write!(request, "content-length: {}\r\n", job.shape.upload)?;
    }
    request.extend_from_slice(b"\r\n");
    request.resize(request.len() + job.shape.upload, b'u');
    Ok(request)
}

struct Floor {
    job: &'static Job,
    network: Network,
    /// The canned request for each host.
    requests: Vec<Vec<u8>>,
    /// Indexed by token.
    connections: Vec<Connection>,
    /// The tokens of each host's idle connections.
    idle: Vec<Vec<usize>>,
    /// The tokens of connections that the server has closed, to be replaced.
    closed: Vec<usize>,
}

struct Connection {
    socket: Socket,
    host: usize,
    call: Option<Call>,
}

impl Floor {
    fn start(&mut self, lane: Lane) -> Result<()> {
        let host = lane.host();
        let mut call = Call { lane, sent: 0, partial_head: Vec::new(), head: None, received: 0 };
        if let Some(token) = self.idle[host].pop() {
            let connection = &mut self.connections[token];
            call.sent = connection.socket.send(&self.requests[host])?;
            connection.call = Some(call);
            return Ok(());
        }
        let token = self.closed.pop().unwrap_or(self.connections.len());
        let socket = self.network.connect(self.job.addresses[host], token)?;
        let connection = Connection { socket, host, call: Some(call) };
        match self.connections.get_mut(token) {
            Some(closed) => *closed = connection,
            None => self.connections.push(connection),
        }
        Ok(())
    }

    fn finish(&mut self, token: usize, reply: Reply) -> Result<()> {
        let connection = &mut self.connections[token];
        let mut lane = connection.call.take().context("a reply without a call")?.lane;
        lane.finish(reply);
        if self.job.shape.new_connections {
            self.closed.push(token);
        } else {
            self.idle[connection.host].push(token);
        }
        self.start(lane)
    }
}

struct Call {
    lane: Lane,
    sent: usize,
    partial_head: Vec<u8>,
    /// The status and the announced length.
    head: Option<(u16, usize)>,
    received: usize,
}

impl Call {
    fn receive(&mut self, bytes: &[u8], scanner: &Scanner) -> Result<()> {
        if self.head.is_some() {
            self.received += bytes.len();
            return Ok(());
        }
        let bytes = if self.partial_head.is_empty() {
            bytes
        } else {
            self.partial_head.extend_from_slice(bytes);
            &self.partial_head
        };
        match scanner.head_end.find(bytes) {
            Some(end) => {
                self.head = Some(scanner.head(&bytes[..end]).context("a head without a length")?);
                self.received = bytes.len() - end - 4;
            }
            None => self.partial_head = bytes.to_vec(),
        }
        Ok(())
    }

    fn reply(&self) -> Option<Reply> {
        let (status, length) = self.head?;
        (self.received >= length).then_some(Reply { status, length: self.received })
    }
}

struct Scanner {
    head_end: Finder<'static>,
    length: Finder<'static>,
}

impl Scanner {
    fn head(&self, head: &[u8]) -> Option<(u16, usize)> {
        let status = number(head.strip_prefix(b"HTTP/1.1 ")?) as u16;
        Some((status, number(&head[self.length.find(head)? + self.length.needle().len()..])))
    }
}

fn number(bytes: &[u8]) -> usize {
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + usize::from(digit - b'0'))
}
