//! An unfinished download on disk: its bytes in `NAME.okwire-part`, and in `NAME.okwire-resume` the record
//! of what they are part of. At no moment does a record stand beside the bytes of another version.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use same_file::Handle;

use crate::files::Destination;

/// A download that has just been dropped holds the lock until its last write is done.
const LOCK_TRIES: u32 = 50;
const LOCK_PAUSE: Duration = Duration::from_millis(20);
const MAX_RECORD: u64 = 64 << 10;

pub(super) struct Draft {
    target: PathBuf,
    bytes: File,
    /// Locked for as long as the draft is open.
    record: File,
}

impl Draft {
    /// Returns it with the record and the number of bytes that an earlier run left.
    pub(super) fn open(path: &Path) -> io::Result<(Self, Vec<u8>, u64)> {
        let Destination::File(target) = Destination::of(path)? else {
            return Err(io::Error::other("it is a folder, a device or a pipe"));
        };
        let record = lock(&record_path(&target))?;
        let old = fs::metadata(&target).ok().map(|old| old.permissions());
        let draft = Self { bytes: open(&bytes_path(&target), old)?, record, target };
        let mut record = Vec::new();
        (&draft.record).take(MAX_RECORD).read_to_end(&mut record)?;
        let length = draft.bytes.metadata()?.len();
        Ok((draft, record, length))
    }

    /// Throws the bytes away, and only then records the version of those to come.
    pub(super) fn restart(&self, record: &[u8]) -> io::Result<()> {
        for file in [&self.bytes, &self.record] {
            if file.metadata()?.len() > 0 {
                cut(file, 0)?;
                file.sync_data()?;
            }
        }
        (&self.record).write_all(record)
    }

    /// Keeps this many bytes, and writes after them.
    pub(super) fn cut(&self, length: u64) -> io::Result<()> {
        cut(&self.bytes, length)
    }

    pub(super) fn append(&self, chunks: &[Bytes]) -> io::Result<()> {
        chunks.iter().try_for_each(|chunk| (&self.bytes).write_all(chunk))
    }

    /// Puts the bytes under their real name, once they would survive a loss of power.
    pub(super) fn publish(&self) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.target) {
            self.bytes.set_permissions(old.permissions())?;
        }
        self.bytes.sync_data()?;
        fs::rename(bytes_path(&self.target), &self.target)?;
        cut(&self.record, 0)
    }
}

/// Leaves only what a later run could use.
impl Drop for Draft {
    fn drop(&mut self) {
        if self.record.metadata().is_ok_and(|record| record.len() == 0) {
            _ = fs::remove_file(bytes_path(&self.target));
            _ = fs::remove_file(record_path(&self.target));
        }
    }
}

fn lock(path: &Path) -> io::Result<File> {
    for _ in 0..LOCK_TRIES {
        let file = open(path, None)?;
        match file.try_lock() {
            // Its last holder may have removed it meanwhile, and then the lock keeps nobody out.
            Ok(())
                if Handle::from_path(path).ok() != Some(Handle::from_file(file.try_clone()?)?) => {}
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::other("another download is writing to it"))
}

/// Follows no link, since someone else may have put it there. What replaces a private file is as
/// private from its first byte.
#[cfg(unix)]
fn open(path: &Path, like: Option<Permissions>) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let mode = like.map(|old| old.mode() & 0o777 | 0o600);
    let file = options().custom_flags(libc::O_NOFOLLOW).mode(mode.unwrap_or(0o666)).open(path)?;
    mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
    Ok(file)
}

#[cfg(not(unix))]
fn open(path: &Path, _: Option<Permissions>) -> io::Result<File> {
    options().open(path)
}

fn options() -> fs::OpenOptions {
    File::options().read(true).write(true).create(true).truncate(false).clone()
}

fn cut(mut file: &File, length: u64) -> io::Result<()> {
    file.set_len(length)?;
    file.seek(SeekFrom::Start(length)).map(drop)
}

fn bytes_path(target: &Path) -> PathBuf {
    target.with_added_extension("okwire-part")
}

fn record_path(target: &Path) -> PathBuf {
    target.with_added_extension("okwire-resume")
}
