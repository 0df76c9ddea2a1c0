//! A call's exchanges as seen from above: where each stands, its timeouts and its events.
//!
//! ```text
//! Connecting → [Reserved] → AwaitingHead → [Receiving] → removed
//! ```
//!
//! `send` opens one, `upload` feeds it a request body, `receive` takes its response, and `fail` ends it
//! in any phase. `Reserved` lasts only while network interceptors run.

mod fail;
mod receive;
mod send;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use upload::Upload;

use super::PipeId;
use super::call::Run;
use super::frames::Parent;
use crate::exchange::Report;
use crate::features::CARRIES_BODIES;
use crate::listener::EventKind;
use crate::message::{Connection, Timings};
use crate::{Progress, Request, Time, Timer};

/// How long a full buffer keeps its call's permit, if it has never been read and if it has.
const UNREAD_GRACE: Duration = Duration::from_millis(10);
const PAUSED_GRACE: Duration = Duration::from_secs(1);

pub(super) struct Exchange {
    pub(super) serial: u32,
    pub(super) parent: Parent,
    pub(super) detached: bool,
    /// The frame that reserved its connection for the network interceptors.
    reserved_by: Option<u32>,
    request: Request,
    phase: Phase,
    pub(super) connection: Option<Arc<Connection>>,
    dialled: Option<Box<Timings>>,
    upload: Option<Box<Upload>>,
    /// The server has switched protocols.
    upgraded: bool,
    opened: Time,
    /// When the phase began.
    since: Time,
    last_sent: Time,
    last_heard: Time,
    idle_limit: Duration,
    first_byte_limit: Duration,
}

enum Phase {
    Connecting { then_send: bool },
    Reserved,
    AwaitingHead { continued: bool },
    Receiving(Incoming),
}

/// A response body that is arriving.
struct Incoming {
    pipe: PipeId,
    bytes: u64,
    full_since: Option<Time>,
    last_read: Option<Time>,
}

impl Exchange {
    /// When it times out, and by which timer. None runs while the caller is the slow side.
    pub(super) fn timer(&self) -> (Time, Timer) {
        let idle = (self.last_sent.max(self.last_heard) + self.idle_limit, Timer::Idle);
        let first_byte = (self.last_sent + self.first_byte_limit, Timer::FirstByte);
        match &self.phase {
            _ if self.upload.as_ref().is_some_and(|upload| upload.awaits_caller()) => {
                (Time::NEVER, Timer::Idle)
            }
            Phase::AwaitingHead { .. } if first_byte.0 < idle.0 => first_byte,
            Phase::AwaitingHead { .. } | Phase::Receiving(Incoming { full_since: None, .. }) => {
                idle
            }
            _ => (Time::NEVER, Timer::Idle),
        }
    }

    pub(super) fn permit_expiry(&self) -> Time {
        match self.phase {
            Phase::Receiving(Incoming { full_since: Some(_), last_read: Some(read), .. }) => {
                read + PAUSED_GRACE
            }
            Phase::Receiving(Incoming { full_since: Some(full), .. }) => full + UNREAD_GRACE,
            _ => Time::NEVER,
        }
    }

    pub(super) fn is_reserved(&self) -> bool {
        matches!(self.phase, Phase::Reserved)
    }
}

impl Run<'_> {
    pub(super) fn handle_report(&mut self, serial: u32, report: Report) {
        let now = self.env.now;
        let Some(exchange) = self.exchange_mut(serial) else { return };
        match report {
            Report::Event(kind) => self.tell(serial, || *kind),
            Report::Connected(link) => self.handle_connected(serial, link),
            Report::Sent => exchange.last_sent = now,
            Report::SendingUnseen => exchange.last_sent = Time::NEVER,
            Report::Heard => exchange.last_heard = now,
            Report::Continue => {
                if let Phase::AwaitingHead { continued: continued @ false } = &mut exchange.phase {
                    *continued = true;
                    self.tell(serial, || EventKind::ResponseHeadersStart);
                }
            }
            Report::Head { response, complete } => self.handle_head(serial, response, complete),
            Report::Failed(error) => self.fail_exchange(serial, error),
            Report::BodyWanted if CARRIES_BODIES => self.handle_body_wanted(serial),
            Report::Data(data) if CARRIES_BODIES => self.handle_data(serial, data),
            Report::End(trailers) if CARRIES_BODIES => self.handle_end(serial, trailers),
            Report::BodyWanted | Report::Data(_) | Report::End(_) => {}
        }
    }

    /// Removes an exchange that is known to be there, and notes how far it got.
    fn remove_exchange(&mut self, serial: u32, progress: Progress) -> Exchange {
        self.call.progress = self.call.progress.max(progress);
        let exchanges = &mut self.call.work.exchanges;
        let index = exchanges.iter().position(|exchange| exchange.serial == serial);
        exchanges.swap_remove(index.expect("the caller has just found it"))
    }

    pub(super) fn exchange_mut(&mut self, serial: u32) -> Option<&mut Exchange> {
        self.call.work.exchange_mut(serial)
    }

    /// Tells the listeners, if there are any, of something that concerns one exchange.
    #[inline]
    fn tell(&mut self, serial: u32, kind: impl FnOnce() -> EventKind) {
        if self.call.observed
            && let Some(exchange) = self.exchange_mut(serial).filter(|exchange| !exchange.detached)
        {
            let request = exchange.request.clone();
            self.push_notice(Some(self.attempt(serial)), request, kind());
        }
    }

    /// The same for an exchange that has been removed.
    fn tell_of(&mut self, exchange: &Exchange, kind: EventKind) {
        if self.call.observed && !exchange.detached {
            self.push_notice(Some(self.attempt(exchange.serial)), exchange.request.clone(), kind);
        }
    }

    fn tell_released(&mut self, exchange: &Exchange) {
        if exchange.connection.is_some() {
            self.tell_of(exchange, EventKind::ConnectionReleased);
        }
    }
}
