//! One response on its way into the store.

use std::sync::Arc;
use std::time::Duration;

use super::query::Query;
use super::shelf::Ticket;
use super::{Content, Entry, Head, Spool};

/// How much of a body goes to the store at once.
const BATCH: usize = 256 << 10;

/// Only [`Self::push`] may be called inside the engine.
pub(super) struct Filing {
    ticket: Arc<Ticket>,
    query: Query,
    head: Arc<Head>,
    spool: Option<Box<dyn Spool>>,
    batch: Vec<u8>,
    size: u64,
    is_stored: bool,
    /// Whether the entries that it is to replace must go even if it is not stored.
    outdates: bool,
}

impl Filing {
    pub(super) fn new(ticket: Arc<Ticket>, query: Query, head: Arc<Head>, outdates: bool) -> Self {
        Self {
            ticket,
            query,
            head,
            spool: None,
            batch: Vec::new(),
            size: 0,
            is_stored: false,
            outdates,
        }
    }

    /// Takes more of the body. False if that makes it, or all that are arriving, too large.
    pub(super) fn push(&mut self, data: &[u8]) -> bool {
        let (shelf, length) = (&self.ticket.shelf, data.len() as u64);
        self.size += length;
        let fits = shelf.count_arriving(length) && self.size <= shelf.max_body();
        if fits {
            self.batch.extend_from_slice(data);
        }
        fits
    }

    pub(super) fn wants_flush(&self) -> bool {
        self.batch.len() >= BATCH
    }

    /// Hands the store what has been pushed. `None` if the store fails.
    pub(super) fn flush(mut self) -> Option<Self> {
        let Self { ticket, query, spool, batch, .. } = &mut self;
        ticket.shelf.attempt(|| match spool {
            Some(spool) => spool.append(std::mem::take(batch)),
            None => {
                spool.insert(ticket.shelf.store.spool(query.key())?).append(std::mem::take(batch))
            }
        })?;
        Some(self)
    }

    /// Stores the response with the body that was pushed. The entry is good for those who shared
    /// its exchange even if it could not be stored.
    pub(super) fn finish(self, now: Duration) -> Option<Entry> {
        let mut filing = self.flush()?;
        let spool = filing.spool.take()?;
        let body = filing.ticket.shelf.attempt(|| spool.finish())?;
        Some(filing.finish_with(body, now))
    }

    /// Stores the response with a body that the store has already.
    pub(super) fn finish_with(mut self, body: Content, now: Duration) -> Entry {
        let entry = Entry { head: self.head.clone(), body };
        self.is_stored =
            self.ticket.shelf.put(&self.ticket, &self.query, entry.clone(), now).is_some();
        entry
    }
}

impl Drop for Filing {
    fn drop(&mut self) {
        let shelf = &self.ticket.shelf;
        shelf.count_arrived(self.size);
        if self.outdates && !self.is_stored {
            shelf.discard(&self.query, Some(&self.head));
        }
        shelf.count(|stats| match self.is_stored {
            true => stats.writes += 1,
            false => stats.abandoned_writes += 1,
        });
    }
}
