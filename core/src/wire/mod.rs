//! The native transport: connections, TLS and HTTP, still without a socket.
//!
//! An exchange takes a `connection` from the `pool`, or a `dial` makes one along one of its `routes`:
//! DNS, a race between addresses, a `proxy`'s tunnel, then `tls`. The connection's `session` speaks
//! `http1` or `http2` through a `channel`, which an `inbox` reads into and an `outbox` writes from.
//!
//! `batch`, `rest` and `torrent` only save the host some system calls and wake-ups.

mod batch;
mod channel;
mod connection;
mod dial;
mod hostname;
mod http1;
mod http2;
mod inbox;
mod outbox;
mod pool;
pub(crate) mod proxy;
mod rest;
mod routes;
mod semantics;
mod session;
mod settings;
mod spares;
mod tls;
mod torrent;
mod warm_up;

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use batch::Batch;
use bytes::Bytes;
use channel::{Channel, Ending};
use connection::Open;
use dial::{Dial, Lookup, Waiter};
use inbox::Inbox;
pub use inbox::Received;
use pool::Pool;
pub use proxy::{NoProxy, Proxy, ProxySelector, proxies_from_environment};
use rest::Rest;
use routes::Routes;
pub use rustls;
use session::{Io, Seat, Session};
pub use settings::{Protocols, WireSettings};
use spares::Spares;
pub use tls::{Handshake, Identity, Pins, TlsConfig};
pub use warm_up::warm_up;

use crate::exchange::{Command, Report, Transport};
use crate::portable::AnyValue;
use crate::time::WallClock;
use crate::util::{Arena, Key, Map, Timers, seeded_map};
use crate::{AttemptId, Time};

/// The [`Transport`] that speaks HTTP over sockets which its host owns.
///
/// After any input, poll the engine for events and then this for actions, until both have none.
pub struct Wire {
    sockets: Arena<Socket>,
    socket_timers: Timers,
    dials: Arena<Dial>,
    dial_timers: Timers,
    lookups: Arena<Lookup>,
    places: Map<AttemptId, Place>,
    pool: Pool,
    routes: Routes,
    batch: Batch,
    rest: Rest,
    inbox: Inbox,
    /// For what TLS decrypts.
    spares: Spares,
    wall: WallClock,
    actions: VecDeque<Action>,
    reports: Reports,
}

/// Something for the host to do.
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Action {
    /// Resolve `host`, with the `resolver` of the [`WireSettings`] if they have one, and call
    /// [`Wire::handle_resolved`].
    Resolve { lookup: LookupId, host: String, resolver: Option<Arc<AnyValue>> },
    /// Open a TCP connection, from `local` if that is set, then call [`Wire::handle_connected`] or
    /// [`Wire::handle_error`].
    Connect { socket: SocketId, address: SocketAddr, local: Option<IpAddr> },
    /// The same for a Unix socket.
    ConnectUnix { socket: SocketId, path: Arc<Path> },
    /// Call [`Wire::receive`] now, whether or not the socket is known to be readable.
    Read(SocketId),
    /// Call [`Wire::transmit`]: now, and again when the socket becomes writable if
    /// [`Wire::is_write_blocked`].
    Write(SocketId),
    /// From now on the socket need not be read until it holds this many bytes or has ended, as with
    /// `SO_RCVLOWAT`. It is only advice.
    LowWaterMark { socket: SocketId, bytes: usize },
    /// Shut down the socket's sending side, and go on reading.
    Shutdown(SocketId),
    /// Close the socket. Its id is not used again.
    Close(SocketId),
}

/// Names a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SocketId(Key);

/// Names a DNS lookup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LookupId(Key);

type Reports = VecDeque<(AttemptId, Report)>;

struct Socket {
    channel: Channel,
    role: Role,
}

enum Role {
    Dialling(Key),
    Open(Open),
    /// It is closed after one more write.
    Closing,
}

/// Where an exchange is.
#[derive(Clone, Copy)]
enum Place {
    Dial(Key),
    /// `stream` is 0 unless it has one of HTTP/2.
    Socket {
        key: Key,
        stream: u32,
        since: Time,
    },
}

impl SocketId {
    /// A small number, fit to index a table. It is reused only after this socket's [`Action::Close`].
    pub fn index(self) -> usize {
        self.0.index()
    }
}

