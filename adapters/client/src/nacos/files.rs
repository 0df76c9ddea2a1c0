//! Reads and writes snapshots and failover files, off the event loop. The core says where they are.

use std::fs;
use std::io::{self, ErrorKind as IoKind};
use std::path::{Path, PathBuf};

use okwire_core::nacos::Key;

use super::link::Link;
use crate::driver::{Lane, unblock};
use crate::{Error, ErrorKind, Result};

impl Link {
    pub(super) async fn read_failover_file(&self, key: &Key) -> Result<Option<String>> {
        let text = self.on_disk(self.protocol.failover_file(key)?, read).await?;
        // People write these, and some editors put a byte-order mark in front.
        Ok(text.map(|text| text.trim_start_matches('\u{feff}').to_owned()))
    }

    pub(super) async fn read_snapshot(&self, key: &Key) -> Result<Option<String>> {
        self.on_disk(self.protocol.snapshot_file(key)?, read).await
    }

    /// `None` deletes it.
    pub(super) async fn save_snapshot(&self, key: &Key, content: Option<&str>) -> Result<()> {
        let content = content.map(str::to_owned);
        self.on_disk(self.protocol.snapshot_file(key)?, |path| save(path, content)).await
    }

    async fn on_disk<T: Default + Send + 'static>(
        &self,
        path: Option<PathBuf>,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let Some(path) = path else { return Ok(T::default()) };
        let work = move || {
            work(&path).map_err(|error| {
                Error::new(ErrorKind::File, format!("cannot use {}", path.display()))
                    .caused_by(error)
            })
        };
        unblock(&**self.raw.hub().platform().executor(), Lane::Io, work).await?
    }
}

/// A file that cannot even be looked for, as under a home folder that is closed to us, is absent.
fn read(path: &Path) -> io::Result<Option<String>> {
    path.is_file().then(|| fs::read_to_string(path)).transpose()
}

fn save(path: &Path, content: Option<String>) -> io::Result<()> {
    let Some(content) = content else {
        return fs::remove_file(path).or_else(|error| match error.kind() {
            IoKind::NotFound => Ok(()),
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
