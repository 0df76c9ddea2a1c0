//! Decides which calls may run now.
//!
//! Each host has a queue for each priority. A host that has calls waiting and room to run one
//! stands in the line of that call's priority, and goes to the back when it has had its turn. So no
//! step depends on how many calls are queued. A host whose `pace` holds it back leaves the line
//! until its timer fires.

mod limits;
mod pace;
mod turns;

use std::collections::VecDeque;

pub use limits::Limits;
use pace::Pace;
pub use pace::RateLimit;
pub use turns::Priority;
use turns::{LEVELS, Turns};

use crate::util::{Arena, Key, Map, Timers, digits, seeded_map};
use crate::{CallId, Error, ErrorKind, Time};

/// How many calls run and wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Calls that hold a permit.
    pub running: usize,
    /// Calls that wait for one.
    pub queued: usize,
}

/// A call that asks to run.
pub(crate) struct Applicant<'a> {
    pub(crate) call: CallId,
    pub(crate) origin: &'a str,
    /// How many servers stand behind the origin.
    pub(crate) servers: usize,
    pub(crate) priority: Priority,
    pub(crate) rate: Option<RateLimit>,
    /// It waits for no other call, only for the origin's pace.
    pub(crate) skip_queue: bool,
    /// It waits for nothing, since running calls wait for it.
    pub(crate) is_nested: bool,
}

/// A call's standing with the dispatcher. It must be given back.
pub(crate) enum Ticket {
    Running { host: Key },
    Queued { place: Key },
}

pub(crate) struct Dispatcher {
    limits: Limits,
    now: Time,
    /// For each host that has calls waiting for its pace.
    timers: Timers,
    running: usize,
    hosts: Arena<Host>,
    by_origin: Map<Box<str>, Key>,
    /// Unused hosts are forgotten when there are this many in all.
    sweep_at: usize,
    places: Arena<Place>,
    /// The hosts that wait for a turn, by priority.
    lines: [VecDeque<Key>; LEVELS],
    turns: Turns,
}

#[derive(Default)]
struct Host {
    servers: usize,
    multiplexed: bool,
    pace: Pace,
    running: usize,
    /// Keys of places. A cancelled call's key stays behind until it is reached or swept.
    queues: [VecDeque<Key>; LEVELS],
    queued: [usize; LEVELS],
    in_line: [bool; LEVELS],
    turns: Turns,
}

/// A queued call.
struct Place {
    call: CallId,
    host: Key,
    level: usize,
    rate: Option<RateLimit>,
}

impl Dispatcher {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            limits: Limits::default(),
            now: Time::ZERO,
            timers: Timers::default(),
            running: 0,
            hosts: Arena::default(),
            by_origin: seeded_map(seed),
            sweep_at: 0,
            places: Arena::default(),
            lines: Default::default(),
            turns: Turns::default(),
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub(crate) fn counts(&self) -> Counts {
        Counts { running: self.running, queued: self.places.len() }
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        let hosts: Vec<Key> = self.hosts.iter().map(|(key, _)| key).collect();
        hosts.into_iter().for_each(|host| self.line_up(host));
    }

    pub(crate) fn admit(&mut self, now: Time, applicant: Applicant<'_>) -> Result<Ticket, Error> {
        self.now = now;
        let key = self.host_of(applicant.origin);
        let host = &mut self.hosts[key];
        host.servers = applicant.servers;
        let nobody_ahead = host.queued == [0; LEVELS] && self.lines.iter().all(VecDeque::is_empty);
        let has_room = self.running < self.limits.max_requests && host.has_room(&self.limits);
        let may_run = applicant.skip_queue || (nobody_ahead && has_room);
        if applicant.is_nested || (may_run && host.pace.opens() <= now) {
            return Ok(self.permit(key, applicant.rate, false));
        }
        if self.places.len() >= self.limits.max_queued {
            let limit = digits(self.limits.max_queued as u64);
            let message = ["the queue is full: max_queued is ", &limit].concat();
            return Err(Error::new(ErrorKind::QueueFull, message));
        }
        let level = applicant.priority as usize;
        let Applicant { call, rate, .. } = applicant;
        let place = self.places.insert(Place { call, host: key, level, rate });
        host.queues[level].push_back(place);
        host.queued[level] += 1;
        self.line_up(key);
        Ok(Ticket::Queued { place })
    }

