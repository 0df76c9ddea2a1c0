//! okwire through each of its interfaces, with the default pipeline and higher concurrency limits.

mod adapters;
mod embedded;
/// The loop that the example shows is the one that is measured.
#[path = "../../../../../examples/embed_mio/event_loop.rs"]
mod event_loop;

use bench_measure::{Client, Shape};

const CLIENTS: &[Client] = &[
    Client { name: "okwire/smol", supports: |_| true, run: adapters::smol_spawn },
    Client { name: "okwire/smol block_on", supports: on_one_thread, run: adapters::smol_block_on },
    Client { name: "okwire/async-std", supports: |_| true, run: adapters::async_std },
    Client { name: "okwire/blocking", supports: on_threads, run: adapters::blocking },
    Client { name: "okwire/mio", supports: on_one_thread, run: embedded::on_mio },
    Client { name: "okwire/no sockets", supports: is_canned, run: embedded::without_sockets },
    Client {
        name: "okwire/smol + interceptor",
        supports: is_tiny,
        run: adapters::with_interceptor,
    },
    Client { name: "okwire/smol + listener", supports: is_tiny, run: adapters::with_listener },
    Client { name: "okwire/smol + cluster", supports: is_tiny, run: adapters::with_cluster },
    Client { name: "okwire/smol + cookies", supports: is_tiny, run: adapters::with_cookies },
    Client { name: "okwire/smol + header map", supports: is_tiny, run: adapters::reading_headers },
    Client { name: "okwire/smol + queue", supports: is_crowd, run: adapters::queued },
];

fn main() -> anyhow::Result<()> {
    bench_measure::main(CLIENTS)
}

fn on_one_thread(shape: &Shape) -> bool {
    shape.threads == 1
}

fn on_threads(shape: &Shape) -> bool {
    shape.suits_threads()
}

fn is_tiny(shape: &Shape) -> bool {
    *shape == Shape::TINY
}

fn is_crowd(shape: &Shape) -> bool {
    shape.in_flight > adapters::RUNNING
        && is_tiny(&Shape { in_flight: Shape::TINY.in_flight, ..*shape })
}

/// Whether one canned reply can stand in for the server.
fn is_canned(shape: &Shape) -> bool {
    *shape == Shape { in_flight: shape.in_flight, hosts: shape.hosts, ..Shape::TINY }
}
