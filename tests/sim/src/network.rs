//! DNS and TCP between the wire and the peers, with latency, limited windows and seeded faults.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use okwire_core::Time;
use okwire_core::wire::{Action, LookupId, SocketId, Wire};

use crate::{Act, Mode, Peer, Seen, Session};

/// How much the client can have written that its peer has not read.
const SEND_WINDOW: usize = 1 << 20;
const SEGMENT: usize = 64 << 10;

/// What goes wrong on every connection. The chances are for each piece, in either direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// Bytes arrive, and are taken, in pieces of random size up to this.
    pub split: Option<usize>,
    /// Each piece is late by up to this much.
    pub jitter: Duration,
    pub reset: f64,
    /// The connection goes silent for good.
    pub stall: f64,
    /// The host takes the wire's advice, and leaves bytes unread below a low-water mark.
    pub heeds_marks: bool,
}

/// A name and its addresses. Every port of an address leads to its peer.
pub struct Host<'a> {
    network: &'a mut Network,
    name: String,
}

pub(crate) struct Network {
    pub(crate) faults: Faults,
    pub(crate) seen: Vec<Seen>,
    pub(crate) dials: usize,
    pub(crate) lookups: usize,
    rng: fastrand::Rng,
    names: BTreeMap<String, (Duration, Vec<IpAddr>)>,
    peers: BTreeMap<IpAddr, (String, Peer)>,
    /// By number. One outlives its socket, since what was written before a close still arrives.
    links: BTreeMap<usize, Link>,
    numbers: HashMap<SocketId, usize>,
    agenda: BTreeMap<(Time, u64), Happening>,
    scheduled: u64,
}

struct Link {
    socket: SocketId,
    address: SocketAddr,
    session: Box<dyn Session>,
    unacknowledged: usize,
    /// Arrived at the server while it was not reading.
    backlog: Vec<u8>,
    /// Arrived at the client and not read.
    inbox: VecDeque<Act>,
    mark: usize,
    /// When the last thing sent in each direction arrives, so that nothing overtakes.
    up_until: Time,
    down_until: Time,
    /// When the server is done with its script so far.
    server_busy_until: Time,
    server_closed: bool,
    stalled: bool,
}

enum Happening {
    Resolved(LookupId, String),
    Connected(usize),
    Refused(usize),
    AtServer(usize, Bytes),
    AtClient(usize, Act),
}

impl Host<'_> {
    pub fn address(self, peer: Peer) -> Self {
        let ip = Ipv4Addr::from_bits(0xc633_6401 + self.network.peers.len() as u32);
        self.at(ip.into(), peer)
    }

    pub fn address_v6(self, peer: Peer) -> Self {
        let ip = Ipv6Addr::from_bits((0x2001_0db8 << 96) + 1 + self.network.peers.len() as u128);
        self.at(ip.into(), peer)
    }

    /// How long the name takes to resolve.
    pub fn dns_delay(self, delay: Duration) -> Self {
        self.network.names.entry(self.name.clone()).or_default().0 = delay;
        self
    }

    /// Changes the mode of all its peers, from now on.
    pub fn set_mode(self, mode: Mode) -> Self {
        let addresses = self.network.names[&self.name].1.clone();
        addresses.iter().for_each(|ip| self.network.peers.get_mut(ip).unwrap().1.mode = mode);
        let links =
            self.network.links.iter().filter(|(_, link)| addresses.contains(&link.address.ip()));
        for number in links.map(|(&number, _)| number).collect::<Vec<_>>() {
            if mode == Mode::Dead {
                self.network.link(number).server_closed = true;
                self.network.schedule(Time::ZERO, Happening::AtClient(number, Act::Reset));
            } else {
                self.network.schedule(Time::ZERO, Happening::AtServer(number, Bytes::new()));
            }
        }
        self
    }

    pub fn at(self, ip: IpAddr, peer: Peer) -> Self {
        self.network.peers.insert(ip, (self.name.clone(), peer));
        self.network.names.entry(self.name.clone()).or_default().1.push(ip);
        self
    }
}

impl Network {
    pub(crate) fn new(seed: u64) -> Self {
        let (faults, seen, names, peers, links, numbers, agenda) = Default::default();
        let rng = fastrand::Rng::with_seed(seed);
        Self {
            faults,
            seen,
            dials: 0,
            lookups: 0,
            rng,
            names,
            peers,
            links,
            numbers,
            agenda,
            scheduled: 0,
        }
    }

