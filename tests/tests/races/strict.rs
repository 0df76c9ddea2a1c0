//! Takes away what would make good a lost wake-up: spare polls, and the background thread.

use std::future::poll_fn;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::task::AtomicWaker;
use okwire::Client;
use okwire_testkit::{Gate, eventually};

pub type Work = BoxFuture<'static, ()>;

/// A future on an executor, which another thread may take away between two polls.
#[derive(Clone)]
pub struct Task {
    work: Arc<Mutex<Option<Work>>>,
    executor: Arc<AtomicWaker>,
}

/// The waker of one poll.
struct Summons {
    is_served: AtomicBool,
    executor: Arc<AtomicWaker>,
}

impl Task {
    /// The task, and the future that runs it. That gives each poll a new waker and heeds no other.
    pub fn new(work: Work) -> (Self, Work) {
        let task = Self { work: Arc::new(Mutex::new(Some(work))), executor: Arc::default() };
        let (Self { work, executor }, mut latest) = (task.clone(), None::<Arc<Summons>>);
        let run = poll_fn(move |cx| {
            executor.register(cx.waker());
            let mut work = work.lock().unwrap();
            let Some(future) = work.as_mut() else { return Poll::Ready(()) };
            if latest.as_ref().is_some_and(|summons| !summons.is_served.load(SeqCst)) {
                return Poll::Pending;
            }
            let summons = Arc::new(Summons { is_served: false.into(), executor: executor.clone() });
            let waker = Waker::from(latest.insert(summons).clone());
            future.poll_unpin(&mut Context::from_waker(&waker)).map(|()| *work = None)
        });
        (task, run.boxed())
    }

    /// What is left of the future, unless it has finished.
    pub fn take(&self) -> Option<Work> {
        let work = self.work.lock().unwrap().take();
        self.executor.wake();
        work
    }

    /// Drops the future on this thread.
    pub fn abort(&self) {
        drop(self.take());
    }
}

impl Wake for Summons {
    fn wake(self: Arc<Self>) {
        self.is_served.store(true, SeqCst);
        self.executor.wake();
    }
}

/// Keeps a client's background thread inside a waker until this is dropped.
pub struct Captivity(Arc<Trap>);

#[derive(Default)]
struct Trap {
    sprung: Gate,
    caught: Gate,
    released: Gate,
}

impl Captivity {
    pub fn begin(client: &Client) -> Self {
        for _ in 0..100 {
            let trap = Arc::new(Trap::default());
            let mut bait = client.sleep(Duration::from_millis(2));
            if bait.poll_unpin(&mut Context::from_waker(&trap.clone().into())).is_pending() {
                eventually("the sleeper is woken", || trap.sprung.is_open());
            }
            if trap.caught.is_open() {
                return Self(trap);
            }
        }
        panic!("no thread named okwire-driver fires the timers");
    }
}

impl Wake for Trap {
    fn wake(self: Arc<Self>) {
        if thread::current().name() != Some("okwire-driver") {
            return self.sprung.open();
        }
        self.caught.open();
        self.sprung.open();
        self.released.wait();
    }
}

impl Drop for Captivity {
    fn drop(&mut self) {
        self.0.released.open();
    }
}
