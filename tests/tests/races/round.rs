//! One round: a few calls, what other threads do to them, and the wait for all of it to end.

use std::fmt::Debug;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use futures::FutureExt;
use futures::executor::block_on;
use okwire::driver::Hub;
use okwire::{Builder, CallEvent, Canceller, Chain, Client, Counts, ErrorKind, Limits};
use okwire_blocking::Blocking;
use okwire_testkit::{Protocol, Server, Transport};

use crate::crew::{Crew, Executor, Style};
use crate::job::{self, End, Job, Pulse, Response};
use crate::strict::{Captivity, Task};

const ROUNDS: u64 = 40;
const TICK: Duration = Duration::from_millis(2);
/// A stall is counted in ticks, which a loaded machine stretches. On a quiet one it is 4 s, less
/// than the background thread's longest sleep.
const STALL: usize = 2000;
const WIDE: usize = 64;

/// What does the I/O that callers leave undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aid {
    BackgroundThread,
    None,
}

pub struct Round<'a> {
    pub random: Rng,
    name: String,
    crew: Crew,
    aid: Aid,
    transport: Transport,
    server: &'a Server,
    pulse: &'a Pulse,
    client: Option<Client>,
    hub: Weak<Hub>,
    callers: Vec<Caller>,
    threads: Vec<Receiver<()>>,
    repeated: Option<Box<dyn Fn()>>,
}

struct Caller {
    job: Job,
    style: Style,
    may_fail: Option<ErrorKind>,
    may_be_dropped: bool,
    end: Receiver<End>,
}

pub fn play(crew: Crew, aid: Aid, race: fn(&mut Round)) {
    let setting = |name| env::var(name).ok().map(|value: String| value.parse::<u64>().unwrap());
    let (seed, rounds) = (setting("OKWIRE_SEED").unwrap_or(0), setting("OKWIRE_ROUNDS"));
    let (mut random, pulse) = (Rng::with_seed(seed), Pulse::default());
    let client = crew.client();
    let _captivity = (aid == Aid::None).then(|| Captivity::begin(&client));
    for (protocol, tls, share) in [
        (Protocol::Http1, false, 3),
        (Protocol::Http2, false, 3),
        (Protocol::Http1, true, 1),
        (Protocol::Http2, true, 1),
    ] {
        let transport = Transport { protocol, tls };
        let server = Server::start(transport, {
            let pulse = pulse.clone();
            move |exchange| job::serve(exchange, &pulse)
        });
        let client = speaking(transport, &client);
        for index in 0..rounds.unwrap_or(ROUNDS) * share / 8 {
            let mut round = Round {
                random: random.fork(),
                name: format!("seed {seed}, {transport:?}, round {index}"),
                crew,
                aid,
                transport,
                server: &server,
                pulse: &pulse,
                client: None,
                hub: Weak::new(),
                callers: Vec::new(),
                threads: Vec::new(),
                repeated: None,
            };
            round.begin_with(client.clone());
            race(&mut round);
            round.finish();
        }
    }
}

/// From no time at all to a little more than the background thread's patience, short ones likelier.
pub fn pause(random: &mut Rng) {
    let longest = random.choice([1, 10, 30, 100, 100, 300, 300, 1000, 1000, 6000]).unwrap();
    let (start, pause) = (Instant::now(), Duration::from_nanos(random.u64(..longest * 1000)));
    if pause > Duration::from_micros(60) {
        thread::sleep(pause);
    }
    while start.elapsed() < pause {}
}

pub fn limit(client: &Client, max_requests: usize) {
    let limits = Limits { max_requests, max_requests_per_host: Some(WIDE), ..client.limits() };
    client.set_limits(limits).unwrap();
}

fn speaking(transport: Transport, client: &Client) -> Client {
    match transport {
        Transport { protocol: Protocol::Http2, tls: false } => {
            client.new_builder().http2_prior_knowledge().build().unwrap()
        }
        _ => client.clone(),
    }
}

