//! Carries bytes between a session and its call, on the thread of whoever has a use for them.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use futures::channel::oneshot;
use futures::{FutureExt, StreamExt};
use okwire_core::engine::{PipeId, Room};
use okwire_core::message::{End, Part};
use okwire_core::portable::lock;
use okwire_core::websocket::{Close, Inbox, Message, Session};

use super::bell::Bell;
use crate::driver::{Hub, Topic};
use crate::{Body, Result, Time};

/// A server that sends no end of control frames must not keep a thread to itself.
const CHUNKS_PER_POLL: usize = 32;

pub(super) struct Socket {
    pub(super) hub: Arc<Hub>,
    pub(super) bell: Arc<Bell>,
    pub(super) link: Mutex<Link>,
}

pub(super) struct Link {
    pub(super) session: Session,
    hub: Arc<Hub>,
    /// The bell's. The call knows no other, however many users wait.
    waker: Waker,
    incoming: Body,
    input: Bytes,
    /// When `input` came. The clock costs more than a small message.
    heard: Time,
    outgoing: Outgoing,
    inbox: Inbox,
    /// A stream yields its error once, and then ends.
    has_yielded_error: bool,
}

enum Outgoing {
    Awaited(oneshot::Receiver<PipeId>),
    Open(PipeId),
    Shut,
}

impl Socket {
    pub(super) fn new(
        hub: &Arc<Hub>,
        session: Session,
        incoming: Body,
        pipe: oneshot::Receiver<PipeId>,
    ) -> Self {
        let bell = Arc::<Bell>::default();
        let link = Link {
            session,
            hub: hub.clone(),
            waker: bell.clone().into(),
            incoming,
            input: Bytes::new(),
            heard: Time::ZERO,
            outgoing: Outgoing::Awaited(pipe),
            inbox: Inbox::default(),
            has_yielded_error: false,
        };
        Self { hub: hub.clone(), bell, link: Mutex::new(link) }
    }

    /// Does something for a user.
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Link) -> T) -> T {
        let mut link = lock(&self.link);
        let had_ended = link.session.outcome().is_some();
        let value = self.bell.attend(|| work(&mut link));
        let has_ended = link.session.outcome().is_some();
        drop(link);
        if has_ended != had_ended {
            self.bell.alert_all();
        }
        self.bell.note_use();
        value
    }

    pub(super) fn poll<T>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Link) -> Poll<T>,
    ) -> Poll<T> {
        let rings = self.bell.rings();
        let polled = self.with(poll);
        if polled.is_pending() {
            self.bell.wait(rings, cx.waker());
        }
        polled
    }
}

impl Link {
    pub(super) fn poll_message(&mut self) -> Poll<Result<Option<Message>>> {
        self.read_until(Inbox::has_message);
        if let Some(message) = self.inbox.pop() {
            return Poll::Ready(Ok(Some(message)));
        }
        self.poll_outcome().map_ok(|_| None)
    }

    pub(super) fn poll_item(&mut self) -> Poll<Option<Result<Message>>> {
        let item = ready!(self.poll_message()).transpose();
        Poll::Ready(
            item.filter(|item| {
                item.is_ok() || !std::mem::replace(&mut self.has_yielded_error, true)
            }),
        )
    }

    pub(super) fn poll_room(&mut self) -> Poll<Result<()>> {
        self.write_until(|session| !session.is_full())
    }

    pub(super) fn poll_flushed(&mut self) -> Poll<Result<()>> {
        self.write_until(Session::is_flushed)
    }

    pub(super) fn close(&mut self, code: u16, reason: &str) -> Result<()> {
        self.session.close(self.now(), code, reason)
    }

    pub(super) fn poll_close(&mut self, code: u16, reason: &str) -> Poll<Result<()>> {
        self.close(code, reason)?;
        self.poll_flushed()
    }

    pub(super) fn poll_closed(&mut self) -> Poll<Result<Close>> {
        self.inbox.close();
        self.write();
        self.read_until(Inbox::has_message);
        self.poll_outcome()
    }

