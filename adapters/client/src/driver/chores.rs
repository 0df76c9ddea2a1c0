//! What must wait until a hub's lock is released, since it may run the user's code.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use futures::channel::oneshot;
use futures::future::AbortHandle;
use okwire_core::AttemptId;
use okwire_core::engine::PipeId;
use okwire_core::message::Source;
use okwire_core::pipeline::IoJob;

use super::state::{Callback, Outcome};
use super::{BoxFuture, Hub, Job, Lane, spares, tasks};

thread_local!(static SPARE: Cell<Vec<Chore>> = const { Cell::new(Vec::new()) });

#[derive(Default)]
pub(crate) struct Chores(Vec<Chore>);

pub(crate) enum Chore {
    Wake(Waker),
    /// The idle callback.
    Execute(Job),
    Io(AttemptId, Box<dyn IoJob>),
    CallBack(Box<dyn Callback>, Outcome),
    Spawn(BoxFuture<'static, ()>),
    /// Its drop may run the user's code.
    Drop(Box<dyn Any>),
    Abort(AbortHandle),
    Upload(PipeId, Arc<Source>),
    Pump(PipeId, Box<okwire_core::Body>),
    TellIdle(oneshot::Sender<()>),
}

impl Chores {
    pub(crate) fn push(&mut self, chore: Chore) {
        if self.0.capacity() == 0 {
            self.0 = spares::take(&SPARE);
        }
        self.0.push(chore);
    }

    pub(crate) fn extend(&mut self, chores: impl IntoIterator<Item = Chore>) {
        chores.into_iter().for_each(|chore| self.push(chore));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Hub {
    pub(super) fn run(self: &Arc<Self>, Chores(mut chores): Chores) {
        let platform = self.platform();
        for chore in chores.drain(..) {
            match chore {
                Chore::Wake(waker) => waker.wake(),
                Chore::Io(stage, work) => {
                    platform.executor().execute(Lane::Io, tasks::io(self.clone(), stage, work))
                }
                // The idle callback has no place reserved, and a full pool must not lose it.
                Chore::Execute(job) => match platform.executor().clone().reserve() {
                    Ok(run) => run(job),
                    Err(_) => platform.executor().execute(Lane::User, job),
                },
                Chore::CallBack(callback, outcome) => callback(outcome),
                Chore::Spawn(task) => platform.spawn(task),
                Chore::Drop(value) => drop(catch_unwind(AssertUnwindSafe(|| drop(value)))),
                Chore::Abort(handle) => handle.abort(),
                Chore::Upload(pipe, source) => {
                    platform.spawn(Box::pin(tasks::upload(self.clone(), pipe, source)))
                }
                Chore::Pump(pipe, body) => {
                    platform.spawn(Box::pin(tasks::pump(self.clone(), pipe, *body)))
                }
                Chore::TellIdle(waiter) => waiter.send(()).unwrap_or_default(),
            }
        }
        spares::keep(&SPARE, chores);
    }
}
