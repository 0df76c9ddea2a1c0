//! The interceptor contract, and the built-in stages that are written to it.
//!
//! A request goes down this list, and its response comes back up:
//!
//! | Stage | Runs | Its part |
//! |---|---|---|
//! | the user's interceptors | once a call | anything |
//! | `redirect` | once a call | follows redirects |
//! | `auth` | once a hop | answers 401s, with one refresh for many calls |
//! | `cookies` | once a follow-up | sends cookies; its other half, below `retry`, stores them |
//! | `bridge` | once a follow-up | adds the usual headers and decodes the body |
//! | `cache` | once a follow-up | answers from a store, and shares exchanges |
//! | `retry` | once a follow-up | picks the server, and sends again when that is safe |
//! | the wire's `proxy` | once an attempt | picks the proxy, and answers its 407s |
//! | `connect` | once an attempt | holds a connection for the network interceptors |
//! | the user's network interceptors | once an attempt | see what the wire sees |
//!
//! A stage that is not configured is not in the list.

#[cfg(any(feature = "download", feature = "event-stream"))]
pub(crate) mod again;
mod auth;
#[cfg(feature = "wire")]
mod bridge;
#[cfg(feature = "cache")]
pub mod cache;
mod connect;
#[cfg(feature = "wire")]
mod decode;
mod host;
mod reason;
#[cfg(feature = "wire")]
mod redirect;
pub(crate) mod retry;
mod stage;

use std::sync::Arc;

pub use auth::Authenticate;
pub use host::{HostInterceptor, IoJob, Reply, Task};
pub use reason::Reason;
pub use retry::RetryPolicy;
pub use stage::{Stage, Step, Wake};

use crate::Settings;
pub use crate::engine::Context;

pub(crate) fn assemble(settings: &Settings) -> Vec<Arc<dyn Stage>> {
    let mut stages = settings.interceptors.clone();
    #[cfg(feature = "wire")]
    stages.push(Arc::new(redirect::Redirect));
    if let Some(authenticator) = &settings.authenticator {
        stages.push(authenticator.clone());
    }
    #[cfg(feature = "cookies")]
    if let Some(store) = &settings.cookies {
        stages.push(Arc::new(crate::cookies::SendCookies(store.clone())));
    }
    #[cfg(feature = "wire")]
    stages.push(Arc::new(bridge::Bridge));
    #[cfg(feature = "cache")]
    if let Some(cache) = &settings.cache {
        let identity = cfg_select! {
            feature = "wire" => settings.wire.identity_key(),
            _ => Vec::new(),
        };
        stages.push(Arc::new(cache::Caching::new(cache.clone(), identity)));
    }
    stages.extend(settings.cluster.as_ref().and_then(|cluster| cluster.discovery.clone()));
    stages.push(Arc::new(retry::Retry));
    #[cfg(feature = "cookies")]
    if let Some(store) = &settings.cookies {
        stages.push(Arc::new(crate::cookies::KeepCookies(store.clone())));
    }
    #[cfg(feature = "wire")]
    stages.extend(
        settings.cluster.as_ref().and_then(|cluster| cluster.host.clone()).map(|host| host as _),
    );
    #[cfg(feature = "wire")]
    stages.extend(crate::wire::proxy::stage(&settings.wire));
    if !settings.network_interceptors.is_empty() {
        stages.push(Arc::new(connect::Connect));
        stages.extend(settings.network_interceptors.iter().cloned());
    }
    stages
}
