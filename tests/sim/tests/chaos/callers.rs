//! Starts calls of every kind, and remembers what each caller is entitled to.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, Method};
use okwire_core::dispatcher::Priority;
use okwire_core::message::{Nesting, RequestBody};
use okwire_core::pipeline::cache::CacheMode;
use okwire_core::{CallId, Config, Request};
use okwire_sim::{Stream, ms, secs};

use crate::coverage::note;
use crate::plan::Dice;
use crate::servers::{self, HOSTS, PAGES, SERVICE};
use crate::world::World;

/// A call as its caller sees it. Its number is its place in the world's list.
pub struct Call {
    pub id: CallId,
    /// A copy, without the body and the tags.
    pub request: Request,
    /// What the dispatcher counts it under.
    pub origin: String,
    pub site: &'static str,
    pub started: Duration,
    pub config: Config,
    pub cache_mode: CacheMode,
    pub range: Option<RangeInclusive<usize>>,
    /// The version of its page that was left by the last write that had been answered when it started.
    pub oldest_version: u32,
    pub found_queue_full: bool,
    pub is_given_up: bool,
}

/// Goes wherever a call's request goes. The `Arc` shows whether any copy is kept for good.
#[derive(Clone)]
pub struct Tag(usize, #[expect(dead_code)] Arc<()>);

impl Tag {
    pub fn number(request: &Request) -> usize {
        request.tag::<Self>().unwrap().0
    }
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.request.headers().get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_redirected(&self) -> bool {
        self.request.url().target().contains("?hops")
    }

    pub fn has_spoiled_upload(&self) -> bool {
        self.header("x-upload") == Some("spoiled")
    }
}

impl World {
    pub fn start_random_call(&mut self) {
        let (rng, plan) = (&mut self.rng, self.plan);
        self.net.config = self.clients.configs[usize::from(rng.one_in(3))].clone();
        let host = rng.one_in(4).then(|| rng.pick(&HOSTS));
        let origin = host.map_or(String::new(), |host| format!("{}://{host}", plan.scheme));
        let page = &PAGES[(self.first_page + rng.usize(..plan.pages)) % PAGES.len()];
        let query = if rng.one_in(7) { rng.pick(&["?hops=1", "?hops=2"]) } else { "" };
        let method = match rng.one_in(plan.write_odds) {
            true if rng.one_in(4) => Method::PUT,
            true => Method::POST,
            false if rng.one_in(12) => Method::HEAD,
            false => Method::GET,
        };
        let mut request = self.net.request(method, &format!("{origin}/{}{query}", page.name));
        if rng.one_in(8) {
            let site = host.map_or(SERVICE, servers::site_of);
            set(&mut request, "authorization", format!("{}@{site}", rng.pick(&["ann", "bo"])));
        }
        if rng.one_in(8) {
            set(&mut request, "x-flavour", "mint");
        }
        let options = request.options_mut();
        options.priority =
            rng.pick(&[Priority::High, Priority::Normal, Priority::Normal, Priority::Low]);
        options.skip_queue = rng.one_in(20);
        options.long_poll = rng.one_in(30).then(|| secs(30));
        options.timeouts.deadline = plan.goes_wrong(rng, 6).then(|| plan.delay(rng) * 8 + ms(1));
        match request.method().is_safe() {
            true => self.start_read(request),
            false => self.start_write(request),
        }
        if self.rng.one_in(plan.slow_odds) {
            self.read_slowly(self.calls.len() - 1);
        }
    }

    /// Starts the call that an authenticator makes.
    pub fn start_nested_call(&mut self, nesting: Nesting) -> CallId {
        let mut request = self.net.request(Method::GET, "/live");
        request.options_mut().nesting = Some(nesting);
        self.start(request, RequestBody::default(), CacheMode::Default).id
    }

    fn start_read(&mut self, mut request: Request) {
        use CacheMode::*;
        let rng = &mut self.rng;
        let mode = if rng.one_in(8) {
            rng.pick(&[NoStore, Reload, NoCache, OnlyIfCached])
        } else {
            Default
        };
        let range = rng.one_in(16).then(|| 3..=rng.usize(3..29));
        if let Some(range) = &range {
            set(&mut request, "range", format!("bytes={}-{}", range.start(), range.end()));
        }
        self.start(request, RequestBody::default(), mode).range = range;
    }

    fn start_write(&mut self, mut request: Request) {
        let (rng, plan) = (&mut self.rng, self.plan);
        let size = plan.sizes[rng.pick(&[0, 1, 1, 2, 2, 2, 3])];
        let mut data = servers::upload(self.calls.len(), size);
        set(&mut request, "x-upload", size);
        match rng.u8(..8) {
            0 => set(&mut request, "expect", "100-continue"),
            1 => set(&mut request, "idempotency-key", self.calls.len()),
            _ => {}
        }
        let body = if rng.bool() || size < 2 {
            data.into()
        } else {
            note("streamed upload");
            let (mut stream, mut length) = (Stream::default(), rng.bool().then_some(size as u64));
            while !data.is_empty() {
                let piece = data.split_to(rng.usize(1..=size).min(data.len()));
                stream = stream.then(plan.delay(rng), piece);
            }
            if rng.one_in(6) {
                set(&mut request, "x-upload", "spoiled");
                match rng.bool() {
                    true => stream = stream.then_fail(),
                    false => length = Some(rng.pick(&[size - 1, size + 1]) as u64),
                }
            }
            stream.into_body(length, rng.bool())
        };
        self.start(request, body, CacheMode::Default);
    }

    fn start(&mut self, mut request: Request, body: RequestBody, mode: CacheMode) -> &mut Call {
        note("calls");
        set(&mut request, "x-call", self.calls.len());
        let (url, mut sent) = (request.url(), request.clone());
        sent.set_body(body);
        sent.options_mut().tags.insert(Tag(self.calls.len(), self.witness.clone()));
        sent.options_mut().tags.insert(mode);
        let writes = self.calls.iter().filter(|call| call.request.url() == url);
        let written = writes.filter_map(|call| self.answer_to(call)).filter(|answer| {
            answer.has_written && answer.status == 200 && !url.target().contains("?hops")
        });
        let oldest_version = written.map(|answer| answer.version).max().unwrap_or(0);
        let queued = self.net.engine.counts().queued;
        let found_queue_full = queued >= self.net.engine.limits().max_queued;
        let id = self.net.start(sent);
        assert!(
            !found_queue_full || self.net.engine.counts().queued == queued,
            "the queue overran"
        );
        let call = Call {
            id,
            origin: self.net.config.origin_of(url).into(),
            site: if url.is_path() { SERVICE } else { servers::site_of(url.host()) },
            started: self.net.elapsed(),
            config: self.net.config.clone(),
            cache_mode: mode,
            range: None,
            oldest_version,
            found_queue_full,
            is_given_up: false,
            request,
        };
        self.calls.push_mut(call)
    }
}

fn set(request: &mut Request, name: &'static str, value: impl ToString) {
    request.headers_mut().insert(HeaderName::from_static(name), value.to_string().parse().unwrap());
}
