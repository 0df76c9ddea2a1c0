//! All that the engine needs from its host: sockets, name lookups, clocks and a seed.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, ToSocketAddrs};
use std::time::{Instant, UNIX_EPOCH};

use mio::{Events, Interest, Token, net::TcpStream};
use okwire_core::wire::{Action, SocketId, Wire};
use okwire_core::{Engine, Event, Time};

pub struct EventLoop {
    pub engine: Engine<Wire>,
    pub now: Time,
    origin: Instant,
    poll: mio::Poll,
    sockets: HashMap<usize, Socket>,
}

struct Socket {
    id: SocketId,
    tcp: TcpStream,
    connected: bool,
}

impl EventLoop {
    pub fn new() -> io::Result<Self> {
        let mut engine = Engine::new(Wire::new(fastrand::u64(..)), fastrand::u64(..));
        let (now, origin, poll) = (Time::ZERO, Instant::now(), mio::Poll::new()?);
        engine.handle_wall_time(now, UNIX_EPOCH.elapsed().map_err(io::Error::other)?);
        Ok(Self { engine, now, origin, poll, sockets: HashMap::new() })
    }

    /// Does the engine's I/O until it has something to say.
    pub fn next_event(&mut self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.engine.poll_event(self.now) {
                return Ok(event);
            }
            match self.engine.transport_mut().poll_action() {
                Some(action) => self.perform(action),
                None => self.wait()?,
            }
        }
    }

    fn perform(&mut self, action: Action) {
        let (wire, now) = (self.engine.transport_mut(), self.now);
        match action {
            // This blocks. A loop with other work to do would hand it to a thread.
            Action::Resolve { lookup, host, .. } => {
                let found =
                    (host, 0).to_socket_addrs().map(|all| all.map(|one| one.ip()).collect());
                wire.handle_resolved(now, lookup, found);
            }
            Action::Connect { socket: id, address, .. } => TcpStream::connect(address)
                .and_then(|mut tcp| {
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    self.poll.registry().register(&mut tcp, Token(id.index()), interest)?;
                    tcp.set_nodelay(true)?;
                    self.sockets.insert(id.index(), Socket { id, tcp, connected: false });
                    Ok(())
                })
                .unwrap_or_else(|error| wire.handle_error(now, id, error)),
            Action::ConnectUnix { socket, .. } => {
                wire.handle_error(now, socket, ErrorKind::Unsupported.into())
            }
            Action::Write(id) => {
                if let Some(socket) = self.sockets.get_mut(&id.index()) {
                    wire.transmit(now, id, &mut socket.tcp);
                }
            }
            Action::Read(id) => self.read(id, false),
            Action::LowWaterMark { .. } => {}
            Action::Shutdown(id) => {
                self.sockets.get(&id.index()).map(|socket| socket.tcp.shutdown(Shutdown::Write));
            }
            Action::Close(id) => drop(self.sockets.remove(&id.index())),
        }
    }

    fn wait(&mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        let timeout = self.engine.poll_timeout().map(|at| at - self.origin.elapsed().into());
        match self.poll.poll(&mut events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => self.now = self.origin.elapsed().into(),
        }
        for event in &events {
            let Some(socket) = self.sockets.get_mut(&event.token().0) else { continue };
            let (wire, id) = (self.engine.transport_mut(), socket.id);
            if !std::mem::replace(&mut socket.connected, true) {
                match socket.tcp.take_error()? {
                    Some(error) => wire.handle_error(self.now, id, error),
                    None => wire.handle_connected(self.now, id),
                }
            }
            if wire.is_write_blocked(id) {
                wire.transmit(self.now, id, &mut socket.tcp);
            }
            self.read(id, cfg!(unix) && !event.is_read_closed() && !event.is_error());
        }
        self.engine.handle_timeout(self.now);
        Ok(())
    }

    fn read(&mut self, id: SocketId, trust_short_read: bool) {
        let (wire, now) = (self.engine.transport_mut(), self.now);
        if let Some(socket) = self.sockets.get_mut(&id.index()) {
            while wire.receive(now, id, &mut socket.tcp, trust_short_read).has_more {}
        }
    }
}
