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

/// Makes one blocking read. It returns the bytes, and whether the source is known to end with them.
type Reader = Box<dyn FnMut() -> io::Result<(Vec<u8>, bool)> + Send>;

struct Blocking {
    lane: Lane,
    /// The reader between reads, or the read that has it. Neither, at the end.
    reader: Option<Reader>,
    reading: Option<BoxFuture<'static, Result<Filled>>>,
}

type Filled = (io::Result<(Vec<u8>, bool)>, Reader);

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
        let length = metadata.len();
        let open = move || {
            let mut file = Unopened(path.clone(), None);
            Self::blocking(Lane::Io, Box::new(move || read_block(file.open()?, length)))
        };
        Ok(Self::replayable(open).with_length(length))
    }

    /// A body of what a blocking reader yields.
    pub fn from_reader(mut reader: impl Read + Send + 'static) -> Self {
        Self::blocking(Lane::User, Box::new(move || read_once(&mut reader)))
    }

    fn blocking(lane: Lane, reader: Reader) -> Self {
        Self::from_feed(Blocking { lane, reader: Some(reader), reading: None })
    }
}

impl Feed for Blocking {
    fn poll_part(&mut self, cx: &mut Context<'_>, hub: Option<&Arc<Hub>>) -> Poll<Result<Part>> {
        if let Some(mut reader) = self.reader.take() {
            let fill = move || (reader(), reader);
            self.reading = Some(match hub {
                Some(hub) => Box::pin(unblock(&**hub.platform().executor(), self.lane, fill)),
                None => Box::pin(future::ok(fill())),
            });
        }
        if let Some(reading) = &mut self.reading {
            let (filled, reader) = ready!(reading.poll_unpin(cx))?;
            let (data, is_last) = filled.map_err(source_failed)?;
            (self.reading, self.reader) = (None, (!is_last).then_some(reader));
            if !data.is_empty() {
                return Poll::Ready(Ok(Part::Data(data.into())));
            }
        }
        Poll::Ready(Ok(Part::End(End::default())))
    }
}

/// A regular file never keeps a reader waiting, so a small one is read to its end in one job.
fn read_block(file: &mut File, length: u64) -> io::Result<(Vec<u8>, bool)> {
    let mut data = Vec::with_capacity(length.saturating_add(1).min(READ_SIZE as u64) as usize);
    let count = file.take(READ_SIZE as u64).read_to_end(&mut data)?;
    Ok((data, count < READ_SIZE))
}

/// One read, so that what a slow source has is sent without waiting for more.
fn read_once(reader: &mut impl Read) -> io::Result<(Vec<u8>, bool)> {
    let mut data = vec![0; READ_SIZE];
    loop {
        match reader.read(&mut data) {
            Ok(count) => {
                data.truncate(count);
                data.shrink_to_fit();
                return Ok((data, count == 0));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

impl Unopened {
    fn open(&mut self) -> io::Result<&mut File> {
        Ok(match &mut self.1 {
            Some(file) => file,
            empty => empty.insert(File::open(&self.0)?),
        })
    }
}

impl Read for Unopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.open()?.read(buffer)
    }
}
