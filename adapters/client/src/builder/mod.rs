//! Building a client. The first mistake is kept, and reported by `build`.

mod servers;
#[cfg(feature = "wire")]
mod wire;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use okwire_core::pipeline::Stage;
use okwire_core::{Config, Settings};
#[cfg(feature = "wire")]
pub use wire::{Resolver, resolve_with};

use crate::driver::{Async, Executor, Hub, Mode};
use crate::request::{add_header, timeout_setting};
use crate::{
    Authenticator, Client, Error, ErrorKind, Interceptor, Limits, Listener, MaybeSend, Result,
    RetryPolicy,
};

/// A client in the making. It comes from an adapter's `builder()`, or from [`Client::new_builder`].
#[must_use = "a builder does nothing until it is built"]
pub struct Builder<M = Async> {
    source: Source,
    pub(crate) settings: Settings,
    limits: Option<Limits>,
    executor: Option<Arc<dyn Executor>>,
    error: Option<Error>,
    mode: PhantomData<fn() -> M>,
}

enum Source {
    Launch(Box<dyn Launch>),
    Shared(Arc<Hub>),
}

trait Launch: FnOnce(Option<Arc<dyn Executor>>) -> Result<Arc<Hub>> + MaybeSend {}
impl<F: FnOnce(Option<Arc<dyn Executor>>) -> Result<Arc<Hub>> + MaybeSend> Launch for F {}

impl<M: Mode> Builder<M> {
    /// For adapters: a builder whose `build` has `launch` make the hub, with the user's executor if
    /// one was given.
    pub fn new(
        launch: impl FnOnce(Option<Arc<dyn Executor>>) -> Result<Arc<Hub>> + MaybeSend + 'static,
    ) -> Self {
        Self::from_source(Source::Launch(Box::new(launch)), Settings::default())
    }

    pub(crate) fn derived(hub: Arc<Hub>, settings: &Settings) -> Self {
        Self::from_source(Source::Shared(hub), settings.clone())
    }

    fn from_source(source: Source, settings: Settings) -> Self {
        Self { source, settings, limits: None, executor: None, error: None, mode: PhantomData }
    }

    /// How many calls may run at once. 64 by default.
    pub fn max_requests(mut self, limit: usize) -> Self {
        self.limits.get_or_insert_default().max_requests = limit;
        self
    }

    /// How many calls may run at once for one scheme, host and port. By default 5, or nearly all of
    /// the total for a host that speaks HTTP/2; a limit set here holds for every protocol.
    pub fn max_requests_per_host(mut self, limit: usize) -> Self {
        self.limits.get_or_insert_default().max_requests_per_host = Some(limit);
        self
    }

    /// How many calls may wait; one more fails with [`ErrorKind::QueueFull`]. 100,000 by default.
    pub fn max_queued(mut self, limit: usize) -> Self {
        self.limits.get_or_insert_default().max_queued = limit;
        self
    }

