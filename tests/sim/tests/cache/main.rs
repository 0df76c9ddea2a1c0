//! The cache on the simulator. Most tests run twice: on the memory store, and on one that blocks.

mod freshness;
mod sharing;
mod stores;
mod storing;
mod validation;

use std::sync::Arc;

use http::{HeaderName, Method};
use okwire_core::pipeline::cache::{Cache, CacheMode, CacheStatus};
use okwire_core::{CallId, Request};
use okwire_sim::store::Slow;
use okwire_sim::{Peer, Reply, Sim};

const URL: &str = "http://a.test/";
const SIZE: u64 = 64 << 20;
/// The date at which every run starts.
const NOW: &str = "Tue, 14 Nov 2023 22:13:20 GMT";

/// Runs a test on each store, with `a.test` as the peer, and checks that nothing is left.
fn on_each_store(peer: impl Fn() -> Peer, test: impl Fn(&mut Sim)) {
    for cache in [Cache::memory(SIZE), Cache::new(Slow::new(SIZE, Arc::default()))] {
        let mut net = with_cache(1, cache, peer());
        test(&mut net);
        net.assert_no_leaks();
    }
}

/// The same, with a peer that gives these replies.
fn with_replies<const N: usize>(replies: [Reply; N], test: impl Fn(&mut Sim)) {
    on_each_store(|| Peer::scripted(replies.clone()), test);
}

fn with_cache(seed: u64, cache: Cache, peer: Peer) -> Sim {
    let mut net = Sim::seeded(seed);
    net.host("a.test").address(peer);
    net.configure(|settings| settings.cache = Some(cache));
    net
}

fn reply(control: &str, body: impl Into<bytes::Bytes>) -> Reply {
    Reply::ok(body).header("cache-control", control)
}

fn fresh(body: impl Into<bytes::Bytes>) -> Reply {
    reply("max-age=60", body)
}

/// A fresh reply whose length is not announced.
fn chunked(body: &[u8]) -> Reply {
    let head = "HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\ntransfer-encoding: chunked\r\n\r\n";
    Reply::raw(format!("{head}{:x}\r\n", body.len()))
        .then_send(body.to_vec())
        .then_send("\r\n0\r\n\r\n")
}

/// Bytes that differ from place to place.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

trait Caller {
    fn cache(&self) -> &Cache;
    fn with(&self, headers: &[(&str, &str)]) -> Request;
    fn finish(&mut self, calls: &[CallId]);
    fn execute(&mut self, request: Request) -> CallId;
    fn how(&self, call: CallId) -> CacheStatus;
    fn header(&self, call: CallId, name: &str) -> Option<&str>;

    /// Runs a GET of [`URL`] with these headers.
    fn call(&mut self, headers: &[(&str, &str)]) -> CallId {
        self.execute(self.with(headers))
    }

    fn ask(&mut self, headers: &[(&str, &str)]) -> CacheStatus {
        let call = self.call(headers);
        self.how(call)
    }

    fn ask_in(&mut self, mode: CacheMode) -> CacheStatus {
        let mut request = self.with(&[]);
        request.options_mut().tags.insert(mode);
        let call = self.execute(request);
        self.how(call)
    }

    fn ask_for(&mut self, url: &str) -> CacheStatus;
}

impl Caller for Sim {
    fn cache(&self) -> &Cache {
        self.config.cache.as_ref().unwrap()
    }

    fn with(&self, headers: &[(&str, &str)]) -> Request {
        let mut request = self.request(Method::GET, URL);
        for (name, value) in headers {
            request
                .headers_mut()
                .append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        }
        request
    }

    fn finish(&mut self, calls: &[CallId]) {
        self.run_until(|net| calls.iter().rev().all(|&call| net.record(call).result.is_some()));
    }

    fn execute(&mut self, request: Request) -> CallId {
        let call = self.start(request);
        self.finish(&[call]);
        call
    }

    fn how(&self, call: CallId) -> CacheStatus {
        *self.response(call).extensions().get().unwrap()
    }

    fn header(&self, call: CallId, name: &str) -> Option<&str> {
        self.response(call).headers().get(name).map(|value| value.to_str().unwrap())
    }

    fn ask_for(&mut self, url: &str) -> CacheStatus {
        let call = self.execute(self.request(Method::GET, url));
        self.how(call)
    }
}
