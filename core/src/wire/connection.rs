//! The life of an open connection, whichever HTTP it speaks: lent out, pooled, and closed at last.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Version;

use super::dial::Waiter;
use super::routes::STAGGER;
use super::session::{Io, Lesson, Seat, Session, Status};
use super::torrent::Torrent;
use super::{Action, Role, Socket, SocketId, Wire};
use crate::Time;
use crate::exchange::{Link, Order, Report};
use crate::message::{Connection, Timings};
use crate::util::Key;

/// When the last connection closes after being idle this long, the client has gone quiet. One that
/// makes a connection for each call has not, and keeps its buffers.
const QUIET: Duration = Duration::from_secs(1);

pub(super) struct Open {
    pub(super) session: Box<dyn Session>,
    endpoint: Key,
    /// The other endpoints that use it; `None` if none may.
    guests: Option<Vec<Key>>,
    info: Arc<Connection>,
    keep_alive: Duration,
    too_old_at: Time,
    /// Since when it has been open, if nothing has come on it yet.
    silent_since: Option<Time>,
    torrent: Torrent,
    /// Set while it is in the pool.
    idle_since: Option<Time>,
}

impl Wire {
    pub(super) fn find_connection(&mut self, now: Time, waiter: Waiter) {
        let Order { request, config, .. } = &waiter.order;
        let route = self.routes.choose(now, &waiter.order);
        let endpoint = self.pool.find(request.url().origin(), &config.wire, &route);
        let candidates = endpoint.filter(|_| !request.options().fresh_connection).into_iter();
        // Another host's connection may answer 421, and then the body has to be sent again.
        let fits = |open: &Open| {
            open.session.has_room()
                && (request.body().is_replayable() || Some(open.endpoint) == endpoint)
        };
        let found = candidates
            .flat_map(|key| self.pool.candidates(key))
            .find(|&key| self.open(key).is_some_and(fits));
        match found {
            Some(socket) => self.assign(now, socket, &waiter, None),
            None => self.dial(now, waiter, route),
        }
    }

    pub(super) fn has_room(&self, key: Key) -> bool {
        self.open(key).is_some_and(|open| open.session.has_room())
    }

    pub(super) fn assign(
        &mut self,
        now: Time,
        socket: Key,
        waiter: &Waiter,
        dialled: Option<Box<Timings>>,
    ) {
        self.with_connection(now, socket, |open, io| {
            let link = Link { connection: open.info.clone(), dialled };
            io.report(waiter.order.id, Report::Connected(Some(link)));
            if waiter.then_send {
                open.session.send(&waiter.order, io)
            } else {
                open.session.reserve(waiter.order.id, io)
            }
        });
    }

    /// Makes a connection of a socket that has been dialled. It must be given an exchange at once.
    pub(super) fn open_connection(
        &mut self,
        now: Time,
        key: Key,
        endpoint: Key,
        info: Connection,
        session: Box<dyn Session>,
    ) {
        let home = self.pool.endpoint(endpoint);
        let is_shared = info.version == Version::HTTP_2;
        let guests = (is_shared && home.may_coalesce()).then(Vec::new);
        let (keep_alive, max_age) = (home.settings.keep_alive, home.settings.max_age);
        if is_shared {
            home.shared.push(key);
        }
        if guests.is_some() {
            self.pool.offer(info.address, key);
        }
        let too_old_at = max_age.map_or(Time::NEVER, |age| now + age);
        self.sockets[key].role = Role::Open(Open {
            session,
            endpoint,
            guests,
            info: info.into(),
            keep_alive,
            too_old_at,
            silent_since: Some(now),
            torrent: Torrent::default(),
            idle_since: None,
        });
    }

    /// RFC 9113 §9.1.1: finds another host's connection that can serve `host` too, since it leads to
    /// one of its addresses and has a certificate for it. The endpoint uses it from now on.
    pub(super) fn coalesce(
        &mut self,
        now: Time,
        endpoint: Key,
        host: &str,
        addresses: impl Iterator<Item = SocketAddr>,
    ) -> Option<Key> {
        let guest = self.pool.get(endpoint);
        let fits = |open: &Open| {
            open.endpoint != endpoint
                && open.session.has_room()
                && open.guests.as_ref().is_some_and(|guests| !guests.contains(&endpoint))
                && Arc::ptr_eq(&self.pool.get(open.endpoint).settings, &guest.settings)
                && open.info.handshake.as_ref().is_some_and(|handshake| {
                    handshake.covers(host)
                        && guest.settings.check_pins(host, handshake, self.wall.at(now)).is_ok()
                })
        };
        let offers = addresses
            .filter(|_| guest.may_coalesce())
            .flat_map(|address| self.pool.offers(address));
        let key = offers.copied().find(|&key| self.open(key).is_some_and(fits))?;
        if let Role::Open(Open { guests: Some(guests), .. }) = &mut self.sockets[key].role {
            guests.push(endpoint);
            self.pool.hold(endpoint).shared.push(key);
        }
        Some(key)
    }

