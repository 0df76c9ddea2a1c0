//! Carries a body out of the store to its reader, a piece at a time and at the reader's pace.

use std::ops::Range;

use bytes::Bytes;

use super::context::{CacheContext, STORE_PATIENCE};
use super::shelf::Shelf;
use super::stage::{Cause, News, Run};
use super::{Blob, Chunks};
use crate::engine::PipeId;
use crate::exchange::BODY_BUFFER;
use crate::message::{End, Part};
use crate::pipeline::Step;
use crate::{Body, Error, ErrorKind};

/// A piece of a stored body, and the way to the rest.
pub(super) struct Reading {
    piece: Bytes,
    rest: Box<dyn Chunks>,
    /// How many bytes follow the piece.
    left: u64,
}

pub(super) struct Play {
    pipe: PipeId,
    /// `None` while the store has it.
    reading: Option<Reading>,
}

impl Reading {
    pub(super) fn open(shelf: &Shelf, blob: &dyn Blob, range: Range<u64>) -> Option<Self> {
        let left = range.end - range.start;
        let reading = Self { piece: Bytes::new(), rest: shelf.attempt(|| blob.open(range))?, left };
        if left == 0 { Some(reading) } else { reading.advance(shelf) }
    }

    fn advance(mut self, shelf: &Shelf) -> Option<Self> {
        self.piece = shelf.attempt(|| self.rest.next().transpose())??;
        self.left = self.left.checked_sub(self.piece.len() as u64)?;
        Some(self)
    }

    pub(super) fn into_body(self, cx: &mut CacheContext<'_>) -> Body {
        if self.left == 0 {
            return self.piece.into();
        }
        cx.spawn_writer(|pipe| Run::Play(Play { pipe, reading: Some(self) })).1
    }
}

impl Play {
    pub(super) fn handle_wake(mut self, cx: &mut CacheContext<'_>, cause: Cause) -> Step {
        match cause {
            Cause::News(News::Read(Some(reading))) => self.reading = Some(reading),
            Cause::Timer if self.reading.is_some() => {}
            Cause::News(_) | Cause::Timer => {
                let error =
                    Error::new(ErrorKind::Body, "the cache could not read on in a stored body");
                return self.fail(cx, error);
            }
            _ => {}
        }
        let Some(backlog) = cx.backlog(self.pipe) else { return Step::finish() };
        if let Some(mut reading) = self.reading.take_if(|_| backlog <= BODY_BUFFER) {
            cx.write(self.pipe, Ok(Part::Data(std::mem::take(&mut reading.piece))));
            if reading.left == 0 {
                cx.write(self.pipe, Ok(Part::End(End::default())));
                return Step::finish();
            }
            cx.ask(|shelf| News::Read(reading.advance(shelf)));
            cx.wake_after(STORE_PATIENCE);
        }
        Run::Play(self).wait(cx)
    }

    pub(super) fn fail(self, cx: &mut CacheContext<'_>, error: Error) -> Step {
        cx.write(self.pipe, Err(error));
        Step::finish()
    }
}
