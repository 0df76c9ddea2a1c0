//! One request's way through a cluster: moving on after a setback, and hedging while it waits.
//!
//! A round tries each member at most once, with no wait between them; a back-off parts the rounds.
//! A read may have several attempts in flight, and the first final head wins.

use std::time::Duration;

use http::{Method, StatusCode};

use super::setback::{self, Remedy, Tally};
use super::{Outcome, announce, give_up, policy};
use crate::cluster::{Choice, Cluster, Fitness, Hedging, Lease, Need, Roster, Verdict, Wish};
use crate::pipeline::{Context, Reason, Step};
use crate::{AttemptId, Error, ErrorKind, Progress, Request, Time};

/// A request that breaks servers must not be shown to all of a long list.
const MAX_MEMBERS_TRIED: u32 = 10;
/// A deadline is shared among at most this many attempts, so that each has a useful part.
const MAX_SHARES: u32 = 3;
/// The time that a longer body takes is not the server's.
const SMALL_BODY: u64 = 64 << 10;

#[derive(Default)]
pub(super) struct Failover {
    /// The attempts under way, oldest first.
    flights: Vec<(AttemptId, Lease)>,
    /// The members that have had an attempt in this round.
    tried: Vec<u32>,
    rounds: u32,
    tally: Tally,
    /// The timer is set for a retry that has been granted. Otherwise it is set for a hedge.
    is_backing_off: bool,
    /// When the latest attempt has had its share of the deadline. A hedge is then no luxury.
    overdue: Time,
}

