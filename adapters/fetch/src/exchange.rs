//! One exchange: gathers the request body, calls `fetch`, and reads the response at the reader's pace.

use std::sync::Weak;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use js_sys::{Array, Uint8Array};
use okwire::driver::Hub;
use okwire::{Error, ErrorKind, PeerError, Progress, Result};
use okwire_core::exchange::{BODY_BUFFER, Command, Order, Report};
use okwire_core::fetch;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortSignal, ReadableStream, ReadableStreamDefaultReader, ReadableStreamReadResult};

use crate::carrier::Carrier;
use crate::{globals, message};

pub(crate) struct Exchange {
    pub(crate) hub: Weak<Hub>,
    pub(crate) order: Order,
    pub(crate) commands: UnboundedReceiver<Command>,
    pub(crate) signal: AbortSignal,
}

impl Exchange {
    pub(crate) async fn run(mut self) {
        let last = self.carry().await.unwrap_or_else(Report::Failed);
        self.drive(|carrier| carrier.finish(self.order.id, last));
    }

    /// Returns the last report.
    async fn carry(&mut self) -> Result<Report> {
        let (parts, length) = self.gather_body().await?;
        let request = message::request(&self.order, &parts, &self.signal)
            .map_err(|why| fetch::refusal().caused_by(globals::describe(&why)))?;
        self.drive(|carrier| carrier.fetch.handle_started(self.order.id, Some(length as u64)));
        let answer: web_sys::Response = JsFuture::from(globals::fetch(&request))
            .await
            .map_err(|why| fetch::failure(globals::is_online()).caused_by(globals::describe(&why)))?
            .unchecked_into();
        let response = message::response(&self.order, &answer);
        let Some(body) = answer.body() else {
            return Ok(Report::Head { response, complete: true });
        };
        self.report(Report::Head { response, complete: false });
        self.deliver(&body).await
    }

    /// Only Chromium can send a stream, and only over HTTP/2. So the whole body is gathered first,
    /// outside wasm memory.
    async fn gather_body(&mut self) -> Result<(Array, usize)> {
        let (parts, mut length) = (Array::new(), 0usize);
        let body = self.order.request.body();
        let limit =
            if body.as_bytes().is_some() { usize::MAX } else { self.order.config.max_body_size };
        let declared = self.order.request.content_length().unwrap_or(0);
        let mut is_whole = body.is_empty();
        loop {
            if declared.max(length as u64) > limit as u64 {
                let why = format!(
                    "a browser must hold the whole request body: max_body_size is {limit} bytes"
                );
                return Err(Error::new(ErrorKind::TooLarge, why));
            } else if is_whole {
                return Ok((parts, length));
            }
            self.report(Report::BodyWanted);
            let Some(Command::Body { data, last, .. }) = self.commands.next().await else {
                return Err(Error::cancelled());
            };
            (length, is_whole) = (length.saturating_add(data.len()), last);
            parts.push(&Uint8Array::from(&data[..]));
        }
    }

    async fn deliver(&mut self, body: &ReadableStream) -> Result<Report> {
        let reader: ReadableStreamDefaultReader = body.get_reader().unchecked_into();
        let mut unread = 0;
        loop {
            while unread >= BODY_BUFFER {
                let Some(Command::Release { bytes, .. }) = self.commands.next().await else {
                    return Err(Error::cancelled());
                };
                unread -= bytes;
            }
            let read = JsFuture::from(reader.read()).await.map_err(|why| {
                Error::new(ErrorKind::Peer(PeerError::Truncated), "the body was cut")
                    .caused_by(globals::describe(&why))
                    .reached(Progress::ResponseStarted)
            })?;
            let read: ReadableStreamReadResult = read.unchecked_into();
            if read.get_done() == Some(true) {
                return Ok(Report::End(None));
            }
            let data = read.get_value().unchecked_into::<Uint8Array>().to_vec();
            unread += data.len();
            self.report(Report::Data(data.into()));
        }
    }

    fn report(&self, report: Report) {
        self.drive(|carrier| carrier.fetch.handle_report(self.order.id, report));
    }

    fn drive(&self, input: impl FnOnce(&mut Carrier)) {
        if let Some(hub) = self.hub.upgrade() {
            hub.drive(|carrier, _| input(carrier));
        }
    }
}
