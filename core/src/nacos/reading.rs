//! Reads a short reply into memory, inside a stage.

use std::task::{Poll, ready};

use crate::message::Part;
use crate::pipeline::Context;
use crate::{Error, Response};

/// A token or a complaint is far shorter. The rest of a longer body is dropped.
const LIMIT: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Reading {
    response: Option<Response>,
    body: Vec<u8>,
}

impl Reading {
    /// Makes this response the stage's state.
    pub(super) fn begin(cx: &mut Context<'_>, response: Response) {
        *cx.state() = Self { response: Some(response), body: Vec::new() };
    }

    /// The response and its body, once that is read. After `Pending`, call it again on a wake.
    pub(super) fn poll(cx: &mut Context<'_>) -> Poll<Result<(Response, Vec<u8>), Error>> {
        cx.with_state(Self::advance)
    }

    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<Result<(Response, Vec<u8>), Error>> {
        while let Some(response) = &mut self.response {
            match ready!(cx.read(response.body_mut()))? {
                Part::Data(data) if self.body.len() < LIMIT => self.body.extend_from_slice(&data),
                _ => break,
            }
        }
        let body = std::mem::take(&mut self.body);
        self.response.take().map_or(Poll::Pending, |response| Poll::Ready(Ok((response, body))))
    }
}
