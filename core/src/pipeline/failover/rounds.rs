//! One request's way through a cluster: moving on after a setback, and hedging while it waits.
//!
//! A round tries each member at most once, with no wait between them; a back-off parts the rounds.
//! A read may have several attempts in flight, and the first final head wins.

use std::time::Duration;

use http::StatusCode;
use smallvec::SmallVec;

use super::rules::{
    hedge_delay, hurry, is_spent_probe, is_timed, is_worth_leaving, never_reached_a_server,
    verdict_on,
};
use crate::cluster::{Choice, Cluster, Lease, Need, Roster, Verdict, Wish};
use crate::pipeline::retry::tally::{self, Remedy, Tally};
use crate::pipeline::retry::{Outcome, announce, give_up};
use crate::pipeline::{Context, Reason, Step};
use crate::{AttemptId, Error, ErrorKind, Time};

/// A request that breaks servers must not be shown to all of a long list.
const MAX_MEMBERS_TRIED: u32 = 10;
/// A deadline is shared among at most this many attempts, so that each has a useful part.
const MAX_SHARES: u32 = 3;

#[derive(Default)]
pub(super) struct Rounds {
    /// The attempts under way, oldest first.
    flights: SmallVec<[(AttemptId, Lease); 2]>,
    /// The members that have had an attempt in this round.
    tried: SmallVec<[u32; 4]>,
    /// How many rounds are over.
    finished: u32,
    tally: Tally,
    /// The timer is set for a retry that has been granted. Otherwise it is set for a hedge.
    is_backing_off: bool,
    /// When the latest attempt has had its share of the deadline. A hedge is then no luxury.
    overdue: Time,
}

impl Rounds {
    pub(super) fn begin(&mut self, cx: &mut Context<'_>, cluster: &Cluster) -> Step {
        let mut roster = cluster.roster();
        roster.budget.earn(cx.now());
        self.launch_best(cx, cluster, &mut roster)
    }

    pub(super) fn handle_outcome(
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
            self.tried.retain(|&mut member| member != failed.member);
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
            _ => tally::wait_before(cx, self.finished + 1, remedy.retry_after)?,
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
            self.finished += 1;
            self.tried.retain(|&mut member| self.flights.iter().any(|(_, it)| it.member == member));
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
        let lease = roster.lease(now, to, is_timed(&request), request.options().is_held());
        request.set_url(roster.locate(to, request.url()));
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
