//! A response body: a source of bytes, under any number of filters.
//!
//! Filters run when the body is read and on the reader's thread, so decoding holds no lock and goes
//! no faster than the reader.

use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;

use crate::Error;
use crate::engine::{PipeId, PipeReader};
use crate::portable::{AnyValue, MaybeSend, MaybeSync};

/// The body of a response. Read it with [`Engine::read`](crate::Engine::read); dropping it ends the
/// exchange behind it.
pub struct Body(Kind);

enum Kind {
    Bytes(Bytes),
    Pipe(PipeReader),
    Host(Box<AnyValue>),
    Filtered(Box<Filtered>),
    /// A failure is repeated on every read, so that a cut body never seems to end.
    Failed(Error),
}

struct Filtered {
    source: Body,
    filter: Box<dyn Filter>,
    input: Bytes,
    end: Option<End>,
}

/// One read of a body.
#[derive(Debug)]
pub enum Part {
    /// Some bytes, never none.
    Data(Bytes),
    /// The body was whole.
    End(End),
}

/// What is known only at the end of a body.
#[derive(Clone, Debug, Default)]
pub struct End {
    /// The trailers, if any came.
    pub trailers: Option<Box<HeaderMap>>,
    /// How long the body took to arrive after its head.
    pub took: Duration,
}

/// Where a body's bytes come from when they are not in memory.
pub enum Leaf<'a> {
    /// A pipe of the engine: see [`Engine::read_pipe`](crate::Engine::read_pipe).
    Pipe(PipeId),
    /// An object given to [`Body::from_host`].
    Host(&'a mut AnyValue),
}

/// Changes a body as it is read.
pub trait Filter: MaybeSend + MaybeSync {
    /// Consumes some of `input` and returns output of a bounded size. `None` means that all input is
    /// consumed and no output is left. `last` says that no more input will follow this.
    fn transform(&mut self, input: &mut Bytes, last: bool) -> Result<Option<Bytes>, Error>;
}

impl Body {
    /// A body that the host keeps and reads, such as a browser's stream.
    pub fn from_host(object: Box<AnyValue>) -> Self {
        Self(Kind::Host(object))
    }

    pub(crate) fn from_pipe(reader: PipeReader) -> Self {
        Self(Kind::Pipe(reader))
    }

    /// Puts a filter on top.
    pub fn filter(&mut self, filter: impl Filter + 'static) {
        self.push_filter(Box::new(filter));
    }

    pub(crate) fn push_filter(&mut self, filter: Box<dyn Filter>) {
        let source = std::mem::take(self);
        self.0 =
            Kind::Filtered(Box::new(Filtered { source, filter, input: Bytes::new(), end: None }));
    }

    /// What is left of it, if all of that is in memory.
    pub fn as_bytes(&self) -> Option<&Bytes> {
        match &self.0 {
            Kind::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The host's object, if the body is that and nothing more.
    pub fn as_host(&self) -> Option<&AnyValue> {
        match &self.0 {
            Kind::Host(object) => Some(&**object),
            _ => None,
        }
    }

    /// The engine's pipe that it still depends on, which an [`Event::Readable`](crate::Event::Readable) names.
    pub fn pipe(&self) -> Option<PipeId> {
        match &self.0 {
            Kind::Pipe(reader) => Some(reader.id()),
            Kind::Filtered(filtered) => filtered.source.pipe(),
            _ => None,
        }
    }

    /// Whether its bytes come from the host's object.
    pub(crate) fn is_hosted(&self) -> bool {
        match &self.0 {
            Kind::Host(_) => true,
            Kind::Filtered(filtered) => filtered.source.is_hosted(),
            _ => false,
        }
    }

    /// Reads the next part, asking `leaf` for whatever is not in memory.
    pub fn read(
        &mut self,
        leaf: &mut dyn FnMut(Leaf<'_>) -> Poll<Result<Part, Error>>,
    ) -> Poll<Result<Part, Error>> {
        let part = match &mut self.0 {
            Kind::Bytes(bytes) if bytes.is_empty() => {
                return Poll::Ready(Ok(Part::End(End::default())));
            }
            Kind::Bytes(bytes) => Ok(Part::Data(std::mem::take(bytes))),
            Kind::Pipe(reader) => ready!(leaf(Leaf::Pipe(reader.id()))),
            Kind::Host(object) => ready!(leaf(Leaf::Host(&mut **object))),
            Kind::Filtered(filtered) => ready!(filtered.read(leaf)),
            Kind::Failed(error) => return Poll::Ready(Err(error.clone())),
        };
        match &part {
            Ok(Part::Data(_)) => {}
            Ok(Part::End(_)) => *self = Self::default(),
            Err(error) => self.0 = Kind::Failed(error.clone()),
        }
        Poll::Ready(part)
    }
}

impl Filtered {
    fn read(
        &mut self,
        leaf: &mut dyn FnMut(Leaf<'_>) -> Poll<Result<Part, Error>>,
    ) -> Poll<Result<Part, Error>> {
        loop {
            match self.filter.transform(&mut self.input, self.end.is_some())? {
                Some(output) if output.is_empty() => continue,
                Some(output) => return Poll::Ready(Ok(Part::Data(output))),
                None => {}
            }
            if let Some(end) = self.end.take() {
                return Poll::Ready(Ok(Part::End(end)));
            }
            match ready!(self.source.read(leaf))? {
                Part::Data(input) => self.input = input,
                Part::End(end) => self.end = Some(end),
            }
        }
    }
}

impl Default for Body {
    fn default() -> Self {
        Bytes::new().into()
    }
}

crate::from_bytes!(Body, |bytes| Body(Kind::Bytes(bytes)));
