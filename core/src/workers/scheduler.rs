//! One pool's queue and the count of its threads.
//!
//! Every task passes through the queue, so tasks begin in the order in which they came. The first
//! `max - active` of them have a thread to look forward to, and only the rest count against the
//! queue's limit.
//!
//! A thread is busy, parked, or on its way to the queue. Only one is summoned at a time, and it
//! summons the next if it leaves tasks behind. A burst of short tasks thus costs one wake-up, while
//! tasks that block still get a thread each.

use std::collections::VecDeque;

use super::{PoolStats, Refusal, Sizing, WhenFull};
use crate::{Error, Time};

/// An empty queue keeps no more room than this.
const SPARE_ROOM: usize = 1024;

/// A worker pool as a state machine, over tasks `T` and the means `W` of waking a thread.
///
/// After any input, call [`Self::poll_summons`] until it returns `None`. Each thread asks
/// [`Self::next`] what to do, until it is told to retire.
pub struct Scheduler<T, W> {
    sizing: Sizing,
    queue: VecDeque<Waiting<T>>,
    /// By ticket. The latest is woken first, so that the threads which are not needed time out.
    parked: VecDeque<(u64, W)>,
    last_ticket: u64,
    /// Threads parked with a ticket up to this one were told a time that may no longer hold.
    stale_ticket: u64,
    is_shut_down: bool,
    /// All but `queued`, which is the queue's length.
    stats: PoolStats,
}

struct Waiting<T> {
    task: T,
    since: Time,
    /// It came into a reserved place, so no newer task pushes it out.
    is_kept: bool,
}

/// What the scheduler knows of one thread. The thread keeps it, starting from the default.
#[derive(Debug, Default)]
pub struct Worker(Doing);

#[derive(Debug, Default)]
enum Doing {
    #[default]
    Starting,
    Task,
    Nothing {
        since: Time,
        ticket: u64,
    },
}

/// What became of a submitted task.
#[derive(Debug, PartialEq, Eq)]
pub enum Admission<T> {
    /// It will run.
    Accepted,
    /// Give it back.
    Refused(T, Refusal),
    /// Run it on the submitter's thread.
    RunHere(T),
    /// Drop this task: the one submitted, or an older one whose place it took.
    Drop(T),
}

/// A thread's next step.
#[derive(Debug, PartialEq, Eq)]
pub enum Next<T> {
    /// Run this, then ask again.
    Run(T),
    /// Ask again at this time or when woken. Asking early is harmless.
    Park(Time),
    /// End the thread.
    Retire,
}

/// A thread that is wanted.
#[derive(Debug, PartialEq, Eq)]
pub enum Summons<W> {
    /// Wake this one.
    Wake(W),
    /// Start a new one. If that fails, say so before any other input, and stop polling.
    Start,
}

impl<T, W> Scheduler<T, W> {
    /// A pool with no threads yet.
    pub fn new(sizing: Sizing) -> Result<Self, Error> {
        sizing.check()?;
        Ok(Self {
            sizing,
            queue: VecDeque::new(),
            parked: VecDeque::new(),
            last_ticket: 0,
            stale_ticket: 0,
            is_shut_down: false,
            stats: PoolStats::default(),
        })
    }

    /// Offers a task.
    pub fn submit(&mut self, now: Time, task: T) -> Admission<T> {
        let waiting = Waiting { task, since: now, is_kept: false };
        let Err(refusal) = self.room() else {
            self.queue.push_back(waiting);
            return Admission::Accepted;
        };
        let policy =
            if refusal == Refusal::Full { self.sizing.when_full } else { WhenFull::Refuse };
        if policy == WhenFull::DropOldest
            && let Some(oldest) = self.take_oldest()
        {
            self.queue.push_back(waiting);
            return Admission::Drop(oldest);
        }
        self.stats.rejected += 1;
        match policy {
            WhenFull::Refuse => Admission::Refused(waiting.task, refusal),
            WhenFull::CallerRuns => Admission::RunHere(waiting.task),
            WhenFull::DropNewest | WhenFull::DropOldest => Admission::Drop(waiting.task),
        }
    }

    /// Keeps a place, and a thread to serve it, until [`Self::fill`] or [`Self::release`]. Neither a
    /// smaller size nor a shutdown takes it away.
    pub fn reserve(&mut self) -> Result<(), Refusal> {
        self.room().inspect_err(|_| self.stats.rejected += 1)?;
        self.stats.reserved += 1;
        Ok(())
    }

    /// Puts a task in a reserved place.
    pub fn fill(&mut self, now: Time, task: T) {
        self.stats.reserved -= 1;
        self.queue.push_back(Waiting { task, since: now, is_kept: true });
    }

    /// Gives up a reserved place.
    pub fn release(&mut self) {
        self.stats.reserved -= 1;
        if self.stats.reserved == 0 {
            self.stale_ticket = self.last_ticket;
        }
    }

