//! For your own tests: a client whose servers are a script and whose clock is make-believe. All of
//! the real pipeline runs, so a retry policy can be tested without a socket or a sleep.
//!
//! ```
//! use std::time::Duration;
//! use okwire::RetryPolicy;
//! use okwire_native::mock::{Mock, Reply};
//!
//! let mock = Mock::new();
//! mock.on("GET /users").reply(Reply::status(503).header("retry-after", "5")).reply(Reply::ok("[]"));
//! let client: okwire::Client = mock.builder().retry(RetryPolicy::on_transient_statuses()).build()?;
//!
//! let response = mock.block_on(client.get("https://api.test/users").send())?;
//! assert_eq!(response.status(), 200);
//! assert_eq!(mock.requests()[1].at, Duration::from_secs(5));
//! # Ok::<(), okwire::Error>(())
//! ```

mod clock;
mod platform;

use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use clock::{Clock, Keeper};
use okwire::Builder;
use okwire::driver::Mode;
use okwire_core::Time;
pub use okwire_core::mock::{Recorded, Reply, Route, Script};

/// A [`Script`], whose methods it has, and a clock. Clones, and the clients built on it, share both.
///
/// The clock stands still while anything can happen without it, and jumps to the next timer when
/// callers only wait. Under [`Self::block_on`] and with a blocking client it knows that moment
/// exactly. Under any other executor it takes 2 ms of real silence for it.
#[derive(Clone)]
pub struct Mock {
    script: Script,
    keeper: Arc<Keeper>,
    seed: u64,
    epoch: SystemTime,
}

impl Mock {
    /// A mock with an empty script, at midnight UTC on 1 January 2030.
    pub fn new() -> Self {
        let epoch = SystemTime::UNIX_EPOCH + Duration::from_secs(1_893_456_000);
        Self { script: Script::default(), keeper: Keeper::start(), seed: 0, epoch }
    }

    /// Seeds the jitter and the choice of servers of the clients built from now on. 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the date at the clock's origin, for the clients built from now on.
    pub fn date(self, epoch: SystemTime) -> Self {
        Self { epoch, ..self }
    }

    /// A builder for a client on this mock, async or blocking as its type says.
    pub fn builder<M: Mode>(&self) -> Builder<M> {
        let mock = self.clone();
        Builder::new(move |executor| Ok(platform::launch(mock, executor)))
    }

    /// A client on this mock with the default settings.
    pub fn client<M: Mode>(&self) -> okwire::Client<M> {
        self.builder().build().expect("the default settings are possible")
    }

    /// How far the clock has moved.
    pub fn elapsed(&self) -> Duration {
        self.clock().now() - Time::ZERO
    }

    /// Runs a future on this thread. The clock moves only while it waits.
    pub fn block_on<T>(&self, future: impl IntoFuture<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future.into_future()), None);
        self.clock().block_on(&mut |cx| future.as_mut().poll(cx).map(|it| output = Some(it)));
        output.expect("it returns when the future has")
    }

    /// Moves the clock on, and returns when all that falls due meanwhile has happened.
    pub fn advance(&self, span: Duration) {
        self.clock().advance(span);
    }

    /// Stops the clock until the guard is dropped: while threads are being started, or while an
    /// interceptor does slow work. Whoever holds it must not wait for the client.
    #[must_use = "the clock goes on when the guard is dropped"]
    pub fn hold(&self) -> impl Send + use<> {
        self.clock().caller()
    }

    /// Starts a thread for a blocking caller. The clock moves only while it waits for a client.
    pub fn spawn<T: Send + 'static>(
        &self,
        caller: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let act = self.clock().caller();
        thread::spawn(|| act.perform(caller))
    }

    fn clock(&self) -> &Arc<Clock> {
        &self.keeper.0
    }
}

impl Default for Mock {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Mock {
    type Target = Script;

    fn deref(&self) -> &Script {
        &self.script
    }
}
