//! Carries a body from the server to its reader and into the store.
//!
//! It goes at the reader's pace, unless others wait for the body. Its end is held back until it is
//! stored, so a body that has been read is a hit for the next request and the next process.

use std::task::Poll;
use std::time::Duration;

use super::Entry;
use super::context::{CacheContext, Permit, STORE_PATIENCE};
use super::filing::Filing;
use super::flights::{FlightId, Landing};
use super::stage::{Cause, News, Run};
use crate::engine::PipeId;
use crate::message::{End, Part};
use crate::pipeline::Step;
use crate::portable::MaybeSend;
use crate::{Body, Error, Time};

/// How far it runs ahead of its reader when nobody else waits.
const READ_AHEAD: usize = 64 << 10;
/// How far it runs ahead of a slow reader for the sake of waiters, unless the store is in memory
/// and holds as much anyway.
const MAX_LEAD: usize = 8 << 20;
/// How long a body that nobody wants may take to finish, and how long a slow reader may hold up waiters.
const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Fill {
    source: Body,
    /// To the caller. A background revalidation has none, and always runs to the end.
    pipe: Option<PipeId>,
    /// Until the caller reads, the source is left alone, so that an unread body frees its permit.
    is_read: bool,
    flight: Option<FlightId>,
    store: Storing,
    /// The store is going to send the filing back. If the run had gone by then, the filing would be
    /// discarded inside the engine, where the store must not be used.
    awaits_filing: bool,
    end: Option<End>,
    grace_ends: Time,
    _permit: Option<Permit>,
}

enum Storing {
    Ready(Box<Filing>),
    /// The store has the filing, and until this time to give it back.
    Busy(Time),
    GivenUp,
}

enum Pace {
    Go,
    Pause,
    /// The reader is so far behind that the waiters are held up.
    Stalled,
    /// The reader has gone and nobody waits.
    Unwanted,
}

impl Fill {
    /// Takes over a body and its flight, and returns the body that the caller is to read.
    pub(super) fn start(
        cx: &mut CacheContext<'_>,
        source: Body,
        filing: Filing,
        flight: Option<FlightId>,
        background: Option<Permit>,
    ) -> Body {
        let store = Storing::Ready(Box::new(filing));
        let (pilot, body) = cx.spawn_writer(|pipe| {
            let pipe = background.is_none().then_some(pipe);
            Run::Fill(Self {
                source,
                pipe,
                is_read: false,
                flight,
                store,
                awaits_filing: false,
                end: None,
                grace_ends: Time::NEVER,
                _permit: background,
            })
        });
        if let Some(flight) = flight {
            cx.flights().hand_over(flight, pilot);
        }
        body
    }

    pub(super) fn handle_wake(mut self, cx: &mut CacheContext<'_>, cause: Cause) -> Step {
        match cause {
            Cause::Writable => self.is_read = true,
            Cause::News(News::Flushed(Some(filing))) => {
                self.awaits_filing = false;
                if let Storing::GivenUp = std::mem::replace(&mut self.store, Storing::Ready(filing))
                {
                    self.give_up(cx);
                }
            }
            Cause::News(News::Saved(entry)) => return self.finish(cx, entry),
            Cause::News(News::Flushed(None) | News::Lost) => {
                self.awaits_filing = false;
                self.give_up(cx);
            }
            Cause::Timer if self.store_due() <= cx.now() => self.give_up(cx),
            Cause::Timer if self.grace_ends <= cx.now() => {
                self.grace_ends = Time::NEVER;
                match self.pace(cx) {
                    Pace::Unwanted => return self.fail(cx, Error::cancelled()),
                    Pace::Stalled => cx.land(self.flight.take(), Landing::Diverted),
                    Pace::Go | Pace::Pause => {}
                }
            }
            _ => {}
        }
        self.advance(cx)
    }

    pub(super) fn fail(mut self, cx: &mut CacheContext<'_>, error: Error) -> Step {
        cx.land(self.flight.take(), Landing::Diverted);
        self.give_up(cx);
        self.write(cx, Err(error));
        self.retire(cx)
    }

