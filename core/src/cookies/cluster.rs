//! The cookies of a cluster, whose members count as one origin.
//!
//! What a member sets is filed under a made-up host, which all members share and nobody else reaches.
//! Cookies are chosen before the member is, so any other cookie is sent only if every member may have it.

use std::time::Duration;

use super::cookie::is_trusted;
use super::{Cookie, CookieStore};
use crate::{Settings, Url};

pub(super) struct Members {
    bases: Vec<Url>,
    shared_host: String,
}

impl Members {
    /// The cluster's, if `url` is a path or at one of them.
    pub(super) fn of(settings: &Settings, url: &Url) -> Option<Self> {
        let cluster = settings.cluster.as_ref().filter(|it| url.is_path() || it.has_member(url))?;
        let (bases, home) = (cluster.roster().bases().cloned().collect(), cluster.home());
        let name = home.host().trim_end_matches('.').replace(':', "-");
        let shared_host = format!("{name}.{}.cluster.invalid", home.port());
        Some(Self { bases, shared_host })
    }

    pub(super) fn cookies_for(
        &self,
        store: &dyn CookieStore,
        url: &Url,
        now: Duration,
    ) -> Vec<Cookie> {
        let candidates = match url.is_path() {
            true => self.bases.iter().map(|base| base.append(url)).collect(),
            false => vec![url.clone()],
        };
        // Until a list has been discovered, nothing is known to be secure.
        let is_secure = !candidates.is_empty() && candidates.iter().all(is_trusted);
        let scheme = if is_secure { "https://" } else { "http://" };
        let path = candidates.first().unwrap_or(url).path();
        let shared = Url::parse(&[scheme, &self.shared_host, path].concat());
        let mut cookies = shared.map(|url| store.cookies_for(&url, now)).unwrap_or_default();
        let mut others =
            candidates.first().map(|url| store.cookies_for(url, now)).unwrap_or_default();
        others.retain(|other| {
            candidates.iter().all(|url| other.matches(url))
                && !cookies
                    .iter()
                    .any(|own| (own.name(), own.path()) == (other.name(), other.path()))
        });
        cookies.extend(others);
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path().len()));
        cookies
    }

    pub(super) fn store(&self, store: &dyn CookieStore, cookie: Cookie, from: &Url, now: Duration) {
        // A cookie for a domain that holds every member needs no help. A deletion applies to both kinds.
        let spans_all = cookie.includes_subdomains()
            && self.bases.iter().all(|base| cookie.goes_to(base.host()));
        if !spans_all || cookie.has_expired(now) {
            store.store(cookie.clone().moved_to(&self.shared_host), from, now);
        }
        if spans_all || cookie.has_expired(now) {
            store.store(cookie, from, now);
        }
    }
}
