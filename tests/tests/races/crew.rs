//! Who makes the calls: the client's runtime, and the threads and executors that wait for it.

use std::sync::{Arc, LazyLock, Weak};
use std::thread;

use okwire::Client;
use okwire::driver::{Hub, Mode};
use okwire_testkit::Authority;

use crate::strict::{Task, Work};

#[derive(Clone, Copy, Debug)]
pub enum Crew {
    SmolOnOneThread,
    SmolOnThreeThreads,
    AsyncStd,
    Blocking,
    MixedOnSmol,
    MixedWithoutRuntime,
}

/// How one caller waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    SmolOnOneThread,
    SmolOnThreeThreads,
    AsyncStd,
    /// On a thread that knows no reactor.
    BareExecutor,
    Blocking,
    /// Not at all: the call is enqueued.
    Callback,
}

/// A place to run futures.
pub struct Executor {
    pub style: Style,
    pub hub: Weak<Hub>,
}

impl Crew {
    /// A client with no timeout.
    pub fn client(self) -> Client {
        match self {
            Self::AsyncStd => build(okwire_async_std::builder()),
            Self::Blocking | Self::MixedWithoutRuntime => build(okwire_blocking::builder()),
            _ => build(okwire_smol::builder()),
        }
    }

    pub fn styles(self) -> &'static [Style] {
        use Style::*;
        match self {
            Self::SmolOnOneThread => &[SmolOnOneThread],
            Self::SmolOnThreeThreads => &[SmolOnThreeThreads],
            Self::AsyncStd => &[AsyncStd],
            Self::Blocking => &[Blocking],
            Self::MixedOnSmol | Self::MixedWithoutRuntime => {
                &[SmolOnThreeThreads, AsyncStd, BareExecutor, Blocking, Blocking, Callback]
            }
        }
    }
}

fn build<M: Mode>(builder: okwire::Builder<M>) -> Client {
    let builder = builder.direct().connect_timeout(None).idle_timeout(None).system_roots(false);
    builder.add_root_certificate_pem(Authority::trusted().pem()).build().unwrap().into_mode()
}

impl Executor {
    pub fn spawn(&self, work: Work) -> Task {
        static ONE: LazyLock<Arc<smol::Executor>> = LazyLock::new(|| smol_on(1));
        static THREE: LazyLock<Arc<smol::Executor>> = LazyLock::new(|| smol_on(3));
        let (task, run) = Task::new(work);
        match self.style {
            Style::SmolOnOneThread => ONE.spawn(run).detach(),
            Style::SmolOnThreeThreads => THREE.spawn(run).detach(),
            Style::AsyncStd => drop(async_std::task::spawn(run)),
            Style::BareExecutor | Style::Callback => {
                thread::spawn(|| futures::executor::block_on(run));
            }
            Style::Blocking => {
                let hub = self.hub.upgrade().expect("the work holds the engine");
                thread::spawn(move || hub.block_on(run).unwrap());
            }
        }
        task
    }
}

fn smol_on(threads: usize) -> Arc<smol::Executor<'static>> {
    let executor = Arc::new(smol::Executor::new());
    for executor in vec![executor.clone(); threads] {
        thread::spawn(move || smol::block_on(executor.run(std::future::pending::<()>())));
    }
    executor
}
