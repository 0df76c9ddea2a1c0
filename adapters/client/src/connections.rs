//! Looking after a client's connections.

use okwire_core::exchange::Transport;

use crate::Client;
use crate::driver::Mode;

impl<M: Mode> Client<M> {
    /// Makes a connection to the origin of an absolute URL ahead of use, unless the pool has one, and
    /// sends no request. It answers with an empty 204 whose `connection()` is that connection.
    pub fn warm_up(&self, url: impl AsRef<str>) -> M::Sent {
        Self::new(self.hub().clone(), okwire_core::wire::warm_up(self.config())).get(url).send()
    }

    /// Says that the machine's network has changed. Idle connections are closed, busy ones are given
    /// no more calls, and addresses that had failed are forgiven.
    pub fn network_changed(&self) {
        self.hub().with(|state, now| state.engine.transport_mut().handle_network_change(now));
    }
}