impl Wire {
    /// A wire with no connections. `seed` keys its hash tables.
    pub fn new(seed: u64) -> Self {
        Self {
            sockets: Arena::default(),
            socket_timers: Timers::default(),
            dials: Arena::default(),
            dial_timers: Timers::default(),
            lookups: Arena::default(),
            places: seeded_map(seed),
            pool: Pool::new(seed),
            routes: Routes::new(seed),
            batch: Batch::default(),
            rest: Rest::default(),
            inbox: Inbox::default(),
            spares: Spares::default(),
            wall: WallClock::default(),
            actions: VecDeque::new(),
            reports: VecDeque::new(),
        }
    }

    /// Says how many sockets the process may have open, so that idle ones leave room for the rest.
    pub fn set_socket_limit(&mut self, limit: usize) {
        self.pool.set_socket_limit(limit);
    }

    /// The next thing for the host to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Whether to read from the socket when it is readable. While a body's reader lags this is false,
    /// until an [`Action::Read`].
    pub fn wants_read(&self, SocketId(key): SocketId) -> bool {
        self.sockets.get(key).is_some_and(|socket| match &socket.role {
            Role::Dialling(_) => true,
            Role::Open(open) => open.session.wants_read(),
            Role::Closing => false,
        })
    }

    /// Says that all the sockets that were ready have been read. The answer is a time, at most 200 µs
    /// away, before which the host does well not to poll them again. It is only advice.
    pub fn end_turn(&mut self, now: Time) -> Option<Time> {
        self.rest.end_turn(now, self.places.len())
    }

    /// Whether the socket has bytes that wait for it to become writable.
    pub fn is_write_blocked(&self, SocketId(key): SocketId) -> bool {
        self.sockets.get(key).is_some_and(|socket| socket.channel.is_blocked())
    }

    /// How many connections there are in all, and how many of them are idle.
    pub fn connection_counts(&self) -> (usize, usize) {
        (self.sockets.len(), self.pool.idle_count())
    }

    /// The answer to an [`Action::Resolve`].
    pub fn handle_resolved(
        &mut self,
        now: Time,
        LookupId(key): LookupId,
        addresses: io::Result<Vec<IpAddr>>,
    ) {
        self.finish_lookup(now, key, addresses);
    }

    /// The socket of an [`Action::Connect`] is connected.
    pub fn handle_connected(&mut self, now: Time, SocketId(key): SocketId) {
        if let Some(&Socket { role: Role::Dialling(dial), .. }) = self.sockets.get(key) {
            self.win_race(now, dial, key);
        }
    }

    /// Bytes were read by a host that does not use [`Self::receive`]. They are kept without a copy, so
    /// they should not be a sliver of a large buffer.
    pub fn handle_received(&mut self, now: Time, SocketId(key): SocketId, data: Bytes) {
        let Some(socket) = self.sockets.get_mut(key) else { return };
        let (mut data, ending) = socket.channel.receive(data, self.wall.at(now), &mut self.spares);
        if let Role::Dialling(dial) = socket.role {
            self.continue_handshakes(now, dial, key, &mut data);
        }
        if !data.is_empty() {
            self.with_connection(now, key, |open, io| open.handle_data(data, io));
        }
        match ending {
            Some(ending) => self.handle_ending(now, key, ending),
            None => self.ask_to_write(key),
        }
    }

    /// The peer closed its side.
    pub fn handle_eof(&mut self, now: Time, SocketId(key): SocketId) {
        if let Some(socket) = self.sockets.get(key) {
            self.handle_ending(now, key, socket.channel.eof());
        }
    }

    /// Connecting or reading failed.
    pub fn handle_error(&mut self, now: Time, SocketId(key): SocketId, error: io::Error) {
        self.handle_ending(now, key, Ending::Broken(error));
    }

    /// The process has no descriptor for an [`Action::Connect`]. The idle connections give up theirs,
    /// so that a retry may succeed.
    pub fn handle_out_of_sockets(&mut self, now: Time, socket: SocketId, error: io::Error) {
        self.evict_idle(now);
        self.handle_error(now, socket, error);
    }

    /// Writes what the socket has to send, until that is nothing or `writer` would block.
    pub fn transmit(&mut self, now: Time, SocketId(key): SocketId, writer: &mut dyn io::Write) {
        let Some(socket) = self.sockets.get_mut(key) else { return };
        let outcome = socket.channel.transmit(writer);
        if socket.channel.ask_to_shut_down() {
            self.actions.push_back(Action::Shutdown(SocketId(key)));
        }
        match (outcome, &socket.role) {
            (_, Role::Closing) => self.close_socket(key),
            ((0, None), _) | ((_, None), Role::Dialling(_)) => {}
            ((_, Some(error)), Role::Dialling(_)) => self.handle_error(now, SocketId(key), error),
            ((written, error), Role::Open(_)) => {
                // What the peer said before it stopped listening may be the answer: a 413, say.
                self.actions.extend(error.is_some().then_some(Action::Read(SocketId(key))));
                self.with_connection(now, key, |open, io| {
                    open.session.handle_written(written, error, io)
                });
            }
        }
    }

