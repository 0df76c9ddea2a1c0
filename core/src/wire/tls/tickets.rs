//! Keeps enough TLS 1.3 tickets for a whole pool to connect again without a full handshake. A ticket
//! serves once, and rustls's own store keeps eight for a server.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Mutex;

use rustls::NamedGroup;
use rustls::client::{
    ClientSessionMemoryCache, ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue,
};
use rustls::pki_types::ServerName;

use crate::portable::lock;

const MOST_FOR_A_SERVER: usize = 64;
const MOST: usize = 512;

pub(super) struct Tickets {
    /// The oldest first.
    tickets: Mutex<VecDeque<(ServerName<'static>, Tls13ClientSessionValue)>>,
    /// For all but those.
    rest: ClientSessionMemoryCache,
}

impl Default for Tickets {
    fn default() -> Self {
        Self { tickets: Mutex::default(), rest: ClientSessionMemoryCache::new(MOST) }
    }
}

impl ClientSessionStore for Tickets {
    fn insert_tls13_ticket(&self, server: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let mut tickets = lock(&self.tickets);
        let mut own = (0..tickets.len()).rev().filter(|&index| tickets[index].0 == server);
        if let Some(oldest) =
            own.nth(MOST_FOR_A_SERVER - 1).or((tickets.len() == MOST).then_some(0))
        {
            tickets.remove(oldest);
        }
        tickets.push_back((server, ticket));
    }

    fn take_tls13_ticket(&self, server: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        let mut tickets = lock(&self.tickets);
        let newest = tickets.iter().rposition(|(name, _)| name == server)?;
        tickets.remove(newest).map(|(_, ticket)| ticket)
    }

    fn set_kx_hint(&self, server: ServerName<'static>, group: NamedGroup) {
        self.rest.set_kx_hint(server, group);
    }

    fn kx_hint(&self, server: &ServerName<'_>) -> Option<NamedGroup> {
        self.rest.kx_hint(server)
    }

    fn set_tls12_session(&self, server: ServerName<'static>, session: Tls12ClientSessionValue) {
        self.rest.set_tls12_session(server, session);
    }

    fn tls12_session(&self, server: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.rest.tls12_session(server)
    }

    fn remove_tls12_session(&self, server: &ServerName<'static>) {
        self.rest.remove_tls12_session(server);
    }
}

/// Shows no secret.
impl fmt::Debug for Tickets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tickets").finish_non_exhaustive()
    }
}
