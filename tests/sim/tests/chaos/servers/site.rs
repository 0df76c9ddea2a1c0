//! Decides each answer, whatever the protocol, and keeps the record that the checks go by. It panics
//! at a request that no client should have sent.
//!
//! A request names its call in `x-call`, and an answer its place in the record in `x-answer`.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use okwire_sim::Seen;

use super::content::{self, PAGES, Page};
use super::{HOSTS, OTHER, PROXY, PROXY_LOGIN, SERVICE, TWIN, site_of};
use crate::coverage::{note, note_if};
use crate::plan::{Dice, Plan};

pub struct Site {
    pub plan: Plan,
    pub rng: Rng,
    /// The number of the token that is good now.
    pub token: u32,
    pub answers: Vec<Answer>,
    versions: HashMap<(&'static str, &'static str), u32>,
}

/// The record of one request, and what it was told.
#[derive(Clone, Debug)]
pub struct Answer {
    pub at: Duration,
    pub call: usize,
    pub site: &'static str,
    pub page: &'static Page,
    pub user: Option<String>,
    pub flavour: Option<String>,
    /// It was a write, and has had its effect.
    pub has_written: bool,
    pub version: u32,
    pub status: u16,
    /// Before any coding. For a 304, the body that it confirms.
    pub body: Bytes,
}

/// An answer as it is to be sent.
pub struct Message {
    pub delay: Duration,
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// `None` after a HEAD and in a 304.
    pub body: Option<Bytes>,
}

impl Site {
    pub fn new(plan: Plan, rng: Rng) -> Self {
        Self { plan, rng, token: 0, answers: Vec::new(), versions: HashMap::new() }
    }

    pub fn bearer(&self) -> String {
        format!("token-{}@{SERVICE}", self.token)
    }

    pub fn has_flaw(&mut self) -> bool {
        self.plan.goes_wrong(&mut self.rng, self.plan.flaw_odds)
    }

    /// Turns a request away on seeing its head.
    pub fn refuse(&mut self, request: &Seen, status: u16) -> Message {
        note(if status == 413 { "upload refused early" } else { "HTTP/2: misdirected" });
        let answer = Answer { status, ..read(request) };
        self.record(request, answer, Vec::new())
    }

    pub fn answer(&mut self, request: &Seen) -> Message {
        let (mut answer, mut headers) = (read(request), Vec::new());
        let is_write = matches!(&*request.method, "POST" | "PUT");
        if is_write {
            let size = request.header("x-upload").unwrap().parse();
            let size = size.expect("a spoiled upload arrived looking whole");
            assert!(request.body == content::upload(answer.call, size), "an upload was garbled");
        }
        let hops = request.target.split_once("?hops=").map(|(_, hops)| hops.parse().unwrap());
        answer.status = match hops {
            _ if let Some(status) = self.bar(request, &answer) => status,
            Some(hops) => self.redirect(&answer, hops, is_write, &mut headers),
            None if self.rng.one_in(self.plan.flaw_odds * 2) => {
                headers
                    .extend(self.rng.bool().then(|| ("retry-after", self.rng.u8(..3).to_string())));
                self.rng.pick(&[408, 429, 500, 503, 503])
            }
            None => 200,
        };
        // The worst case: a server that reports an error has done the write all the same.
        answer.has_written = is_write && !matches!(answer.status, 401 | 407 | 307 | 308);
        let version = self.versions.entry((answer.site, answer.page.name)).or_default();
        *version += u32::from(answer.has_written);
        answer.version = *version;
        if answer.status == 200 && !is_write {
            self.show_page(request, &mut answer, &mut headers);
        } else {
            let size = self.plan.sizes[self.rng.usize(..3)].min(3000);
            answer.body = content::body(self.answers.len(), size);
        }
        self.record(request, answer, headers)
    }

    /// The status for a request that lacks the credentials that it needs.
    fn bar(&self, request: &Seen, answer: &Answer) -> Option<u16> {
        let needs_login = is_forwarded(request) && self.plan.proxy_wants_login;
        if needs_login && request.header("proxy-authorization") != Some(PROXY_LOGIN) {
            return Some(407);
        }
        let needs_token =
            answer.site == SERVICE && answer.page.name == "private" && answer.user.is_none();
        (needs_token && request.header("authorization") != Some(&self.bearer())).then_some(401)
    }

