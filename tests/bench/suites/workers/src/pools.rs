//! The pools, and what is asked of each.

use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::mpsc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bench_measure::forever;
use okwire_blocking::workers::{Sizing, WorkerPool};

use crate::{Sample, cost_of};

pub const NAMES: [&str; 4] = ["okwire-fixed", "okwire-cached", "threadpool", "blocking"];

const COST: [&str; 2] = ["µs a task", "CPU µs a task"];
const LATENCY: [&str; 2] = ["median µs", "p99 µs"];

type Workload = (&'static str, [&'static str; 2], fn(&Pool) -> Sample);

pub const WORKLOADS: [Workload; 6] = [
    ("throughput-empty", COST, |pool| throughput(pool, 1, 1_000_000, 0)),
    ("throughput-empty-4-submitters", COST, |pool| throughput(pool, 4, 1_000_000, 0)),
    ("throughput-work", COST, |pool| throughput(pool, 1, 100_000, 2000)),
    ("throughput-bursts", COST, bursts),
    ("latency-busy", LATENCY, |pool| latency(pool, 20_000, Duration::ZERO)),
    ("latency-idle", LATENCY, |pool| latency(pool, 2000, Duration::from_micros(200))),
];

/// The pools of a fixed size have a thread for each core; the others may grow to `blocking`'s 500.
const THREADS: usize = 2;

pub enum Pool {
    Okwire(WorkerPool),
    Threadpool(threadpool::ThreadPool),
    Blocking,
}

/// Lets one thread wait for many tasks.
pub struct Countdown(AtomicUsize, Thread);

pub fn measure(workload: &str, contender: &str) -> Result<Sample> {
    // The other two queue without limit.
    let okwire = |sizing| WorkerPool::new(Sizing { queue: usize::MAX, ..sizing }).map(Pool::Okwire);
    let pool = match contender {
        "okwire-fixed" => okwire(Sizing::fixed(THREADS))?,
        "okwire-cached" => okwire(Sizing::cached(500))?,
        "threadpool" => Pool::Threadpool(threadpool::ThreadPool::new(THREADS)),
        "blocking" => Pool::Blocking,
        _ => bail!("no pool is called {contender}"),
    };
    let (.., run) = WORKLOADS.iter().find(|it| it.0 == workload).context("no such workload")?;
    throughput(&pool, 1, 1000, 0);
    Ok(run(&pool))
}

impl Pool {
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Okwire(pool) => pool.execute(task).expect("its queue has no limit"),
            Self::Threadpool(pool) => pool.execute(task),
            Self::Blocking => blocking::unblock(task).detach(),
        }
    }
}

fn throughput(pool: &Pool, submitters: usize, tasks: usize, steps: u64) -> Sample {
    let left = Countdown::start(tasks);
    let task = move || {
        black_box((0..steps).fold(1u64, |sum, step| black_box(sum.wrapping_mul(31) ^ step)));
        left.tick();
    };
    let submit = || (0..tasks / submitters).for_each(|_| pool.execute(task));
    cost_of(tasks, || {
        thread::scope(|scope| {
            (1..submitters).for_each(|_| _ = scope.spawn(submit));
            submit();
        });
        left.wait();
    })
}

/// As a client's callbacks come: some at once, then none.
fn bursts(pool: &Pool) -> Sample {
    cost_of(5000 * 32, || {
        for left in (0..5000).map(|_| Countdown::start(32)) {
            (0..32).for_each(|_| pool.execute(move || left.tick()));
            left.wait();
        }
    })
}

/// From submitting to the task's first instruction, one task at a time.
fn latency(pool: &Pool, tasks: usize, pause: Duration) -> Sample {
    let (sender, receiver) = mpsc::channel();
    let time_one = |_| {
        thread::sleep(pause);
        let (sender, submitted) = (sender.clone(), Instant::now());
        pool.execute(move || sender.send(submitted.elapsed()).expect("the submitter waits"));
        receiver.recv().expect("the task runs")
    };
    let mut latencies: Vec<_> = (0..tasks).map(time_one).collect();
    latencies.sort();
    [tasks / 2, tasks * 99 / 100].map(|rank| latencies[rank].as_secs_f64() * 1e6)
}

impl Countdown {
    pub fn start(count: usize) -> &'static Self {
        forever(Self(AtomicUsize::new(count), thread::current()))
    }

    pub fn tick(&self) {
        if self.0.fetch_sub(1, AcqRel) == 1 {
            self.1.unpark();
        }
    }

    pub fn wait(&self) {
        while self.0.load(Acquire) > 0 {
            thread::park();
        }
    }
}
