//! What the folder holds and in what order it was used, so that it can be kept within its size.
//!
//! It is drawn up by a survey of the folder on a thread of its own, for which no call waits.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use okwire::cache::Lru;
use okwire_core::portable::lock;

use super::folder::{Folder, Name};
use super::record::{self, Record};

/// Setting a file's time is a good part of a small hit, so a key in steady use gets it this seldom.
const STAMP_INTERVAL: Duration = Duration::from_secs(1);

/// When a use was last recorded in the key's file.
type Stamped = Cell<Option<Instant>>;

pub(super) struct Ledger {
    books: Arc<Books>,
    survey: Mutex<Option<JoinHandle<()>>>,
    /// Held, and so locked, for as long as this process writes to the folder.
    _lock_file: File,
}

struct Books {
    folder: Arc<Folder>,
    state: Mutex<State>,
}

struct State {
    sizes: Lru<Name, Stamped>,
    /// While the survey runs: the changes that it may miss, in order.
    changes: Option<Vec<(Name, u64)>>,
    is_abandoned: bool,
}

impl Ledger {
    pub(super) fn open(
        folder: Arc<Folder>,
        lock_file: File,
        max_size: u64,
    ) -> io::Result<Arc<Self>> {
        let state =
            State { sizes: Lru::new(max_size), changes: Some(Vec::new()), is_abandoned: false };
        let books = Arc::new(Books { folder, state: Mutex::new(state) });
        let surveyor = books.clone();
        let thread = thread::Builder::new().name("okwire-cache".into());
        let survey = Mutex::new(Some(thread.spawn(move || surveyor.survey(max_size))?));
        Ok(Arc::new(Self { books, survey, _lock_file: lock_file }))
    }

    /// Says whether the use is to be recorded in the key's file too.
    pub(super) fn note_use(&self, name: Name) -> bool {
        let (now, mut state) = (Instant::now(), lock(&self.books.state));
        let Some(stamped) = state.sizes.get(&name) else { return true };
        let is_due = stamped.get().is_none_or(|then| now - then >= STAMP_INTERVAL);
        if is_due {
            stamped.set(Some(now));
        }
        is_due
    }

    /// A key has been written, or with a size of 0 removed. Others make way for it.
    pub(super) fn note_size(&self, name: Name, size: u64) {
        let mut state = lock(&self.books.state);
        set_size(&mut state.sizes, name, size);
        if let Some(changes) = &mut state.changes {
            changes.push((name, size));
        }
        drop(state);
        self.books.trim();
    }

    pub(super) fn size(&self) -> u64 {
        self.await_survey();
        lock(&self.books.state).sizes.size()
    }

    fn await_survey(&self) {
        let mut survey = lock(&self.survey);
        survey.take().map(JoinHandle::join);
    }
}

impl Drop for Ledger {
    /// Short programs that each added to the folder and left before their survey would never trim it.
    fn drop(&mut self) {
        let mut state = lock(&self.books.state);
        state.is_abandoned = state.changes.as_ref().is_some_and(Vec::is_empty);
        drop(state);
        self.await_survey();
    }
}

impl Books {
    /// Measures the folder, and clears away what crashes have left.
    fn survey(&self, max_size: u64) {
        let mut found = HashMap::<Name, (Option<SystemTime>, u64)>::new();
        for file in self.folder.files().into_iter().flatten() {
            if lock(&self.state).is_abandoned {
                return;
            }
            match file.id {
                Some(id) if self.folder.made(id) => continue,
                Some(id) if self.is_litter(file.name, id) => {
                    self.folder.part(file.name, id).delete();
                    continue;
                }
                _ => {}
            }
            let (used, size) = found.entry(file.name).or_default();
            (*used, *size) = (Some(file.used).max(*used), *size + file.size);
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable_by_key(|&(_, (used, _))| used);
        let mut sizes = Lru::new(max_size);
        found.into_iter().for_each(|(name, (_, size))| set_size(&mut sizes, name, size));

        let mut state = lock(&self.state);
        let changes = state.changes.take().unwrap_or_default();
        changes.into_iter().for_each(|(name, size)| set_size(&mut sizes, name, size));
        state.sizes = sizes;
        drop(state);
        self.trim();
    }

    fn is_litter(&self, name: Name, id: u64) -> bool {
        match Record::read(&self.folder, name) {
            Ok(record) => !record.is_some_and(|(record, _)| record.has_body(id)),
            Err(error) => error.kind() == io::ErrorKind::InvalidData,
        }
    }

    fn trim(&self) {
        let oldest = || lock(&self.state).sizes.evict();
        while let Some((name, _)) = oldest() {
            // A file that cannot be deleted now is found by the next survey.
            let _ = record::remove(&self.folder, name);
        }
    }
}

fn set_size(sizes: &mut Lru<Name, Stamped>, name: Name, size: u64) {
    match size {
        0 => sizes.remove(&name),
        size => sizes.insert(name, Stamped::default(), size),
    };
}
