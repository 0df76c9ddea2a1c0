//! Asking a server to switch protocols, which makes of a call a two-way stream.

use std::sync::Arc;

use http::HeaderValue;
use http::header::{CONNECTION, UPGRADE};

use crate::driver::Mode;
use crate::{RequestBody, RequestBuilder};

impl<M: Mode> RequestBuilder<M> {
    /// Asks the server to switch to `protocol`, over HTTP/1.1.
    ///
    /// If it answers `101`, the response's body is what it sends from then on, and `outgoing` is sent
    /// to it as it comes; any other response leaves `outgoing` unread. The end of `outgoing` shuts
    /// the sending side down. The server's close, or dropping the response, ends both directions.
    /// After the `101` the call holds no permit, and has no idle timeout or deadline.
    pub fn upgrade(
        self,
        protocol: impl TryInto<HeaderValue>,
        outgoing: impl Into<RequestBody>,
    ) -> Self {
        self.header(CONNECTION, "Upgrade")
            .header(UPGRADE, protocol)
            .options(|options| options.upgrade = Some(Arc::new(outgoing.into())))
    }
}
