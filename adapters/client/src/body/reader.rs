//! Bodies that are read with blocking calls, which the client's executor makes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::{self, FutureExt};
use okwire_core::message::{End, Part};

use super::Body;
use super::feed::{Feed, source_failed};
use crate::driver::{BoxFuture, Hub, Lane, unblock};
use crate::{Error, ErrorKind, Result};

const READ_SIZE: usize = 256 << 10;

type Reader = Box<dyn Read + Send>;

struct Blocking {
    lane: Lane,
    /// The reader between reads, or the read that has it.
    reader: Option<Reader>,
    reading: Option<BoxFuture<'static, Result<Filled>>>,
}

type Filled = (Reader, io::Result<Vec<u8>>);

/// A file that is opened by its first read, on the executor.
struct Unopened(PathBuf, Option<File>);

impl Body {
    /// A body of a file's contents, which is read afresh for each attempt. This asks for the file's
    /// length, so a missing file is an error here. A pipe or a device is read once, to its end.
    pub fn file(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let failed = || Error::new(ErrorKind::Body, format!("cannot read {}", path.display()));
        let metadata = fs::metadata(&path).map_err(|error| failed().caused_by(error))?;
        if metadata.is_dir() {
            return Err(failed().caused_by("it is a directory"));
        }
        // Files under /proc claim to be empty and are not.
        let is_empty = || {
            File::open(&path).and_then(|mut file| file.read(&mut [0])).is_ok_and(|count| count == 0)
        };
        if !metadata.is_file() || (metadata.len() == 0 && !is_empty()) {
            return Ok(Self::from_reader(Unopened(path, None)));
        }
        Ok(Self::replayable(move || {
            Self::blocking(Lane::Io, Box::new(Unopened(path.clone(), None)))
        })
        .with_length(metadata.len()))
    }

    /// A body of what a blocking reader yields.
    pub fn from_reader(reader: impl Read + Send + 'static) -> Self {
        Self::blocking(Lane::User, Box::new(reader))
    }

    fn blocking(lane: Lane, reader: Reader) -> Self {
        Self::from_feed(Blocking { lane, reader: Some(reader), reading: None })
    }
}

impl Feed for Blocking {
    fn poll_part(&mut self, cx: &mut Context<'_>, hub: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        if let Some(reader) = self.reader.take() {
            self.reading = Some(match hub {
                Some(hub) => {
                    Box::pin(unblock(&**hub.platform().executor(), self.lane, || fill(reader)))
                }
                None => Box::pin(future::ok(fill(reader))),
            });
        }
        let reading = self.reading.as_mut().expect("a body is not read on after a failure");
        let (reader, data) = ready!(reading.poll_unpin(cx))?;
        self.reader = Some(reader);
        let data = data.map_err(source_failed)?;
        Poll::Ready(Ok(if data.is_empty() {
            Part::End(End::default())
        } else {
            Part::Data(data.into())
        }))
    }
}

/// One read, so that what a slow source has is sent without waiting for more.
fn fill(mut reader: Reader) -> Filled {
    let mut data = vec![0; READ_SIZE];
    loop {
        match reader.read(&mut data) {
            Ok(count) => {
                data.truncate(count);
                data.shrink_to_fit();
                return (reader, Ok(data));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (reader, Err(error)),
        }
    }
}

impl Read for Unopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.1 {
            Some(file) => file.read(buffer),
            None => self.1.insert(File::open(&self.0)?).read(buffer),
        }
    }
}
