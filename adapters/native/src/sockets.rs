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

use crate::dns;
use crate::stream::{self, Stream};

const BOTH_WAYS: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub(crate) struct Sockets {
    pub(crate) wire: Wire,
    /// By [`SocketId::index`], which is also the poller's token.
    entries: Vec<Option<Entry>>,
    registry: Registry,
    hub: Weak<Hub>,
}

struct Entry {
    id: SocketId,
    stream: Stream,
    connecting: bool,
    /// The peer has closed, so a short read does not mean that nothing is left to learn.
    hung_up: bool,
    interest: Interest,
}

impl Sockets {
    #[cfg_attr(not(unix), expect(unused_mut))]
    pub(crate) fn new(mut wire: Wire, registry: Registry, hub: Weak<Hub>) -> Self {
        #[cfg(unix)]
        if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
            wire.set_socket_limit(usize::try_from(limit).unwrap_or(usize::MAX));
        }
        Self { wire, entries: Vec::new(), registry, hub }
    }

    /// An event may be meant for an earlier socket with the same token, so none is taken on trust.
    /// Returns how many bytes were read.
    pub(crate) fn handle_event(&mut self, now: Time, event: &Event) -> usize {
        let Some(Some(entry)) = self.entries.get_mut(event.token().0) else { return 0 };
        entry.hung_up |= event.is_read_closed() || event.is_error();
        let (id, is_readable) = (entry.id, event.is_readable() || entry.hung_up);
        if entry.connecting {
            let connected = stream::is_connected(&entry.stream);
            entry.connecting = !matches!(connected, Ok(true));
            match connected {
                Ok(true) => self.wire.handle_connected(now, id),
                Ok(false) => return 0,
                Err(error) => {
                    self.wire.handle_error(now, id, error);
                    return 0;
                }
            }
        } else if !is_readable && !self.wire.is_write_blocked(id) {
            // Being writable has it reported even for bytes that have been read since they came.
            self.watch(now, id, Interest::READABLE);
        }
        let read = if is_readable { self.read(now, id) } else { 0 };
        if event.is_writable() && self.wire.is_write_blocked(id) {
            self.write(now, id);
        }
        read
    }

    fn perform(&mut self, now: Time, action: Action) {
        match action {
            Action::Write(socket) => self.write(now, socket),
            Action::Read(socket) => _ = self.read(now, socket),
            Action::Connect { socket, address, local } => {
                self.adopt(now, socket, stream::connect(address, local))
            }
            Action::ConnectUnix { socket, path } => {
                self.adopt(now, socket, stream::connect_unix(&path))
            }
            Action::LowWaterMark { socket, bytes } => {
                if let Some(Some(entry)) = self.entries.get(socket.index()) {
                    stream::set_low_water_mark(&entry.stream, bytes);
                }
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
            self.registry.register(&mut stream, Token(id.index()), BOTH_WAYS).map(|()| stream)
        };
        match dialled.and_then(register) {
            Ok(stream) => {
                if self.entries.len() <= id.index() {
                    self.entries.resize_with(id.index() + 1, || None);
                }
                self.entries[id.index()] = Some(Entry {
                    id,
                    stream,
                    connecting: true,
                    hung_up: false,
                    interest: BOTH_WAYS,
                });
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
            if self.wire.is_write_blocked(id) && entry.interest != BOTH_WAYS {
                self.watch(now, id, BOTH_WAYS);
            }
        }
    }

    fn read(&mut self, now: Time, id: SocketId) -> usize {
        let Some(Some(entry)) = self.entries.get_mut(id.index()) else { return 0 };
        let (interest, trust_short_read) = (entry.interest, cfg!(unix) && !entry.hung_up);
        let received = self.wire.receive(now, id, &mut entry.stream, trust_short_read);
        if received.has_more {
            self.watch(now, id, interest);
        }
        received.bytes
    }

    /// Has the poller report the socket when it is ready for this, as it may be already.
    fn watch(&mut self, now: Time, id: SocketId, interest: Interest) {
        let Some(Some(entry)) = self.entries.get_mut(id.index()) else { return };
        entry.interest = interest;
        if let Err(error) = self.registry.reregister(&mut entry.stream, Token(id.index()), interest)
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
