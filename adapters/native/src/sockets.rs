//! Carries out the wire's actions on real sockets, and tells it what the poller saw.

use std::io;
use std::net::Shutdown;
use std::sync::Weak;

use mio::event::Event;
use mio::{Interest, Registry, Token};
use okwire::driver::{Hub, after_unlock};
use okwire_core::exchange::{Command, Report, Transport};
use okwire_core::wire::{Action, SocketId, Wire};
use okwire_core::{AttemptId, Time};

use crate::buffers::Buffers;
use crate::dns;
use crate::stream::{self, Stream};

const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);
/// After this many reads a socket goes to the back of the line.
const READS_PER_TURN: usize = 8;

pub(crate) struct Sockets {
    pub(crate) wire: Wire,
    /// By [`SocketId::index`], which is also the poller's token.
    entries: Vec<Option<Entry>>,
    registry: Registry,
    buffers: Buffers,
    hub: Weak<Hub>,
}

struct Entry {
    id: SocketId,
    stream: Stream,
    connecting: bool,
    /// The peer has closed, so a short read does not mean that nothing is left to learn.
    hung_up: bool,
}

impl Sockets {
    pub(crate) fn new(mut wire: Wire, registry: Registry, hub: Weak<Hub>) -> Self {
        #[cfg(unix)]
        if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
            wire.set_socket_limit(usize::try_from(limit).unwrap_or(usize::MAX));
        }
        Self { wire, entries: Vec::new(), registry, buffers: Buffers::default(), hub }
    }

    /// An event may be meant for an earlier socket with the same token, so none is taken on trust.
    pub(crate) fn handle_event(&mut self, now: Time, event: &Event) {
        let Some(Some(entry)) = self.entries.get_mut(event.token().0) else { return };
        let id = entry.id;
        entry.hung_up |= event.is_read_closed() || event.is_error();
        if entry.connecting {
            match stream::is_connected(&entry.stream) {
                Ok(false) => return,
                Ok(true) => self.wire.handle_connected(now, id),
                Err(error) => return self.wire.handle_error(now, id, error),
            }
            entry.connecting = false;
        }
        if event.is_readable() || entry.hung_up {
            self.read(now, id);
        }
        if event.is_writable() && self.wire.is_write_blocked(id) {
            self.write(now, id);
        }
    }

    fn perform(&mut self, now: Time, action: Action) {
        match action {
            Action::Write(socket) => self.write(now, socket),
            Action::Read(socket) => self.read(now, socket),
            Action::Connect { socket, address, local } => {
                self.adopt(now, socket, stream::connect(address, local))
            }
            Action::ConnectUnix { socket, path } => {
                self.adopt(now, socket, stream::connect_unix(&path))
            }
            Action::Shutdown(socket) => {
                // It fails only on a connection that is broken, which the next read reports.
                if let Some(Some(entry)) = self.entries.get(socket.index()) {
                    let _ = entry.stream.shutdown(Shutdown::Write);
                }
            }
            Action::Close(socket) => {
                // A child process may hold the descriptor for a moment, and would keep it in the poller.
                if let Some(mut entry) = self.entries.get_mut(socket.index()).and_then(Option::take)
                {
                    let _ = self.registry.deregister(&mut entry.stream);
                }
            }
            Action::Resolve { lookup, host, resolver } => {
                let hub = self.hub.clone();
                after_unlock(move || dns::resolve(hub, lookup, host, resolver));
            }
        }
    }

    fn adopt(&mut self, now: Time, id: SocketId, dialled: io::Result<Stream>) {
        let register = |mut stream| {
            self.registry.register(&mut stream, Token(id.index()), INTEREST).map(|()| stream)
        };
        match dialled.and_then(register) {
            Ok(stream) => {
                if self.entries.len() <= id.index() {
                    self.entries.resize_with(id.index() + 1, || None);
                }
                self.entries[id.index()] =
                    Some(Entry { id, stream, connecting: true, hung_up: false });
            }
            Err(error) if stream::is_out_of_descriptors(&error) => {
                self.wire.handle_out_of_sockets(now, id, error)
            }
            Err(error) => self.wire.handle_error(now, id, error),
        }
    }

    fn write(&mut self, now: Time, id: SocketId) {
        if let Some(Some(entry)) = self.entries.get_mut(id.index()) {
            self.wire.transmit(now, id, &mut entry.stream);
        }
    }

    fn read(&mut self, now: Time, id: SocketId) {
        let Some(Some(entry)) = self.entries.get_mut(id.index()) else { return };
        for _ in 0..READS_PER_TURN {
            if !self.wire.wants_read(id) {
                return;
            }
            match self.buffers.read(&entry.stream) {
                Ok((data, _)) if data.is_empty() => return self.wire.handle_eof(now, id),
                Ok((data, is_short)) => {
                    self.wire.handle_received(now, id, data);
                    // Only epoll and kqueue promise a new event for whatever comes after a short read.
                    if cfg!(unix) && is_short && !entry.hung_up {
                        return;
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return self.wire.handle_error(now, id, error),
            }
        }
        // Registering again makes the poller report what is still unread.
        if let Err(error) = self.registry.reregister(&mut entry.stream, Token(id.index()), INTEREST)
        {
            self.wire.handle_error(now, id, error);
        }
    }
}

impl Transport for Sockets {
    fn handle_command(&mut self, now: Time, command: Command) {
        self.wire.handle_command(now, command);
    }

    /// I/O waits until the engine has heard all reports, so that a head and its body leave in one write.
    fn poll_report(&mut self, now: Time) -> Option<(AttemptId, Report)> {
        loop {
            if let Some(report) = self.wire.poll_report(now) {
                return Some(report);
            }
            let action = self.wire.poll_action()?;
            self.perform(now, action);
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.wire.poll_timeout()
    }

    fn handle_timeout(&mut self, now: Time) {
        self.wire.handle_timeout(now);
    }

    fn open_batch(&mut self, now: Time) -> bool {
        self.wire.open_batch(now)
    }

    fn close_batch(&mut self) {
        self.wire.close_batch();
    }

    fn handle_network_change(&mut self, now: Time) {
        self.wire.handle_network_change(now);
    }
}
