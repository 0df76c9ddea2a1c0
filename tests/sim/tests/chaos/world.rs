//! One run: its random steps, and the clock that carries all of them forward.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use http::{HeaderName, Version};
use okwire_core::dispatcher::Limits;
use okwire_core::exchange::{BODY_BUFFER, Transport};
use okwire_core::pipeline::cache::CacheStatus;
use okwire_core::{AttemptId, CallId, Request, Time};
use okwire_sim::{EPOCH, Mode, Sim, ms, secs};

use crate::callers::Call;
use crate::clients::{Clients, Mark, server_list};
use crate::coverage::{note, note_if};
use crate::plan::{Dice, Plan};
use crate::servers::{self, Answer, HOSTS, PAGES};

const STEPS: usize = 44;
/// A call that has not ended by then never will.
const FOR_EVER: Duration = secs(24 * 3600);

type Chore = Box<dyn FnOnce(&mut World)>;

pub struct World {
    pub net: Sim,
    pub plan: Plan,
    pub rng: Rng,
    pub site: servers::Shared,
    pub clients: Clients,
    pub calls: Vec<Call>,
    pub first_page: usize,
    /// Each request holds a clone.
    pub witness: Arc<()>,
    /// The authenticators that wait for a nested call, and the interceptors that will proceed again.
    pub logins: Vec<(AttemptId, CallId)>,
    pub second_tries: BTreeMap<AttemptId, Request>,
    /// How far the monotonic clock has jumped in all, and how far the wall clock has been set back.
    pub slept: Duration,
    pub set_back: Duration,
    /// When the shutdown's grace ends.
    pub closes_at: Option<Duration>,
    date_at_start: Duration,
    chores: BTreeMap<(Time, u64), Chore>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (mut net, mut rng) = (Sim::seeded(seed), Rng::with_seed(!seed));
        let plan = Plan::new(&mut rng);
        net.set_job_delay(if plan.goes_wrong(&mut rng, 10) { secs(4) } else { plan.pace });
        Self {
            site: servers::set_up(&mut net, plan, &mut rng),
            clients: Clients::new(&plan, &mut rng),
            first_page: rng.usize(..PAGES.len()),
            net,
            plan,
            rng,
            calls: Vec::new(),
            witness: Arc::default(),
            logins: Vec::new(),
            second_tries: BTreeMap::new(),
            slept: Duration::ZERO,
            set_back: Duration::ZERO,
            closes_at: None,
            date_at_start: EPOCH,
            chores: BTreeMap::new(),
        }
    }

    pub fn play(&mut self) {
        for _ in 0..STEPS {
            self.step();
            // Otherwise the next step comes in the same turn of the host.
            if !self.rng.one_in(4) {
                self.run_for(Duration::ZERO);
            }
        }
        if self.rng.one_in(8) {
            note("shutdown");
            let grace = self.plan.delay(&mut self.rng);
            self.closes_at = Some(self.net.elapsed() + grace);
            self.net.engine.shutdown(self.net.now(), grace);
            self.start_random_call();
        }
        self.run_for(FOR_EVER);
    }

    fn step(&mut self) {
        let (rng, now, is_calm) = (&mut self.rng, self.net.now(), self.plan.is_calm);
        // A recent call is the likeliest to be in the middle of something.
        let victim = self.calls.len().checked_sub(rng.usize(1..5));
        match (rng.u8(..100), victim) {
            (0..7, Some(victim)) => self.give_up(victim),
            (7..10, _) => self.change_limits(),
            (10..12, _) => {
                note("server list changed");
                self.clients.cluster.set_list(server_list(&self.plan, rng));
            }
            (12..14, _) => self.site.borrow_mut().token += 1,
            (14, _) => self.net.engine.evict_idle_connections(),
            (15, _) => self.net.engine.transport_mut().handle_network_change(now),
            (16, _) => self.set_date(),
            (17, _) if !is_calm => {
                note("monotonic clock jumped");
                let longest = rng.pick(&[ms(500), secs(40), secs(600)]);
                let sleep = rng.up_to(longest);
                self.slept += sleep;
                self.net.jump(sleep);
            }
            (18..21, _) if !is_calm => {
                let (host, mode) =
                    (rng.pick(&HOSTS), rng.pick(&[Mode::Dead, Mode::Frozen, Mode::Silent]));
                let outage = rng.up_to(secs(20));
                self.net.host(host).set_mode(mode);
                self.later(outage, move |world| _ = world.net.host(host).set_mode(Mode::Up));
            }
            (21..25, _) => {
                let longest = rng.pick(&[secs(1), secs(12)]);
                let pause = rng.up_to(longest);
                self.run_for(pause);
            }
            (25..52, _) => {
                let pause = self.plan.delay(rng) * 2;
                self.run_for(pause);
            }
            _ => self.start_in_batch(),
        }
    }

    fn start_in_batch(&mut self) {
        let now = self.net.now();
        let is_batch = self.rng.bool() && self.net.engine.transport_mut().open_batch(now);
        note_if(is_batch, "batch");
        self.start_random_call();
        if is_batch {
            let delay = self.rng.up_to(ms(6));
            self.later(delay, |world| world.net.engine.transport_mut().close_batch());
        }
    }

    fn give_up(&mut self, victim: usize) {
        let (call, now) = (&mut self.calls[victim], self.net.now());
        call.is_given_up = true;
        match self.rng.u8(..3) {
            0 => return self.net.record_mut(call.id).drop_body(),
            1 => self.net.cancel(call.id),
            _ => self.net.engine.abandon(now, call.id),
        }
        self.net.settle();
        assert!(self.net.record(call.id).answered_at.is_some(), "a cancel did not end its call");
    }

    fn change_limits(&mut self) {
        let rng = &mut self.rng;
        let limits = Limits {
            max_requests: rng.pick(&[1, 2, 4, 64]),
            max_requests_per_host: rng.pick(&[None, None, Some(1), Some(2)]),
            max_queued: rng.pick(&[2, 1000, 1000, 1000]),
        };
        self.clients.probe.mark(Mark::Limits(limits));
        self.net.engine.set_limits(limits).unwrap();
    }

    fn set_date(&mut self) {
        let longest = self.rng.pick(&[secs(3), secs(100_000)]);
        let change = self.rng.up_to(longest);
        if self.rng.bool() {
            note("wall clock set forward");
            self.date_at_start += change;
        } else {
            note("wall clock set back");
            self.date_at_start -= change;
            self.set_back += change;
        }
        self.net.engine.handle_wall_time(self.net.now(), self.date_at_start + self.net.elapsed());
    }

    /// Has a caller take its body in sips, and then the rest at once.
    pub fn read_slowly(&mut self, number: usize) {
        let (call, mut after) = (self.calls[number].id, Duration::ZERO);
        self.net.hold_body(call, true);
        for _ in 0..self.rng.u8(..6) {
            after += self.plan.delay(&mut self.rng) * 4;
            self.later(after, move |world| world.net.sip(call));
        }
        after += self.rng.up_to(secs(3));
        self.later(after, move |world| {
            let before = world.net.record(call).body.len();
            world.net.hold_body(call, false);
            let record = world.net.record(call);
            let buffered = record.body.len() - before;
            note_if(buffered >= BODY_BUFFER, "slow reader filled its buffer");
            // The cache and HTTP/2's windows have wider bounds of their own.
            let is_plain = record.response.as_ref().is_some_and(|response| {
                response.version() == Version::HTTP_11
                    && response.extensions().get::<CacheStatus>().is_none()
            });
            assert!(!is_plain || buffered < 2 * BODY_BUFFER, "{buffered} bytes were buffered");
        });
    }

    pub fn later(&mut self, delay: Duration, chore: impl FnOnce(&mut Self) + 'static) {
        self.chores.insert((self.net.now() + delay, self.rng.u64(..)), Box::new(chore));
    }

    fn run_for(&mut self, duration: Duration) {
        let end = self.net.now() + duration;
        loop {
            let next = self.chores.first_key_value().map_or(end, |(&(at, _), _)| at.min(end));
            let needs_host = |net: &Sim| {
                !net.tasks.is_empty()
                    || self.logins.iter().any(|&(_, call)| net.record(call).result.is_some())
            };
            self.net.run_to(next, needs_host);
            let now = self.net.now();
            if needs_host(&self.net) {
                self.finish_logins();
                self.net.tasks.pop_front().into_iter().for_each(|task| self.take_task(task));
            } else if let Some(due) = self.chores.first_entry().filter(|next| next.key().0 <= now) {
                due.remove()(self);
            } else {
                return;
            }
        }
    }

    /// The site's record of the response that a call has got.
    pub fn answer_to(&self, call: &Call) -> Option<Answer> {
        let response = self.net.record(call.id).response.as_ref()?;
        let number = response.header(&HeaderName::from_static("x-answer"))?;
        let number: usize = str::from_utf8(number).unwrap().parse().unwrap();
        Some(self.site.borrow().answers[number].clone())
    }

    /// All that callers and servers saw of the run.
    pub fn trace(&self) -> Vec<String> {
        let mut lines = vec![format!("{:?}", self.plan)];
        for (number, call) in self.calls.iter().enumerate() {
            let (record, started) = (self.net.record(call.id), call.started);
            let (answered, finished) = (record.answered_at, record.finished_at);
            lines.push(format!("call {number} at {started:?} {:?}", call.request));
            lines.push(format!("  {answered:?} {:?}", record.response));
            lines.push(format!("  {finished:?} {} bytes {:?}", record.body.len(), record.result));
            lines.extend(record.events.iter().map(|event| {
                let (at, attempt) = (event.at - Time::ZERO, event.attempt.map(AttemptId::serial));
                format!("    {at:?} {attempt:?} {}", event.kind.name())
            }));
        }
        let request = |seen: &okwire_sim::Seen| {
            let okwire_sim::Seen { at, host, connection, method, target, headers, .. } = seen;
            format!("{at:?} {host} connection {connection}: {method} {target} {headers:?}")
        };
        lines.extend(self.net.seen().iter().map(request));
        lines
    }
}
