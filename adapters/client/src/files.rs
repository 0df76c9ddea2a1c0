//! Replacing a file without harming whatever its path stands for.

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

/// A reader sees the old file or the new one, whole. Only its owner may read the new one.
#[cfg(any(feature = "cookies", feature = "nacos"))]
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let Destination::File(path) = Destination::of(path)? else { return fs::write(path, contents) };
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    io::Write::write_all(&mut draft, contents)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
