//! The suite on plain threads, through the blocking API.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::thread;

use futures::FutureExt;
pub(crate) use okwire_blocking as adapter;
use okwire_blocking::{
    Authenticator, Call, Chain, Challenge, Credentials, Interceptor, Response, Result,
};

#[path = "threads_only.rs"]
mod threads_only;
#[path = "topics/mod.rs"]
mod topics;

pub trait Wait: Sized {
    fn wait(self) -> Self {
        self
    }

    fn settled(self) -> Ready<Self> {
        ready(self)
    }
}

impl<T> Wait for Result<T> {}

/// Waits for `idle`, `shutdown` or `sleep`.
pub fn wait_for(moment: Result<()>) {
    moment.unwrap();
}

/// Starts a call in the background, and returns the means to wait for it.
pub fn start(call: &Arc<Call>) -> impl FnOnce() -> Result<Response> + use<> {
    let call = call.clone();
    let thread = thread::spawn(move || call.execute());
    || thread.join().unwrap()
}

pub fn interceptor<R: Future<Output = Result<Response>>>(
    hook: impl FnOnce(Chain) -> R + Clone + Send + Sync + 'static,
) -> impl Interceptor {
    adapter::interceptor(move |chain| hook.clone()(chain).now_or_never().unwrap())
}

pub fn authenticator<R: Future<Output = Result<Option<Credentials>>>>(
    hook: impl FnOnce(Challenge) -> R + Clone + Send + Sync + 'static,
) -> impl Authenticator {
    adapter::authenticator(move |challenge| hook.clone()(challenge).now_or_never().unwrap())
}
