//! The folder: who may enter it, and what its files are called.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Named for the format's version. The folder that the user names may hold other things.
const SUBFOLDER: &str = "okwire-cache-1";
const LOCK_FILE: &str = "lock";
/// What a file system spends on the smallest file.
const PAGE: u64 = 4096;

pub(super) struct Folder {
    path: PathBuf,
    /// Ids count up from a random number, which tells this store's files from those left by others.
    first_id: u64,
    ids_used: AtomicU64,
}

/// Names the files of a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Name(u128);

/// A file in the folder: a key's record or, with an id, a body or a draft.
pub(super) struct Listed {
    pub(super) name: Name,
    pub(super) id: Option<u64>,
    pub(super) size: u64,
    pub(super) used: SystemTime,
}

/// A file with an id. Unless it is kept, dropping this deletes it.
pub(super) struct Part {
    pub(super) id: u64,
    pub(super) path: PathBuf,
    is_kept: AtomicBool,
}

impl Name {
    pub(super) fn of(key: &str) -> Self {
        Self(u128::from_be_bytes(
            *Sha256::digest(key).first_chunk().expect("a digest has 32 bytes"),
        ))
    }
}

impl Folder {
    pub(super) fn within(parent: &Path) -> io::Result<Self> {
        let path = std::path::absolute(parent)?.join(SUBFOLDER);
        Ok(Self { path, first_id: RandomState::new().hash_one(()), ids_used: AtomicU64::new(0) })
    }

    /// Makes the folder exist and be private, and opens its lock file.
    pub(super) fn prepare(&self) -> io::Result<File> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        builder.mode(0o700);
        builder.recursive(true).create(&self.path)?;
        #[cfg(unix)]
        {
            let metadata = fs::symlink_metadata(&self.path)?;
            if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
                let why = format!("{SUBFOLDER} in it is a link, or belongs to another user");
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
            }
            fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700))?;
        }
        private().create(true).open(self.path.join(LOCK_FILE))
    }

    pub(super) fn is_intact(&self) -> bool {
        self.path.join(LOCK_FILE).exists()
    }

    pub(super) fn record_path(&self, Name(name): Name) -> PathBuf {
        self.path.join(format!("{name:032x}"))
    }

    /// A file that exists already.
    pub(super) fn part(&self, Name(name): Name, id: u64) -> Part {
        Part { id, path: self.path.join(format!("{name:032x}.{id:016x}")), is_kept: true.into() }
    }

    pub(super) fn create(&self, name: Name) -> io::Result<(Part, File)> {
        let id = self.first_id.wrapping_add(self.ids_used.fetch_add(1, Ordering::SeqCst));
        let mut part = self.part(name, id);
        let file = private().create_new(true).open(&part.path)?;
        part.is_kept = false.into();
        Ok((part, file))
    }

    /// Whether this store made the file with this id, and may be writing it still.
    pub(super) fn made(&self, id: u64) -> bool {
        id.wrapping_sub(self.first_id) < self.ids_used.load(Ordering::SeqCst)
    }

    /// The files that are the cache's. One that vanishes meanwhile is left out.
    pub(super) fn files(&self) -> io::Result<impl Iterator<Item = Listed>> {
        let listing = match fs::read_dir(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            listing => Some(listing?),
        };
        Ok(listing.into_iter().flatten().filter_map(|file| {
            let file = file.ok()?;
            let text = file.file_name().into_string().ok()?;
            let (name, id) = text.split_at_checked(32)?;
            let id = match id {
                "" => None,
                id => Some(u64::from_str_radix(id.strip_prefix('.')?, 16).ok()?),
            };
            let (name, metadata) =
                (Name(u128::from_str_radix(name, 16).ok()?), file.metadata().ok()?);
            Some(Listed {
                name,
                id,
                size: on_disk(metadata.len()),
                used: metadata.modified().ok()?,
            })
        }))
    }
}

impl Part {
    pub(super) fn keep(&self) {
        self.is_kept.store(true, Ordering::SeqCst);
    }

    /// A file that cannot be deleted now is found by the next survey.
    pub(super) fn delete(&self) {
        let _ = fs::remove_file(&self.path);
    }

    pub(super) fn rename_to_record(self) -> io::Result<()> {
        fs::rename(&self.path, self.path.with_extension("")).inspect(|()| self.keep())
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if !*self.is_kept.get_mut() {
            self.delete();
        }
    }
}

/// Records a use for the next process. Failing to only makes a key look older than it is.
pub(super) fn touch(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

pub(super) fn on_disk(length: u64) -> u64 {
    length.next_multiple_of(PAGE)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true);
    options
}
