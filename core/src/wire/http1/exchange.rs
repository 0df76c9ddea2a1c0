//! One HTTP/1.1 exchange (RFC 9112). The request and the response go on side by side, so a reply
//! that comes during an upload is seen.
//!
//! ```text
//! sending:    [AwaitingContinue] → [Body] → Done | Abandoned
//! receiving:  Head (any number of 1xx) → Body → Done
//! ```
//!
//! A `101` that was asked for starts both bodies afresh, unframed. The server's close ends them.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};

use super::body::{BodyDecoder, Decoded, Framing};
use super::encode;
use super::head::{Head, HeadDecoder};
use crate::exchange::{BODY_BUFFER, Order, Report};
use crate::wire::Proxy;
use crate::wire::channel::Ending;
use crate::wire::semantics::CONTINUE_GRACE;
use crate::wire::session::{Io, Reply};
use crate::{AttemptId, Error, ErrorKind, PeerError, Progress, Time};

/// How long and how much of an unwanted body is read away to save its connection.
const DRAIN_TIME: Duration = Duration::from_millis(100);
const DRAIN_BYTES: usize = 64 << 10;

pub(super) struct Exchange {
    id: AttemptId,
    is_head_request: bool,
    chunked: bool,
    upgrade: Upgrade,
    keep_alive: bool,
    /// How long the server says that it keeps an idle connection.
    pub(super) idle_limit: Option<Duration>,
    reply: Reply,
    progress: Progress,
    sending: Sending,
    receiving: Receiving,
    /// Response bytes that the reader has yet to take.
    unread: usize,
    /// Set once nobody wants the body: when to give the connection up.
    drain_until: Option<Time>,
}

pub(super) enum Outcome {
    Continues,
    Ended { reusable: bool },
}

#[derive(PartialEq, Eq)]
enum Upgrade {
    Unasked,
    Asked,
    Switched,
}

#[derive(PartialEq, Eq)]
enum Sending {
    AwaitingContinue { until: Time },
    Body { asked: bool },
    Done,
    Abandoned,
}

enum Receiving {
    Head(HeadDecoder),
    Body(BodyDecoder),
    Done(Option<Box<HeaderMap>>),
}

impl Exchange {
    pub(super) fn begin(order: &Order, forwarder: Option<&Proxy>, io: &mut Io<'_>) -> Self {
        let plan = encode::head(&order.request, forwarder, io.channel.outbox.tail());
        let mut exchange = Self {
            id: order.id,
            is_head_request: order.request.method() == Method::HEAD,
            chunked: plan.chunked,
            upgrade: match order.request.options().upgrade {
                Some(_) => Upgrade::Asked,
                None => Upgrade::Unasked,
            },
            keep_alive: plan.keep_alive,
            idle_limit: None,
            reply: Reply::default(),
            progress: Progress::NotSent,
            sending: Sending::Done,
            receiving: Receiving::Head(HeadDecoder::new(order.config.wire.max_head_size)),
            unread: 0,
            drain_until: None,
        };
        match order.request.body() {
            body if body.is_empty() => {}
            _ if plan.expects_continue => {
                exchange.sending = Sending::AwaitingContinue { until: io.now + CONTINUE_GRACE }
            }
            // A stream that can be read only once is left alone until the connection has taken the head.
            body if !body.is_replayable() => exchange.sending = Sending::Body { asked: false },
            _ => exchange.ask_for_body(io),
        }
        exchange
    }

    pub(super) fn id(&self) -> AttemptId {
        self.id
    }

    pub(super) fn progress(&self) -> Progress {
        self.progress
    }

    pub(super) fn is_paused(&self) -> bool {
        self.unread >= BODY_BUFFER
    }

    pub(super) fn owed(&self) -> usize {
        match &self.receiving {
            Receiving::Body(body) => body.owed(),
            _ => 0,
        }
    }

    pub(super) fn timer(&self) -> Time {
        match self.sending {
            Sending::AwaitingContinue { until } => until,
            _ => self.drain_until.unwrap_or(Time::NEVER),
        }
    }

    pub(super) fn send_body(&mut self, data: Bytes, last: bool, io: &mut Io<'_>) -> Outcome {
        if matches!(self.sending, Sending::Body { .. }) {
            encode::body(data, last, self.chunked, &mut io.channel.outbox);
            self.sending = if last { Sending::Done } else { Sending::Body { asked: false } };
            if last && self.upgrade == Upgrade::Switched {
                io.channel.end_output();
            }
        }
        self.conclude(io)
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.unread = self.unread.saturating_sub(bytes);
    }

    /// Nobody wants the rest of the response.
    pub(super) fn drain(&mut self, io: &mut Io<'_>) -> Outcome {
        let is_short =
            matches!(&self.receiving, Receiving::Body(body) if body.may_end_within(DRAIN_BYTES));
        if !(is_short && self.keep_alive && self.is_sent(io)) {
            return Outcome::Ended { reusable: false };
        }
        (self.unread, self.drain_until) = (0, Some(io.now + DRAIN_TIME));
        Outcome::Continues
    }

    pub(super) fn handle_written(
        &mut self,
        written: usize,
        failed: bool,
        io: &mut Io<'_>,
    ) -> Outcome {
        if written > 0 {
            let is_first = self.progress == Progress::NotSent;
            self.progress = self.progress.max(Progress::MaybeProcessed);
            if !is_first {
                io.report(self.id, Report::Sent);
            }
        }
        if failed {
            self.sending = Sending::Abandoned;
        } else if self.sending == (Sending::Body { asked: false }) && io.channel.is_flushed() {
            self.ask_for_body(io);
        }
        self.conclude(io)
    }

