//! A request body whose owner writes to the engine's pipe itself, with no task between them.

use std::sync::Mutex;

use futures::channel::oneshot;
use okwire_core::engine::PipeId;
use okwire_core::message::Source;
use okwire_core::portable::lock;

use crate::RequestBody;

pub(crate) struct Outlet(Mutex<Option<oneshot::Sender<PipeId>>>);

impl Outlet {
    /// The body, and the pipe to write it to once an attempt wants it.
    pub(crate) fn body() -> (RequestBody, oneshot::Receiver<PipeId>) {
        let (sender, receiver) = oneshot::channel();
        (Source::new(Box::new(Self(Mutex::new(Some(sender)))), None, false).into(), receiver)
    }

    pub(super) fn open(&self, pipe: PipeId) {
        _ = lock(&self.0).take().map(|sender| sender.send(pipe));
    }
}
