//! What a path that the user gives for output stands for.

use std::path::{self, Path, PathBuf};
use std::{fs, io};

pub(crate) enum Destination {
    /// An ordinary file, present or not, which a finished draft may be renamed over. Links have been
    /// followed, so that they stay links.
    File(PathBuf),
    /// A folder, a device or a pipe, which a rename would destroy.
    Special,
}

impl Destination {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => fs::canonicalize(path).map(Self::File),
            Ok(_) => Ok(Self::Special),
            Err(error) if error.kind() == io::ErrorKind::NotFound => match fs::read_link(path) {
                Ok(target) => Self::of(&path.with_file_name("").join(target)),
                Err(_) => path::absolute(path).map(Self::File),
            },
            Err(error) => Err(error),
        }
    }
}
