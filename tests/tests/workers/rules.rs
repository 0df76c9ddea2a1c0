//! The scheduler with make-believe threads, under seeded random use.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use okwire_core::Time;
use okwire_core::workers::*;

use crate::random_sizing;

type Id = usize;

/// A scheduler's host. A thread moves only when it is told to.
struct Host {
    scheduler: Scheduler<Id, Id>,
    now: Time,
    workers: BTreeMap<Id, Worker>,
    started: usize,
    /// Threads that are about to ask what to do.
    awake: VecDeque<Id>,
    parked: Vec<(Id, Time)>,
    /// Each running task's thread.
    running: BTreeMap<Id, Id>,
    begun: Vec<Id>,
}

impl Host {
    fn new(sizing: Sizing) -> Self {
        let (now, workers, started, awake, parked, running, begun) = Default::default();
        let scheduler = Scheduler::new(sizing).unwrap();
        Self { scheduler, now, workers, started, awake, parked, running, begun }
    }

    fn summon(&mut self, can_start: bool) -> Result<(), Option<Id>> {
        while let Some(summons) = self.scheduler.poll_summons() {
            match summons {
                Summons::Wake(thread) => self.wake(|(parked, _)| parked == thread),
                Summons::Start if !can_start => return self.scheduler.handle_start_failed(),
                Summons::Start => {
                    self.started += 1;
                    self.workers.insert(self.started, Worker::default());
                    self.awake.push_back(self.started);
                }
            }
        }
        Ok(())
    }

    fn wake(&mut self, chosen: impl Fn((Id, Time)) -> bool) {
        self.awake.extend(self.parked.extract_if(.., |it| chosen(*it)).map(|(thread, _)| thread));
    }

    fn step(&mut self, place: usize) {
        let Some(thread) = self.awake.remove(place) else { return };
        match self.scheduler.next(self.now, self.workers.get_mut(&thread).unwrap(), || thread) {
            Next::Run(task) => {
                self.running.insert(task, thread);
                self.begun.push(task);
            }
            Next::Park(until) => self.parked.push((thread, until)),
            Next::Retire => _ = self.workers.remove(&thread),
        }
        self.summon(true).unwrap();
    }

    fn settle(&mut self) {
        self.summon(true).unwrap();
        for _ in 0..1000 {
            if self.awake.is_empty() {
                return;
            }
            self.step(0);
        }
        panic!("the threads never came to rest");
    }

    fn finish(&mut self, task: Id) {
        self.awake.push_back(self.running.remove(&task).unwrap());
    }

    fn pass(&mut self, millis: u64) {
        let now = self.now + Duration::from_millis(millis);
        self.now = now;
        self.wake(|(_, until)| until <= now);
    }

    fn any_running(&self, rng: &mut Rng) -> Option<Id> {
        rng.choice(self.running.keys().copied())
    }
}

/// The rules as the textbooks give them, with threads that act at once.
struct Model {
    sizing: Sizing,
    now: Time,
    running: BTreeSet<Id>,
    waiting: VecDeque<(Id, Time)>,
    /// Since when each idle thread has been so.
    idle: VecDeque<Time>,
    is_shut_down: bool,
    stats: PoolStats,
}

impl Model {
    fn threads(&self) -> usize {
        self.running.len() + self.idle.len()
    }

    fn starts_thread(&self, queue_overflows: bool) -> bool {
        let Sizing { core, max, growth, .. } = self.sizing;
        let threads = self.threads();
        threads == 0
            || threads < core
            || (threads < max && (growth == Growth::ThreadsFirst || queue_overflows))
    }

    fn submit(&mut self, task: Id) -> Admission<Id> {
        let is_queue_full = self.waiting.len() >= self.sizing.queue;
        let has_room = !is_queue_full || !self.idle.is_empty() || self.starts_thread(true);
        let admission = match self.sizing.when_full {
            _ if self.is_shut_down => Admission::Refused(task, Refusal::ShutDown),
            _ if has_room => Admission::Accepted,
            WhenFull::Refuse => Admission::Refused(task, Refusal::Full),
            WhenFull::CallerRuns => Admission::RunHere(task),
            WhenFull::DropNewest => Admission::Drop(task),
            WhenFull::DropOldest => Admission::Drop(self.waiting.pop_front().unwrap().0),
        };
        match admission {
            Admission::Accepted => {}
            Admission::Drop(older) if older != task => self.stats.dropped += 1,
            _ => {
                self.stats.rejected += 1;
                return admission;
            }
        }
        self.waiting.push_back((task, self.now));
        admission
    }

