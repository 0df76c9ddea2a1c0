//! Runs a lookup off the event loop and brings its answer back.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, Weak};

use futures::FutureExt;
use okwire::driver::{Hub, Lane, resolve_with};
use okwire_core::portable::AnyValue;
use okwire_core::wire::LookupId;

use crate::sockets::Sockets;

/// The lookup does not keep the hub alive, however long it hangs.
pub(crate) fn resolve(
    weak: Weak<Hub>,
    lookup: LookupId,
    host: String,
    resolver: Option<Arc<AnyValue>>,
) {
    let Some(hub) = weak.upgrade() else { return };
    let answer = move |addresses| {
        if let Some(hub) = weak.upgrade() {
            hub.drive(|sockets: &mut Sockets, now| {
                sockets.wire.handle_resolved(now, lookup, addresses)
            });
        }
    };
    match resolver {
        Some(resolver) => {
            hub.platform().spawn(Box::pin(resolve_with(&*resolver, host).map(answer)))
        }
        None => {
            // A pool that is full or shut down drops the job.
            let answer = scopeguard::guard(answer, |answer| {
                answer(Err(io::Error::other("the executor did not run the lookup")))
            });
            let job = move || scopeguard::ScopeGuard::into_inner(answer)(ask_system(&host));
            hub.platform().executor().execute(Lane::Io, Box::new(job));
        }
    }
}

fn ask_system(host: &str) -> io::Result<Vec<IpAddr>> {
    Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}
