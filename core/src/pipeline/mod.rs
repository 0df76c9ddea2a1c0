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
//! | `retry` | once a follow-up | sends again when that is safe |
//! | or `failover` | once a follow-up | does the same with a server list: picks the server, moves on and hedges |
//! | the wire's `proxy` | once an attempt | picks the proxy, and answers its 407s |
//! | `connect` | once an attempt | holds a connection for the network interceptors |
//! | the user's network interceptors | once an attempt | see what the wire sees |
//!
//! A stage that is not configured is not in the list. `stage` is the contract, and `suspend` is how
//! code that the core cannot run takes part.

pub(crate) mod auth;
#[cfg(feature = "wire")]
mod bridge;
#[cfg(feature = "cache")]
pub mod cache;
mod connect;
#[cfg(feature = "wire")]
mod decode;
mod failover;
mod reason;
#[cfg(feature = "wire")]
mod redirect;
pub(crate) mod retry;
mod stage;
mod suspend;

use std::sync::Arc;

pub use auth::Authenticate;
pub use reason::Reason;
pub use retry::RetryPolicy;
pub use stage::{Stage, Step, Wake};
pub use suspend::{HostInterceptor, IoJob, Reply, Task};

use crate::Settings;
pub use crate::engine::Context;

/// The stages for these settings, outermost first.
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
        stages.push(Arc::new(cache::Caching::new(cache.clone(), settings)));
    }
    match settings.cluster() {
        Some(cluster) => {
            stages.extend(cluster.discovery.clone());
            stages.push(Arc::new(failover::Failover));
        }
        None => stages.push(Arc::new(retry::Retry)),
    }
    #[cfg(feature = "cookies")]
    if let Some(store) = &settings.cookies {
        stages.push(Arc::new(crate::cookies::KeepCookies(store.clone())));
    }
    #[cfg(feature = "wire")]
    {
        if let Some(name) = settings.cluster().and_then(|cluster| cluster.host_name.clone()) {
            stages.push(name);
        }
        stages.extend(crate::wire::proxy::stage(&settings.wire));
    }
    if !settings.network_interceptors.is_empty() {
        stages.push(Arc::new(connect::Connect));
        stages.extend(settings.network_interceptors.iter().cloned());
    }
    stages
}