    fn finish(&mut self, task: Id) {
        self.running.remove(&task);
        self.idle.push_back(self.now);
        self.stats.completed += 1;
    }

    fn settle(&mut self) {
        let Sizing { core, max, keep_alive, core_times_out, queue, .. } = self.sizing;
        while self.threads() > max && self.idle.pop_front().is_some() {}
        while !self.waiting.is_empty()
            && (self.idle.pop_back().is_some() || self.starts_thread(self.waiting.len() > queue))
        {
            let (task, since) = self.waiting.pop_front().unwrap();
            self.running.insert(task);
            self.stats.waited += self.now - since;
        }
        self.stats.largest = self.stats.largest.max(self.threads());
        while self.idle.front().is_some_and(|&since| {
            let may_time_out = core_times_out || self.threads() > core;
            self.is_shut_down || (may_time_out && since + keep_alive <= self.now)
        }) {
            self.idle.pop_front();
        }
        (self.stats.threads, self.stats.active, self.stats.queued) =
            (self.threads(), self.running.len(), self.waiting.len());
    }
}

#[test]
fn the_scheduler_agrees_with_the_model() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let sizing = random_sizing(rng);
        let (now, running, waiting, idle, is_shut_down, stats) = Default::default();
        let mut model = Model { sizing, now, running, waiting, idle, is_shut_down, stats };
        let mut host = Host::new(sizing);
        for task in 0..200 {
            match rng.u32(0..400) {
                0..190 => {
                    let admission = host.scheduler.submit(host.now, task);
                    assert_eq!(admission, model.submit(task), "seed {seed}, step {task}");
                }
                190..340 => {
                    if let Some(task) = host.any_running(rng) {
                        host.finish(task);
                        model.finish(task);
                    }
                }
                340..380 => {
                    host.pass(rng.u64(0..3));
                    model.now = host.now;
                }
                380..398 => {
                    model.sizing = random_sizing(rng);
                    host.scheduler.resize(model.sizing).unwrap();
                }
                398 => {
                    host.scheduler.shutdown();
                    model.is_shut_down = true;
                }
                _ => {
                    let left: Vec<_> = model.waiting.drain(..).map(|(task, _)| task).collect();
                    assert_eq!(host.scheduler.shutdown_now(), left, "seed {seed}");
                    model.stats.dropped += left.len() as u64;
                    model.is_shut_down = true;
                }
            }
            host.settle();
            model.settle();
            assert_eq!(host.scheduler.stats(), model.stats, "seed {seed}, step {task}");
            assert!(host.running.keys().eq(&model.running), "seed {seed}, step {task}");
            let is_over = model.is_shut_down && model.threads() == 0;
            assert_eq!(host.scheduler.is_terminated(), is_over, "seed {seed}, step {task}");
        }
    }
}

