//! What a run of the cache may use: the engine's context, the store, and its client's flights.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::flights::{FlightId, Flights, Landing};
use super::shelf::Shelf;
use super::stage::{Caching, News};
use crate::pipeline::{Context, Task};
use crate::portable::{AnyValue, MaybeSend, lock};

/// How long a run waits for one job of the store before it takes that job as lost.
pub(super) const STORE_PATIENCE: Duration = Duration::from_secs(5);
/// How many revalidations one client runs in the background, where the dispatcher does not count them.
const MAX_BACKGROUND: usize = 8;

/// The right to run in the background. The clones of one `Arc` count themselves.
pub(super) type Permit = Arc<()>;

pub(super) struct CacheContext<'a> {
    stage: &'a Caching,
    engine: Context<'a>,
}

impl<'a> CacheContext<'a> {
    pub(super) fn new(stage: &'a Caching, cx: &'a mut Context<'_>) -> Self {
        Self { stage, engine: cx.reborrow() }
    }

    pub(super) fn shelf(&self) -> &'a Arc<Shelf> {
        &self.stage.cache.shelf
    }

    pub(super) fn flights(&self) -> MutexGuard<'a, Flights> {
        lock(&self.stage.flights)
    }

    /// Ends a flight, if there is one.
    pub(super) fn land(&mut self, flight: Option<FlightId>, landing: Landing) {
        self.flights().land(self, flight, landing);
    }

    pub(super) fn background_permit(&self) -> Option<Permit> {
        let permit = &self.stage.background;
        (Arc::strong_count(permit) <= MAX_BACKGROUND).then(|| permit.clone())
    }

    /// Has some work done with the store, wherever that store may be used. Its news comes later.
    pub(super) fn ask(&mut self, work: impl FnOnce(&Shelf) -> News + MaybeSend + 'static) {
        if self.shelf().store.blocks() {
            let shelf = self.shelf().clone();
            self.suspend(Task::Io(Box::new(move || -> Box<AnyValue> { Box::new(work(&shelf)) })));
        } else {
            self.engine.wake(self.id(), work(self.shelf()));
        }
    }

    pub(super) fn wake_after(&mut self, wait: Duration) {
        self.engine.set_timer(self.now() + wait);
    }
}

impl<'a> Deref for CacheContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.engine
    }
}

impl DerefMut for CacheContext<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.engine
    }
}