    pub(super) fn handle_timeout(&mut self, io: &mut Io<'_>) -> Outcome {
        if self.drain_until.is_some() {
            return Outcome::Ended { reusable: false };
        }
        self.ask_for_body(io);
        Outcome::Continues
    }

    pub(super) fn handle_data(
        &mut self,
        mut input: Bytes,
        io: &mut Io<'_>,
    ) -> Result<Outcome, Error> {
        self.progress = Progress::ResponseStarted;
        let (reported, was_switched) = (io.reports.len(), self.upgrade == Upgrade::Switched);
        self.decode(&mut input, io).inspect_err(|_| self.reply.flush(self.id, io))?;
        // What follows the response was not asked for, so the connection cannot be trusted again.
        self.keep_alive &= input.is_empty();
        if self.drain_until.is_some() && self.unread > DRAIN_BYTES {
            return Ok(Outcome::Ended { reusable: false });
        }
        let outcome = self.conclude(io);
        if self.upgrade == Upgrade::Switched && !was_switched {
            self.ask_for_body(io);
        }
        if io.reports.len() == reported {
            io.report(self.id, Report::Heard);
        }
        Ok(outcome)
    }

    pub(super) fn handle_ending(
        &mut self,
        ending: Ending,
        io: &mut Io<'_>,
    ) -> Result<Outcome, Error> {
        let truncated = ErrorKind::Peer(PeerError::Truncated);
        match &self.receiving {
            Receiving::Done(_) => {}
            Receiving::Body(body)
                if body.ends_with_connection() && matches!(ending, Ending::Closed) =>
            {
                self.receiving = Receiving::Done(None);
            }
            Receiving::Body(_) => {
                return Err(
                    ending.error(truncated, "the connection ended in the middle of the body")
                );
            }
            Receiving::Head(head) if head.has_begun() => {
                return Err(ending
                    .error(truncated, "the connection ended in the middle of the response head"));
            }
            Receiving::Head(_) => {
                self.progress = self.progress.min(Progress::MaybeProcessed);
                return Err(ending
                    .error(ErrorKind::ConnectionLost, "the connection ended with no response"));
            }
        }
        self.sending = Sending::Abandoned;
        Ok(self.conclude(io))
    }

    fn decode(&mut self, input: &mut Bytes, io: &mut Io<'_>) -> Result<(), Error> {
        loop {
            match &mut self.receiving {
                Receiving::Head(decoder) => {
                    let Some(head) = decoder.decode(input)? else { return Ok(()) };
                    let budget = decoder.budget();
                    self.accept_head(head, budget, io)?;
                }
                Receiving::Body(decoder) => match decoder.decode(input)? {
                    Decoded::Data(data) => {
                        self.unread += data.len();
                        self.reply.data(self.id, data, io);
                    }
                    Decoded::End(trailers) => self.receiving = Receiving::Done(trailers),
                    Decoded::NeedMore => return Ok(()),
                },
                Receiving::Done(_) => return Ok(()),
            }
        }
    }

    fn accept_head(&mut self, mut head: Head, budget: usize, io: &mut Io<'_>) -> Result<(), Error> {
        let awaits_continue = matches!(self.sending, Sending::AwaitingContinue { .. });
        if head.response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return self.switch_protocols(head);
        }
        if head.response.status().is_informational() {
            if head.response.status() == StatusCode::CONTINUE && awaits_continue {
                io.report(self.id, Report::Continue);
                self.ask_for_body(io);
            }
            return Ok(());
        }
        // A refusal stops the upload. A success lets it finish, or its end would be lost in silence.
        if awaits_continue || !(head.response.status().is_success() || self.is_sent(io)) {
            self.sending = Sending::Abandoned;
        }
        let framing = head.framing(self.is_head_request)?;
        self.keep_alive &= head.keep_alive;
        self.receiving = Receiving::Body(BodyDecoder::new(framing, budget));
        self.idle_limit = head.idle_limit;
        self.reply.hold(head.response);
        Ok(())
    }

    fn switch_protocols(&mut self, head: Head) -> Result<(), Error> {
        let refuse = |why| Err(Error::new(ErrorKind::Peer(PeerError::MalformedHead), why));
        if self.upgrade != Upgrade::Asked {
            return refuse("the server switched protocols unasked");
        }
        if self.sending != Sending::Done {
            return refuse("the server switched protocols before it had the request body");
        }
        (self.upgrade, self.chunked, self.keep_alive) = (Upgrade::Switched, false, false);
        self.receiving = Receiving::Body(BodyDecoder::new(Framing::UntilClose, 0));
        self.reply.hold(head.response);
        Ok(())
    }

    /// Reports the held head, and the end if both directions have reached theirs.
    fn conclude(&mut self, io: &mut Io<'_>) -> Outcome {
        let is_sent = self.is_sent(io);
        let (Receiving::Done(trailers), true) =
            (&mut self.receiving, is_sent || self.sending == Sending::Abandoned)
        else {
            self.reply.flush(self.id, io);
            return Outcome::Continues;
        };
        self.reply.end(self.id, trailers.take(), io);
        Outcome::Ended { reusable: self.keep_alive && is_sent }
    }

    fn ask_for_body(&mut self, io: &mut Io<'_>) {
        self.sending = Sending::Body { asked: true };
        io.report(self.id, Report::BodyWanted);
    }

    fn is_sent(&self, io: &Io<'_>) -> bool {
        self.sending == Sending::Done && io.channel.is_flushed()
    }
}
