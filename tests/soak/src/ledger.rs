//! How the calls ended, and whether a blow excuses those that failed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use okwire::Error;

use crate::blows::Blow;
use crate::load::Route;

const FAULTS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    /// Rises when a blow begins and when it ends, so it is odd during one.
    era: u64,
    /// The latest blow, and when it ended.
    blow: Option<(Blow, Instant)>,
    /// The routes on which no call begun since then has succeeded.
    unproven: Vec<Route>,
    succeeded: u64,
    bytes: u64,
    blows: BTreeMap<Blow, Tally>,
    faults: Vec<String>,
    fault_count: usize,
}

#[derive(Default)]
struct Tally {
    struck: usize,
    failures: BTreeMap<String, usize>,
    slowest_recovery: Option<(Duration, Route)>,
}

/// A call that has begun.
pub struct Entry {
    route: Route,
    era: u64,
}

impl Ledger {
    pub fn during(&self, blow: Blow, strike: impl FnOnce()) {
        let next_era = || {
            let mut books = self.books();
            books.era += 1;
            (books.blow, books.unproven) = (Some((blow, Instant::now())), Route::ALL.into());
        };
        next_era();
        strike();
        next_era();
        self.books().blows.entry(blow).or_default().struck += 1;
    }

    pub fn has_recovered(&self) -> bool {
        self.books().unproven.is_empty()
    }

    pub fn demand_recovery(&self) {
        let mut books = self.books();
        if let (Some((blow, _)), routes @ [_, ..]) = (books.blow, &books.unproven[..]) {
            let fault = format!("{routes:?} did not recover from {blow:?}");
            books.fault(fault);
        }
    }

    pub fn begin(&self, route: Route) -> Entry {
        Entry { route, era: self.books().era }
    }

    pub fn succeed(&self, entry: Entry, bytes: usize) {
        let books = &mut *self.books();
        books.succeeded += 1;
        books.bytes += bytes as u64;
        if let Some((blow, ended)) = books.blow.filter(|_| books.was_calm_for(&entry))
            && books.unproven.contains(&entry.route)
        {
            books.unproven.retain(|route| *route != entry.route);
            let slowest = &mut books.blows.entry(blow).or_default().slowest_recovery;
            *slowest = Some((ended.elapsed(), entry.route)).max(*slowest);
        }
    }

    pub fn fail(&self, entry: Entry, errand: &dyn fmt::Debug, error: &Error) {
        let mut books = self.books();
        let met = books.blow.map(|(blow, _)| blow).filter(|_| !books.was_calm_for(&entry));
        match met {
            Some(blow) if blow.may_fail_calls() && entry.route.is_exposed() => {
                let failures = &mut books.blows.entry(blow).or_default().failures;
                *failures.entry(format!("{:?}", error.kind())).or_default() += 1;
            }
            _ => {
                let (route, last) = (entry.route, books.blow.map(|(blow, _)| blow));
                let when = if met.is_some() { "during" } else { "after" };
                books.fault(format!("{errand:?} on {route:?} failed {when} {last:?}: {error:?}"));
            }
        }
    }

    pub fn fault(&self, fault: String) {
        self.books().fault(fault);
    }

    pub fn is_clean(&self) -> bool {
        self.books().fault_count == 0
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }
}

impl Books {
    fn was_calm_for(&self, entry: &Entry) -> bool {
        entry.era == self.era && self.era.is_multiple_of(2)
    }

    fn fault(&mut self, fault: String) {
        self.fault_count += 1;
        if self.faults.len() < FAULTS_SHOWN {
            self.faults.push(fault);
        }
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Books { succeeded, bytes, blows, faults, fault_count, .. } = &*self.books();
        writeln!(
            f,
            "{succeeded} errands done, {} MB checked, {fault_count} faults",
            bytes / 1_000_000
        )?;
        for (blow, Tally { struck, failures, slowest_recovery }) in blows {
            let recovery = slowest_recovery.map(|(took, route)| format!("{took:.0?} on {route:?}"));
            let recovery = recovery.unwrap_or_default();
            writeln!(f, "{blow:?} × {struck}: slowest recovery {recovery}, failed {failures:?}")?;
        }
        faults.iter().try_for_each(|fault| writeln!(f, "FAULT: {fault}"))
    }
}