    fn handle_ending(&mut self, now: Time, key: Key, ending: Ending) {
        match self.sockets.get(key).map(|socket| &socket.role) {
            Some(&Role::Dialling(dial)) => self.handle_dial_ending(now, dial, key, &ending),
            _ => self.with_connection(now, key, |open, io| open.session.handle_ending(ending, io)),
        }
    }

    fn ask_to_write(&mut self, key: Key) {
        if self.sockets.get_mut(key).is_some_and(|socket| socket.channel.ask_to_write()) {
            self.actions.push_back(Action::Write(SocketId(key)));
        }
    }

    fn close_socket(&mut self, key: Key) {
        if self.sockets.remove(key).is_some() {
            self.socket_timers.set(key.index(), Time::NEVER);
            self.actions.push_back(Action::Close(SocketId(key)));
        }
    }

    /// Gives up the megabytes that are kept for reading large bodies.
    fn free_buffers(&mut self) {
        (self.inbox, self.spares) = (Inbox::default(), Spares::default());
    }

    fn with_exchange(
        &mut self,
        now: Time,
        attempt: AttemptId,
        act: impl FnOnce(&mut dyn Session, Seat, &mut Io<'_>),
    ) {
        if let Some(&Place::Socket { key, stream, .. }) = self.places.get(&attempt) {
            self.with_connection(now, key, |open, io| {
                act(&mut *open.session, Seat { attempt, stream }, io)
            });
        }
    }
}

impl Transport for Wire {
    fn handle_command(&mut self, now: Time, command: Command) {
        match command {
            Command::Reserve(order) => {
                self.find_connection(now, Waiter { order, then_send: false, since: now })
            }
            Command::Send(order) if order.config.network_interceptors.is_empty() => {
                self.find_connection(now, Waiter { order, then_send: true, since: now })
            }
            Command::Send(order) => {
                self.with_exchange(now, order.id, |session, _, io| session.send(&order, io))
            }
            Command::Body { id, data, last } => self.with_exchange(now, id, |session, seat, io| {
                session.send_body(seat, data, last, io)
            }),
            Command::Release { id, bytes } => {
                self.with_exchange(now, id, |session, seat, io| session.release(seat, bytes, io))
            }
            Command::Cancel { id: attempt, drain } => match self.places.remove(&attempt) {
                Some(Place::Dial(dial)) => self.leave_dial(now, dial, attempt),
                Some(Place::Socket { key, stream, .. }) => {
                    self.with_connection(now, key, |open, io| {
                        open.cancel(Seat { attempt, stream }, drain, io)
                    })
                }
                None => {}
            },
            Command::EvictIdle => {
                self.evict_idle(now);
                self.free_buffers();
            }
            Command::WallTime(since_epoch) => self.wall = WallClock { read_at: now, since_epoch },
        }
    }

    fn poll_report(&mut self, _now: Time) -> Option<(AttemptId, Report)> {
        self.reports.pop_front()
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.socket_timers.next().min(self.dial_timers.next()).min(self.batch.timer()).finite()
    }

    fn handle_timeout(&mut self, now: Time) {
        if self.batch.timer() <= now {
            self.close_batch();
        }
        while let Some(index) = self.dial_timers.pop_due(now) {
            self.advance_dial(now, self.dials.key_at(index));
        }
        while let Some(index) = self.socket_timers.pop_due(now) {
            self.with_connection(now, self.sockets.key_at(index), Open::handle_timeout);
        }
    }

    fn open_batch(&mut self, now: Time) -> bool {
        self.batch.open(now)
    }

    fn close_batch(&mut self) {
        let sockets = self.batch.close().filter(|&key| self.sockets.get(key).is_some());
        self.actions.extend(sockets.map(|key| Action::Write(SocketId(key))));
    }

    fn handle_network_change(&mut self, now: Time) {
        self.routes.forget_failures();
        let sockets: Vec<Key> = self.sockets.iter().map(|(key, _)| key).collect();
        sockets.into_iter().for_each(|key| self.retire(now, key));
        self.restart_dials(now);
    }
}
