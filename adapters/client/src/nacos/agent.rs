//! The counterpart of Nacos's `ServerHttpAgent`.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use okwire_core::nacos::Profile;

use super::Configs;
use super::link::Link;
use crate::driver::{Async, Mode};
use crate::{Client, Cluster, Discovery, Method, RequestBuilder, Result};

/// How long Nacos's servers tell their clients to keep a list of instances.
const INSTANCES_KEPT: Duration = Duration::from_secs(10);

/// Sends requests to a Nacos cluster: signed, logged in, and to another server when one fails. Clones
/// share everything.
pub struct Agent<M = Async> {
    link: Link,
    mode: PhantomData<fn() -> M>,
}

impl<M: Mode> Agent<M> {
    /// An agent that shares this client's settings, dispatcher and pool. It sends nothing yet.
    pub fn new(client: &Client<M>, profile: Profile) -> Result<Self> {
        let link = Link::new(&client.clone().into_mode(), profile)?;
        Ok(Self { link, mode: PhantomData })
    }

    /// Gets the server list, logs in and asks for a config, so that a mistake shows at start-up.
    /// Without it, the first call does the same.
    pub fn start(&self) -> M::Done<'_, ()> {
        M::finish(self.link.hub(), async { self.link.clone().errand().start().await })
    }

    /// Begins a GET of a path below the context path, with these parameters in its query.
    pub fn http_get(&self, path: &str, params: &[(&str, &str)]) -> RequestBuilder<M> {
        self.request(Method::GET, path, params)
    }

    /// Begins a POST with these parameters as its form. It moves on to another server if it was not
    /// sent or got a 503, and otherwise only if it is marked [idempotent](RequestBuilder::idempotent).
    pub fn http_post(&self, path: &str, params: &[(&str, &str)]) -> RequestBuilder<M> {
        self.request(Method::POST, path, params)
    }

    /// Begins a DELETE, with these parameters in its query.
    pub fn http_delete(&self, path: &str, params: &[(&str, &str)]) -> RequestBuilder<M> {
        self.request(Method::DELETE, path, params)
    }

    fn request(&self, method: Method, path: &str, params: &[(&str, &str)]) -> RequestBuilder<M> {
        let request = self.link.protocol.raw(method, path, params);
        RequestBuilder::new(self.link.client.clone().into_mode(), request)
    }

    /// The config API.
    pub fn configs(&self) -> Configs<M> {
        Configs::new(self.link.clone())
    }

    /// The healthy instances of a service, `name` or `group@@name`, as the source of a cluster.
    pub fn service(&self, service: &str) -> Discovery {
        let (link, service) = (self.link.clone(), Arc::<str>::from(service));
        let discovery = Discovery::new(format!("{}/{service}", self.name()), move |_| {
            let (link, service) = (link.clone(), service.clone());
            async move { link.errand().instances(&service).await }
        });
        discovery.every(INSTANCES_KEPT)
    }
}

impl<M> Agent<M> {
    /// Its name as Nacos's own client would give it, such as `fixed-a_8848-b_8848-dev`.
    pub fn name(&self) -> &str {
        self.link.protocol.name()
    }

    /// The namespace's id; empty for the public one.
    pub fn namespace(&self) -> &str {
        self.link.protocol.namespace()
    }

    /// The same as [`Self::namespace`], under the name that the config API has for it.
    pub fn tenant(&self) -> &str {
        self.namespace()
    }

    /// The charset of parameters.
    pub fn encode(&self) -> &str {
        self.link.protocol.encode()
    }

    /// The Nacos servers, to see their health.
    pub fn cluster(&self) -> &Cluster {
        self.link.cluster()
    }
}

impl<M> Clone for Agent<M> {
    fn clone(&self) -> Self {
        Self { link: self.link.clone(), mode: PhantomData }
    }
}

impl<M> fmt::Debug for Agent<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.name()).finish()
    }
}