    /// The limit on DNS, TCP and TLS together. 10 s by default; `None` for no limit.
    pub fn connect_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.set(|settings| settings.timeouts.connect = timeout_setting(limit))
    }

    /// The limit from the last byte sent to the response head. By default there is only the idle timeout.
    pub fn first_byte_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.set(|settings| settings.timeouts.first_byte = timeout_setting(limit))
    }

    /// The limit on going without a byte sent or received, not counted while the caller is the slow
    /// side. 30 s by default; `None` for no limit.
    pub fn idle_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        self.set(|settings| settings.timeouts.idle = timeout_setting(limit))
    }

    /// The limit on a whole call: queue, retries, redirects and body. There is none by default.
    pub fn deadline(self, limit: impl Into<Option<Duration>>) -> Self {
        self.set(|settings| settings.timeouts.deadline = timeout_setting(limit))
    }

    /// Adds a header to each request that has none of that name.
    pub fn default_header(
        self,
        name: impl TryInto<HeaderName>,
        value: impl TryInto<HeaderValue>,
    ) -> Self {
        self.try_set(|settings| add_header(&mut settings.headers, name, value))
    }

    /// Replaces the default `User-Agent`. With an empty one, here or on a request, none is sent.
    pub fn user_agent(self, value: impl TryInto<HeaderValue>) -> Self {
        self.default_header(http::header::USER_AGENT, value)
    }

    /// How many redirects a call follows. 20 by default; with 0, a redirect is returned as it came.
    pub fn max_redirects(self, limit: u32) -> Self {
        self.set(|settings| settings.max_redirects = limit)
    }

    /// Whether a redirect may lead from https to http. By default that is an error.
    pub fn allow_downgrade(self, allow: bool) -> Self {
        self.set(|settings| settings.allow_downgrade = allow)
    }

    /// Lets a header of your own follow a redirect to any origin. By default another host is sent only
    /// standard headers, since any other may be a secret.
    #[cfg(feature = "wire")]
    pub fn keep_on_redirect(self, name: HeaderName) -> Self {
        self.set(|settings| settings.redirect_headers.push(name))
    }

    /// Whether to ask for compressed bodies and decode them. On by default.
    pub fn decompress(self, decompress: bool) -> Self {
        self.set(|settings| settings.decompress = decompress)
    }

    /// The most that `bytes()`, `text()` and `json()` hold, after decoding. 256 MiB by default.
    pub fn max_body_size(self, limit: usize) -> Self {
        self.set(|settings| settings.max_body_size = limit)
    }

    /// When a request is sent again. [`RetryPolicy::on_transient_statuses`] turns on status retries.
    pub fn retry(self, policy: RetryPolicy) -> Self {
        self.set(|settings| settings.retry = policy)
    }

    /// Answers 401s with this.
    pub fn authenticator(self, authenticator: impl Authenticator) -> Self {
        self.set(|settings| {
            settings.authenticator = Some(crate::authenticator::stage(authenticator))
        })
    }

    /// Adds an interceptor that runs once a call, inside those added before it.
    pub fn interceptor(self, interceptor: impl Interceptor) -> Self {
        self.set(|settings| settings.interceptors.push(crate::interceptor::stage(interceptor)))
    }

    /// Adds an interceptor that runs once for each exchange and sees what the wire sees.
    pub fn network_interceptor(self, interceptor: impl Interceptor) -> Self {
        self.set(|settings| {
            settings.network_interceptors.push(crate::interceptor::stage(interceptor))
        })
    }

    /// Adds an application interceptor in its pure form, which costs no future and no allocation.
    pub fn stage(self, stage: impl Stage) -> Self {
        self.set(|settings| settings.interceptors.push(Arc::new(stage)))
    }

    /// Adds a network interceptor in its pure form.
    pub fn network_stage(self, stage: impl Stage) -> Self {
        self.set(|settings| settings.network_interceptors.push(Arc::new(stage)))
    }

    /// Adds a listener for the events of every call.
    pub fn event_listener(self, listener: impl Listener) -> Self {
        self.set(|settings| settings.listeners.push(Arc::new(listener)))
    }

    /// Runs blocking work on this executor instead of the pools that all clients share. Natively it
    /// may be a `WorkerPool`, which takes the callbacks, or `Workers`, a pool for each kind of work.
    pub fn executor(mut self, executor: impl Executor) -> Self {
        self.executor = Some(Arc::new(executor));
        self
    }

    /// The client, or the first mistake in its settings. A derived client shares its dispatcher and
    /// executor, so for one it is a mistake to set a `max_requests…`, `max_queued` or `executor`.
    pub fn build(mut self) -> Result<Client<M>> {
        self.error.map_or(Ok(()), Err)?;
        let hub = match self.source {
            Source::Launch(launch) => launch(self.executor)?,
            Source::Shared(hub) if self.limits.is_none() && self.executor.is_none() => hub,
            Source::Shared(_) => {
                let why = "a derived client shares its dispatcher and executor; use Client::set_limits to change the limits";
                return Err(Error::new(ErrorKind::InvalidSetting, why));
            }
        };
        if let Some(limits) = self.limits.take() {
            hub.with(|state, _| state.engine.set_limits(limits))?;
        }
        #[cfg(feature = "wire")]
        wire::prepare(&mut self.settings, hub.platform())?;
        Ok(Client::new(hub, Config::new(self.settings)))
    }

    pub(crate) fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    pub(crate) fn try_set(mut self, change: impl FnOnce(&mut Settings) -> Result<()>) -> Self {
        self.error = self.error.or_else(|| change(&mut self.settings).err());
        self
    }
}

opaque_debug!(Builder<M>);
