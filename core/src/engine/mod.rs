//! The front of the core: calls in, events out.
//!
//! [`Engine`] is the public face. Behind it a request meets, in this order:
//!
//! | Module | Its part |
//! |---|---|
//! | `calls` | Moves work between the dispatcher, the calls and the transport |
//! | `call` | One call's life: queued, running, answered, ended |
//! | `frames` | Runs its stages, each of which acts through a [`Context`] |
//! | `exchanges` | Follows what the last stage sends, up to the end of the response |
//! | `pipes` | Buffers each body between its writer and its reader |
//! | `series` | Stops work that makes several calls, also between two of them |

mod call;
mod calls;
mod context;
mod event;
mod exchanges;
mod frames;
mod linger;
mod pipes;
#[cfg(feature = "full")]
mod series;

use std::task::Poll;
use std::time::Duration;

use calls::Calls;
pub use context::Context;
pub(crate) use event::EngineId;
pub use event::{AlarmId, AttemptId, CallId, Event, Suspension};
use frames::Input;
pub(crate) use pipes::PipeReader;
pub use pipes::{PipeId, Room};
#[cfg(feature = "full")]
pub use series::Series;

use crate::dispatcher::{Counts, Limits};
use crate::exchange::{Command, Transport};
use crate::message::{Leaf, Part};
use crate::pipeline::{Reply, Wake};
use crate::time::WallClock;
use crate::{Body, Config, Error, ErrorKind, Request, Time};

/// A whole HTTP client as a state machine, over a [`Transport`].
///
/// After any input, to the engine or to its transport, call [`Self::poll_event`] until it returns
/// `None`, and arrange to call [`Self::handle_timeout`] at [`Self::poll_timeout`].
pub struct Engine<T> {
    calls: Calls,
    #[cfg(feature = "full")]
    series: series::Register,
    transport: T,
}

impl<T: Transport> Engine<T> {
    /// An engine with the default limits. `seed` is its only source of chance.
    pub fn new(transport: T, seed: u64) -> Self {
        Self {
            calls: Calls::new(seed),
            #[cfg(feature = "full")]
            series: series::Register::default(),
            transport,
        }
    }

    /// The transport.
    pub fn transport(&self) -> &T {
        &self.transport
    }

