//! Fails when a small call makes more allocations than it did. Lower the numbers when they fall.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io;
use std::sync::Arc;

use okwire::{Bytes, Chain};
use okwire_core::cluster::Cluster;
use okwire_core::listener::CallEvent;
use okwire_core::pipeline::{HostInterceptor, Reply, Step, Task};
use okwire_core::wire::{Action, Wire};
use okwire_core::{Config, Engine, Event, Request, Settings, Time};
use okwire_testkit::RawServer;

const REPLY: &str = "HTTP/1.1 200 OK\r\nServer: x\r\nX-Own: y\r\nContent-Length: 2\r\n\r\nok";

thread_local!(static COUNT: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The median, over many calls, of this thread's allocations. The first calls fill the pool, and
/// now and then the background thread does a call's reading.
fn allocations_of(mut call: impl FnMut()) -> usize {
    let mut counts = [(); 201].map(|()| {
        let before = COUNT.get();
        call();
        COUNT.get() - before
    });
    counts.sort_unstable();
    counts[100]
}

/// The allocations of a call to the core alone, under these settings.
fn in_the_core(url: &str, change: impl FnOnce(&mut Settings)) -> usize {
    let mut settings = Settings::default();
    change(&mut settings);
    let (mut engine, config, now) =
        (Engine::new(Wire::new(1), 1), Config::new(settings), Time::ZERO);
    allocations_of(|| {
        engine.start(now, &config, Request::get(url).unwrap());
        loop {
            while let Some(event) = engine.poll_event(now) {
                match event {
                    Event::Outcome(_, outcome) => {
                        return assert_eq!(outcome.unwrap().body().as_bytes().unwrap(), "ok");
                    }
                    Event::Suspended(suspension) => {
                        let step = match suspension.task {
                            Task::Intercept { request, .. } => Step::Proceed(request),
                            Task::Proceeded(outcome) => outcome.into(),
                            _ => unreachable!(),
                        };
                        engine.resume(now, suspension.stage, Reply::Step(step));
                    }
                    _ => {}
                }
            }
            let wire = engine.transport_mut();
            match wire.poll_action().unwrap() {
                Action::Connect { socket, .. } => wire.handle_connected(now, socket),
                Action::Write(socket) => {
                    wire.transmit(now, socket, &mut io::sink());
                    wire.handle_received(now, socket, Bytes::copy_from_slice(REPLY.as_bytes()));
                }
                _ => {}
            }
        }
    })
}

#[test]
fn the_core_alone() {
    let url = "http://127.0.0.1/a";
    let counts = [
        in_the_core(url, |_| {}),
        in_the_core(url, |it| it.interceptors.push(Arc::new(HostInterceptor(Arc::new(()))))),
        in_the_core(url, |it| it.listeners.push(Arc::new(|_: &CallEvent| {}))),
        in_the_core("/a", |it| it.cluster = Cluster::new(["127.0.0.1, 127.0.0.2"]).ok()),
    ];
    assert!(counts.iter().zip([6, 6, 8, 9]).all(|(&count, most)| count <= most), "{counts:?}");
}

#[test]
fn a_client_on_a_socket() {
    let server = RawServer::start(None, |peer| {
        loop {
            peer.read_request()?;
            peer.send(REPLY)?;
        }
    });
    let pass_on = |chain: Chain| async move { chain.proceed(chain.request().clone()).await };
    let (builder, url) = (|| okwire_blocking::builder().direct(), server.url("/a"));
    let builders =
        [builder(), builder().interceptor(pass_on), builder().event_listener(|_: &CallEvent| {})];
    let counts = builders.map(|builder| {
        let client = builder.build().unwrap();
        allocations_of(|| assert_eq!(client.get(&url).send().unwrap().bytes().unwrap(), "ok"))
    });
    assert!(counts.iter().zip([6, 11, 10]).all(|(&count, most)| count <= most), "{counts:?}");
}
