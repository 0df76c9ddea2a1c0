//! The cache as a stage: it starts a run for each request, and hands each event to its run.

use std::sync::Mutex;

use super::context::{CacheContext, Permit};
use super::filing::Filing;
use super::fill::Fill;
use super::flights::{Flights, Landing};
use super::play::{Play, Reading};
use super::query::Query;
use super::read::Read;
use super::{Cache, Entry, write};
use crate::pipeline::{Context, Reply, Stage, Step, Wake};
use crate::{Error, Response, Settings};

pub(in crate::pipeline) struct Caching {
    pub(super) cache: Cache,
    /// The client certificate and the like: credentials that no header shows.
    identity: Vec<u8>,
    pub(super) flights: Mutex<Flights>,
    pub(super) background: Permit,
}

/// What a run is doing while it waits. A write that is under way, and a request that the cache
/// has nothing to do with, have no state.
#[derive(Default)]
pub(super) enum Run {
    #[default]
    Done,
    Read(Read),
    Fill(Fill),
    Play(Play),
    /// Holding the outcome of a write until what it outdates is gone.
    Invalidating(Result<Response, Error>),
}

/// What a run hears from the store, or from another run.
pub(super) enum News {
    Found(Option<Entry>),
    Read(Option<Reading>),
    Flushed(Option<Box<Filing>>),
    Saved(Option<Entry>),
    Removed,
    /// A job was not run.
    Lost,
    Landed(Landing),
    /// Its flight has got its first waiter, or lost its last.
    Waiters,
}

/// Why a run is woken.
pub(super) enum Cause {
    News(News),
    Timer,
    Spawned,
    Readable,
    Writable,
}

impl Caching {
    pub(in crate::pipeline) fn new(cache: Cache, settings: &Settings) -> Self {
        let identity = settings.identity_key();
        Self { cache, identity, flights: Mutex::new(Flights::new()), background: Permit::default() }
    }

    fn handle_outcome(&self, cx: &mut Context<'_>, outcome: Result<Response, Error>) -> Step {
        let cx = &mut CacheContext::new(self, cx);
        match Run::take(cx) {
            Some(Run::Read(read)) => read.handle_outcome(cx, outcome),
            _ => write::end(cx, outcome),
        }
    }
}

impl Stage for Caching {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let cx = &mut CacheContext::new(self, cx);
        match Query::of(cx.request(), cx.config(), &self.cache, &self.identity) {
            Some(query) => Read::begin(query, cx),
            None => write::begin(cx),
        }
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        self.handle_outcome(cx, Ok(response))
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        self.handle_outcome(cx, Err(error))
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let cause = match wake {
            Wake::Message(news) | Wake::Resumed(Reply::Done(Ok(news))) => {
                Cause::News(news.downcast().map_or(News::Lost, |news| *news))
            }
            Wake::Resumed(_) => Cause::News(News::Lost),
            Wake::Timer => Cause::Timer,
            Wake::Spawned => Cause::Spawned,
            Wake::Writable => Cause::Writable,
            Wake::Readable | Wake::Connected => Cause::Readable,
        };
        let cx = &mut CacheContext::new(self, cx);
        match Run::take(cx) {
            Some(Run::Read(read)) => read.handle_wake(cx, cause),
            Some(Run::Fill(fill)) => fill.handle_wake(cx, cause),
            Some(Run::Play(play)) => play.handle_wake(cx, cause),
            Some(Run::Invalidating(outcome)) => outcome.into(),
            Some(Run::Done) | None => Step::Wait,
        }
    }

    fn on_cancel(&self, cx: &mut Context<'_>) {
        let cx = &mut CacheContext::new(self, cx);
        match Run::take(cx) {
            Some(Run::Read(read)) => read.cancel(cx),
            // These two outlive their call, so only a shutdown stops them.
            Some(Run::Fill(fill)) => drop(fill.fail(cx, Error::shut_down())),
            Some(Run::Play(play)) => drop(play.fail(cx, Error::shut_down())),
            Some(Run::Invalidating(_) | Run::Done) => {}
            None => write::cancel(cx),
        }
    }
}

impl Run {
    /// Keeps this until the next event.
    pub(super) fn wait(self, cx: &mut Context<'_>) -> Step {
        *cx.state() = self;
        Step::Wait
    }

    fn take(cx: &mut Context<'_>) -> Option<Self> {
        cx.existing_state().map(std::mem::take)
    }
}
