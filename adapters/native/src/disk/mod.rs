//! The cache's store on disk. `docs/cache.md` gives the format.
//!
//! A key's file is found by its name alone, so a lookup needs no index and opening costs nothing.
//! A file is written under another name and then renamed, so it is whole or absent. Any process may
//! read and remove; only the one that holds the folder's lock writes, and keeps the ledger.

mod body;
mod folder;
mod ledger;
mod record;

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use body::FileSpool;
use folder::{Folder, Name, Part};
use ledger::Ledger;
use okwire::cache::{Cache, Entry, Spool, Store};
use okwire::{Error, Result};
use okwire_core::portable::lock;
use record::Record;

/// A cache of at most `max_size` bytes in a folder, which is made if need be.
///
/// It fails only if the folder cannot be made private to this user. Other trouble with the disk,
/// now or later, is a miss.
pub fn disk_cache(folder: impl AsRef<Path>, max_size: u64) -> Result<Cache> {
    let store = DiskStore::open(folder.as_ref(), max_size).map_err(|error| {
        let message = format!("cannot keep a cache in {}", folder.as_ref().display());
        Error::new(okwire::ErrorKind::InvalidSetting, message).caused_by(error)
    })?;
    Ok(Cache::new(store))
}

struct DiskStore {
    folder: Arc<Folder>,
    max_size: u64,
    /// Set while this store holds the folder's lock.
    ledger: Mutex<Option<Arc<Ledger>>>,
}

impl DiskStore {
    fn open(parent: &Path, max_size: u64) -> io::Result<Self> {
        let store =
            Self { folder: Arc::new(Folder::within(parent)?), max_size, ledger: Mutex::default() };
        let may_pass = |error: &io::Error| {
            use ErrorKind::{QuotaExceeded, StorageFull, WouldBlock};
            matches!(error.kind(), WouldBlock | StorageFull | QuotaExceeded)
        };
        match store.claim() {
            Err(error) if !may_pass(&error) => Err(error),
            _ => Ok(store),
        }
    }

    /// The right to write. Another process that has it may be gone by the next try.
    fn claim(&self) -> io::Result<Arc<Ledger>> {
        let mut ledger = lock(&self.ledger);
        // People delete cache folders under running programs.
        if let Some(ledger) = ledger.as_ref().filter(|_| self.folder.is_intact()) {
            return Ok(ledger.clone());
        }
        *ledger = None;
        let lock_file = self.folder.prepare()?;
        lock_file.try_lock()?;
        Ok(ledger.insert(Ledger::open(self.folder.clone(), lock_file, self.max_size)?).clone())
    }

    fn ledger(&self) -> Option<Arc<Ledger>> {
        lock(&self.ledger).clone()
    }

    fn remove(&self, name: Name) -> io::Result<()> {
        record::remove(&self.folder, name)?;
        if let Some(ledger) = self.ledger() {
            ledger.note_size(name, 0);
        }
        Ok(())
    }
}

impl Store for DiskStore {
    fn blocks(&self) -> bool {
        true
    }

    fn max_size(&self) -> u64 {
        self.max_size
    }

    fn size(&self) -> io::Result<u64> {
        match self.ledger() {
            Some(ledger) => Ok(ledger.size()),
            None => Ok(self.folder.files()?.map(|file| file.size).sum()),
        }
    }

    fn get(&self, key: &str) -> io::Result<Option<Arc<[Entry]>>> {
        let name = Name::of(key);
        match Record::read(&self.folder, name) {
            Ok(Some((record, file))) if record.key == key => {
                if self.ledger().is_none_or(|ledger| ledger.note_use(name)) {
                    folder::touch(&file);
                }
                Ok(Some(record.entries.into()))
            }
            Ok(_) => Ok(None),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                self.remove(name).and(Err(error))
            }
            Err(error) => Err(error),
        }
    }

    fn set(&self, key: &str, entries: Vec<Entry>) -> io::Result<()> {
        let name = Name::of(key);
        if entries.is_empty() {
            return self.remove(name);
        }
        let ledger = self.claim()?;
        let record = Record { key: key.into(), entries };
        let (encoded, old) = (record.encode()?, Record::read(&self.folder, name));
        let (draft, mut file) = self.folder.create(name)?;
        file.write_all(&encoded)?;
        folder::touch(&file);
        draft.rename_to_record()?;

        record.bodies().for_each(|body| body.part.keep());
        if let Ok(Some((old, _))) = old {
            let parts = old.bodies().map(|body| &body.part);
            parts.filter(|part| !record.has_body(part.id)).for_each(Part::delete);
        }
        let bodies: u64 = record.bodies().map(|body| folder::on_disk(body.size)).sum();
        ledger.note_size(name, folder::on_disk(encoded.len() as u64) + bodies);
        Ok(())
    }

    fn spool(&self, key: &str) -> io::Result<Box<dyn Spool>> {
        self.claim()?;
        Ok(Box::new(FileSpool::new(self.folder.clone(), Name::of(key))))
    }

    fn keys(&self) -> io::Result<Vec<String>> {
        let records = self.folder.files()?.filter(|file| file.id.is_none());
        Ok(records
            .filter_map(|file| Some(Record::read(&self.folder, file.name).ok()??.0.key))
            .collect())
    }

    fn clear(&self) -> io::Result<()> {
        for file in self.folder.files()? {
            self.remove(file.name)?;
            file.id.inspect(|&id| self.folder.part(file.name, id).delete());
        }
        Ok(())
    }
}
