//! Reads and writes snapshots and failover files. The core says where they are.

use std::path::Path;
use std::{fs, io};

/// A file that cannot even be looked for, as under a home folder that is closed to us, is absent.
pub(super) fn read(path: &Path) -> io::Result<Option<String>> {
    path.is_file().then(|| fs::read_to_string(path)).transpose()
}

pub(super) fn save(path: &Path, content: Option<String>) -> io::Result<()> {
    let Some(content) = content else {
        return fs::remove_file(path).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        });
    };
    if fs::read(path).is_ok_and(|old| old == content.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().expect("a snapshot is in its group's folder");
    fs::create_dir_all(folder)?;
    crate::files::replace(path, content.as_bytes())
}
