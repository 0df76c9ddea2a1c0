//! The built-in store: in memory, bounded, and filed by site so that a request looks at few cookies.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::cookie::{is_trusted, site};
use super::{Cookie, CookieStore, file};
use crate::portable::lock;
use crate::{Error, ErrorKind, Url};

const MAX_PER_SITE: usize = 180;
/// Past the first, the jar is cut down to the second, so that making room is rare.
const MAX_TOTAL: usize = 3300;
const TOTAL_AFTER_PURGE: usize = 3000;

/// Cookies in memory. `now` is always the time since the Unix epoch.
#[derive(Default)]
pub struct Jar(Mutex<Contents>);

#[derive(Clone, Default)]
struct Contents {
    /// Each site's cookies, oldest first.
    sites: BTreeMap<String, Vec<Entry>>,
    count: usize,
    /// Counts uses, which orders them more finely than a clock would.
    tick: u64,
}

#[derive(Clone)]
struct Entry {
    cookie: Cookie,
    used: u64,
}

impl Jar {
    /// Every cookie that has not expired, site by site.
    pub fn cookies(&self, now: Duration) -> Vec<Cookie> {
        let contents = lock(&self.0);
        let all = contents.sites.values().flatten().map(|entry| &entry.cookie);
        all.filter(|cookie| !cookie.has_expired(now)).cloned().collect()
    }

    /// Removes these cookies.
    pub fn remove(&self, cookies: &[Cookie]) {
        lock(&self.0).retain(|entry| !cookies.contains(&entry.cookie));
    }

    /// Adds the cookies of a file in curl's format: all of them, or none if a line is faulty.
    pub fn import(&self, text: &[u8], now: Duration) -> Result<(), Error> {
        let mut contents = lock(&self.0);
        let mut merged = contents.clone();
        for (number, cookie) in file::read(text) {
            let faulty =
                |why| Error::new(ErrorKind::InvalidSetting, format!("line {number}: {why}"));
            let cookie = cookie.map_err(faulty)?;
            if !cookie.has_expired(now) && merged.insert(cookie, now) == Room::Made {
                return Err(faulty("a jar holds at most 180 cookies for a site and 3300 in all"));
            }
        }
        *contents = merged;
        Ok(())
    }

    /// The cookies as a file in curl's format, session cookies included.
    pub fn export(&self, now: Duration) -> Vec<u8> {
        file::write(&self.cookies(now))
    }
}

impl CookieStore for Jar {
    fn cookies_for(&self, url: &Url, now: Duration) -> Vec<Cookie> {
        let Contents { sites, tick, .. } = &mut *lock(&self.0);
        let mut found = Vec::new();
        for entry in sites.get_mut(site(url.host())).into_iter().flatten() {
            if !entry.cookie.has_expired(now) && entry.cookie.matches(url) {
                *tick += 1;
                entry.used = *tick;
                found.push(entry.cookie.clone());
            }
        }
        // RFC 6265bis §5.8.3: longer paths first, and then the older.
        found.sort_by_key(|cookie| Reverse(cookie.path().len()));
        found
    }

    fn store(&self, cookie: Cookie, url: &Url, now: Duration) {
        let mut contents = lock(&self.0);
        let mut neighbours = contents.sites.get(site(cookie.domain())).into_iter().flatten();
        let is_guarded =
            |old: &Entry| cookie.shadows_secure(&old.cookie) && !old.cookie.has_expired(now);
        if is_trusted(url) || !neighbours.any(is_guarded) {
            contents.insert(cookie, now);
        }
    }
}

#[derive(PartialEq, Eq)]
enum Room {
    Found,
    /// A cookie that had not expired was evicted.
    Made,
}

impl Contents {
    fn insert(&mut self, cookie: Cookie, now: Duration) -> Room {
        self.tick += 1;
        let key = site(cookie.domain()).to_owned();
        let mut entries = self.sites.remove(&key).unwrap_or_default();
        self.count -= entries.len();
        let entry = Entry { cookie, used: self.tick };
        match entries.iter_mut().find(|old| entry.cookie.replaces(&old.cookie)) {
            Some(old) => *old = entry,
            None => entries.push(entry),
        }
        entries.retain(|entry| !entry.cookie.has_expired(now));
        let mut room = Room::Found;
        if entries.len() > MAX_PER_SITE {
            // Plain cookies go first, so that a flood of them cannot push out a secure one.
            let worth = |&index: &usize| (entries[index].cookie.is_secure(), entries[index].used);
            entries.remove((0..entries.len()).min_by_key(worth).expect("there are many"));
            room = Room::Made;
        }
        self.count += entries.len();
        if !entries.is_empty() {
            self.sites.insert(key, entries);
        }
        if self.count > MAX_TOTAL { self.purge(now) } else { room }
    }

    fn purge(&mut self, now: Duration) -> Room {
        self.retain(|entry| !entry.cookie.has_expired(now));
        if self.count <= TOTAL_AFTER_PURGE {
            return Room::Found;
        }
        let mut uses: Vec<u64> = self.sites.values().flatten().map(|entry| entry.used).collect();
        let oldest_kept = *uses.select_nth_unstable(self.count - TOTAL_AFTER_PURGE).1;
        self.retain(|entry| entry.used >= oldest_kept);
        Room::Made
    }

    fn retain(&mut self, keep: impl Fn(&Entry) -> bool) {
        self.sites.retain(|_, entries| {
            entries.retain(&keep);
            !entries.is_empty()
        });
        self.count = self.sites.values().map(Vec::len).sum();
    }
}