    /// Lets a connection act, then does what its new state calls for.
    #[inline]
    pub(super) fn with_connection(
        &mut self,
        now: Time,
        key: Key,
        act: impl FnOnce(&mut Open, &mut Io<'_>),
    ) {
        let Some(Socket { channel, role: Role::Open(open) }) = self.sockets.get_mut(key) else {
            return;
        };
        let (was_paused, placed) = (!open.session.wants_read(), self.places.len());
        let mut io = Io {
            now,
            idle_since: open.idle_since,
            channel,
            reports: &mut self.reports,
            places: &mut self.places,
            rest: &mut self.rest,
            socket: key,
            read_now: false,
            has_last_word: false,
            stream_limit: None,
            lesson: None,
        };
        act(open, &mut io);
        let Io { idle_since, read_now, has_last_word, stream_limit, lesson, .. } = io;

        let (status, endpoint, is_shared) =
            (open.session.status(), open.endpoint, open.info.version == Version::HTTP_2);
        let is_freed = status == Status::Idle && open.idle_since.is_none();
        if is_freed {
            open.idle_since = Some(now);
        } else if status != Status::Idle && open.idle_since.take().is_some() {
            self.pool.check_out(endpoint, key);
        }
        if is_shared {
            self.batch.is_crowded = status == Status::Busy || self.places.len() + 1 < placed;
        } else if is_freed {
            self.batch.note_freed(now);
        }
        if status != Status::Spent {
            if read_now || (was_paused && open.session.wants_read()) {
                self.actions.push_back(Action::Read(SocketId(key)));
            }
            if channel.ask_to_write() && !self.batch.take(now, key) {
                self.actions.push_back(Action::Write(SocketId(key)));
            }
            let owed = open.session.owed().saturating_sub(channel.most_held());
            if let Some(bytes) = open.torrent.move_mark(now, owed) {
                self.actions.push_back(Action::LowWaterMark { socket: SocketId(key), bytes });
                // Bytes that came below the old mark made no edge, and only Linux from 4.18 on makes
                // one when the mark falls.
                self.actions.extend((bytes == 1).then_some(Action::Read(SocketId(key))));
            }
            self.socket_timers.set(key.index(), open.timer());
        }
        if let Some(limit) = stream_limit {
            self.pool.endpoint(endpoint).capacity = limit.max(1);
        }
        if let Some(lesson) = lesson {
            self.learn(now, key, lesson);
        }
        if status == Status::Spent {
            self.close_connection(key, has_last_word);
            if self.sockets.is_empty() && idle_since.is_some_and(|since| since + QUIET <= now) {
                self.free_buffers();
            }
        } else if is_freed && let Some(surplus) = self.pool.check_in(now, endpoint, key) {
            self.retire(now, surplus);
        }
    }

    pub(super) fn evict_idle(&mut self, now: Time) {
        self.pool.all_idle().into_iter().for_each(|socket| self.retire(now, socket));
    }

    /// Closes a connection, now or when its exchanges have ended.
    pub(super) fn retire(&mut self, now: Time, key: Key) {
        self.with_connection(now, key, |open, _| open.session.retire());
    }

    fn learn(&mut self, now: Time, key: Key, lesson: Lesson) {
        let Some(open) = self.open(key) else { return };
        let (endpoint, address) = (open.endpoint, open.info.address);
        match lesson {
            Lesson::SickAddress => return self.routes.record_failure(now, address),
            Lesson::Http1Required => {
                self.routes.require_http1(now, &self.pool.get(endpoint).origin)
            }
            Lesson::Misdirected => {}
        }
        self.dismiss_guests(key);
    }

    fn dismiss_guests(&mut self, key: Key) {
        if let Role::Open(open) = &mut self.sockets[key].role
            && let Some(guests) = open.guests.take()
        {
            self.pool.withdraw(open.info.address, key);
            guests.into_iter().for_each(|guest| self.pool.disconnect(guest, key));
        }
    }

    fn close_connection(&mut self, key: Key, has_last_word: bool) {
        self.dismiss_guests(key);
        if let Role::Open(open) = std::mem::replace(&mut self.sockets[key].role, Role::Closing) {
            self.pool.disconnect(open.endpoint, key);
        }
        if has_last_word {
            self.actions.push_back(Action::Write(SocketId(key)));
        } else {
            self.close_socket(key);
        }
    }

    fn open(&self, key: Key) -> Option<&Open> {
        match &self.sockets.get(key)?.role {
            Role::Open(open) => Some(open),
            _ => None,
        }
    }
}

impl Open {
    pub(super) fn cancel(&mut self, seat: Seat, is_healthy: bool, io: &mut Io<'_>) {
        // A frozen server's kernel still accepts connections.
        if self.silent_since.is_some_and(|since| since + STAGGER <= io.now) && !is_healthy {
            io.lesson = Some(Lesson::SickAddress);
        }
        self.session.cancel(seat, is_healthy, io);
    }

    pub(super) fn handle_data(&mut self, data: Bytes, io: &mut Io<'_>) {
        self.silent_since = None;
        self.torrent.note_read(io.now, data.len());
        self.session.handle_data(data, io);
    }

    pub(super) fn handle_timeout(&mut self, io: &mut Io<'_>) {
        if self.expiry() <= io.now {
            self.too_old_at = Time::NEVER;
            self.session.retire();
        }
        if self.session.timer() <= io.now {
            self.session.handle_timeout(io);
        }
    }

    fn expiry(&self) -> Time {
        self.too_old_at.min(self.idle_since.map_or(Time::NEVER, |since| since + self.keep_alive))
    }

    fn timer(&self) -> Time {
        self.expiry().min(self.session.timer()).min(self.torrent.timer())
    }
}
