//! HTTP/2, proxies and the pool on the simulator.

mod faults;
mod flow;
mod http2;
mod pool;
mod proxies;

use std::sync::Arc;

use okwire_core::dispatcher::Limits;
use okwire_core::wire::{Protocols, WireSettings};
use okwire_sim::{Peer, Sim};

const URL: &str = "http://a.test/";

fn change_wire(net: &mut Sim, change: impl FnOnce(&mut WireSettings)) {
    net.configure(|settings| change(Arc::make_mut(&mut settings.wire)));
}

/// A network in which `a.test` is this peer, and is known to speak HTTP/2.
fn with_http2(peer: Peer) -> Sim {
    seeded_http2(1, peer)
}

fn seeded_http2(seed: u64, peer: Peer) -> Sim {
    let mut net = Sim::seeded(seed);
    net.host("a.test").address(peer);
    change_wire(&mut net, |wire| wire.protocols = Protocols::Http2PriorKnowledge);
    net
}

fn lift_limits(net: &mut Sim) {
    let limits =
        Limits { max_requests: 1000, max_requests_per_host: Some(1000), ..net.engine.limits() };
    net.engine.set_limits(limits).unwrap();
}
