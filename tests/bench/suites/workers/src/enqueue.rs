//! Enqueues calls to one host all at once, and waits for their callbacks.

use std::hint::black_box;

use anyhow::Result;
use bench_measure::{Shape, fail};
use okwire_blocking::observe::{Har, Level, Logger};
use okwire_blocking::{Method, Request, Url};

use crate::pools::Countdown;
use crate::{Sample, cost_of};

/// Each measurement makes this many calls in all, in batches of the size under test.
const CALLS: usize = 100_000;

/// A contender is the size of a batch, or a way of watching batches of 1,000.
pub fn measure(url: &Url, contender: &str) -> Result<Sample> {
    let builder = okwire_blocking::builder();
    let logger = |level| Logger::new(level).to(|record| _ = black_box(record));
    let (builder, batch) = match contender {
        "unwatched" => (builder, 1000),
        "log-basic" => (builder.interceptor(logger(Level::Basic)), 1000),
        "log-body" => (builder.interceptor(logger(Level::Body)), 1000),
        "har" => (builder.har(&Har::new()), 1000),
        batch => (builder, batch.parse()?),
    };
    let client = builder.build()?;
    let run = |calls| {
        let left = Countdown::start(calls);
        for _ in 0..calls {
            let call = client.new_call(Request::new(Method::GET, url.clone()));
            let enqueued = call.enqueue(move |outcome| {
                let body = outcome.and_then(|it| it.bytes()).unwrap_or_else(|error| fail(error));
                assert_eq!(body.len(), Shape::TINY.reply);
                left.tick();
            });
            enqueued.unwrap_or_else(|error| fail(error));
        }
        left.wait();
    };
    run(1000);
    Ok(cost_of(CALLS, || (0..CALLS / batch).for_each(|_| run(batch))))
}
