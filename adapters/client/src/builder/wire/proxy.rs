//! The proxies of a client. Unless it is given any, they are the environment's.

use std::sync::Arc;

use okwire_core::wire::{WireSettings, proxies_from_environment};

use crate::driver::{Mode, Platform};
use crate::{Authenticator, Builder, Proxy, ProxySelector};

impl<M: Mode> Builder<M> {
    /// Sends every request through this proxy, whatever the environment says: see [`Proxy::parse`].
    pub fn proxy(self, url: impl AsRef<str>) -> Self {
        self.try_wire(|wire| {
            Proxy::parse(url.as_ref()).map(|proxy| choose(wire, Some(Arc::new(proxy))))
        })
    }

    /// Has `selector` choose the proxies for each URL, whatever the environment says.
    pub fn proxy_selector(self, selector: impl ProxySelector) -> Self {
        self.wire(|wire| choose(wire, Some(Arc::new(selector))))
    }

    /// Uses no proxy, whatever the environment says.
    pub fn direct(self) -> Self {
        self.wire(|wire| choose(wire, None))
    }

    /// Reaches these hosts without a proxy. It is a list like the variable `no_proxy`, such as
    /// `"localhost, corp.example, 10.0.0.0/8"`.
    pub fn no_proxy(self, list: impl AsRef<str>) -> Self {
        self.try_wire(|wire| wire.no_proxy.add(list.as_ref()))
    }

    /// Answers an HTTP proxy's 407s with this. Later calls through that proxy start with what it returned.
    pub fn proxy_authenticator(self, authenticator: impl Authenticator) -> Self {
        self.wire(|wire| {
            wire.proxy_authenticator = Some(crate::authenticator::erase(authenticator))
        })
    }
}

pub(super) fn prepare(wire: &mut WireSettings, platform: &dyn Platform) {
    choose(wire, proxies_from_environment(|name| platform.variable(name)));
}

fn choose(wire: &mut WireSettings, selector: Option<Arc<dyn ProxySelector>>) {
    (wire.proxies, wire.proxies_from_environment) = (selector, false);
}