    pub(crate) fn give_back(&mut self, ticket: Ticket) {
        match ticket {
            Ticket::Running { host } => {
                self.running -= 1;
                self.hosts[host].running -= 1;
                self.line_up(host);
            }
            Ticket::Queued { place } => {
                let Some(Place { host: key, level, .. }) = self.places.remove(place) else {
                    return;
                };
                let host = &mut self.hosts[key];
                host.queued[level] -= 1;
                if host.queues[level].len() > 2 * host.queued[level] {
                    host.queues[level].retain(|&place| self.places.get(place).is_some());
                }
                self.line_up(key);
            }
        }
    }

    /// Records what a running call has learnt: whether its host carries many calls on one connection.
    pub(crate) fn set_multiplexed(&mut self, ticket: &Ticket, multiplexed: bool) {
        if let &Ticket::Running { host } = ticket
            && std::mem::replace(&mut self.hosts[host].multiplexed, multiplexed) != multiplexed
        {
            self.line_up(host);
        }
    }

    /// Starts no queued call to this origin until then.
    pub(crate) fn pause(&mut self, origin: &str, until: Time) {
        let key = self.host_of(origin);
        self.hosts[key].pace.pause(until);
        self.line_up(key);
    }

    /// When [`Self::poll_ready`] may have a call for no other reason than the time.
    pub(crate) fn next_timeout(&self) -> Time {
        self.timers.next()
    }

    /// A queued call whose turn has come, with the ticket that replaces its old one.
    pub(crate) fn poll_ready(&mut self, now: Time) -> Option<(CallId, Ticket)> {
        self.now = now;
        while let Some(index) = self.timers.pop_due(now) {
            self.line_up(self.hosts.key_at(index));
        }
        while self.running < self.limits.max_requests {
            let waiting = self.lines.each_ref().map(|line| !line.is_empty());
            let level = self.turns.next(waiting)?;
            let key = self.lines[level].pop_front()?;
            let host = &mut self.hosts[key];
            host.in_line[level] = false;
            if host.next_level(&self.limits) != Some(level) || now < host.pace.opens() {
                self.line_up(key);
                continue;
            }
            self.turns.take(level, waiting);
            host.turns.take(level, host.waiting());
            host.queued[level] -= 1;
            let place = std::iter::from_fn(|| host.queues[level].pop_front())
                .find_map(|key| self.places.remove(key))
                .expect("a counted call is in its queue");
            let ticket = self.permit(key, place.rate, true);
            self.line_up(key);
            return Some((place.call, ticket));
        }
        None
    }

    fn permit(&mut self, host: Key, rate: Option<RateLimit>, has_waited: bool) -> Ticket {
        if let Some(rate) = rate {
            self.hosts[host].pace.count(self.now, rate, has_waited);
        }
        self.running += 1;
        self.hosts[host].running += 1;
        Ticket::Running { host }
    }

    /// Puts a host that could run a call in line, or sets its timer if only its pace holds it back.
    fn line_up(&mut self, key: Key) {
        let host = &mut self.hosts[key];
        if self.now < host.pace.opens() {
            let is_wanted = host.queued != [0; LEVELS];
            self.timers.set(key.index(), if is_wanted { host.pace.opens() } else { Time::NEVER });
        } else if let Some(level) = host.next_level(&self.limits)
            && !std::mem::replace(&mut host.in_line[level], true)
        {
            self.lines[level].push_back(key);
        }
    }

    fn host_of(&mut self, origin: &str) -> Key {
        if let Some(&key) = self.by_origin.get(origin) {
            return key;
        }
        if self.hosts.len() >= self.sweep_at {
            self.by_origin.retain(|_, &mut key| {
                self.hosts[key].is_used(self.now) || self.hosts.remove(key).is_none()
            });
            self.sweep_at = 2 * self.hosts.len() + 1024;
        }
        let key = self.hosts.insert(Host::default());
        self.by_origin.insert(origin.into(), key);
        key
    }
}

impl Host {
    fn has_room(&self, limits: &Limits) -> bool {
        limits.allow_host(self.running, self.servers, self.multiplexed)
    }

    fn waiting(&self) -> [bool; LEVELS] {
        self.queued.map(|count| count > 0)
    }

    /// The priority of the call that it would run next, if it has one and may run it.
    fn next_level(&self, limits: &Limits) -> Option<usize> {
        self.turns.next(self.waiting()).filter(|_| self.has_room(limits))
    }

    fn is_used(&self, now: Time) -> bool {
        !self.pace.is_at_rest(now)
            || self.running > 0
            || self.queued != [0; LEVELS]
            || self.in_line != [false; LEVELS]
    }
}