/// Here threads dawdle, wake for no reason and fail to start, and places are reserved.
#[test]
fn in_any_order_of_events_each_task_begins_once_or_is_handed_back() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut host = Host::new(random_sizing(rng));
        let (mut offered, mut handed_back, mut kept, mut places) = (vec![], vec![], vec![], 0);
        for task in 0..300 {
            let can_start = rng.u32(0..10) > 0;
            match rng.u32(0..600) {
                0..140 => {
                    offered.push(task);
                    match host.scheduler.submit(host.now, task) {
                        Admission::Accepted => {}
                        Admission::Drop(lost) if kept.contains(&lost) => panic!("seed {seed}"),
                        Admission::Refused(it, _)
                        | Admission::RunHere(it)
                        | Admission::Drop(it) => handed_back.push(it),
                    }
                    if let Err(taken_back) = host.summon(can_start) {
                        assert_eq!(taken_back, Some(task), "seed {seed}");
                        handed_back.push(task);
                    }
                }
                140..170 => {
                    let is_reserved = host.scheduler.reserve().is_ok();
                    places += usize::from(host.summon(can_start).is_ok() && is_reserved);
                }
                170..205 if places > 0 => {
                    places -= 1;
                    if rng.bool() {
                        host.scheduler.fill(host.now, task);
                        offered.push(task);
                        kept.push(task);
                    } else {
                        host.scheduler.release();
                    }
                    host.summon(can_start).unwrap();
                }
                205..400 => host.step(rng.usize(0..2)),
                400..520 => host.any_running(rng).into_iter().for_each(|task| host.finish(task)),
                520..545 => host.pass(rng.u64(0..3)),
                545..555 => host.wake(|(thread, _)| thread % 2 == task % 2),
                555..580 => {
                    // No task may wait while a thread that the sizes call for is idle or unborn.
                    host.settle();
                    let (stats, sizing) = (host.scheduler.stats(), host.scheduler.sizing());
                    let is_eager = sizing.growth == Growth::ThreadsFirst;
                    let grows = is_eager || stats.queued > sizing.queue;
                    let due = if grows { sizing.max } else { sizing.core.max(1) };
                    assert!(stats.queued == 0 || stats.active >= due, "seed {seed}: {stats:?}");
                    assert!(stats.threads <= sizing.max.max(stats.active), "seed {seed}");
                }
                580..599 => {
                    host.scheduler.resize(random_sizing(rng)).unwrap();
                    host.summon(can_start).unwrap();
                }
                599 => {
                    handed_back.extend(host.scheduler.shutdown_now());
                    host.summon(can_start).unwrap();
                }
                _ => {}
            }
            let stats = host.scheduler.stats();
            assert_eq!(
                (stats.threads, stats.reserved),
                (host.workers.len(), places),
                "seed {seed}"
            );
            assert_eq!(stats.completed as usize + stats.active, host.begun.len(), "seed {seed}");
            assert_eq!(stats.queued + host.begun.len() + handed_back.len(), offered.len());
        }

        host.scheduler.shutdown();
        (0..places).for_each(|_| host.scheduler.release());
        host.settle();
        while let Some(task) = host.any_running(rng) {
            host.finish(task);
            host.settle();
        }
        assert!(host.scheduler.is_terminated(), "seed {seed}");
        assert!(host.begun.is_sorted(), "seed {seed}: tasks began out of order");
        handed_back.extend(host.begun);
        handed_back.sort();
        assert_eq!(handed_back, offered, "seed {seed}");
    }
}

#[test]
fn a_burst_of_short_tasks_summons_one_thread() {
    let mut host = Host::new(Sizing::cached(64));
    for task in 0..64 {
        assert_eq!(host.scheduler.submit(host.now, task), Admission::Accepted);
        host.summon(true).unwrap();
    }
    assert_eq!(host.started, 1);
    host.settle();
    assert_eq!(host.running.len(), 64, "tasks that do not end get a thread each");
}

#[test]
fn presets_have_the_textbook_sizes() {
    let ms = Duration::from_millis;
    let sizes = |sizing: Sizing| (sizing.core, sizing.max);
    assert_eq!(sizes(Sizing::cpu_bound(8)), (9, 9));
    assert_eq!(sizes(Sizing::io_bound(8)), (16, 16));
    assert_eq!(sizes(Sizing::for_workload(8, ms(90), ms(10)).unwrap()), (80, 80));
    assert_eq!(sizes(Sizing::for_workload(2, ms(1), ms(3)).unwrap()), (3, 3));
    assert_eq!(sizes(Sizing::single()), (1, 1));
    let cached = Sizing::cached(100);
    assert_eq!((sizes(cached), cached.queue, cached.keep_alive), ((0, 100), 0, ms(60_000)));
}

#[test]
fn impossible_settings_are_named() {
    let four = Sizing::fixed(4);
    for (sizing, names) in [
        (Sizing::fixed(0), ["max", "0"]),
        (Sizing { max: 3, ..four }, ["core (4)", "max (3)"]),
        (
            Sizing { core_times_out: true, keep_alive: Duration::ZERO, ..four },
            ["core_times_out", "keep_alive"],
        ),
        (Sizing { queue: 0, when_full: WhenFull::DropOldest, ..four }, ["DropOldest", "queue"]),
        (Sizing { queue: usize::MAX, max: 8, ..four }, ["max (8)", "queue"]),
    ] {
        let error = Host::new(four).scheduler.resize(sizing).unwrap_err().to_string();
        assert!(names.iter().all(|name| error.contains(name)), "{error}");
        assert!(Scheduler::<(), ()>::new(sizing).is_err());
    }
    let error = Sizing::for_workload(2, Duration::from_secs(1), Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("compute is 0"));
}
