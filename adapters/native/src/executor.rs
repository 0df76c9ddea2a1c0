//! The executor of clients that are given none.

use okwire::driver::{Executor, Job, Lane};

pub(crate) struct SharedThreads;

impl Executor for SharedThreads {
    fn execute(&self, _: Lane, job: Job) {
        ::blocking::unblock(job).detach();
    }
}