/// Setting the round up.
impl Round<'_> {
    pub fn client(&self) -> Client {
        self.client.clone().unwrap()
    }

    pub fn use_a_new_client(&mut self) {
        self.begin_with(speaking(self.transport, &self.crew.client()));
    }

    /// Later calls are made with these settings.
    pub fn derive(&mut self, change: impl FnOnce(Builder) -> Builder) {
        self.client = Some(change(self.client().new_builder()).build().unwrap());
    }

    /// Often makes calls queue, so that one's end must start another.
    pub fn narrow_at_random(&mut self) {
        limit(&self.client(), self.random.choice([1, 2, WIDE, WIDE]).unwrap());
    }

    /// One to four.
    pub fn some<T>(&mut self, make: fn(&mut Rng) -> T) -> Vec<T> {
        (0..self.random.usize(1..=4)).map(|_| make(&mut self.random)).collect()
    }

    pub fn executor(&mut self) -> Executor {
        let is_possible = |style: &&Style| self.aid != Aid::None || **style != Style::Callback;
        let styles: Vec<_> = self.crew.styles().iter().filter(is_possible).collect();
        Executor { style: *self.random.choice(styles).unwrap(), hub: self.hub.clone() }
    }

    /// Listeners and interceptors each put a step between an outcome and its caller.
    fn begin_with(&mut self, client: Client) {
        limit(&client, WIDE);
        (self.hub, self.client) = (Arc::downgrade(client.hub()), Some(client));
        if self.random.u8(..4) == 0 {
            self.derive(|builder| builder.event_listener(|_: &CallEvent| thread::yield_now()));
        }
        if self.random.u8(..4) == 0 {
            let pass = |chain: Chain| async move { chain.proceed(chain.request().clone()).await };
            self.derive(|builder| builder.interceptor(pass));
        }
        pause(&mut self.random);
    }
}

/// Starting things.
impl Round<'_> {
    /// Starts a call in one of the crew's styles. It must end well, or fail in the way given.
    pub fn start(&mut self, job: Job, may_fail: Option<ErrorKind>) -> Canceller {
        let (executor, pulse) = (self.executor(), self.pulse.clone());
        let report = self.expect(job, executor.style, may_fail, false);
        if !matches!(executor.style, Style::Blocking | Style::Callback) {
            return self.spawn(job, &executor, report).0;
        }
        let call = job.call(&self.client().into_mode::<Blocking>(), self.server, &mut self.random);
        let canceller = call.canceller();
        let read = move |response: okwire::Result<_>| {
            _ = report.send(block_on(job.check(response.map(Response::Blocking), pulse)));
        };
        match executor.style {
            Style::Callback => call.enqueue(read).unwrap(),
            _ => drop(thread::spawn(move || read(call.execute()))),
        }
        canceller
    }

    /// Starts a call as a future, which must end well unless it is dropped.
    pub fn start_task(&mut self, job: Job) -> Task {
        let executor = self.executor();
        let report = self.expect(job, executor.style, None, true);
        self.spawn(job, &executor, report).1
    }

    /// Does this on a thread of its own, after a pause.
    pub fn meanwhile(&mut self, act: impl FnOnce() + Send + 'static) {
        let done = self.after_a_pause(act);
        self.threads.push(done);
    }

    /// The same, and waits for what it returns.
    pub fn fetch<T: Send + 'static>(&mut self, act: impl FnOnce() -> T + Send + 'static) -> T {
        let done = self.after_a_pause(act);
        self.receive(&"another thread", &done).expect("the thread panicked")
    }

    /// Runs this on one of the crew's executors, after a pause.
    pub fn await_meanwhile(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let (executor, (report, done)) = (self.executor(), mpsc::channel());
        self.meanwhile(move || _ = executor.spawn(work.map(move |()| _ = report.send(())).boxed()));
        self.threads.push(done);
    }

    /// Does this after a pause, and then at every tick of the round.
    pub fn repeatedly(&mut self, act: impl Fn() + 'static) {
        pause(&mut self.random);
        act();
        self.repeated = Some(Box::new(act));
    }

    pub fn let_go_of_the_client(&mut self) {
        let client = self.client.take();
        self.meanwhile(|| drop(client));
    }

    fn spawn(&mut self, job: Job, executor: &Executor, report: Sender<End>) -> (Canceller, Task) {
        let call = job.call(&self.client(), self.server, &mut self.random);
        let (canceller, response, pulse) = (call.canceller(), call.execute(), self.pulse.clone());
        let work = async move {
            _ = report.send(job.check(response.await.map(Response::Async), pulse).await);
        };
        (canceller, executor.spawn(work.boxed()))
    }

    fn expect(
        &mut self,
        job: Job,
        style: Style,
        may_fail: Option<ErrorKind>,
        may_be_dropped: bool,
    ) -> Sender<End> {
        let (report, end) = mpsc::channel();
        self.callers.push(Caller { job, style, may_fail, may_be_dropped, end });
        report
    }

    fn after_a_pause<T: Send + 'static>(
        &mut self,
        act: impl FnOnce() -> T + Send + 'static,
    ) -> Receiver<T> {
        let (mut random, (report, done)) = (self.random.fork(), mpsc::channel());
        thread::spawn(move || {
            pause(&mut random);
            _ = report.send(act());
        });
        done
    }
}

