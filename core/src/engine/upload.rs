//! Feeds a request body to the transport as fast as it asks, and holds the body to its length.

use std::task::Poll;

use bytes::Bytes;

use super::call::Run;
use super::pipes::Party;
use super::{Event, PipeReader};
use crate::exchange::Command;
use crate::listener::EventKind;
use crate::message::{Part, RequestBody};
use crate::{Error, ErrorKind};

/// A body that the host is streaming.
pub(super) struct Upload {
    reader: PipeReader,
    /// The transport has asked for a part and not had it.
    wanted: bool,
    read: u64,
    length: Option<u64>,
    /// The bytes that complete a declared length wait for the source's end. A source that runs on
    /// must not reach the server looking whole.
    tail: Bytes,
}

impl Upload {
    pub(super) fn awaits_caller(&self) -> bool {
        self.wanted
    }

    /// What to send for a part of the source, and whether that is the last.
    fn accept(&mut self, part: Part) -> Result<Option<(Bytes, bool)>, Error> {
        let wrong = |than| {
            Error::new(
                ErrorKind::Body,
                format!("the request body is {than} than its declared length"),
            )
        };
        let Part::Data(data) = part else {
            let is_short = self.length.is_some_and(|length| self.read < length);
            return if is_short {
                Err(wrong("shorter"))
            } else {
                Ok(Some((std::mem::take(&mut self.tail), true)))
            };
        };
        self.read += data.len() as u64;
        match self.length {
            Some(length) if self.read > length => Err(wrong("longer")),
            Some(length) if self.read == length => {
                self.tail = data;
                Ok(None)
            }
            _ => Ok(Some((data, false))),
        }
    }
}

impl Run<'_> {
    pub(super) fn handle_body_wanted(&mut self, serial: u32) {
        let Some(exchange) = self.exchange_mut(serial) else { return };
        if let Some(upload) = &mut exchange.upload {
            upload.wanted = true;
            return self.feed_upload(serial);
        }
        let (body, length) = match &exchange.request.options().upgrade {
            Some(outgoing) if exchange.upgraded => {
                (RequestBody::clone(outgoing), outgoing.length())
            }
            _ => (exchange.request.body().clone(), exchange.request.content_length()),
        };
        self.tell(serial, || EventKind::RequestBodyStart);
        match body {
            RequestBody::Bytes(data) => self.finish_upload(serial, data.len() as u64, data),
            RequestBody::Source(source) if source.claim() => {
                let reader = self.env.pipes.open(Party::Host);
                self.env.events.push_back(Event::Upload { pipe: reader.id(), source });
                let upload = Upload { reader, wanted: true, read: 0, length, tail: Bytes::new() };
                self.exchange_mut(serial).expect("it was just found").upload =
                    Some(Box::new(upload));
                self.feed_upload(serial);
            }
            RequestBody::Source(_) => {
                self.abort_exchange(
                    serial,
                    Error::new(
                        ErrorKind::Body,
                        "the body is a stream that another attempt has read",
                    ),
                );
            }
        }
    }

    pub(super) fn feed_upload(&mut self, serial: u32) {
        let id = self.attempt(serial);
        let Some(exchange) =
            self.call.work.exchanges.iter_mut().find(|exchange| exchange.serial == serial)
        else {
            return;
        };
        let Some(upload) = exchange.upload.as_mut().filter(|upload| upload.wanted) else { return };
        while let Poll::Ready(part) = self.env.read_pipe(upload.reader.id(), Party::Attempt(id)) {
            exchange.last_sent = self.env.now;
            match part.and_then(|part| upload.accept(part)) {
                Ok(None) => {}
                Ok(Some((data, false))) => {
                    upload.wanted = false;
                    return self.env.commands.push_back(Command::Body { id, data, last: false });
                }
                Ok(Some((data, true))) => {
                    let bytes = upload.read;
                    exchange.upload = None;
                    return self.finish_upload(serial, bytes, data);
                }
                Err(error) => return self.abort_exchange(serial, error),
            }
        }
    }

    fn finish_upload(&mut self, serial: u32, bytes: u64, data: Bytes) {
        self.env.commands.push_back(Command::Body { id: self.attempt(serial), data, last: true });
        self.tell(serial, || EventKind::RequestBodyEnd { bytes });
    }
}