    pub(crate) fn host(&mut self, name: &str) -> Host<'_> {
        Host { network: self, name: name.into() }
    }

    pub(crate) fn open_sockets(&self) -> usize {
        self.numbers.len()
    }

    pub(crate) fn next_at(&self) -> Time {
        self.agenda.first_key_value().map_or(Time::NEVER, |(&(at, _), _)| at)
    }

    pub(crate) fn perform(&mut self, now: Time, action: Action, wire: &mut Wire) {
        match action {
            Action::Resolve { lookup, host, .. } => {
                self.lookups += 1;
                let delay = self.names.get(&host).map_or(Duration::ZERO, |(delay, _)| *delay);
                self.schedule(now + delay, Happening::Resolved(lookup, host));
            }
            Action::Connect { socket, address, .. } => self.connect(now, socket, address),
            Action::ConnectUnix { .. } => panic!("no Unix socket is simulated"),
            Action::Read(socket) => self.read(now, self.numbers[&socket], wire),
            Action::Write(socket) => self.write(now, self.numbers[&socket], wire),
            Action::LowWaterMark { socket, bytes } if self.faults.heeds_marks => {
                self.link(self.numbers[&socket]).mark = bytes;
                self.read_if_ready(now, self.numbers[&socket], wire);
            }
            Action::LowWaterMark { .. } | Action::Shutdown(_) => {}
            Action::Close(socket) => {
                assert!(self.numbers.remove(&socket).is_some(), "a socket was closed twice")
            }
        }
    }

    /// Lets the next thing happen, if it is due.
    pub(crate) fn step(&mut self, now: Time, wire: &mut Wire) -> bool {
        let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= now) else {
            return false;
        };
        match entry.remove() {
            Happening::Resolved(lookup, host) => {
                let addresses = self.names.get(&host).map(|(_, addresses)| addresses.clone());
                wire.handle_resolved(now, lookup, addresses.ok_or(io::ErrorKind::NotFound.into()));
            }
            Happening::Connected(number) => wire.handle_connected(now, self.links[&number].socket),
            Happening::Refused(number) => wire.handle_error(
                now,
                self.links[&number].socket,
                io::ErrorKind::ConnectionRefused.into(),
            ),
            Happening::AtServer(number, data) => self.serve(now, number, &data, wire),
            Happening::AtClient(number, act) => {
                self.link(number).inbox.push_back(act);
                self.read_if_ready(now, number, wire);
            }
        }
        true
    }

    fn connect(&mut self, now: Time, socket: SocketId, address: SocketAddr) {
        let (number, peer) = (self.dials, self.peers[&address.ip()].1.clone());
        self.dials += 1;
        self.numbers.insert(socket, number);
        let (session, inbox) = (peer.accept(), VecDeque::new());
        let (up_until, down_until, server_busy_until) = (now, now, now);
        let link = Link {
            socket,
            address,
            session,
            unacknowledged: 0,
            backlog: Vec::new(),
            inbox,
            mark: 1,
            up_until,
            down_until,
            server_busy_until,
            server_closed: false,
            stalled: false,
        };
        self.links.insert(number, link);
        match peer.mode {
            Mode::Up | Mode::Frozen => {
                self.schedule(now + 2 * peer.latency, Happening::Connected(number))
            }
            Mode::Dead => self.schedule(now + 2 * peer.latency, Happening::Refused(number)),
            Mode::Silent => {}
        }
    }

    fn read_if_ready(&mut self, now: Time, number: usize, wire: &mut Wire) {
        let link = &self.links[&number];
        let weight = |act: &Act| if let Act::Send(data) = act { data.len() } else { link.mark };
        if link.inbox.iter().map(weight).sum::<usize>() >= link.mark {
            self.read(now, number, wire);
        }
    }

    fn read(&mut self, now: Time, number: usize, wire: &mut Wire) {
        let link = self.link(number);
        while let Some(act) = link.inbox.pop_front_if(|_| wire.wants_read(link.socket)) {
            match act {
                Act::Send(data) => wire.handle_received(now, link.socket, data),
                Act::Close => wire.handle_eof(now, link.socket),
                Act::Reset => {
                    wire.handle_error(now, link.socket, io::ErrorKind::ConnectionReset.into())
                }
                Act::Wait(_) | Act::Wake(_) => {}
            }
        }
    }

    fn write(&mut self, now: Time, number: usize, wire: &mut Wire) {
        let window = self.faults.split.map_or(SEND_WINDOW, |most| self.rng.usize(1..=most));
        let is_broken = self.faults.reset > 0.0 && self.rng.f64() < self.faults.reset / 2.0;
        if is_broken {
            self.link(number).stalled = true;
            self.schedule(now, Happening::AtClient(number, Act::Reset));
        }
        let link = self.link(number);
        let room = window.saturating_sub(link.unacknowledged);
        let mut taken = Window { room, is_broken, data: Vec::new() };
        wire.transmit(now, link.socket, &mut taken);
        link.unacknowledged += taken.data.len();
        if !taken.data.is_empty() && self.survives(now, number) {
            let at = (now + self.delay(number)).max(self.links[&number].up_until);
            self.link(number).up_until = at;
            self.schedule(at, Happening::AtServer(number, taken.data.into()));
        }
    }

    fn serve(&mut self, now: Time, number: usize, data: &[u8], wire: &mut Wire) {
        let link = self.links.get_mut(&number).unwrap();
        let (host, peer) = &self.peers[&link.address.ip()];
        link.backlog.extend_from_slice(data);
        if peer.mode != Mode::Up || link.server_closed {
            return;
        }
        let data = &std::mem::take(&mut link.backlog);
        let (method, target, headers, body) = Default::default();
        let blank = Seen {
            at: now - Time::ZERO,
            host: host.clone(),
            address: link.address,
            connection: number,
            method,
            target,
            headers,
            body,
        };
        link.unacknowledged -= data.len();
        link.server_busy_until = link.server_busy_until.max(now);
        let socket = link.socket;
        for act in link.session.receive(data, &blank, &mut self.seen) {
            self.act(now, number, act);
        }
        if wire.is_write_blocked(socket) && !data.is_empty() {
            self.write(now, number, wire);
        }
    }

    fn act(&mut self, now: Time, number: usize, act: Act) {
        match act {
            Act::Wait(pause) => {
                self.link(number).server_busy_until = self.links[&number].server_busy_until + pause
            }
            Act::Wake(pause) => {
                self.schedule(now + pause, Happening::AtServer(number, Bytes::new()))
            }
            Act::Send(mut data) => {
                while !data.is_empty() && self.survives(now, number) {
                    let size = self.faults.split.map_or(SEGMENT, |most| self.rng.usize(1..=most));
                    self.send_down(number, Act::Send(data.split_to(size.min(data.len()))));
                }
            }
            Act::Close | Act::Reset => {
                self.link(number).server_closed = true;
                self.send_down(number, act);
            }
        }
    }

    fn send_down(&mut self, number: usize, act: Act) {
        let (delay, link) = (self.delay(number), &self.links[&number]);
        let on_the_line = match (&act, self.peers[&link.address.ip()].1.bandwidth) {
            (Act::Send(data), Some(rate)) => {
                Duration::from_nanos(data.len() as u64 * 1_000_000_000 / rate)
            }
            _ => Duration::ZERO,
        };
        let at = (link.server_busy_until + delay).max(link.down_until) + on_the_line;
        if !link.stalled {
            self.link(number).down_until = at;
            self.schedule(at, Happening::AtClient(number, act));
        }
    }

    /// Rolls the dice for one piece.
    fn survives(&mut self, now: Time, number: usize) -> bool {
        let roll = self.rng.f64();
        if roll < self.faults.reset {
            let at = now + self.delay(number);
            self.schedule(at, Happening::AtClient(number, Act::Reset));
        }
        self.link(number).stalled |= roll < self.faults.reset + self.faults.stall;
        !self.links[&number].stalled
    }

    fn delay(&mut self, number: usize) -> Duration {
        self.peers[&self.links[&number].address.ip()].1.latency
            + self.faults.jitter.mul_f64(self.rng.f64())
    }

    fn link(&mut self, number: usize) -> &mut Link {
        self.links.get_mut(&number).unwrap()
    }

    fn schedule(&mut self, at: Time, happening: Happening) {
        self.scheduled += 1;
        if at != Time::NEVER {
            self.agenda.insert((at, self.scheduled), happening);
        }
    }
}

/// A socket's send buffer.
struct Window {
    room: usize,
    is_broken: bool,
    data: Vec<u8>,
}

impl io::Write for Window {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.is_broken {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let count = data.len().min(self.room - self.data.len());
        self.data.extend_from_slice(&data[..count]);
        if count == 0 && !data.is_empty() {
            Err(io::ErrorKind::WouldBlock.into())
        } else {
            Ok(count)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
