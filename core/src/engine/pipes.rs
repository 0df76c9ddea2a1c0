//! Bounded buffers that carry a body from a writer to a reader and wake each for the other.
//!
//! A pipe lives until its end has been read or its reader is dropped, wherever that happens.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use bytes::{Bytes, BytesMut};

use super::calls::Env;
use super::frames::Input;
use super::{AttemptId, Event};
use crate::exchange::BODY_BUFFER;
use crate::features::CARRIES_BODIES;
use crate::message::{End, Part};
use crate::pipeline::Wake;
use crate::portable::lock;
use crate::util::{Arena, Key};
use crate::{Error, ErrorKind};

/// A chunk under this size is copied when it has to wait, lest it pin the far larger buffer that it
/// was cut from.
const SMALL_CHUNK: usize = 4096;

/// Names a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PipeId(Key);

/// Whether a pipe's writer should go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// Write more.
    Open,
    /// Wait for [`Event::Writable`].
    Full,
    /// Stop: the pipe has its end, or nobody reads it.
    Closed,
}

/// Owns a pipe's reading end.
pub(crate) struct PipeReader {
    id: PipeId,
    dropped: Arc<Mutex<Vec<PipeId>>>,
}

/// Who is at one end of a pipe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Party {
    Host,
    /// An exchange, or a run of a stage as a reader.
    Attempt(AttemptId),
    /// A run of a stage, as a writer.
    Stage(AttemptId),
}

#[derive(Default)]
pub(super) struct Pipes {
    table: Arena<Pipe>,
    /// A reader cannot reach the engine when it is dropped, so it leaves word here.
    dropped: Arc<Mutex<Vec<PipeId>>>,
}

struct Pipe {
    chunks: VecDeque<Bytes>,
    /// Small chunks, joined. They come after `chunks`.
    tail: BytesMut,
    buffered: usize,
    end: Option<Result<End, Error>>,
    writer: Party,
    reader: Option<Party>,
    reader_waits: bool,
}

impl PipeId {
    /// The id as a number.
    pub fn to_bits(self) -> u64 {
        self.0.bits()
    }
}

impl PipeReader {
    pub(crate) fn id(&self) -> PipeId {
        self.id
    }
}

impl Drop for PipeReader {
    fn drop(&mut self) {
        lock(&self.dropped).push(self.id);
    }
}

impl Pipes {
    pub(super) fn open(&mut self, writer: Party) -> PipeReader {
        let pipe = Pipe {
            chunks: VecDeque::new(),
            tail: BytesMut::new(),
            buffered: 0,
            end: None,
            writer,
            reader: None,
            reader_waits: false,
        };
        PipeReader { id: PipeId(self.table.insert(pipe)), dropped: self.dropped.clone() }
    }

    pub(super) fn room(&self, id: PipeId) -> Room {
        self.table.get(id.0).map_or(Room::Closed, Pipe::room)
    }

    /// The stage or exchange that last read the pipe.
    pub(super) fn last_reader(&self, id: PipeId) -> Option<AttemptId> {
        match self.table.get(id.0)?.reader? {
            Party::Attempt(reader) | Party::Stage(reader) => Some(reader),
            Party::Host => None,
        }
    }

    /// How many bytes wait in a pipe that can still be written.
    pub(super) fn backlog(&self, id: PipeId) -> Option<usize> {
        self.table.get(id.0).filter(|pipe| pipe.end.is_none()).map(|pipe| pipe.buffered)
    }

    /// An address that is this engine's alone, and stays when the engine moves.
    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.dropped).addr()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }
}

impl Pipe {
    fn room(&self) -> Room {
        match self.end {
            Some(_) => Room::Closed,
            None if self.buffered >= BODY_BUFFER => Room::Full,
            None => Room::Open,
        }
    }

    fn push(&mut self, data: Bytes) {
        let must_wait = self.buffered > 0;
        self.buffered += data.len();
        if must_wait && data.len() < SMALL_CHUNK {
            return self.tail.extend_from_slice(&data);
        }
        if !self.tail.is_empty() {
            self.chunks.push_back(self.tail.split().freeze());
        }
        self.chunks.push_back(data);
    }

    fn pop(&mut self) -> Option<Bytes> {
        let data = self
            .chunks
            .pop_front()
            .or_else(|| (!self.tail.is_empty()).then(|| self.tail.split().freeze()))?;
        self.buffered -= data.len();
        Some(data)
    }
}

impl Env {
    /// The error that a pipe ends with, until its reader has had it or has gone.
    pub(super) fn pipe_failure(&mut self, id: PipeId) -> Option<Error> {
        self.close_dropped_pipes();
        self.pipes.table.get(id.0)?.end.as_ref()?.as_ref().err().cloned()
    }

    pub(super) fn write_pipe(&mut self, id: PipeId, part: Result<Part, Error>) -> Room {
        let Some(pipe) = self.pipes.table.get_mut(id.0).filter(|pipe| pipe.end.is_none()) else {
            return Room::Closed;
        };
        match part {
            Ok(Part::Data(data)) if data.is_empty() => return pipe.room(),
            Ok(Part::Data(data)) => pipe.push(data),
            Ok(Part::End(end)) => pipe.end = Some(Ok(end)),
            Err(error) => pipe.end = Some(Err(error)),
        }
        match pipe.reader.filter(|_| std::mem::take(&mut pipe.reader_waits)) {
            Some(Party::Host) => self.events.push_back(Event::Readable(id)),
            Some(Party::Attempt(reader) | Party::Stage(reader)) => {
                self.inputs.push_back((reader, Input::Readable))
            }
            None => {}
        }
        pipe.room()
    }

    pub(super) fn read_pipe(&mut self, id: PipeId, reader: Party) -> Poll<Result<Part, Error>> {
        let Some(pipe) = self.pipes.table.get_mut(id.0) else {
            return Poll::Ready(Err(Error::new(
                ErrorKind::Usage,
                "the body does not belong to this client",
            )));
        };
        pipe.reader = Some(reader);
        let before = pipe.room();
        if let Party::Stage(writer) = pipe.writer {
            self.inputs.push_back((writer, Input::Wake(Wake::Writable)));
        }
        if let Some(data) = pipe.pop() {
            match pipe.writer {
                _ if before == Room::Closed => {}
                Party::Attempt(writer) => self.inputs.push_back((writer, Input::Taken(data.len()))),
                Party::Host if before != pipe.room() => self.events.push_back(Event::Writable(id)),
                Party::Host | Party::Stage(_) => {}
            }
            return Poll::Ready(Ok(Part::Data(data)));
        }
        let Some(end) = pipe.end.take() else {
            pipe.reader_waits = true;
            return Poll::Pending;
        };
        self.pipes.table.remove(id.0);
        Poll::Ready(end.map(Part::End))
    }

    #[inline]
    pub(super) fn close_dropped_pipes(&mut self) {
        if !CARRIES_BODIES || self.pipes.is_empty() {
            return;
        }
        for id in lock(&self.pipes.dropped).drain(..) {
            let unfinished = self.pipes.table.remove(id.0).filter(|pipe| pipe.end.is_none());
            match unfinished.map(|pipe| pipe.writer) {
                Some(Party::Host) => self.events.push_back(Event::Writable(id)),
                Some(Party::Attempt(writer)) => self.inputs.push_back((writer, Input::Dropped)),
                Some(Party::Stage(writer)) => {
                    self.inputs.push_back((writer, Input::Wake(Wake::Writable)))
                }
                None => {}
            }
        }
    }
}
