//! The client: where calls are made, and where all of them are managed.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use okwire_core::Config;
use okwire_core::message::Nesting;

use crate::driver::{Async, Hub, Mode};
use crate::{
    Builder, Call, Counts, IntoRequest, IntoUrl, Limits, MaybeSend, MaybeSync, Method, Request,
    RequestBuilder, Result,
};

/// An HTTP client. Clones are cheap and share everything; make one and pass it around.
pub struct Client<M = Async> {
    inner: Arc<Inner>,
    mode: PhantomData<fn() -> M>,
}

struct Inner {
    hub: Arc<Hub>,
    config: Config,
    /// Set on the client that an interceptor or authenticator is handed.
    nesting: Option<Nesting>,
}

impl<M: Mode> Client<M> {
    /// Begins a request. `url` is absolute, or a path if the client has a server list.
    pub fn request(&self, method: Method, url: impl IntoUrl) -> RequestBuilder<M> {
        RequestBuilder::new(
            self.clone(),
            url.into_url(self.config()).map(|url| Request::new(method, url)),
        )
    }

    /// Begins a GET.
    pub fn get(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::GET, url)
    }

    /// Begins a HEAD.
    pub fn head(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::HEAD, url)
    }

    /// Begins a POST.
    pub fn post(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::POST, url)
    }

    /// Begins a PUT.
    pub fn put(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::PUT, url)
    }

    /// Begins a PATCH.
    pub fn patch(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::PATCH, url)
    }

    /// Begins a DELETE.
    pub fn delete(&self, url: impl IntoUrl) -> RequestBuilder<M> {
        self.request(Method::DELETE, url)
    }

    /// Prepares a call of an [`http::Request`] or a [`Request`]. If the request is bad, running the
    /// call says so.
    pub fn new_call(&self, request: impl IntoRequest) -> Call<M> {
        Call::new(self.clone(), request.into_request(self.config()))
    }

    /// A builder that starts from this client's settings. What it builds shares this client's
    /// dispatcher and pool.
    pub fn new_builder(&self) -> Builder<M> {
        Builder::derived(self.hub().clone(), self.config())
    }

    /// How many calls run and wait, in this client and all that share its dispatcher.
    pub fn counts(&self) -> Counts {
        self.hub().peek(|state| state.engine.counts())
    }

    /// The dispatcher's limits.
    pub fn limits(&self) -> Limits {
        self.hub().peek(|state| state.engine.limits())
    }

    /// Changes the dispatcher's limits. Raising one starts queued calls; lowering one stops none.
    pub fn set_limits(&self, limits: Limits) -> Result<()> {
        self.hub().with(|state, _| state.engine.set_limits(limits))
    }

    /// Cancels every call, queued or running, and says how many there were. An event stream, a
    /// download or a Nacos operation counts as one, and is ended between its calls too.
    pub fn cancel_all(&self) -> usize {
        self.hub().with(|state, now| state.engine.cancel_where(now, &mut |_| true))
    }

    /// As [`Self::cancel_all`], for the calls that have this [tag](RequestBuilder::tag).
    pub fn cancel_tagged<T: PartialEq + Send + Sync + 'static>(&self, tag: &T) -> usize {
        self.hub().with(|state, now| {
            state.engine.cancel_where(now, &mut |request| request.tag() == Some(tag))
        })
    }

    /// Has `callback` run on the executor each time the client becomes [idle](Self::idle), in place
    /// of any set before.
    pub fn on_idle(&self, callback: impl Fn() + MaybeSend + MaybeSync + 'static) {
        self.hub().peek(|state| state.idleness.on_idle.replace(Arc::new(callback)));
    }

    /// Waits until no call runs or is queued, and the callbacks of enqueued calls have returned.
    /// From a callback it waits for the calls alone.
    pub fn idle(&self) -> M::Wait {
        let (sender, receiver) = oneshot::channel();
        self.hub().with(|state, _| state.wait_until_idle(sender));
        M::wait(&self.clone().into_mode(), Box::pin(receiver.map(drop)))
    }

    /// Refuses new calls, gives those under way `timeout` to finish, fails the rest, and closes the
    /// connections. Callbacks get a second more. It applies to all clients that share the dispatcher.
    pub fn shutdown(&self, timeout: Duration) -> M::Wait {
        self.hub().with(|state, now| state.engine.shutdown(now, timeout));
        let client = self.clone().into_mode::<Async>();
        let grace = client.sleep(timeout.saturating_add(Duration::from_secs(1)));
        M::wait(&client, Box::pin(futures::future::select(client.idle(), grace).map(drop)))
    }

    /// Waits on the client's own clock, on any runtime.
    pub fn sleep(&self, duration: Duration) -> M::Wait {
        M::wait(&self.clone().into_mode(), crate::sleep::sleep(self.hub(), duration, None))
    }

    /// Closes the pooled connections that are not in use.
    pub fn evict_idle_connections(&self) {
        self.hub().with(|state, _| state.engine.evict_idle_connections());
    }
}

impl<M> Client<M> {
    pub(crate) fn new(hub: Arc<Hub>, config: Config) -> Self {
        Self { inner: Arc::new(Inner { hub, config, nesting: None }), mode: PhantomData }
    }

    pub(crate) fn nested(hub: Arc<Hub>, config: Config, nesting: Nesting) -> Self {
        Self { inner: Arc::new(Inner { hub, config, nesting: Some(nesting) }), mode: PhantomData }
    }

    /// The same client, async if it was blocking or the other way round.
    pub fn into_mode<N: Mode>(self) -> Client<N> {
        Client { inner: self.inner, mode: PhantomData }
    }

    /// The client's settings.
    pub fn config(&self) -> &Config {
        &self.inner.config
    }

    /// For adapters: the engine behind it.
    pub fn hub(&self) -> &Arc<Hub> {
        &self.inner.hub
    }

    pub(crate) fn nesting(&self) -> Option<&Nesting> {
        self.inner.nesting.as_ref()
    }
}

impl<M> Clone for Client<M> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), mode: PhantomData }
    }
}

opaque_debug!(Client<M>);