    fn redirect(
        &mut self,
        answer: &Answer,
        hops: u8,
        is_write: bool,
        headers: &mut Vec<(&str, String)>,
    ) -> u16 {
        let origin = match self.rng.bool() {
            true => format!("{}://{}", self.plan.scheme, self.rng.pick(&HOSTS)),
            false => String::new(),
        };
        let query = if hops > 1 { format!("?hops={}", hops - 1) } else { String::new() };
        headers.push(("location", format!("{origin}/{}{query}", answer.page.name)));
        headers.extend(self.rng.one_in(4).then(|| ("cache-control", "max-age=9".into())));
        self.rng.pick(if is_write { &[303, 307, 308] } else { &[301, 302, 307] })
    }

    fn show_page(&self, request: &Seen, answer: &mut Answer, headers: &mut Vec<(&str, String)>) {
        let Answer { site, page, version, ref user, ref flavour, .. } = *answer;
        let name = content::digest((site, page, version, user, flavour));
        let tag = format!("\"{name:x}\"");
        answer.body = content::body(name, self.plan.sizes[content::digest((page, version)) % 4]);
        if request.header("if-none-match") == Some(&tag) {
            answer.status = 304;
        }
        headers.extend([("cache-control", page.cache_control.into()), ("etag", tag)]);
        headers.push(("vary", "x-flavour".into()));
    }

    fn record(
        &mut self,
        request: &Seen,
        answer: Answer,
        mut headers: Vec<(&'static str, String)>,
    ) -> Message {
        headers.push(("x-answer", self.answers.len().to_string()));
        if self.rng.one_in(12) {
            headers.push(("set-cookie", format!("visit={}", answer.site)));
        }
        let mut body =
            (request.method != "HEAD" && answer.status != 304).then(|| answer.body.clone());
        if let Some(body) = body.as_mut().filter(|body| body.len() <= 20_000)
            && request.header("accept-encoding").is_some()
            && self.rng.one_in(6)
        {
            note("gzip");
            headers.push(("content-encoding", "gzip".into()));
            *body = content::gzip(body);
            if self.has_flaw() {
                note("lie: gzip that ends early");
                body.truncate(self.rng.usize(1..body.len()));
            }
        }
        let (delay, status) = (self.plan.delay(&mut self.rng), answer.status);
        self.answers.push(answer);
        Message { delay, status, headers, body }
    }
}

/// Begins the record of a request, having checked that it and its secrets are at the right place.
fn read(request: &Seen) -> Answer {
    let host = request.header("host").or(request.header(":authority")).unwrap();
    let (site, machine) = (site_of(host), |host| if host == TWIN { OTHER } else { host });
    if is_forwarded(request) {
        note("request forwarded by a proxy");
        assert_eq!(request.host, PROXY, "an origin was taken for a proxy");
    } else {
        assert_eq!(machine(&request.host), machine(host), "a request reached the wrong server");
        assert_eq!(request.header("proxy-authorization"), None, "the proxy's secret leaked");
    }
    let (login, cookie) = (request.header("authorization"), request.header("cookie"));
    for secret in login.into_iter().chain(cookie) {
        assert!(secret.ends_with(site), "{secret} leaked to {host}");
    }
    note_if(cookie.is_some(), "cookie sent back");
    let name = request.target.rsplit('/').next().unwrap().split('?').next().unwrap();
    Answer {
        at: request.at,
        call: request.header("x-call").unwrap().parse().unwrap(),
        site,
        page: PAGES.iter().find(|page| page.name == name).unwrap(),
        user: login.filter(|login| !login.starts_with("token")).map(Into::into),
        flavour: request.header("x-flavour").map(Into::into),
        has_written: false,
        version: 0,
        status: 0,
        body: Bytes::new(),
    }
}

fn is_forwarded(request: &Seen) -> bool {
    !request.target.starts_with('/')
}
