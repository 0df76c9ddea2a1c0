//! What a request asks of the cache: its key, whose it is, and what it will accept.

use std::borrow::Cow;
use std::time::Duration;

use http::header::{
    ACCEPT_ENCODING, ACCEPT_LANGUAGE, HOST, IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE,
    IF_UNMODIFIED_SINCE, PROXY_AUTHORIZATION, RANGE, UPGRADE,
};
use http::{HeaderName, Method};
use sha2::{Digest as _, Sha256};

use super::directives::{self, Directives};
use super::{Cache, CacheKey, CacheMode, OmitsCredentials};
use crate::message::headers;
use crate::{Request, Settings, Url};

/// Stands for some of a request's headers, so that no secret is stored. Zero if there are none.
pub(super) type Digest = [u8; 32];

/// A request that the cache can serve, and whose reply it may store.
#[derive(Clone)]
pub(super) struct Query {
    pub(super) request: Request,
    /// The key, unless that is the request's URL.
    key: Option<Box<str>>,
    pub(super) credentials: Digest,
    pub(super) directives: Directives,
    /// Any stored response will do, even one that demands revalidation.
    pub(super) forced: bool,
    /// Whether it may be answered by anything but its own exchange.
    pub(super) reads: bool,
    pub(super) is_ranged: bool,
    pub(super) behind_browser: bool,
}

impl Query {
    /// `identity` is what tells the client from others, apart from its headers.
    pub(super) fn of(
        request: &Request,
        settings: &Settings,
        cache: &Cache,
        identity: &[u8],
    ) -> Option<Self> {
        let (headers, behind_browser) = (request.headers(), cache.behind_browser);
        let url = match stand_in(request) {
            Some(url) => url,
            None if request.method() == Method::GET && request.body().is_empty() => request.url(),
            None => return None,
        };
        let mode = request.tag::<CacheMode>().copied().unwrap_or_default();
        let mut directives = Directives::of(headers);
        let may_have_cookies = behind_browser && request.tag::<OmitsCredentials>().is_none();
        if may_have_cookies || headers.contains_key(UPGRADE) || request.options().open_ended {
            return None;
        }
        directives.no_store |= mode == CacheMode::NoStore;
        directives.only_if_cached |= mode == CacheMode::OnlyIfCached;
        if mode == CacheMode::NoCache {
            directives.max_age = Some(Duration::ZERO);
        }
        // A caller who sets a condition wants the server's own verdict on it.
        let is_conditional = headers.keys().any(|name| {
            matches!(
                *name,
                IF_NONE_MATCH | IF_MODIFIED_SINCE | IF_MATCH | IF_UNMODIFIED_SINCE | IF_RANGE
            )
        });
        let refetches = directives.no_store || directives.no_cache || mode == CacheMode::Reload;
        Some(Self {
            key: match key_of(url, request, settings) {
                Cow::Borrowed(_) if url == request.url() => None,
                key => Some(key.into()),
            },
            credentials: credentials(request, behind_browser, identity),
            directives,
            forced: matches!(mode, CacheMode::ForceCache | CacheMode::OnlyIfCached),
            reads: !(refetches || is_conditional),
            is_ranged: headers.contains_key(RANGE),
            behind_browser,
            request: request.clone(),
        })
    }

    pub(super) fn key(&self) -> &str {
        self.key.as_deref().unwrap_or(self.request.url().as_str())
    }

    /// Whether it may wait for another's exchange, or have others wait for its own. A nested call
    /// could be waiting for the very exchange that waits for it.
    pub(super) fn shares(&self) -> bool {
        let options = self.request.options();
        self.reads && !self.is_ranged && !options.is_held() && options.nesting.is_none()
    }

    /// Whether it left as it is here in all that chose the reply. What is changed below the cache
    /// could not be told apart by a later lookup.
    pub(super) fn was_sent_as(&self, sent: &Request, varies: &[HeaderName]) -> bool {
        // `Host` is in the key, and is spelt out only below.
        let varies: Vec<_> = varies.iter().filter(|&name| name != HOST).cloned().collect();
        let [here, there] = [&self.request, sent].map(|request| {
            (credentials(request, self.behind_browser, &[]), variant(request, &varies))
        });
        here == there && sent.url().target().ends_with(self.request.url().target())
    }
}

/// Stands for a request's values of these headers, in a form that hides what makes no difference (§4.1).
pub(super) fn variant(request: &Request, names: &[HeaderName]) -> Digest {
    if names.is_empty() {
        return Digest::default();
    }
    let mut digest = Sha256::new();
    for name in names {
        let lines = request.headers_to_send().filter(|(sent, _)| *sent == name);
        for item in lines.flat_map(|(_, line)| directives::items(line.as_bytes())) {
            match *name {
                ACCEPT_ENCODING | ACCEPT_LANGUAGE => digest.update(item.to_ascii_lowercase()),
                _ => digest.update(item),
            }
            digest.update(b"\r");
        }
        digest.update(b"\n");
    }
    digest.finalize().into()
}

/// The URL that the caller has a request cached under, if any.
pub(super) fn stand_in(request: &Request) -> Option<&Url> {
    let CacheKey(url) = request.tag()?;
    let is_lookup = matches!(request.method().as_str(), "GET" | "QUERY" | "POST");
    (is_lookup && !request.options().left_origin).then_some(url)
}

/// What responses for `url` are stored under. A `Host` of the caller's own names another site.
pub(super) fn key_of<'a>(url: &'a Url, request: &Request, settings: &Settings) -> Cow<'a, str> {
    let origin = settings.origin_of(url);
    let host = request.headers().get(HOST).map(|host| String::from_utf8_lossy(host.as_bytes()));
    #[cfg(feature = "wire")]
    let host =
        host.or_else(|| Some(settings.cluster_for(url)?.host_name.as_ref()?.0.authority().into()));
    match host {
        Some(host) => [origin, url.target(), "#", &host].concat().into(),
        None if url.is_path() => [origin, url.target()].concat().into(),
        None => url.as_str().into(),
    }
}

/// Stands for whoever a request speaks for. A browser may hide `Vary`, so there every header counts.
fn credentials(request: &Request, behind_browser: bool, identity: &[u8]) -> Digest {
    let mut digest = (!identity.is_empty()).then(|| Sha256::new_with_prefix(identity));
    for (name, value) in request.headers() {
        if behind_browser || (name != PROXY_AUTHORIZATION && headers::may_be_secret(name, value)) {
            let digest = digest.get_or_insert_with(Sha256::new);
            [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"]
                .iter()
                .for_each(|part| digest.update(part));
        }
    }
    digest.map(|digest| digest.finalize().into()).unwrap_or_default()
}
