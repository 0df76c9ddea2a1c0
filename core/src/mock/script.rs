//! Which reply each request gets, and the record of the requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::Reply;
use crate::portable::lock;
use crate::{Error, ErrorKind, Request, Time, Url};

/// Replies to come, and requests so far. Clones are the same script.
///
/// A request goes to the first route that matches it and has a reply left. If there is none, its
/// call fails with [`ErrorKind::Usage`].
#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<Pages>>);

#[derive(Default)]
struct Pages {
    rules: Vec<Rule>,
    record: Vec<Recorded>,
}

struct Rule {
    pattern: Pattern,
    once: VecDeque<Reply>,
    always: Option<Reply>,
}

#[derive(PartialEq)]
struct Pattern {
    method: Option<Method>,
    url: Option<Url>,
    /// The URL was only an origin, so it stands for every path.
    is_any_path: bool,
}

/// The replies for the requests that match one pattern.
pub struct Route {
    script: Script,
    index: usize,
}

/// One attempt, whether or not it got a connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// When it began, since the clock's origin.
    pub at: Duration,
    /// The request, with every header that the pipeline added.
    pub request: Request,
    /// Its body, once all of that has been sent.
    pub body: Bytes,
}

impl Script {
    /// The route of the requests that match `pattern`: a method, a target, or both, as in
    /// `"POST /users"`. A target is a path, an origin or a whole URL; a query counts only if the
    /// target has one.
    ///
    /// # Panics
    /// If `pattern` is none of these.
    #[track_caller]
    pub fn on(&self, pattern: &str) -> Route {
        let Some(pattern) = Pattern::parse(pattern) else {
            panic!("{pattern:?} is not a method, a path or a URL, nor a method and one of those");
        };
        let rules = &mut lock(&self.0).rules;
        let index = rules.iter().position(|rule| rule.pattern == pattern).unwrap_or_else(|| {
            rules.push(Rule { pattern, once: VecDeque::new(), always: None });
            rules.len() - 1
        });
        Route { script: self.clone(), index }
    }

    /// [`Route::reply`] on the route that matches every request.
    pub fn reply(&self, reply: Reply) -> Route {
        self.on("").reply(reply)
    }

    /// [`Route::always`] on the route that matches every request.
    pub fn always(&self, reply: Reply) {
        self.on("").always(reply);
    }

    /// Every attempt so far, in order.
    pub fn requests(&self) -> Vec<Recorded> {
        lock(&self.0).record.clone()
    }

    /// How many replies were scripted for one use and have not had it.
    pub fn unused_replies(&self) -> usize {
        lock(&self.0).rules.iter().map(|rule| rule.once.len()).sum()
    }

    /// Records an attempt. Returns its place in the record, and its reply.
    pub(super) fn take(&self, now: Time, request: &Request) -> (usize, Reply) {
        let Pages { rules, record } = &mut *lock(&self.0);
        let (at, body) = (now - Time::ZERO, Bytes::new());
        record.push(Recorded { at, request: as_sent(request), body });
        let mut matching = rules.iter_mut().filter(|rule| rule.pattern.matches(request));
        let reply = matching.find_map(|rule| rule.once.pop_front().or_else(|| rule.always.clone()));
        let unscripted = || {
            let why = format!("the mock has no reply for this {}", request.method());
            Reply::error(Error::new(ErrorKind::Usage, why))
        };
        (record.len() - 1, reply.unwrap_or_else(unscripted))
    }

    /// Records what an attempt sent in the end.
    pub(super) fn complete(&self, place: usize, request: &Request, body: Bytes) -> Recorded {
        let recorded = &mut lock(&self.0).record[place];
        (recorded.request, recorded.body) = (as_sent(request), body);
        recorded.clone()
    }
}

impl Route {
    /// Adds a reply for one request, after those added before.
    pub fn reply(self, reply: Reply) -> Self {
        lock(&self.script.0).rules[self.index].once.push_back(reply);
        self
    }

    /// Sets the reply for all requests that come when the single replies are used up.
    pub fn always(self, reply: Reply) {
        lock(&self.script.0).rules[self.index].always = Some(reply);
    }
}

impl Recorded {
    /// The value of a header, if it has one and that is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.request.headers().get(name)?.as_bytes()).ok()
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (method, target) = match text.split_once(char::is_whitespace).unwrap_or((text, "")) {
            (first, _) if first.contains('/') => ("", text),
            (method, target) => (method, target.trim()),
        };
        // A host without its scheme would otherwise pass for a method, and never match.
        let method = match method {
            "" => None,
            _ if method.contains('.') => return None,
            _ => Some(method.to_ascii_uppercase().parse().ok()?),
        };
        let url = match target {
            "" => None,
            _ if target.starts_with('/') => Some(Url::parse_path(target).ok()?),
            _ => Some(Url::parse(target).ok()?),
        };
        let is_any_path = url.as_ref().is_some_and(|url| url.target() == "/" && !url.is_path());
        Some(Self { method, url, is_any_path })
    }

    fn matches(&self, request: &Request) -> bool {
        let asked = request.url();
        self.method.as_ref().is_none_or(|method| method == request.method())
            && self.url.as_ref().is_none_or(|url| {
                (url.is_path() || url.origin() == asked.origin())
                    && (self.is_any_path || url.path() == asked.path())
                    && url.query().is_none_or(|query| asked.query() == Some(query))
            })
    }
}

/// Asking to change the headers brings the implied ones in among them.
fn as_sent(request: &Request) -> Request {
    let mut request = request.clone();
    request.headers_mut();
    request
}
