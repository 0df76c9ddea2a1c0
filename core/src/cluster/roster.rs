//! What a cluster knows of its members, and the choice between them.
//!
//! An attempt borrows a member as a [`Lease`], and gives it back with a [`Verdict`].

use std::time::Duration;

use super::breaker::{Breaker, CoolDown, Mark};
use super::budget::Budget;
use super::latency::{Average, Tail, micros};
use super::list::{ServerList, is_same};
use super::{ServerHealth, ServerState, Strategy};
use crate::{Time, Url};

/// The hedge delay before there is any latency to learn from, and the least that is learnt, in µs.
const FIRST_HEDGE_DELAY: u64 = 100_000;
const LEAST_HEDGE_DELAY: u64 = 20_000;
/// An answer is slow if it takes this many times as long as the best other member's, plus a margin.
const SLOW_FACTOR: u64 = 5;
const SLOW_MARGIN: u64 = 50_000;
/// Latencies closer than this count as alike.
const NOISE: u64 = 1000;
/// A member of weight 1 waits this long for its next turn, on round robin's own clock.
const LAP: u64 = 1 << 32;

pub(crate) struct Roster {
    members: Vec<Member>,
    last_id: u32,
    pub(super) strategy: Strategy,
    pub(super) cool_down: CoolDown,
    pub(crate) budget: Budget,
    tail: Tail,
    /// The member that sticky calls go to.
    current: u32,
    /// Round robin's clock. It may wrap.
    turn: u64,
    /// How many leases there have been.
    leases: u64,
    /// Where URLs are put together.
    scratch: String,
}

struct Member {
    /// Never 0, and never used again.
    id: u32,
    base: Url,
    weight: u32,
    breaker: Breaker,
    latency: Average,
    /// When it last showed a sign of life, and since when attempts have waited for another.
    last_answer: Time,
    silent_since: Time,
    next_turn: u64,
    last_lease: u64,
    in_flight: u32,
    answered: u64,
    failed: u64,
}

/// An attempt in search of a member.
pub(crate) struct Wish<'a> {
    pub(crate) now: Time,
    pub(crate) random: u64,
    /// The ids of members that will not do.
    pub(crate) tried: &'a [u32],
    /// Whether a hedge covers it if its member hangs, which makes it the best kind of probe.
    pub(crate) is_covered: bool,
}

/// How fit a member is to get an attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fitness {
    Healthy,
    /// Ejected, but due for its probe.
    Probe,
    /// Ejected: it gets an attempt only when there is no other.
    Resting,
}

/// A member that has been chosen, by its place in the list. It must be used before the list changes.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    index: usize,
    pub(crate) fitness: Fitness,
}

/// An attempt's hold on a member.
pub(crate) struct Lease {
    pub(crate) member: u32,
    pub(crate) fitness: Fitness,
    pub(crate) started: Time,
    /// Whether its time says anything of the server. That of a long poll or an upload does not.
    is_timed: bool,
    is_counted: bool,
}

/// How an attempt ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Answered,
    /// It answered with an error that is the caller's affair, which may have cost it no work.
    Declined,
    /// The server answered that it is in trouble, or broke off.
    Failed,
    /// The server could not be reached, or did not answer in time.
    Down,
    /// An attempt that began later was answered first.
    Overtaken,
    /// It was given up without an outcome.
    Abandoned,
    /// It failed, through no fault of the server.
    Excused,
}

impl Roster {
    pub(super) fn new() -> Self {
        Self {
            members: Vec::new(),
            last_id: 0,
            strategy: Strategy::default(),
            cool_down: CoolDown { first: Duration::from_secs(1), longest: Duration::from_secs(30) },
            budget: Budget::new(10, 64),
            tail: Tail::default(),
            current: 0,
            turn: 0,
            leases: 0,
            scratch: String::new(),
        }
    }

    /// Takes a new list. Members that stay keep all that is known of them.
    pub(super) fn replace(&mut self, ServerList(list): ServerList) {
        let mut old = std::mem::take(&mut self.members);
        for (base, weight) in list {
            let known = old.iter().position(|member| is_same(&member.base, &base));
            let member = match known {
                Some(index) => Member { base, weight, ..old.swap_remove(index) },
                None => {
                    self.last_id += 1;
                    Member::new(self.last_id, base, weight, self.turn)
                }
            };
            self.members.push(member);
        }
    }

    pub(crate) fn bases(&self) -> impl ExactSizeIterator<Item = &Url> {
        self.members.iter().map(|member| &member.base)
    }

