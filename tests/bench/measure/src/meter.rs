//! Checks replies and measures the process that receives them.
//!
//! A run has three phases: a warm-up that opens the connections, the timed calls, and a few more
//! calls whose allocations are counted. A phase ends on a multiple of the calls in flight, so that
//! the unfinished work at its two ends cancels out.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

use crate::{Histogram, Job, Reply, Shape, allocations, fail, forever};

/// A client that takes this much longer than its job asks has hung.
const PATIENCE: Duration = Duration::from_secs(30);

/// The result of one run. Times are in microseconds; CPU and allocations are per call.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub cpu: f64,
    pub user_cpu: f64,
    pub calls_per_second: f64,
    pub p50: f64,
    pub p99: f64,
    pub peak_megabytes: f64,
    pub allocations: f64,
}

/// The one meter of a client's process.
pub struct Meter {
    job: &'static Job,
    started: Instant,
    calls: AtomicU64,
    next_host: AtomicUsize,
    /// Lanes that have yet to finish their first call.
    cold_lanes: AtomicUsize,
    /// The earliest end of the phase, in nanoseconds since `started`.
    phase_end: AtomicU64,
    timing: AtomicBool,
    phase: Mutex<Phase>,
    latencies: Histogram,
}

enum Phase {
    WarmingUp,
    Timing { since: Reading },
    CountingAllocations { since_call: u64, sample: Sample },
}

/// One of the calls in flight: as it finishes, the next begins. This costs one clock read a call.
pub struct Lane {
    meter: &'static Meter,
    call_started: Instant,
    cold: bool,
}

impl Lane {
    /// The index of the host whose turn it is.
    pub fn host(&self) -> usize {
        match self.meter.job.shape.hosts {
            1 => 0,
            hosts => self.meter.next_host.fetch_add(1, Relaxed) % hosts,
        }
    }

    /// Counts a call. Ends the process if the reply is wrong or the measurement is complete.
    pub fn finish(&mut self, Reply { status, length }: Reply) {
        let meter = self.meter;
        let expected = meter.job.shape.reply;
        if (status, length) != (200, expected) {
            fail(anyhow!("got status {status} and {length} bytes, not 200 and {expected}"));
        }
        if std::mem::take(&mut self.cold) {
            meter.cold_lanes.fetch_sub(1, Relaxed);
        }
        let now = Instant::now();
        if meter.timing.load(Relaxed) {
            meter.latencies.record(now - self.call_started);
        }
        self.call_started = now;
        let calls = meter.calls.fetch_add(1, Relaxed) + 1;
        if meter.phase_is_over(now) && calls.is_multiple_of(meter.job.shape.in_flight as u64) {
            meter.next_phase(now).unwrap_or_else(|error| fail(error));
        }
    }
}

impl Meter {
    pub(crate) fn start(job: &'static Job) -> &'static Self {
        std::thread::spawn(|| {
            std::thread::sleep(job.duration * 2 + PATIENCE);
            fail(anyhow!("not finished after {PATIENCE:?} of extra time"))
        });
        let meter = forever(Self {
            job,
            started: Instant::now(),
            calls: AtomicU64::new(0),
            next_host: AtomicUsize::new(0),
            cold_lanes: AtomicUsize::new(job.shape.in_flight),
            phase_end: AtomicU64::new(0),
            timing: AtomicBool::new(false),
            phase: Mutex::new(Phase::WarmingUp),
            latencies: Histogram::default(),
        });
        meter.end_phase_after(job.duration / 4);
        meter
    }

    /// Opens one of the job's `in_flight` lanes.
    pub fn lane(&'static self) -> Lane {
        Lane { meter: self, call_started: Instant::now(), cold: true }
    }

    fn end_phase_after(&self, length: Duration) {
        self.phase_end.store((self.started.elapsed() + length).as_nanos() as u64, Relaxed);
    }

    fn phase_is_over(&self, now: Instant) -> bool {
        now - self.started >= Duration::from_nanos(self.phase_end.load(Relaxed))
    }

    #[cold]
    fn next_phase(&self, now: Instant) -> Result<()> {
        let mut phase = self.phase.lock().expect("nothing panics under this lock");
        if !self.phase_is_over(now) {
            return Ok(()); // Another thread got here first.
        }
        let calls = self.calls.load(Relaxed);
        match &mut *phase {
            Phase::WarmingUp => {
                if calls >= warm_up_calls(&self.job.shape) && self.cold_lanes.load(Relaxed) == 0 {
                    *phase = Phase::Timing { since: Reading::take(calls)? };
                    self.timing.store(true, Relaxed);
                    self.end_phase_after(self.job.duration);
                }
            }
            Phase::Timing { since } => {
                let sample = self.sample(since, &Reading::take(calls)?)?;
                self.timing.store(false, Relaxed);
                *phase = Phase::CountingAllocations { since_call: calls, sample };
                self.end_phase_after(self.job.duration / 20);
                allocations::start_counting();
            }
            Phase::CountingAllocations { since_call, sample } => {
                sample.allocations = allocations::count() as f64 / (calls - *since_call) as f64;
                println!("{}", serde_json::to_string(sample)?);
                std::process::exit(0);
            }
        }
        Ok(())
    }

    fn sample(&self, from: &Reading, to: &Reading) -> Result<Sample> {
        let calls = (to.calls - from.calls) as f64;
        let user_cpu = (to.user_micros - from.user_micros) as f64 / calls;
        let latency = |share| self.latencies.quantile(share).as_secs_f64() * 1e6;
        Ok(Sample {
            cpu: user_cpu + (to.system_micros - from.system_micros) as f64 / calls,
            user_cpu,
            calls_per_second: calls / (to.time - from.time).as_secs_f64(),
            p50: latency(0.5),
            p99: latency(0.99),
            peak_megabytes: peak_megabytes()?,
            allocations: 0.0,
        })
    }
}

/// Pools dial spare connections as they start, and one such handshake costs as much as a hundred
/// small calls. Those have to be over before small calls are timed.
fn warm_up_calls(shape: &Shape) -> u64 {
    let small = shape.reply + shape.upload <= 64 << 10 && !shape.new_connections;
    (shape.in_flight * if small { 100 } else { 2 }).max(shape.hosts * 4) as u64
}

/// The counters of the whole process at one moment.
struct Reading {
    time: Instant,
    calls: u64,
    user_micros: i64,
    system_micros: i64,
}

impl Reading {
    fn take(calls: u64) -> Result<Self> {
        let usage = getrusage(UsageWho::RUSAGE_SELF)?;
        Ok(Self {
            time: Instant::now(),
            calls,
            user_micros: usage.user_time().num_microseconds(),
            system_micros: usage.system_time().num_microseconds(),
        })
    }
}

/// The peak resident size. `getrusage` will not do: its peak includes the parent's, from the fork.
pub fn peak_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