    /// Closes for users who have all gone.
    pub(super) fn go_away(&mut self) {
        self.inbox.close();
        self.close(Close::GOING_AWAY, "").expect("the code is a valid one");
    }

    /// Does all that is due without a user, and says whether a user who waits could now go on.
    pub(super) fn tend(&mut self) -> bool {
        let state = |link: &Self| {
            let Self { session, inbox, outgoing, .. } = link;
            let can_send =
                (session.is_full(), session.is_flushed(), matches!(outgoing, Outgoing::Shut));
            (inbox.has_message(), session.outcome().is_some(), can_send)
        };
        let before = state(self);
        self.read_until(Inbox::is_full);
        if self.inbox.is_full() {
            self.session.handle_pause(self.now());
        }
        self.write();
        self.session.handle_timeout(self.now());
        self.write();
        if self.session.is_gone() {
            self.incoming = Body::default();
            self.shut();
        }
        before != state(self)
    }

    pub(super) fn now(&self) -> Time {
        self.hub.platform().now()
    }

    fn poll_outcome(&self) -> Poll<Result<Close>> {
        self.session.outcome().cloned().map_or(Poll::Pending, Poll::Ready)
    }

    /// Reads until the inbox holds enough, or nothing more has come.
    fn read_until(&mut self, is_enough: impl Fn(&Inbox) -> bool) {
        let (mut chunks, was_flushed) = (0, self.session.is_flushed());
        while !is_enough(&self.inbox) && !self.session.is_gone() {
            if !self.input.is_empty() {
                if let Some(message) = self.session.handle_data(self.heard, &mut self.input) {
                    self.inbox.push(message);
                }
                continue;
            }
            chunks += 1;
            if chunks > CHUNKS_PER_POLL {
                self.waker.wake_by_ref();
                break;
            }
            match self.incoming.poll_next_unpin(&mut Context::from_waker(&self.waker)) {
                Poll::Ready(Some(Ok(input))) => (self.input, self.heard) = (input, self.now()),
                Poll::Ready(ending) => self.session.handle_eof(ending.and_then(Result::err)),
                Poll::Pending => break,
            }
        }
        // A pong or the echo of a close leaves at once.
        if was_flushed != self.session.is_flushed() || self.session.outcome().is_some() {
            self.write();
        }
    }

    fn write_until(&mut self, is_done: fn(&Session) -> bool) -> Poll<Result<()>> {
        if !is_done(&self.session) {
            self.write();
        }
        match self.outgoing {
            _ if is_done(&self.session) => Poll::Ready(Ok(())),
            Outgoing::Shut => Poll::Ready(Err(self.session.refusal())),
            _ => Poll::Pending,
        }
    }

    /// Writes until the session has nothing more, or the call has no room.
    fn write(&mut self) {
        if let Outgoing::Awaited(receiver) = &mut self.outgoing
            && let Poll::Ready(pipe) = receiver.poll_unpin(&mut Context::from_waker(&self.waker))
        {
            self.outgoing = pipe.map_or(Outgoing::Shut, Outgoing::Open);
        }
        let Outgoing::Open(pipe) = self.outgoing else { return };
        let Self { session, hub, waker, .. } = self;
        if session.is_flushed() && session.outcome().is_none() {
            return;
        }
        let room = hub.with(|state, now| {
            loop {
                let part = match state.engine.pipe_room(pipe) {
                    Room::Open => match session.poll_transmit(now) {
                        Some(bytes) => Part::Data(bytes),
                        None if session.outcome().is_some() => Part::End(End::default()),
                        None => return Room::Open,
                    },
                    Room::Full if !session.is_flushed() => {
                        state.wait(Topic::Pipe(pipe), waker);
                        return Room::Full;
                    }
                    room => return room,
                };
                state.engine.write_pipe(now, pipe, Ok(part));
            }
        });
        hub.platform().assist(hub);
        if room == Room::Closed {
            self.shut();
        }
    }

    fn shut(&mut self) {
        if let Outgoing::Open(pipe) = std::mem::replace(&mut self.outgoing, Outgoing::Shut) {
            self.hub.leave(Topic::Pipe(pipe), |_, _| ());
        }
    }
}
