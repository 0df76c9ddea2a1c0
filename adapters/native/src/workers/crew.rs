//! The threads of a pool, and the lock under which they and their submitters consult its scheduler.
//! No task or hook runs, and no task is dropped, under that lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use okwire_core::Time;
use okwire_core::portable::lock;
use okwire_core::workers::{Next, Scheduler, Summons, Worker};

use super::Task;
use super::builder::Setup;
use super::task::contain;

/// How often a thread stands back from the lock before it sleeps on it.
const BACK_OFFS: u32 = 4;

pub(super) type Rules = Scheduler<Task, Thread>;

pub(super) struct Crew {
    rules: Apart<Mutex<Rules>>,
    pub(super) setup: Setup,
    origin: Instant,
    started: AtomicU64,
    terminated: Condvar,
    termination_wakers: Mutex<Vec<Waker>>,
}

/// Keeps what is written all the time off the cache lines of what is only read.
#[repr(align(128))]
struct Apart<T>(T);

/// No thread could be started, so the scheduler took back this task, or else a reservation.
pub(super) type Unserved = Option<Task>;

impl Crew {
    pub(super) fn new(rules: Rules, setup: Setup) -> Arc<Self> {
        let (started, terminated, termination_wakers) = Default::default();
        let (rules, origin) = (Apart(Mutex::new(rules)), Instant::now());
        Arc::new(Self { rules, setup, origin, started, terminated, termination_wakers })
    }

    pub(super) fn now(&self) -> Time {
        self.origin.elapsed().into()
    }

    /// The scheduler, to look at.
    ///
    /// A thread that finds it taken stands back. Watching the lock would have threads take turns
    /// task by task, and moving the queue between cores costs more than a short task does.
    pub(super) fn rules(&self) -> MutexGuard<'_, Rules> {
        for round in 0..BACK_OFFS {
            if let Ok(rules) = self.rules.0.try_lock() {
                return rules;
            }
            (0..64 << round).for_each(|_| std::hint::spin_loop());
        }
        lock(&self.rules.0)
    }

    /// Gives the scheduler an input that cannot be the first work of a pool without threads.
    pub(super) fn tell<T>(self: &Arc<Self>, input: impl FnOnce(&mut Rules) -> T) -> T {
        self.offer(input).0
    }

    /// Gives the scheduler an input, and does all that follows.
    pub(super) fn offer<T>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut Rules) -> T,
    ) -> (T, Result<(), Unserved>) {
        let mut rules = self.rules();
        let value = input(&mut rules);
        let (mut to_wake, mut served) = (None, Ok(()));
        while let Some(summons) = rules.poll_summons() {
            match summons {
                // Woken under the lock, a thread would only wait for it. There is rarely a second.
                Summons::Wake(thread) => to_wake.replace(thread).iter().for_each(Thread::unpark),
                Summons::Start if self.start_thread() => {}
                Summons::Start => {
                    served = rules.handle_start_failed();
                    break;
                }
            }
        }
        let is_terminated = rules.is_terminated();
        drop(rules);
        to_wake.iter().for_each(Thread::unpark);
        if is_terminated {
            self.terminated.notify_all();
            let wakers = std::mem::take(&mut *lock(&self.termination_wakers));
            wakers.into_iter().for_each(Waker::wake);
        }
        (value, served)
    }

    pub(super) fn await_termination(&self, timeout: Duration) -> bool {
        let waited = self
            .terminated
            .wait_timeout_while(self.rules(), timeout, |rules| !rules.is_terminated());
        waited.unwrap_or_else(PoisonError::into_inner).0.is_terminated()
    }

    pub(super) fn poll_termination(&self, waker: &Waker) -> Poll<()> {
        let mut wakers = lock(&self.termination_wakers);
        if self.rules().is_terminated() {
            return Poll::Ready(());
        }
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
        Poll::Pending
    }

    fn start_thread(self: &Arc<Self>) -> bool {
        let number = self.started.fetch_add(1, Relaxed) + 1;
        let mut builder = thread::Builder::new().name(format!("{}-{number}", self.setup.name));
        if let Some(bytes) = self.setup.stack_size {
            builder = builder.stack_size(bytes);
        }
        let crew = self.clone();
        builder.spawn(move || crew.work()).is_ok()
    }

    fn work(self: Arc<Self>) {
        let Setup { on_thread_start, before_task, after_task, .. } = &self.setup;
        // It waits for the first task: until this thread has one, no other is summoned.
        let mut on_thread_start = on_thread_start.as_ref();
        let mut worker = Worker::default();
        loop {
            let now = self.now();
            match self.tell(|rules| rules.next(now, &mut worker, thread::current)) {
                Next::Run(task) => {
                    on_thread_start.take().map(contain);
                    before_task.as_ref().map(contain);
                    let has_panicked = !task.run();
                    after_task.as_ref().map(|hook| contain(|| hook(has_panicked)));
                }
                Next::Park(Time::NEVER) => thread::park(),
                Next::Park(until) => thread::park_timeout(until - now),
                Next::Retire => return,
            }
        }
    }
}