    fn advance(mut self, cx: &mut CacheContext<'_>) -> Step {
        loop {
            let pace = self.pace(cx);
            if matches!(pace, Pace::Stalled | Pace::Unwanted) && self.end.is_none() {
                self.grace_ends = self.grace_ends.min(cx.now() + GRACE);
            }
            match (&self.store, pace) {
                (Storing::GivenUp, _) if self.end.is_some() => return self.finish(cx, None),
                (Storing::GivenUp, Pace::Unwanted) => return self.retire(cx),
                (Storing::GivenUp, _) if self.pipe.is_none() => return self.retire(cx),
                (Storing::Busy(_), _) | (_, Pace::Pause | Pace::Stalled) => break,
                _ => {}
            }
            match cx.read(&mut self.source) {
                Poll::Pending => break,
                Poll::Ready(Err(error)) => return self.fail(cx, error),
                Poll::Ready(Ok(Part::End(end))) => {
                    (self.end, self.grace_ends) = (Some(end), Time::NEVER);
                    let now = cx.wall_time();
                    self.hand_to_store(cx, move |filing| News::Saved(filing.finish(now)));
                }
                Poll::Ready(Ok(Part::Data(data))) => {
                    if let Storing::Ready(filing) = &mut self.store {
                        if !filing.push(&data) {
                            self.give_up(cx);
                        } else if filing.wants_flush() {
                            self.awaits_filing = true;
                            self.hand_to_store(cx, |filing| {
                                News::Flushed(filing.flush().map(Box::new))
                            });
                        }
                    }
                    cx.flights().note_received(self.flight, data.len());
                    self.write(cx, Ok(Part::Data(data)));
                }
            }
        }
        cx.set_timer(self.grace_ends.min(self.store_due()));
        Run::Fill(self).wait(cx)
    }

    fn store_due(&self) -> Time {
        if let Storing::Busy(due) = self.store { due } else { Time::NEVER }
    }

    fn pace(&self, cx: &CacheContext<'_>) -> Pace {
        let Some(pipe) = self.pipe else { return Pace::Go };
        match (cx.backlog(pipe), cx.flights().has_waiters(self.flight)) {
            (Some(backlog), true) if backlog >= MAX_LEAD && cx.shelf().store.blocks() => {
                Pace::Stalled
            }
            (_, true) => Pace::Go,
            (Some(backlog), false) if self.is_read && backlog < READ_AHEAD => Pace::Go,
            (Some(_), false) => Pace::Pause,
            (None, false) => Pace::Unwanted,
        }
    }

    fn hand_to_store(
        &mut self,
        cx: &mut CacheContext<'_>,
        work: impl FnOnce(Filing) -> News + MaybeSend + 'static,
    ) {
        match std::mem::replace(&mut self.store, Storing::Busy(cx.now() + STORE_PATIENCE)) {
            Storing::Ready(filing) => cx.ask(move |_| work(*filing)),
            other => self.store = other,
        }
    }

    /// Stops storing. The reader still gets all of the body.
    fn give_up(&mut self, cx: &mut CacheContext<'_>) {
        // Discarding what was spooled is the store's work too.
        self.hand_to_store(cx, |_| News::Removed);
        self.store = Storing::GivenUp;
        cx.land(self.flight.take(), Landing::Grounded);
    }

    fn finish(mut self, cx: &mut CacheContext<'_>, entry: Option<Entry>) -> Step {
        cx.land(self.flight.take(), entry.into());
        let end = self.end.take().expect("a body is saved once it has ended");
        self.write(cx, Ok(Part::End(end)));
        self.retire(cx)
    }

    /// Lets go of both bodies, and ends the run unless it awaits the filing.
    fn retire(self, cx: &mut CacheContext<'_>) -> Step {
        if !self.awaits_filing {
            return Step::finish();
        }
        cx.set_timer(Time::NEVER);
        Run::Fill(Self { source: Body::default(), pipe: None, ..self }).wait(cx)
    }

    fn write(&self, cx: &mut CacheContext<'_>, part: Result<Part, Error>) {
        if let Some(pipe) = self.pipe {
            cx.write(pipe, part);
        }
    }
}
