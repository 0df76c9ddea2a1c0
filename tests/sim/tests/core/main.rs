//! The core's logic on the simulator.

mod auth;
mod cluster;
mod connections;
mod decoding;
mod dispatcher;
mod events;
mod http1;
mod pace;
mod redirects;
mod retry;
mod stages;
mod timeouts;

use okwire_sim::{Peer, Reply, Sim};

const URL: &str = "http://a.test/";

/// A network in which `a.test` is this peer.
fn with_peer(peer: Peer) -> Sim {
    let mut net = Sim::seeded(1);
    net.host("a.test").address(peer);
    net
}

/// A network in which `a.test` gives these replies.
fn with_replies(replies: impl IntoIterator<Item = Reply>) -> Sim {
    with_peer(Peer::scripted(replies))
}