/// Waiting for things.
impl Round<'_> {
    pub fn wait_for_threads(&mut self) {
        for done in std::mem::take(&mut self.threads) {
            self.receive(&"another thread", &done).expect("the thread panicked");
        }
    }

    pub fn wait_for_all_but_the_first(&mut self) {
        self.callers.split_off(1).into_iter().for_each(|caller| self.judge(caller));
    }

    pub fn wait_for_connections_to_close(&self) {
        self.wait_until("the connections close", || self.server.open_connections() == 0);
    }

    pub fn wait_until(&self, what: &str, condition: impl Fn() -> bool) {
        self.watch(&what, || condition() || (thread::sleep(TICK), false).1);
    }

    fn finish(mut self) {
        if self.aid != Aid::None && self.client.is_some() && self.random.bool() {
            let client = self.client();
            self.await_meanwhile(async move { client.idle().await });
        }
        std::mem::take(&mut self.callers).into_iter().for_each(|caller| self.judge(caller));
        self.wait_for_threads();
        if let Some(client) = &self.client {
            self.wait_until("every permit is back", || client.counts() == Counts::default());
        }
    }

    fn judge(&self, Caller { job, style, may_fail, may_be_dropped, end }: Caller) {
        match self.receive(&(job, style), &end).unwrap_or(End::Dropped) {
            End::Done => {}
            End::Dropped if may_be_dropped => {}
            End::Failed(error) if Some(error.kind()) == may_fail => {}
            end => panic!("{}: {job:?} ({style:?}) ended with {end:?}", self.name),
        }
    }

    /// `None` if the sender is dropped.
    fn receive<T>(&self, what: &dyn Debug, receiver: &Receiver<T>) -> Option<T> {
        let mut received = None;
        self.watch(what, || {
            let outcome = receiver.recv_timeout(TICK).map(|value| received = Some(value));
            outcome != Err(RecvTimeoutError::Timeout)
        });
        received
    }

    fn watch(&self, what: &dyn Debug, mut ends_within_a_tick: impl FnMut() -> bool) {
        let (mut pulse, mut quiet) = (self.pulse.load(Relaxed), 0);
        while !ends_within_a_tick() {
            let latest = self.pulse.load(Relaxed);
            quiet = if std::mem::replace(&mut pulse, latest) == latest { quiet + 1 } else { 0 };
            let stats = || self.client.as_ref().map(|client| client.stats().to_string());
            if quiet == STALL {
                panic!(
                    "{}: stalled, waiting for {what:?}\n{}",
                    self.name,
                    stats().unwrap_or_default()
                );
            }
            self.repeated.iter().for_each(|act| act());
            if self.aid == Aid::None {
                // This fires the timers, as the captive would have. It reads no socket.
                stats();
            }
        }
    }
}
