//! Makes the calls of one piece of work, which a cancel or a shutdown stops between them too.

use std::sync::Arc;
use std::time::Duration;

use okwire_core::engine;

use crate::driver::{BoxFuture, Hub, after_unlock};
use crate::sleep::sleep;
use crate::{Client, Request, ResponseFuture};

pub(crate) struct Series {
    hub: Arc<Hub>,
    id: engine::Series,
}

impl Series {
    /// [`Client::cancel_tagged`] goes by the tags of this request.
    pub(crate) fn begin(hub: &Arc<Hub>, request: Request) -> Self {
        Self { hub: hub.clone(), id: hub.with(|state, _| state.engine.begin_series(request)) }
    }

    /// The call fails at once if the series has been stopped.
    pub(crate) fn send(&self, client: &Client, mut request: Request) -> ResponseFuture {
        self.id.mark(&mut request);
        ResponseFuture::send_once(client.clone(), Ok(request))
    }

    /// The pause is cut short if the series is stopped.
    pub(crate) fn pause(&self, duration: Duration) -> BoxFuture<'static, ()> {
        sleep(&self.hub, duration, Some(self.id.clone()))
    }

    /// Fails if it has been stopped.
    #[cfg(feature = "nacos")]
    pub(crate) fn check(&self) -> crate::Result<()> {
        self.id.stopped_by().map_or(Ok(()), Err)
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        let (hub, id) = (self.hub.clone(), self.id.clone());
        after_unlock(move || drop(hub.with(|state, _| state.engine.end_series(&id))));
    }
}
