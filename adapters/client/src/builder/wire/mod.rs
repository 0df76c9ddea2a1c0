//! The builder's settings for connections, which a browser keeps for itself. A derived client that
//! changes any of them shares no connection with its parent.

mod dns;
mod proxy;
mod tls;

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use dns::{Resolver, resolve_with};
use okwire_core::Settings;
use okwire_core::wire::{Protocols, WireSettings};

use super::Builder;
use crate::driver::{Mode, Platform};
use crate::{Error, ErrorKind, Result};

impl<M: Mode> Builder<M> {
    /// Speaks only HTTP/1.1. By default HTTP/2 is used wherever TLS negotiates it.
    pub fn http1_only(self) -> Self {
        self.wire(|wire| wire.protocols = Protocols::Http1Only)
    }

    /// Speaks HTTP/2 to `http` URLs, whose servers must be known to speak it.
    pub fn http2_prior_knowledge(self) -> Self {
        self.wire(|wire| wire.protocols = Protocols::Http2PriorKnowledge)
    }

    /// Pings an HTTP/2 connection that has been silent for this long, and fails it and its calls if
    /// it stays silent for as long again. Off by default.
    pub fn ping_interval(self, interval: Duration) -> Self {
        self.try_wire(|wire| {
            wire.ping_interval = Some(interval);
            let zero =
                || Error::new(ErrorKind::InvalidSetting, "ping_interval must be more than zero");
            if interval.is_zero() { Err(zero()) } else { Ok(()) }
        })
    }

    /// Makes connections from this address of the machine, and only to addresses of its family.
    pub fn local_address(self, address: impl Into<IpAddr>) -> Self {
        self.wire(|wire| wire.local_address = Some(address.into()))
    }

    /// Connects to this Unix socket whatever host a URL names, and uses no proxy.
    pub fn unix_socket(self, path: impl AsRef<Path>) -> Self {
        self.wire(|wire| wire.unix_socket = Some(path.as_ref().into()))
    }

    /// How long an idle connection is kept, unless its server's `Keep-Alive` says less. 5 minutes by
    /// default.
    pub fn keep_alive(self, duration: Duration) -> Self {
        self.wire(|wire| wire.keep_alive = duration)
    }

    /// The age at which a connection is given no more calls, so that changes in DNS are followed.
    /// There is none by default.
    pub fn max_connection_age(self, age: Duration) -> Self {
        self.wire(|wire| wire.max_age = Some(age))
    }

    /// How many idle connections are kept. By default, enough that a steady load never redials.
    pub fn max_idle_connections(self, limit: usize) -> Self {
        self.wire(|wire| wire.max_idle = Some(limit))
    }

    /// The most bytes in a response's heads and trailers. 256 KiB by default.
    pub fn max_head_size(self, limit: usize) -> Self {
        self.wire(|wire| wire.max_head_size = limit)
    }

    pub(crate) fn wire(self, change: impl FnOnce(&mut WireSettings)) -> Self {
        self.set(|settings| change(Arc::make_mut(&mut settings.wire)))
    }

    fn try_wire(self, change: impl FnOnce(&mut WireSettings) -> Result<()>) -> Self {
        self.try_set(|settings| change(Arc::make_mut(&mut settings.wire)))
    }
}

/// Fills in what comes from the platform, unless it is inherited.
pub(super) fn prepare(settings: &mut Settings, platform: &dyn Platform) -> Result<()> {
    if settings.wire.proxies_from_environment {
        proxy::prepare(Arc::make_mut(&mut settings.wire), platform);
    }
    if settings.wire.tls.is_none() {
        Arc::make_mut(&mut settings.wire)
            .prepare_tls(|roots| platform.verifier(roots), || platform.system_roots())?;
    }
    Ok(())
}