impl Failover {
    /// Runs `act` on the request's state, if the request is for a cluster.
    #[inline]
    pub(super) fn with<T>(
        cx: &mut Context<'_>,
        act: impl FnOnce(&mut Self, &mut Context<'_>, &Cluster) -> T,
    ) -> Option<T> {
        let cluster = cx.config().cluster_for(cx.request().url())?;
        let mut failover = std::mem::take(cx.state::<Self>());
        let result = act(&mut failover, cx, cluster);
        *cx.state() = failover;
        Some(result)
    }

    pub(super) fn begin(&mut self, cx: &mut Context<'_>, cluster: &Cluster) -> Step {
        let mut roster = cluster.roster();
        roster.budget.earn(cx.now());
        self.launch_best(cx, cluster, &mut roster)
    }

    pub(super) fn hear(
        &mut self,
        cx: &mut Context<'_>,
        cluster: &Cluster,
        outcome: Outcome,
    ) -> Step {
        let Some(index) = self.flights.iter().position(|(id, _)| Some(*id) == cx.attempt()) else {
            return Step::Wait;
        };
        let ((_, lease), mut roster) = (self.flights.remove(index), cluster.roster());
        let remedy = self.tally.assess(cx, &outcome, true);
        if remedy.is_none() {
            for (position, (_, loser)) in self.flights.drain(..).enumerate() {
                let verdict =
                    if position < index { Verdict::Overtaken } else { Verdict::Abandoned };
                roster.give_back(cx.now(), &loser, verdict);
            }
        }
        roster.give_back(cx.now(), &lease, verdict_on(&outcome));
        let Some(remedy) = remedy else { return outcome.into() };
        if self.is_backing_off {
            return Step::Wait;
        }
        let decision = remedy.and_then(|remedy| {
            Ok((remedy.reason, self.grant(cx, cluster, &mut roster, &lease, &outcome, remedy)?))
        });
        announce(cx, decision.map(|(reason, _)| reason));
        match decision {
            Ok((_, Duration::ZERO)) => self.launch_best(cx, cluster, &mut roster),
            Ok((_, wait)) => {
                self.is_backing_off = true;
                cx.set_timer(cx.now() + wait);
                Step::Wait
            }
            Err(_) if self.flights.is_empty() => give_up(cx, outcome),
            Err(_) => Step::Wait,
        }
    }

    pub(super) fn handle_timer(&mut self, cx: &mut Context<'_>, cluster: &Cluster) -> Step {
        let mut roster = cluster.roster();
        if std::mem::take(&mut self.is_backing_off) {
            return self.launch_best(cx, cluster, &mut roster);
        }
        let Some(next) = self.next(cx, cluster, &roster) else { return Step::Wait };
        let (Some((_, latest)), now) = (self.flights.last(), cx.now()) else { return Step::Wait };
        let need = if now < self.overdue { Need::Hedge } else { Need::Retry };
        if is_worth_leaving(latest, next)
            && (is_spent_probe(latest, next) || roster.budget.spend(now, need))
        {
            self.tally.retries += 1;
            announce(cx, Ok(Reason::Hedge));
            self.launch(cx, cluster, &mut roster, next);
        } else {
            // By then the budget may have grown, or a member have rested.
            let again = now + (now - latest.started).max(Duration::from_millis(1));
            cx.set_timer(if now < self.overdue { again.min(self.overdue) } else { again });
        }
        Step::Wait
    }

    pub(super) fn abandon(&mut self, cx: &mut Context<'_>, cluster: &Cluster) {
        let (now, mut roster) = (cx.now(), cluster.roster());
        for (_, lease) in self.flights.drain(..) {
            // A deadline that left an attempt no fair time says nothing of its server.
            let timed_out = cx.deadline() <= now
                && !cx.request().options().is_held()
                && lease.started + roster.hedge_delay() <= now;
            let verdict = if timed_out { Verdict::Down } else { Verdict::Abandoned };
            roster.give_back(now, &lease, verdict);
        }
    }

    /// Counts and pays for the attempt that follows a failed one, and says how long it must wait.
    fn grant(
        &mut self,
        cx: &mut Context<'_>,
        cluster: &Cluster,
        roster: &mut Roster,
        failed: &Lease,
        outcome: &Outcome,
        remedy: Remedy,
    ) -> Result<Duration, Reason> {
        if !remedy.is_counted {
            self.tried.retain(|&member| member != failed.member);
            return Ok(Duration::ZERO);
        }
        let is_unseen = outcome.as_ref().is_err_and(never_reached_a_server);
        if self.attempts_left(cx, cluster, roster) == 0
            || !(is_unseen || cx.config().retry.resends())
        {
            return Err(Reason::AttemptsSpent);
        }
        // A 429 speaks for the whole service, a 503 for its own server.
        let is_throttled = remedy.retry_after.is_some()
            && outcome.as_ref().is_ok_and(|it| it.status() == StatusCode::TOO_MANY_REQUESTS);
        let next = self.next(cx, cluster, roster);
        let wait = match next {
            Some(_) if !is_throttled => Duration::ZERO,
            _ if self.flights.len() >= roster.bases().len() => return Err(Reason::AttemptsSpent),
            _ => setback::wait_before(cx, self.rounds + 1, remedy.retry_after)?,
        };
        let is_free = next.is_some_and(|next| is_unseen || is_spent_probe(failed, next));
        if !is_free && !roster.budget.spend(cx.now(), Need::Retry) {
            return Err(Reason::BudgetSpent);
        }
        self.tally.retries += 1;
        Ok(wait)
    }

    /// Sends the request to the best member that this round has not tried, or else opens a new round.
    fn launch_best(
        &mut self,
        cx: &mut Context<'_>,
        cluster: &Cluster,
        roster: &mut Roster,
    ) -> Step {
        let choice = self.choose(cx, cluster, roster).or_else(|| {
            self.rounds += 1;
            self.tried.retain(|&member| self.flights.iter().any(|(_, it)| it.member == member));
            self.choose(cx, cluster, roster)
        });
        match choice {
            Some(choice) => self.launch(cx, cluster, roster, choice),
            None if self.flights.is_empty() => {
                return Step::Fail(Error::new(ErrorKind::NoServers, "the server list is empty"));
            }
            None => {}
        }
        Step::Wait
    }

    fn launch(&mut self, cx: &mut Context<'_>, cluster: &Cluster, roster: &mut Roster, to: Choice) {
        let (now, mut request) = (cx.now(), self.tally.prepare(cx.request().clone()));
        let (lease, base) = roster.lease(now, to, is_timed(&request), request.options().is_held());
        request.set_url(base.append(request.url()));
        request.options_mut().member = Some(lease.member);
        self.tried.push(lease.member);

        let mut hedge_at = Time::NEVER;
        if let Some(next) = self.next(cx, cluster, roster) {
            let others = roster.bases().len().saturating_sub(self.tried.len()).max(1) as u32;
            let shares = (1 + others.min(self.attempts_left(cx, cluster, roster))).min(MAX_SHARES);
            // Work that outlives its call has no deadline but the one that its request states.
            let own_limit = request.options().timeouts.deadline.unwrap_or(Duration::MAX);
            let share = (cx.deadline() - now).min(own_limit) / shares;
            let delay = hedge_delay(cx, cluster, roster);
            if let Some(delay) = delay {
                // Each further hedge waits longer: the request itself may be a slow one.
                let delay = delay.saturating_mul(1 + self.flights.len() as u32);
                (hedge_at, self.overdue) = (now + delay.min(share), now + share);
            }
            if is_worth_leaving(&lease, next) {
                // A hedge takes over the deadline's other shares, so this attempt need not end for it.
                let patience = if delay.is_some() { Duration::MAX } else { share };
                let can_resend = cx.config().retry.resends()
                    && (is_spent_probe(&lease, next) || roster.budget.affords(Need::Retry));
                hurry(cx, &mut request, cluster.attempt_timeout, patience, can_resend);
            }
        }
        cx.set_timer(hedge_at);
        self.flights.push((cx.start(request), lease));
    }

    /// The member that another attempt in this round would go to, if the call may make one.
    fn next(&self, cx: &mut Context<'_>, cluster: &Cluster, roster: &Roster) -> Option<Choice> {
        self.choose(cx, cluster, roster).filter(|_| self.attempts_left(cx, cluster, roster) > 0)
    }

    fn choose(&self, cx: &mut Context<'_>, cluster: &Cluster, roster: &Roster) -> Option<Choice> {
        let is_covered = hedge_delay(cx, cluster, roster).is_some();
        roster.choose(&Wish { now: cx.now(), random: cx.random(), tried: &self.tried, is_covered })
    }

    fn attempts_left(&self, cx: &Context<'_>, cluster: &Cluster, roster: &Roster) -> u32 {
        let members = roster.bases().len() as u32;
        let limit = match cluster.rounds {
            Some(rounds) => rounds.saturating_mul(members),
            None => cx.config().retry.max_attempts.max(members.min(MAX_MEMBERS_TRIED)),
        };
        limit.saturating_sub(self.tally.retries + 1)
    }
}

/// `None` for a request that is not hedged. Cancelling does not unsend a write, so only reads are.
fn hedge_delay(cx: &Context<'_>, cluster: &Cluster, roster: &Roster) -> Option<Duration> {
    let request = cx.request();
    let may_race = matches!(*request.method(), Method::GET | Method::HEAD | Method::OPTIONS)
        && can_leave_once_sent(request)
        && is_timed(request)
        && cx.config().retry.resends();
    match cluster.hedging {
        Hedging::Learnt if may_race => Some(roster.hedge_delay()),
        Hedging::After(delay) if may_race => Some(delay),
        _ => None,
    }
}

/// Shortens the waits after which the request could still go to another member.
fn hurry(
    cx: &Context<'_>,
    request: &mut Request,
    attempt_timeout: Duration,
    share: Duration,
    can_resend: bool,
) {
    let (client, can_leave) = (&cx.config().timeouts, can_resend && can_leave_once_sent(request));
    let (options, patience) = (request.options_mut(), attempt_timeout.min(share));
    options.patience = Some(patience);
    let timeouts = &mut options.timeouts;
    timeouts.connect = Some(timeouts.connect_limit(client).min(patience));
    if can_leave {
        let usual = timeouts.first_byte_limit(client).min(attempt_timeout);
        timeouts.first_byte = Some(timeouts.first_byte.unwrap_or(usual).min(share));
    }
}

fn can_leave_once_sent(request: &Request) -> bool {
    request.is_idempotent() && request.body().is_replayable()
}

fn is_timed(request: &Request) -> bool {
    !request.options().is_held()
        && request.body().length().is_some_and(|length| length <= SMALL_BODY)
}

/// A healthy member that is slow to answer is still a better bet than one that was just ejected.
fn is_worth_leaving(lease: &Lease, next: Choice) -> bool {
    next.fitness != Fitness::Resting || lease.fitness != Fitness::Healthy
}

/// The cluster itself sent the call to a doubtful member, so the way to a good one costs it nothing.
/// The cool-downs bound how often that happens.
fn is_spent_probe(lease: &Lease, next: Choice) -> bool {
    lease.fitness == Fitness::Probe && next.fitness == Fitness::Healthy
}

/// Such an attempt was no load on any server, so the one that replaces it adds none.
fn never_reached_a_server(error: &Error) -> bool {
    error.progress() == Progress::NotSent && error.kind() != ErrorKind::Tls
}

fn verdict_on(outcome: &Outcome) -> Verdict {
    match outcome {
        Ok(response) if policy::is_outage(response.status()) => Verdict::Failed,
        Ok(response) if response.status() == StatusCode::TOO_MANY_REQUESTS => Verdict::Failed,
        Ok(response) if response.status().as_u16() >= 400 => Verdict::Declined,
        Ok(_) => Verdict::Answered,
        Err(error) if error.is_blameless() || !policy::blames_server(error) => Verdict::Excused,
        Err(error) if error.is_timeout() || error.progress() == Progress::NotSent => Verdict::Down,
        Err(_) => Verdict::Failed,
    }
}
