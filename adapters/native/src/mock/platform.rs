//! Puts the script and the virtual clock behind a hub.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use okwire::Result;
use okwire::driver::{BoxFuture, Executor, Hub, Job, Lane, Platform, Reservation};
use okwire_core::Time;
use okwire_core::mock::Playback;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::CertificateDer;

use super::Mock;
use super::clock::Clock;
use crate::trust;
use crate::workers::{self, PoolStats, Workers};

struct Mocked {
    mock: Mock,
    /// Names the hub to the clock.
    index: usize,
    executor: Arc<dyn Executor>,
}

/// An executor whose jobs the clock waits for.
struct Watched {
    inner: Arc<dyn Executor>,
    clock: Arc<Clock>,
}

pub(super) fn launch(mock: Mock, executor: Option<Arc<dyn Executor>>) -> Arc<Hub> {
    let inner = executor.unwrap_or_else(|| Arc::new(Workers::shared()));
    let executor = Arc::new(Watched { inner, clock: mock.clock().clone() });
    Hub::new(mock.seed, |hub| {
        let (index, playback) =
            (mock.clock().enrol(hub.clone()), Playback::new(mock.script.clone()));
        (Box::new(Mocked { mock, index, executor }), Box::new(playback))
    })
}

impl Platform for Mocked {
    fn now(&self) -> Time {
        self.mock.clock().stir()
    }

    fn wall_time(&self) -> Duration {
        let origin = self.mock.epoch.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        origin + self.mock.elapsed()
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        workers::spawn(self.executor.clone(), task);
    }

    fn executor(&self) -> &Arc<dyn Executor> {
        &self.executor
    }

    fn schedule(&self, at: Option<Time>) {
        self.mock.clock().schedule(self.index, at.unwrap_or(Time::NEVER));
    }

    fn assist(&self, _: &Arc<Hub>) {
        self.mock.clock().stir();
    }

    fn block_on(&self, _: &Arc<Hub>, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>) {
        self.mock.clock().block_on(poll);
    }

    /// Nothing is verified, but a builder that names its roots must work here as it does elsewhere.
    fn verifier(&self, roots: &[CertificateDer<'static>]) -> Result<Arc<dyn ServerCertVerifier>> {
        trust::verifier(roots)
    }
}

impl Drop for Mocked {
    fn drop(&mut self) {
        self.schedule(None);
    }
}

impl Executor for Watched {
    fn execute(&self, lane: Lane, job: Job) {
        self.inner.execute(lane, self.clock.watch(job));
    }

    fn reserve(self: Arc<Self>) -> Result<Reservation> {
        let run = self.inner.clone().reserve()?;
        Ok(Box::new(move |job| run(self.clock.watch(job))))
    }

    fn stats(&self, lane: Lane) -> Option<PoolStats> {
        self.inner.stats(lane)
    }
}