    pub(super) fn health(&self) -> Vec<ServerHealth> {
        self.members.iter().map(Member::health).collect()
    }

    /// The best member for an attempt. `None` if all have been tried.
    pub(crate) fn choose(&self, wish: &Wish<'_>) -> Option<Choice> {
        let mut rng = fastrand::Rng::with_seed(wish.random);
        let mut best: Option<((bool, u64), Choice)> = None;
        for (index, member) in self.members.iter().enumerate() {
            if wish.tried.contains(&member.id) {
                continue;
            }
            let (fitness, chance) = (member.fitness(wish), u64::from(rng.u16(..)));
            let cost = match (fitness, self.strategy) {
                (Fitness::Resting, _) => member.last_lease,
                (_, Strategy::Priority) => 0,
                (Fitness::Healthy, Strategy::Sticky) if member.id == self.current => 0,
                (Fitness::Healthy, Strategy::Sticky) => 1 + chance,
                (Fitness::Probe, Strategy::Sticky) => u64::MAX,
                (Fitness::Probe, _) => 0,
                (_, Strategy::RoundRobin) => self.wait_for_turn(member),
                (_, Strategy::LeastLoaded) => self.load(member, wish, chance),
            };
            let rank = (fitness == Fitness::Resting, cost);
            if best.is_none_or(|(best, _)| rank < best) {
                best = Some((rank, Choice { index, fitness }));
            }
        }
        best.map(|(_, choice)| choice)
    }

    /// How long a new attempt would take there, times a random factor between 1 and 2. So members
    /// that are alike share the calls, and one that is twice as bad gets none.
    fn load(&self, member: &Member, wish: &Wish<'_>, chance: u64) -> u64 {
        let latency = NOISE
            + match member.in_flight {
                // So a newcomer gets one attempt ahead of the others.
                0 => member.latency.faded(wish.now, wish.caution()).unwrap_or(0),
                // A server that has frozen gives no samples, but its silence is one.
                _ => member
                    .latency
                    .get()
                    .or(self.tail.get())
                    .unwrap_or(0)
                    .max(micros(wish.now - member.silent_since)),
            };
        let load = latency.saturating_mul(u64::from(member.in_flight) + 1);
        load.saturating_mul((1 << 16) + chance) / u64::from(member.weight)
    }

    /// A member that has missed its turn is next, but has no turns saved up.
    fn wait_for_turn(&self, member: &Member) -> u64 {
        Some(member.next_turn.wrapping_sub(self.turn)).filter(|&wait| wait <= LAP).unwrap_or(0)
    }

    /// Begins an attempt. A held attempt is no load on its server.
    pub(crate) fn lease(
        &mut self,
        now: Time,
        Choice { index, fitness }: Choice,
        is_timed: bool,
        is_held: bool,
    ) -> Lease {
        if fitness == Fitness::Healthy {
            self.turn = self.turn.wrapping_add(self.wait_for_turn(&self.members[index]));
        }
        if !self.members.iter().any(|member| member.id == self.current) {
            self.current = self.members[index].id;
        }
        self.leases += 1;
        let member = &mut self.members[index];
        member.next_turn = self.turn.wrapping_add(LAP / u64::from(member.weight));
        member.last_lease = self.leases;
        let is_counted = !is_held || fitness == Fitness::Probe;
        if member.in_flight == 0 {
            member.silent_since = now;
        }
        member.in_flight += u32::from(is_counted);
        Lease { member: member.id, fitness, started: now, is_timed, is_counted }
    }

    /// The URL of a path at a member.
    pub(crate) fn locate(&mut self, choice: Choice, path: &Url) -> Url {
        self.members[choice.index].base.append_in(&mut self.scratch, path)
    }