    /// The transport, to give it inputs and take its actions.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.transport
    }

    /// Starts a call. Exactly one [`Event::Outcome`] follows, also if the call is refused.
    pub fn start(&mut self, now: Time, config: &Config, request: Request) -> CallId {
        #[cfg(feature = "full")]
        if let Some(error) = request.tag().and_then(Series::stopped_by) {
            return self.start_failed(now, config, request, error);
        }
        self.calls.at(now).start(config, request, None)
    }

    /// Starts a call that fails at once, so that its listeners hear of it like any other.
    pub fn start_failed(
        &mut self,
        now: Time,
        config: &Config,
        request: Request,
        error: Error,
    ) -> CallId {
        self.calls.at(now).start(config, request, Some(error))
    }

    /// Ends a call in whatever state it is. Does nothing if it has ended.
    pub fn cancel(&mut self, now: Time, call: CallId) {
        self.fail(now, call, Error::cancelled());
    }

    /// Cancels a call whose caller has gone. More may be about to go, so a queued call gets its
    /// permit only a moment later.
    pub fn abandon(&mut self, now: Time, call: CallId) {
        self.settle(now).abandon(call);
    }

    /// Ends a call with this error.
    pub fn fail(&mut self, now: Time, call: CallId, error: Error) {
        self.settle(now).run(call, |run| run.abort(error));
    }

    /// Cancels each call, or series of calls, whose request is `chosen`, and says how many there were.
    pub fn cancel_where(&mut self, now: Time, chosen: &mut dyn FnMut(&Request) -> bool) -> usize {
        cfg_select! {
            feature = "full" => self.cancel_with_series(now, chosen),
            _ => self.settle(now).abort_where(chosen, &Error::cancelled()),
        }
    }

    /// Refuses new calls, and fails those that are left after `grace`. [`Event::Idle`] marks the end.
    pub fn shutdown(&mut self, now: Time, grace: Duration) {
        #[cfg(feature = "full")]
        self.stop_series(&mut |_| true, Error::shut_down);
        self.calls.at(now).shutdown(grace);
    }

    /// Gives a suspended stage the answer to its [`Event::Suspended`].
    pub fn resume(&mut self, now: Time, stage: AttemptId, reply: Reply) {
        self.calls.at(now).env.inputs.push_back((stage, Input::Wake(Wake::Resumed(reply))));
    }

    /// Reads the next part of a body. After `Pending`, an [`Event::Readable`] says when to try again.
    pub fn read(&mut self, now: Time, body: &mut Body) -> Poll<Result<Part, Error>> {
        body.read(&mut |leaf| match leaf {
            Leaf::Pipe(pipe) => self.read_pipe(now, pipe),
            Leaf::Host(_) => Poll::Ready(Err(Error::new(
                ErrorKind::Usage,
                "only the host can read its own body",
            ))),
        })
    }

    /// The part of [`Self::read`] that needs the engine, for a host that decodes outside its lock.
    pub fn read_pipe(&mut self, now: Time, pipe: PipeId) -> Poll<Result<Part, Error>> {
        self.calls.at(now).env.read_pipe(pipe, pipes::Party::Host)
    }

    /// Writes to the pipe of an [`Event::Upload`], and says whether there is room for more.
    pub fn write_pipe(&mut self, now: Time, pipe: PipeId, part: Result<Part, Error>) -> Room {
        self.calls.at(now).env.write_pipe(pipe, part)
    }

    /// Whether a pipe has room. While it has none, an [`Event::Writable`] says when to ask again.
    pub fn pipe_room(&self, pipe: PipeId) -> Room {
        self.calls.env.pipes.room(pipe)
    }

    /// Asks for an [`Event::Alarm`] at this time.
    pub fn set_alarm(&mut self, at: Time) -> AlarmId {
        self.calls.set_alarm(at)
    }

    /// Withdraws an alarm.
    pub fn cancel_alarm(&mut self, alarm: AlarmId) {
        self.calls.cancel_alarm(alarm);
    }

    /// A number from the engine's seeded generator, to seed other machines with. Not for secrets.
    pub fn random(&mut self) -> u64 {
        self.calls.env.rng.u64(..)
    }

    /// The dispatcher's limits.
    pub fn limits(&self) -> Limits {
        self.calls.env.dispatcher.limits()
    }

    /// Changes the dispatcher's limits.
    pub fn set_limits(&mut self, limits: Limits) -> Result<(), Error> {
        limits.check()?;
        self.calls.env.dispatcher.set_limits(limits);
        Ok(())
    }

    /// How many calls run and wait.
    pub fn counts(&self) -> Counts {
        self.calls.counts()
    }

    /// Whether every call has ended.
    pub fn is_idle(&self) -> bool {
        self.calls.env.unfinished == 0
    }

    /// Whether nothing at all is held: no call, no work in the background and no body's buffer.
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Closes the connections that are not in use.
    pub fn evict_idle_connections(&mut self) {
        self.calls.env.commands.push_back(Command::EvictIdle);
    }

    /// Tells the date, which certificates and `Retry-After` need. Call it before the first call, and
    /// again whenever the system's clock may have moved against `now`.
    pub fn handle_wall_time(&mut self, now: Time, since_epoch: Duration) {
        self.calls.env.wall = WallClock { read_at: now, since_epoch };
        self.transport.handle_command(now, Command::WallTime(since_epoch));
    }

    /// Acts on the timers that are due. Calling it early is harmless.
    pub fn handle_timeout(&mut self, now: Time) {
        self.transport.handle_timeout(now);
        self.settle(now).handle_timeout();
    }

    /// When to call [`Self::handle_timeout`]. `None` if no timer is set.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.calls.next_timeout().min(self.transport.poll_timeout().unwrap_or(Time::NEVER)).finite()
    }

    /// Does all the work that the inputs so far allow, and returns the next thing for the host to do.
    pub fn poll_event(&mut self, now: Time) -> Option<Event> {
        if self.calls.env.events.is_empty() {
            self.settle(now);
        }
        self.calls.env.events.pop_front()
    }

    fn settle(&mut self, now: Time) -> &mut Calls {
        self.calls.at(now).settle(&mut self.transport);
        &mut self.calls
    }
}
