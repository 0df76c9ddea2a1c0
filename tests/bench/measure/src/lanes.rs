//! Ways to keep lanes busy that several clients share.

use std::cell::RefCell;
use std::future::pending;
use std::io::Read;

use anyhow::Result;

use crate::{Job, Meter, fail, forever};

/// What a client saw of a whole reply.
pub struct Reply {
    pub status: u16,
    pub length: usize,
}

/// Makes one call after another, for ever. `call` is given the index of the host to ask.
pub async fn lane<F>(meter: &'static Meter, call: impl Fn(usize) -> F)
where
    F: Future<Output = Result<Reply>>,
{
    let mut lane = meter.lane();
    loop {
        lane.finish(call(lane.host()).await.unwrap_or_else(|error| fail(error)));
    }
}

/// Spawns each lane as a task of a smol executor with the job's number of threads.
pub fn on_smol<F>(job: &Job, lane: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let executor = forever(smol::Executor::new());
    for _ in 0..job.shape.in_flight {
        executor.spawn(lane()).detach();
    }
    for _ in 1..job.shape.threads {
        std::thread::spawn(|| smol::block_on(executor.run(pending::<()>())));
    }
    smol::block_on(executor.run(pending()))
}

/// Gives each lane a thread.
pub fn on_threads(
    job: &Job,
    meter: &'static Meter,
    call: impl Fn(usize) -> Result<Reply> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        for _ in 0..job.shape.in_flight {
            scope.spawn(|| {
                let mut lane = meter.lane();
                loop {
                    lane.finish(call(lane.host()).unwrap_or_else(|error| fail(error)));
                }
            });
        }
    });
    Ok(())
}

/// Reads a blocking body to its end in large pieces, and returns its length.
pub fn drain(mut body: impl Read) -> Result<usize> {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 128 << 10]));
    BUFFER.with_borrow_mut(|buffer| {
        let mut length = 0;
        loop {
            match body.read(buffer)? {
                0 => return Ok(length),
                read => length += read,
            }
        }
    })
}
