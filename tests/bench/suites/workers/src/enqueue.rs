//! Enqueues calls to one host all at once, and waits for their callbacks.

use anyhow::Result;
use bench_measure::{Shape, fail};
use okwire_blocking::{Method, Request, Url};

use crate::pools::Countdown;
use crate::{Sample, cost_of};

/// Each measurement makes this many calls in all, in batches of the size under test.
const CALLS: usize = 100_000;

pub fn measure(url: &Url, batch: usize) -> Result<Sample> {
    let client = okwire_blocking::client()?;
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
