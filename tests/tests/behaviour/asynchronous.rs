//! The suite's words for an async runtime.

use std::sync::Arc;

use okwire::{Authenticator, Call, Chain, Challenge, Credentials, Interceptor, Response, Result};

pub(crate) use super::adapter;
use super::{block_on, spawn};

#[path = "awkward_callers.rs"]
mod awkward_callers;
#[path = "futures_only.rs"]
mod futures_only;
#[path = "topics/mod.rs"]
mod topics;

pub trait Wait: Future + Sized {
    fn wait(self) -> Self::Output {
        block_on(self)
    }

    fn settled(self) -> Self {
        self
    }
}

impl<F: Future> Wait for F {}

/// Waits for `idle`, `shutdown` or `sleep`.
pub fn wait_for(moment: impl Future<Output = ()>) {
    block_on(moment);
}

/// Starts a call in the background, and returns the means to wait for it.
pub fn start(call: &Arc<Call>) -> impl FnOnce() -> Result<Response> + use<> {
    let task = spawn(call.execute());
    || block_on(task)
}

pub fn interceptor<R: Future<Output = Result<Response>> + Send>(
    hook: impl FnOnce(Chain) -> R + Clone + Send + Sync + 'static,
) -> impl Interceptor {
    move |chain| hook.clone()(chain)
}

pub fn authenticator<R: Future<Output = Result<Option<Credentials>>> + Send>(
    hook: impl FnOnce(Challenge) -> R + Clone + Send + Sync + 'static,
) -> impl Authenticator {
    move |challenge| hook.clone()(challenge)
}
