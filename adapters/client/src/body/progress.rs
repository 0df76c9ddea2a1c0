//! Progress reports on a call's bodies.

use std::sync::Arc;

pub use okwire_core::message::Transferred;

use crate::driver::Mode;
use crate::{MaybeSend, MaybeSync, RequestBuilder};

impl<M: Mode> RequestBuilder<M> {
    /// Reports the request body as the connection takes it, from nothing again on a retry or a
    /// redirect. `report` runs as a listener does, and must not block.
    pub fn on_upload_progress(
        self,
        report: impl Fn(Transferred) + MaybeSend + MaybeSync + 'static,
    ) -> Self {
        self.options(|options| options.watchers.upload = Some(Arc::new(report)))
    }

    /// Reports the final response's body, after decoding, as it is read and on the reader's thread.
    pub fn on_download_progress(
        self,
        report: impl Fn(Transferred) + MaybeSend + MaybeSync + 'static,
    ) -> Self {
        self.options(|options| options.watchers.download = Some(Arc::new(report)))
    }
}
