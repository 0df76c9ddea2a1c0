//! Feeds a request body to the transport as fast as it asks, and holds the body to its length.

use std::task::Poll;

use bytes::Bytes;

use crate::engine::call::Run;
use crate::engine::pipes::Party;
use crate::engine::{Event, PipeReader};
use crate::exchange::Command;
use crate::listener::EventKind;
use crate::message::{Part, RequestBody};
use crate::{Error, ErrorKind};

/// A body in memory leaves in pieces of this size if somebody watches its progress.
#[cfg(feature = "progress")]
const WATCHED_PIECE: usize = 64 << 10;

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
            #[cfg(feature = "progress")]
            RequestBody::Bytes(mut data) if self.watched_upload(serial).is_some() => {
                let reader = self.env.pipes.open(Party::Host);
                while !data.is_empty() {
                    let piece = data.split_to(data.len().min(WATCHED_PIECE));
                    self.env.write_pipe(reader.id(), Ok(Part::Data(piece)));
                }
                self.env.write_pipe(reader.id(), Ok(Part::End(Default::default())));
                self.begin_upload(serial, reader, length);
            }
            RequestBody::Bytes(data) => self.finish_upload(serial, data.len() as u64, data),
            RequestBody::Source(source) if source.claim() => {
                let reader = self.env.pipes.open(Party::Host);
                self.env.events.push_back(Event::Upload { pipe: reader.id(), source });
                self.begin_upload(serial, reader, length);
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

    fn begin_upload(&mut self, serial: u32, reader: PipeReader, length: Option<u64>) {
        let upload = Upload { reader, wanted: true, read: 0, length, tail: Bytes::new() };
        self.exchange_mut(serial).expect("its body is wanted").upload = Some(Box::new(upload));
        self.feed_upload(serial);
    }

    pub(in crate::engine) fn feed_upload(&mut self, serial: u32) {
        let id = self.attempt(serial);
        let Some(exchange) = self.call.work.exchange_mut(serial) else {
            return;
        };
        let Some(upload) = exchange.upload.as_mut().filter(|upload| upload.wanted) else { return };
        while let Poll::Ready(part) = self.env.read_pipe(upload.reader.id(), Party::Attempt(id)) {
            exchange.last_sent = self.env.now;
            match part.and_then(|part| upload.accept(part)) {
                Ok(None) => {}
                Ok(Some((data, false))) => {
                    upload.wanted = false;
                    #[cfg(feature = "progress")]
                    {
                        let (bytes, total) = (upload.read, upload.length);
                        self.report_upload(serial, bytes, total);
                    }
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
        #[cfg(feature = "progress")]
        self.report_upload(serial, bytes, Some(bytes));
        self.tell(serial, || EventKind::RequestBodyEnd { bytes });
    }

    /// The exchange's request, if the progress of its body is wanted.
    #[cfg(feature = "progress")]
    fn watched_upload(&mut self, serial: u32) -> Option<&crate::Request> {
        let request = &self.exchange_mut(serial)?.request;
        request.options().watchers.upload.as_ref().map(|_| request)
    }

    #[cfg(feature = "progress")]
    fn report_upload(&mut self, serial: u32, bytes: u64, total: Option<u64>) {
        if let Some(request) = self.watched_upload(serial).cloned() {
            let kind = EventKind::RequestBodyProgress(crate::message::Transferred { bytes, total });
            self.push_notice(Some(self.attempt(serial)), request, kind);
        }
    }
}
