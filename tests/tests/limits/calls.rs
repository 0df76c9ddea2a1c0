//! How often a call goes round, and how many calls and tasks may wait.

use std::sync::atomic::{AtomicUsize, Ordering};

use okwire::{Credentials, ErrorKind, RetryPolicy};
use okwire_blocking::workers::{Sizing, WorkerPool};
use okwire_blocking::{authenticator, interceptor};
use okwire_core::wire::Wire;
use okwire_core::{Config, Engine, Event, Request, Time};
use okwire_testkit::Gate;

use crate::{LITTLE, answering, assert_refused, builder, capped, client, endless, fetch, reply};

#[test]
fn redirects_without_end_with_bodies_without_end() {
    capped(LITTLE, || {
        let server = endless("HTTP/1.1 302 Found\r\nlocation: again/\r\n\r\n", "a");
        assert_refused(fetch(&client(), &server), ErrorKind::Redirect, "max_redirects is 20");
        assert_eq!(server.heads().len(), 21);
    });
}

#[test]
fn redirects_to_ever_longer_urls() {
    capped(LITTLE, || {
        let location = format!("location: {}/\r\n", "é".repeat(5000));
        let server = answering(move |_| reply(302, &location, ""));
        assert_refused(fetch(&client(), &server), ErrorKind::Redirect, "64 KiB");
    });
}

#[test]
fn refusals_without_end() {
    capped(LITTLE, || {
        let count = |status, headers, client: okwire_blocking::Builder| {
            let server = answering(move |_| reply(status, headers, ""));
            // It is its own proxy, so that a 407 counts.
            let client = client.proxy(server.url("")).build().unwrap();
            assert_eq!(client.get(server.url("/")).send().unwrap().status(), status);
            server.heads().len()
        };
        let ever_new = || {
            let serial = AtomicUsize::new(0);
            authenticator(move |_| {
                Credentials::bearer(serial.fetch_add(1, Ordering::Relaxed).to_string()).map(Some)
            })
        };
        let retrying = || builder().retry(RetryPolicy::on_transient_statuses());
        assert_eq!(count(503, "", retrying()), 3);
        assert_eq!(count(503, "retry-after: 99999999999999999999999\r\n", retrying()), 1);
        assert_eq!(count(408, "", builder()), 2);
        assert_eq!(count(401, "", builder().authenticator(ever_new())), 4);
        assert_eq!(count(407, "", builder().proxy_authenticator(ever_new())), 4);
    });
}

#[test]
fn calls_that_nest_without_end() {
    capped(2 * LITTLE, || {
        let again = interceptor(|chain| chain.client().get(chain.request().url()).send());
        let (server, client) = (answering(|_| ""), builder().interceptor(again).build().unwrap());
        assert_refused(fetch(&client, &server), ErrorKind::Usage, "16 deep");
    });
}

#[test]
fn a_full_queue_of_calls() {
    capped(128 + LITTLE, || {
        let (mut engine, config) = (Engine::new(Wire::new(0), 0), Config::default());
        let (request, mut refused) = (Request::get("http://a.test/").unwrap(), 0);
        for _ in 0..300_000 {
            engine.start(Time::ZERO, &config, request.clone());
            while let Some(event) = engine.poll_event(Time::ZERO) {
                if let Event::Outcome(_, outcome) = event {
                    assert_refused(outcome, ErrorKind::QueueFull, "max_queued");
                    refused += 1;
                }
            }
        }
        assert_eq!((engine.counts().queued, refused), (100_000, 200_000 - 5));
    });
}

#[test]
fn a_full_queue_of_tasks() {
    capped(LITTLE, || {
        let (pool, gate) = (WorkerPool::new(Sizing::single()).unwrap(), Gate::default());
        let held = gate.clone();
        pool.execute(move || held.wait()).unwrap();
        let refusals = (0..300_000).filter_map(|_| pool.execute(|| ()).err());
        let refused =
            refusals.inspect(|it| assert!(it.to_string().contains("full"), "{it}")).count();
        gate.open();
        assert_eq!(refused, 200_000);
    });
}
