//! Runs the core against a simulated network. The clock jumps to the next thing that happens, and
//! every choice comes from the seed, so a run takes no real time and replays exactly.
//!
//! [`Sim`] plays the host and the callers; `network` carries bytes, with faults; a [`Peer`] answers.

mod calls;
mod http1;
pub mod http2;
mod jobs;
mod network;
mod peer;
pub mod store;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub use calls::{Record, Stream};
pub use http1::{Reply, Seen};
use network::Network;
pub use network::{Faults, Host};
use okwire_core::engine::Suspension;
use okwire_core::listener::CallEvent;
use okwire_core::wire::Wire;
use okwire_core::{AttemptId, CallId, Config, Engine, Settings, Time};
pub use peer::{Act, Mode, Peer, Session};

/// More steps than this at one moment is a livelock.
const MAX_STEPS_AT_ONCE: usize = 5_000_000;
/// The date at which every run starts: 2023-11-14T22:13:20Z.
pub const EPOCH: Duration = Duration::from_secs(1_700_000_000);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct Sim {
    pub engine: Engine<Wire>,
    /// What the next call runs under.
    pub config: Config,
    /// The tasks of suspended stages, for the test to do.
    pub tasks: VecDeque<Suspension>,
    pub withdrawn: Vec<AttemptId>,
    /// When the engine said that it was idle.
    pub idle_at: Vec<Duration>,
    seed: u64,
    now: Time,
    network: Network,
    jobs: jobs::Jobs,
    calls: BTreeMap<CallId, Record>,
    uploads: Vec<calls::Upload>,
}

impl Sim {
    pub fn seeded(seed: u64) -> Self {
        let mut engine = Engine::new(Wire::new(seed), seed);
        engine.handle_wall_time(Time::ZERO, EPOCH);
        let (config, tasks, withdrawn, idle_at, now, calls, uploads) = Default::default();
        Self {
            engine,
            config,
            tasks,
            withdrawn,
            idle_at,
            seed,
            now,
            network: Network::new(seed),
            jobs: jobs::Jobs::new(seed),
            calls,
            uploads,
        }
    }

    /// Changes the settings of later calls.
    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) -> &mut Self {
        let mut settings = (*self.config).clone();
        change(&mut settings);
        self.config = Config::new(settings);
        self
    }

    /// Records the events of later calls.
    pub fn observe(&mut self) -> &mut Self {
        self.configure(|settings| settings.listeners.push(Arc::new(|_: &CallEvent| {})))
    }

    /// A name in the simulated DNS.
    pub fn host(&mut self, name: &str) -> Host<'_> {
        self.network.host(name)
    }

    /// How long a stage's blocking job may take to start, and as long again to be heard of.
    pub fn set_job_delay(&mut self, longest: Duration) {
        self.jobs.max_delay = longest;
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.network.faults = faults;
    }

    /// Every request that a server has read whole, in order.
    pub fn seen(&self) -> &[Seen] {
        &self.network.seen
    }

    /// How many connections have been dialled, and how many lookups made.
    pub fn dials(&self) -> usize {
        self.network.dials
    }

    pub fn lookups(&self) -> usize {
        self.network.lookups
    }

    pub fn open_sockets(&self) -> usize {
        self.network.open_sockets()
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn elapsed(&self) -> Duration {
        self.now - Time::ZERO
    }

    /// Runs until every call has ended and its body is read, or until nothing more can happen.
    pub fn run_until_idle(&mut self) {
        self.run(Time::NEVER, |sim| sim.engine.is_idle());
    }

    pub fn run_for(&mut self, duration: Duration) {
        self.run_to(self.now + duration, |_| false);
    }

    /// Runs until `end`, unless it is `done` before.
    pub fn run_to(&mut self, end: Time, done: impl Fn(&Self) -> bool) {
        self.run(end, &done);
        if !done(self) {
            self.now = self.now.max(end);
        }
    }

    /// Moves the clock on with nothing done meanwhile, as when the machine sleeps.
    pub fn jump(&mut self, duration: Duration) {
        self.now = self.now + duration;
    }

    /// Runs until `done`, or until nothing more can happen.
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        self.run(Time::NEVER, done);
    }

    /// Drops all bodies, lets every timer fire, and checks that nothing at all is left.
    pub fn assert_no_leaks(&mut self) {
        self.calls.values_mut().for_each(Record::drop_body);
        self.run(Time::NEVER, |_| false);
        assert!(self.engine.is_empty(), "a call or a body is left");
        assert!(self.uploads.is_empty(), "an upload is left");
        assert_eq!(self.engine.counts(), Default::default(), "a permit is left");
        assert_eq!(self.engine.transport().connection_counts(), (0, 0), "a connection is left");
        assert_eq!(self.open_sockets(), 0, "a socket is left");
        assert_eq!(self.engine.poll_timeout(), None, "a timer is left");
    }

    fn run(&mut self, end: Time, done: impl Fn(&Self) -> bool) {
        let mut steps = 0;
        loop {
            self.settle();
            let timer = self.engine.poll_timeout().unwrap_or(Time::NEVER);
            let next = timer
                .min(self.network.next_at())
                .min(self.next_upload_at())
                .min(self.jobs.next_at());
            if done(self) || next == Time::NEVER || next > end {
                return;
            }
            steps = if next > self.now { 0 } else { steps + 1 };
            assert!(steps < MAX_STEPS_AT_ONCE, "livelock");
            self.now = self.now.max(next);
            if !self.network.step(self.now, self.engine.transport_mut()) && timer <= self.now {
                self.engine.handle_timeout(self.now);
            }
        }
    }

    /// Does all that takes no time.
    pub fn settle(&mut self) {
        loop {
            self.feed_uploads();
            self.jobs.advance(self.now, &mut self.engine);
            if let Some(event) = self.engine.poll_event(self.now) {
                self.handle_event(event);
            } else if let Some(action) = self.engine.transport_mut().poll_action() {
                self.network.perform(self.now, action, self.engine.transport_mut());
            } else {
                return;
            }
        }
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the simulation had seed {} and was at {:?}", self.seed, self.elapsed());
        }
    }
}