    /// Tells a thread what to do, now that it has started, finished its task or woken.
    pub fn next(&mut self, now: Time, worker: &mut Worker, waker: impl FnOnce() -> W) -> Next<T> {
        let idle_since = self.check_in(worker).unwrap_or(now);
        if self.stats.threads <= self.sizing.max {
            if let Some(Waiting { task, since, .. }) = self.queue.pop_front() {
                self.stats.active += 1;
                self.stats.waited = self.stats.waited.saturating_add(now - since);
                worker.0 = Doing::Task;
                return Next::Run(task);
            }
            let until = self.retirement(idle_since);
            if now < until {
                self.queue.shrink_to(SPARE_ROOM);
                self.last_ticket += 1;
                self.parked.push_back((self.last_ticket, waker()));
                worker.0 = Doing::Nothing { since: idle_since, ticket: self.last_ticket };
                return Next::Park(until);
            }
        }
        self.stats.threads -= 1;
        Next::Retire
    }

    /// The next thread to wake or start.
    pub fn poll_summons(&mut self) -> Option<Summons<W>> {
        if let Some((_, waker)) = self.parked.pop_front_if(|(held, _)| *held <= self.stale_ticket) {
            return Some(Summons::Wake(waker));
        }
        let PoolStats { threads, active, reserved, .. } = self.stats;
        let is_one_coming = threads > active + self.parked.len();
        if is_one_coming || (self.queue.is_empty() && (threads > 0 || reserved == 0)) {
            return None;
        }
        if let Some((_, waker)) = self.parked.pop_back() {
            return Some(Summons::Wake(waker));
        }
        (threads < self.sizing.threads_for(active + self.queue.len()).max(1)).then(|| {
            self.stats.threads += 1;
            Summons::Start
        })
    }

    /// The thread of a [`Summons::Start`] could not be started. If the pool has another, its tasks
    /// wait for that. If not, what was just accepted is taken back: a task, which is returned, or
    /// else a reservation.
    pub fn handle_start_failed(&mut self) -> Result<(), Option<T>> {
        self.stats.threads -= 1;
        if self.stats.threads > 0 {
            return Ok(());
        }
        // A pool without threads held nothing before, since its last thread would have stayed.
        self.stats.rejected += 1;
        self.stats.reserved = 0;
        Err(self.queue.pop_back().map(|waiting| waiting.task))
    }

    /// The settings.
    pub fn sizing(&self) -> Sizing {
        self.sizing
    }

    /// Changes the settings. Threads beyond the new maximum retire as they become idle, and tasks
    /// beyond the new queue limit still run.
    pub fn resize(&mut self, sizing: Sizing) -> Result<(), Error> {
        sizing.check()?;
        (self.sizing, self.stale_ticket) = (sizing, self.last_ticket);
        Ok(())
    }

    /// Refuses new tasks. Those that it has taken still run.
    pub fn shutdown(&mut self) {
        (self.is_shut_down, self.stale_ticket) = (true, self.last_ticket);
    }

    /// Refuses new tasks, and returns those that have not begun, oldest first.
    pub fn shutdown_now(&mut self) -> Vec<T> {
        self.shutdown();
        self.stats.dropped += self.queue.len() as u64;
        std::mem::take(&mut self.queue).into_iter().map(|waiting| waiting.task).collect()
    }

    /// Whether it refuses new tasks.
    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    /// Whether it is shut down and its last thread has retired.
    pub fn is_terminated(&self) -> bool {
        self.is_shut_down && self.stats.threads == 0
    }

    /// The figures.
    pub fn stats(&self) -> PoolStats {
        let largest = self.stats.largest.max(self.stats.threads);
        PoolStats { queued: self.queue.len(), largest, ..self.stats }
    }

    fn room(&self) -> Result<(), Refusal> {
        let places = self.free_threads().saturating_add(self.sizing.queue);
        if self.is_shut_down {
            Err(Refusal::ShutDown)
        } else if self.queue.len() + self.stats.reserved >= places {
            Err(Refusal::Full)
        } else {
            Ok(())
        }
    }

    /// Threads that are idle or could be started.
    fn free_threads(&self) -> usize {
        self.sizing.max.saturating_sub(self.stats.active)
    }

    fn take_oldest(&mut self) -> Option<T> {
        let index = (self.free_threads()..self.queue.len()).find(|&at| !self.queue[at].is_kept)?;
        self.stats.dropped += 1;
        self.queue.remove(index).map(|waiting| waiting.task)
    }

    /// Ends what a thread was doing. If that was nothing, says since when.
    fn check_in(&mut self, worker: &Worker) -> Option<Time> {
        self.stats.largest = self.stats.largest.max(self.stats.threads);
        match worker.0 {
            Doing::Starting => None,
            Doing::Task => {
                self.stats.active -= 1;
                self.stats.completed += 1;
                None
            }
            Doing::Nothing { since, ticket } => {
                if let Ok(index) = self.parked.binary_search_by_key(&ticket, |(held, _)| *held) {
                    self.parked.remove(index);
                }
                Some(since)
            }
        }
    }

    /// When a thread that has had nothing to do since then should retire.
    fn retirement(&self, idle_since: Time) -> Time {
        let PoolStats { threads, reserved, .. } = self.stats;
        if threads == 1 && reserved > 0 {
            Time::NEVER
        } else if self.is_shut_down {
            Time::ZERO
        } else if threads > self.sizing.core || self.sizing.core_times_out {
            idle_since + self.sizing.keep_alive
        } else {
            Time::NEVER
        }
    }
}
