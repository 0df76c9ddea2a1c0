//! The invariants. The servers check what reaches them as it comes; the rest is checked here, once a
//! run has come to rest.

mod dispatch;
mod events;
mod outcomes;

use std::sync::Arc;

use okwire_sim::Record;

use crate::coverage::note_if;
use crate::world::World;

pub fn all(world: &World) {
    for (number, call) in world.calls.iter().enumerate() {
        let record = world.net.record(call.id);
        assert!(record.result.is_some(), "call {number} never ended");
        outcomes::check(world, number, call, record);
        if !call.config.listeners.is_empty() {
            events::check(number, record);
        }
    }
    dispatch::check(world);
}

pub fn nothing_is_left(mut world: World) {
    world.net.assert_no_leaks();
    for call in &world.calls {
        *world.net.record_mut(call.id) = Record::default();
    }
    world.second_tries.clear();
    assert_eq!(Arc::strong_count(&world.witness), 1, "a request is left");
    for server in world.clients.cluster.health() {
        assert_eq!(server.in_flight, 0, "a server is left with an attempt in flight");
    }
    if let Some(cache) = &world.net.config.cache {
        note_if(cache.stats().store_errors > 0, "cache: store failed");
        assert!(cache.size().unwrap() <= cache.max_size(), "the cache is over its size");
    }
}
