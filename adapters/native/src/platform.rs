//! Puts the native parts together behind a hub.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use okwire::driver::{BoxFuture, Executor, Hub, Platform};
use okwire::{ConnectionCounts, Error, ErrorKind, Result};
use okwire_core::Time;
use okwire_core::wire::Wire;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::CertificateDer;

use crate::alarm::Alarm;
use crate::bell::Bell;
use crate::poller::Poller;
use crate::sockets::Sockets;
use crate::workers::{self, Workers};
use crate::{Runtime, Watch, background, blocking, trust};

struct Native {
    poller: Arc<Poller>,
    runtime: Option<Box<dyn Runtime>>,
    bell: Option<Bell>,
    executor: Arc<dyn Executor>,
}

pub(crate) fn launch(
    runtime: Option<Box<dyn Runtime>>,
    executor: Option<Arc<dyn Executor>>,
) -> Result<Arc<Hub>> {
    let failed = |error| {
        Error::new(ErrorKind::InvalidSetting, "the client's poller cannot be started")
            .caused_by(error)
    };
    try_launch(runtime, executor.unwrap_or_else(|| Arc::new(Workers::shared()))).map_err(failed)
}

fn try_launch(
    runtime: Option<Box<dyn Runtime>>,
    executor: Arc<dyn Executor>,
) -> io::Result<Arc<Hub>> {
    let poll = mio::Poll::new()?;
    let registry = poll.registry().try_clone()?;
    let watch = runtime.as_deref().map_or(Ok(None), |runtime| watch(runtime, &poll))?;
    let alarm = runtime.as_deref().map_or(Ok(None), Alarm::new)?;
    let poller = Arc::new(Poller::new(poll)?);
    let random = RandomState::new();
    let hub = Hub::new(random.hash_one(0), |hub| {
        let bell = watch.map(|watch| Bell::new(watch, alarm, poller.clone(), hub.clone()));
        let sockets = Sockets::new(Wire::new(random.hash_one(1)), registry, hub.clone());
        (Box::new(Native { poller: poller.clone(), runtime, bell, executor }), Box::new(sockets))
    });
    background::spawn(poller, Arc::downgrade(&hub))?;
    Ok(hub)
}

#[cfg(unix)]
fn watch(runtime: &dyn Runtime, poll: &mio::Poll) -> io::Result<Option<Box<dyn Watch>>> {
    use std::os::fd::AsFd;
    runtime.watch(poll.registry().as_fd().try_clone_to_owned()?).map(Some)
}

/// Here one poller cannot be put inside another, so the background thread does the I/O.
#[cfg(not(unix))]
fn watch(_: &dyn Runtime, _: &mio::Poll) -> io::Result<Option<Box<dyn Watch>>> {
    Ok(None)
}

impl Platform for Native {
    fn now(&self) -> Time {
        self.poller.now()
    }

    fn wall_time(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        match &self.runtime {
            Some(runtime) => runtime.spawn(task),
            None => workers::spawn(self.executor.clone(), task),
        }
    }

    fn executor(&self) -> &Arc<dyn Executor> {
        &self.executor
    }

    fn schedule(&self, at: Option<Time>) {
        self.poller.schedule(at.unwrap_or(Time::NEVER));
    }

    fn assist(&self, hub: &Arc<Hub>) {
        if let Some(bell) = &self.bell {
            bell.answer(&self.poller, hub);
        }
    }

    fn block_on(&self, hub: &Arc<Hub>, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>) {
        blocking::block_on(&self.poller, hub, poll);
    }

    fn connections(&self, hub: &Arc<Hub>) -> Option<ConnectionCounts> {
        let (mut open, mut idle) = (0, 0);
        hub.drive(|sockets: &mut Sockets, _| (open, idle) = sockets.wire.connection_counts());
        Some(ConnectionCounts { open, idle })
    }

    fn variable(&self, name: &str) -> Option<String> {
        Some(std::env::var_os(name)?.to_string_lossy().into_owned())
    }

    fn system_roots(&self) -> Vec<CertificateDer<'static>> {
        rustls_native_certs::load_native_certs().certs
    }

    fn verifier(
        &self,
        extra_roots: &[CertificateDer<'static>],
    ) -> Result<Arc<dyn ServerCertVerifier>> {
        trust::verifier(extra_roots)
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        self.poller.close();
    }
}