    /// Ends an attempt, and learns from it.
    pub(crate) fn give_back(&mut self, now: Time, lease: &Lease, verdict: Verdict) {
        let Some(index) = self.members.iter().position(|member| member.id == lease.member) else {
            return;
        };
        let took = Some(micros(now - lease.started)).filter(|_| lease.is_timed);
        let is_slow = took.is_some_and(|took| self.is_slow(lease.member, took));
        let member = &mut self.members[index];
        // If it has answered others meanwhile, it may be this request that is slow.
        let is_alive = lease.started < member.last_answer;
        let is_answer = matches!(verdict, Verdict::Answered | Verdict::Declined);
        member.in_flight -= u32::from(lease.is_counted);
        member.answered += u64::from(is_answer);
        member.failed += u64::from(matches!(verdict, Verdict::Failed | Verdict::Down));
        if is_answer {
            (member.last_answer, member.silent_since) = (now, now);
        }

        let mark = match verdict {
            Verdict::Down if !is_alive => Some(Mark::Down),
            Verdict::Down | Verdict::Failed | Verdict::Overtaken => Some(Mark::Strike),
            Verdict::Excused => None,
            _ if is_slow => Some(Mark::Strike),
            _ => is_answer.then_some(Mark::Good),
        };
        let was_ejected = member.breaker.is_ejected();
        if let Some(mark) = mark {
            member.breaker.record(now, lease.started, mark, self.cool_down);
        }
        if was_ejected && !member.breaker.is_ejected() {
            member.latency.restart(now, None);
        }

        match (verdict, took) {
            (Verdict::Answered, Some(took)) => {
                member.latency.add(now, took);
                self.tail.add(took);
            }
            // Failing fast must not make a server look attractive.
            (Verdict::Failed | Verdict::Declined, Some(took)) => {
                member.latency.raise_to(now, took.max(self.tail.get().unwrap_or(0)))
            }
            (Verdict::Down | Verdict::Overtaken | Verdict::Abandoned, Some(took)) if !is_alive => {
                member.latency.raise_to(now, took)
            }
            _ => {}
        }

        let is_fault = matches!(verdict, Verdict::Failed | Verdict::Down | Verdict::Overtaken);
        if member.id == self.current && (is_fault || member.breaker.is_ejected()) {
            self.current = 0;
        } else if is_answer && self.current == 0 && !member.breaker.is_ejected() {
            self.current = member.id;
        }
    }

    /// Takes word that the body of an attempt which began at `started` broke off or stalled.
    pub(crate) fn record_cut(&mut self, now: Time, id: u32, started: Time) {
        if let Some(member) = self.members.iter_mut().find(|member| member.id == id) {
            member.failed += 1;
            member.breaker.record(now, started, Mark::Cut, self.cool_down);
            if self.current == id {
                self.current = 0;
            }
        }
    }

    /// Slowness is relative, so the last healthy member is never slow.
    fn is_slow(&self, id: u32, took: u64) -> bool {
        took > SLOW_MARGIN
            && self.members.iter().any(|other| {
                let usual = other.latency.get().or(self.tail.get()).unwrap_or(FIRST_HEDGE_DELAY);
                other.id != id
                    && !other.breaker.is_ejected()
                    && took > SLOW_FACTOR * usual + SLOW_MARGIN
            })
    }

    /// How long an answer must take to be unusual: half as long again as the 95th percentile.
    pub(crate) fn hedge_delay(&self) -> Duration {
        let learnt = self.tail.get().map(|tail| (tail + tail / 2).max(LEAST_HEDGE_DELAY));
        Duration::from_micros(learnt.unwrap_or(FIRST_HEDGE_DELAY))
    }
}

impl Wish<'_> {
    /// How many times as long it shuns a doubtful member. A call that a hung server would fail leaves
    /// the first look to a better one, if one comes along.
    fn caution(&self) -> u32 {
        if self.is_covered { 1 } else { 2 }
    }
}

impl Member {
    fn new(id: u32, base: Url, weight: u32, next_turn: u64) -> Self {
        Self {
            id,
            base,
            weight,
            breaker: Breaker::default(),
            latency: Average::default(),
            last_answer: Time::ZERO,
            silent_since: Time::ZERO,
            next_turn,
            last_lease: 0,
            in_flight: 0,
            answered: 0,
            failed: 0,
        }
    }

    fn fitness(&self, wish: &Wish<'_>) -> Fitness {
        if !self.breaker.is_ejected() {
            Fitness::Healthy
        } else if self.in_flight == 0 && self.breaker.has_rested(wish.now, wish.caution()) {
            Fitness::Probe
        } else {
            Fitness::Resting
        }
    }

    fn health(&self) -> ServerHealth {
        let state = match (self.breaker.is_ejected(), self.in_flight) {
            (false, _) => ServerState::Healthy,
            (true, 0) => ServerState::Ejected,
            (true, _) => ServerState::Probing,
        };
        ServerHealth {
            url: self.base.clone(),
            weight: self.weight,
            state,
            latency: self.latency.get().map(Duration::from_micros),
            in_flight: self.in_flight,
            answered: self.answered,
            failed: self.failed,
        }
    }
}
