//! Hands a response to the stage above, and its body to a pipe at the reader's pace.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use super::{Exchange, Incoming, Phase};
use crate::engine::Room;
use crate::engine::call::Run;
use crate::engine::frames::{Input, Parent};
use crate::engine::pipes::Party;
use crate::exchange::Command;
use crate::features::CARRIES_BODIES;
use crate::listener::EventKind;
use crate::message::{End, Part, Timings};
use crate::{Body, Progress, Response, Time};

impl Run<'_> {
    pub(super) fn handle_head(&mut self, serial: u32, mut response: Response, complete: bool) {
        if response.status().as_u16() >= 400 {
            self.record(serial, Ok(response.status()));
        }
        let (now, queue, observed) = (self.env.now, self.call.queued_for, self.call.observed);
        let Some(exchange) = self.exchange_mut(serial) else { return };
        let Phase::AwaitingHead { continued } = exchange.phase else { return };
        let reused = exchange.connection.is_some() && exchange.dialled.is_none();
        let dialled = exchange.dialled.take().map(|timings| *timings).unwrap_or_default();
        let timings = Timings { queue, first_byte: now - exchange.since, reused, ..dialled };
        let parent = std::mem::replace(&mut exchange.parent, Parent::Nobody);
        if complete && !observed {
            let exchange = self.remove_exchange(serial, Progress::ResponseStarted);
            response.came_on(exchange.connection, timings);
            return self.deliver(parent, serial, Ok(response.answering(exchange.request)));
        }

        response.came_on(exchange.connection.clone(), timings);
        let mut response = response.answering(exchange.request.clone());
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            // The connection is the caller's now, for as long and as quietly as it likes.
            (exchange.upgraded, exchange.idle_limit) = (true, Duration::MAX);
            self.call.deadline = Time::NEVER;
            self.give_back_ticket();
        }
        let (body, is_redirect) =
            (std::mem::take(response.body_mut()), response.status().is_redirection());
        if !continued {
            self.tell(serial, || EventKind::ResponseHeadersStart);
        }
        self.tell(serial, || EventKind::ResponseHeadersEnd(response.snapshot()));
        match body.as_bytes() {
            // Listeners hear of a redirect's body before they hear what follows it, so the stage
            // that decides is given that body to wait for.
            Some(data) if CARRIES_BODIES && (!complete || (is_redirect && !data.is_empty())) => {
                response.receive(self.begin_receiving(serial));
                self.deliver(parent, serial, Ok(response));
                self.handle_data(serial, data.clone());
                if complete {
                    self.handle_end(serial, None);
                }
            }
            whole => {
                let bytes = whole.map_or(0, |data| data.len() as u64);
                if bytes == 0 {
                    self.tell_body_end(serial, 0);
                }
                let exchange = self.remove_exchange(serial, Progress::ResponseStarted);
                self.deliver(parent, serial, Ok(response.with_body(body)));
                if CARRIES_BODIES && bytes > 0 {
                    self.tell_of(&exchange, EventKind::ResponseBodyStart);
                    self.tell_of(&exchange, EventKind::ResponseBodyEnd { bytes });
                }
                self.tell_released(&exchange);
            }
        }
    }

    fn begin_receiving(&mut self, serial: u32) -> Body {
        let (now, reader) =
            (self.env.now, self.env.pipes.open(Party::Attempt(self.attempt(serial))));
        let exchange = self.exchange_mut(serial).expect("its head has just come");
        exchange.phase = Phase::Receiving(Incoming {
            pipe: reader.id(),
            bytes: 0,
            full_since: None,
            last_read: None,
        });
        (exchange.since, exchange.last_sent, exchange.last_heard) = (now, now, now);
        let options = exchange.request.options();
        if options.open_ended {
            exchange.idle_limit = options.timeouts.idle.unwrap_or(Duration::MAX);
        }
        if !exchange.detached {
            self.call.body = Some(reader.id());
        }
        Body::from_pipe(reader)
    }

    pub(super) fn handle_data(&mut self, serial: u32, data: Bytes) {
        let exchange = self.call.work.exchange_mut(serial);
        let Some(Exchange { phase: Phase::Receiving(incoming), last_heard, .. }) = exchange else {
            return;
        };
        let is_first = incoming.bytes == 0 && !data.is_empty();
        incoming.bytes += data.len() as u64;
        *last_heard = self.env.now;
        if self.env.write_pipe(incoming.pipe, Ok(Part::Data(data))) == Room::Full {
            incoming.full_since.get_or_insert(self.env.now);
        }
        if is_first {
            self.tell(serial, || EventKind::ResponseBodyStart);
        }
    }

    pub(in crate::engine) fn handle_taken(&mut self, serial: u32, bytes: usize) {
        let exchange = self.call.work.exchange_mut(serial);
        let Some(Exchange { phase: Phase::Receiving(incoming), last_heard, .. }) = exchange else {
            return;
        };
        incoming.last_read = Some(self.env.now);
        if self.env.pipes.room(incoming.pipe) != Room::Full && incoming.full_since.take().is_some()
        {
            *last_heard = self.env.now;
        }
        self.env.commands.push_back(Command::Release { id: self.attempt(serial), bytes });
    }

    pub(super) fn handle_end(&mut self, serial: u32, trailers: Option<Box<HeaderMap>>) {
        let Some(&mut Exchange {
            phase: Phase::Receiving(Incoming { pipe, bytes, .. }),
            since,
            ..
        }) = self.exchange_mut(serial)
        else {
            return;
        };
        self.tell_body_end(serial, bytes);
        self.env.write_pipe(pipe, Ok(Part::End(End { trailers, took: self.env.now - since })));
        let exchange = self.remove_exchange(serial, Progress::ResponseStarted);
        // A stage that is reading the body away decides what follows before the connection is released.
        if let Some(reader) =
            self.env.pipes.last_reader(pipe).filter(|reader| reader.call == self.id)
        {
            self.handle_input(reader.serial, Input::Readable);
        }
        self.tell_released(&exchange);
    }

    /// The response body was dropped before its end.
    pub(in crate::engine) fn handle_dropped(&mut self, serial: u32) {
        let Some(&mut Exchange { phase: Phase::Receiving(Incoming { bytes, .. }), .. }) =
            self.exchange_mut(serial)
        else {
            return;
        };
        self.tell_body_end(serial, bytes);
        self.env.commands.push_back(Command::Cancel { id: self.attempt(serial), drain: true });
        let exchange = self.remove_exchange(serial, Progress::ResponseStarted);
        self.tell_released(&exchange);
    }

    fn tell_body_end(&mut self, serial: u32, bytes: u64) {
        if bytes == 0 {
            self.tell(serial, || EventKind::ResponseBodyStart);
        }
        self.tell(serial, || EventKind::ResponseBodyEnd { bytes });
    }
}
