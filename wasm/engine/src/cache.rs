//! The cache among JavaScript's requests and responses, of which the core otherwise sees little.
//!
//! [`Above`] shows it all of a request and makes its answer a `Response`; [`Below`] sends the
//! headers that it adds and shows it all of a response. The other half is `cache.ts`.

use std::sync::Arc;
use std::task::Poll;

use okwire_core::engine::{PipeId, Room};
use okwire_core::http::header::{CACHE_CONTROL, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use okwire_core::http::{HeaderMap, HeaderName, HeaderValue};
use okwire_core::message::{End, Leaf, Part};
use okwire_core::pipeline::cache::{Cache, CacheMode, CacheStatus, OmitsCredentials, Unstorable};
use okwire_core::pipeline::{Context, Stage, Step};
use okwire_core::{Body, Error, ErrorKind, Event, Request, Response, Settings};
use wasm_bindgen::prelude::*;

use crate::host::{Host, Thrown};
use crate::units::count;
use crate::{Config, Engine, message};

const DEFAULT_SIZE: usize = 32 << 20;

#[wasm_bindgen(raw_module = "../../src/cache.ts")]
extern "C" {
    fn hidesCookies() -> bool;
    fn modeOf(parcel: &JsValue) -> String;
    fn omitsCredentials(parcel: &JsValue) -> bool;
    fn linesOfRequest(parcel: &JsValue) -> String;
    fn amended(parcel: &JsValue, lines: &str) -> JsValue;
    fn linesOfResponse(response: &JsValue) -> String;
    fn isStorable(response: &JsValue) -> bool;
    fn respond(status: u16, lines: &str, url: &str, body: &[u8]) -> JsValue;
    fn streamed(status: u16, lines: &str, url: &str, parcel: &JsValue, body: Outflow) -> JsValue;
    fn mark(response: &JsValue, status: &str);
    fn pump(host: &Host, response: JsValue, inflow: Inflow);
    fn wake(host: &Host, pipe: u64);
    fn statsOf(counts: &[f64]) -> JsValue;
}

/// The innermost application stage.
struct Above;
/// The outermost network stage.
struct Below;
/// The innermost network stage, which shows the credentials that network interceptors have added.
struct Last;

/// A pipe that JavaScript writes.
#[wasm_bindgen]
pub struct Inflow(PipeId);

/// A body that JavaScript reads. Freeing it, or collecting it, drops the body.
#[wasm_bindgen]
pub struct Outflow {
    body: Body,
    awaited: Option<PipeId>,
}

/// `Cache` in `types.ts`.
#[wasm_bindgen]
pub struct CacheHandle(Cache);

pub fn add_stages(settings: &mut Settings) {
    if settings.cache.is_some() {
        settings.interceptors.push(Arc::new(Above));
        if !settings.network_interceptors.is_empty() {
            settings.network_interceptors.push(Arc::new(Last));
        }
        settings.network_interceptors.insert(0, Arc::new(Below));
    }
}

/// Takes the events of pipes, which only the cache has.
pub fn hand_out(event: Event, host: &Host) {
    match event {
        Event::Pump { pipe, body } => pump(host, message::take(&body), Inflow(pipe)),
        Event::Readable(pipe) | Event::Writable(pipe) => wake(host, pipe.to_bits()),
        _ => {}
    }
}

impl Stage for Above {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let (mut request, parcel) = (revealed(cx.request()), message::parcel_of(cx.request()));
        let tags = &mut request.options_mut().tags;
        tags.insert(match &*modeOf(&parcel) {
            "no-store" => CacheMode::NoStore,
            "reload" => CacheMode::Reload,
            "no-cache" => CacheMode::NoCache,
            "force-cache" => CacheMode::ForceCache,
            "only-if-cached" => CacheMode::OnlyIfCached,
            _ => CacheMode::Default,
        });
        if omitsCredentials(&parcel) {
            tags.insert(OmitsCredentials);
        }
        Step::Proceed(request)
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        let Some(&status) = response.extensions().get::<CacheStatus>() else {
            return Step::Respond(response);
        };
        let parcel = message::parcel_of(cx.request());
        // The mode fails as it does in `fetch`; the header of that name gets its 504.
        if status == CacheStatus::Unsatisfied && modeOf(&parcel) == "only-if-cached" {
            return Step::Fail(Error::new(ErrorKind::ConnectionLost, "it is not in the cache"));
        }
        let body = std::mem::take(response.body_mut());
        let url = response.request().map_or("", |request| request.url().as_str());
        let (code, head) = (response.status().as_u16(), || lines(response.headers().iter()));
        let made = match body.as_bytes() {
            _ if body.as_host().is_some() => message::take(&body),
            Some(bytes) => respond(code, &head(), url, bytes),
            None => streamed(code, &head(), url, &parcel, Outflow { body, awaited: None }),
        };
        mark(&made, status.as_str());
        Step::Respond(response.with_body(message::hold(made)))
    }
}

impl Stage for Below {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let mut request = cx.request().clone();
        let is_ours = |name: &_| matches!(*name, IF_NONE_MATCH | IF_MODIFIED_SINCE | CACHE_CONTROL);
        let added = lines(request.headers().iter().filter(|(name, _)| is_ours(name)));
        message::set_parcel(&mut request, amended(&message::parcel_of(cx.request()), &added));
        Step::Proceed(request)
    }

    fn on_response(&self, _: &mut Context<'_>, mut response: Response) -> Step {
        let held = message::take(response.body());
        *response.headers_mut() = headers(&linesOfResponse(&held));
        if !isStorable(&held) {
            response.extensions_mut().insert(Unstorable);
        }
        Step::Respond(response.with_body(message::hold(held)))
    }
}

impl Stage for Last {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        Step::Proceed(revealed(cx.request()))
    }
}

#[wasm_bindgen]
impl Engine {
    /// Gives the next config a cache of its own.
    pub fn add_cache(&mut self, max_size: f64) {
        let cache = Cache::memory(count(max_size).unwrap_or(DEFAULT_SIZE) as u64);
        self.draft.cache = Some(if hidesCookies() { cache.behind_browser() } else { cache });
    }

    /// Has the next config share the parent's cache.
    pub fn share_cache(&mut self, parent: &Config) {
        self.draft.cache = parent.0.cache.clone();
    }

    /// A client's cache.
    pub fn cache(&self, config: &Config) -> Option<CacheHandle> {
        config.0.cache.clone().map(CacheHandle)
    }

    /// Whether a pipe has room; nothing if it has closed.
    pub fn room(&self, inflow: &Inflow) -> Option<bool> {
        let room = self.core.pipe_room(inflow.0);
        (room != Room::Closed).then_some(room == Room::Open)
    }

    /// Writes a piece of a body, or its end.
    pub fn write(&mut self, inflow: &Inflow, data: Option<Vec<u8>>) {
        let part = data.map_or(Part::End(End::default()), |data| Part::Data(data.into()));
        self.core.write_pipe(self.now, inflow.0, Ok(part));
    }

    /// The body has failed.
    pub fn cut(&mut self, inflow: &Inflow, cause: JsValue) {
        let error = Error::other(Thrown(cause));
        self.core.write_pipe(self.now, inflow.0, Err(error));
    }

    /// The next piece of a body, which is empty at its end; nothing if its pipe must be awaited.
    pub fn read(&mut self, host: &Host, outflow: &mut Outflow) -> Result<Option<Vec<u8>>, JsValue> {
        let part = outflow.body.read(&mut |leaf| match leaf {
            Leaf::Pipe(pipe) => self.core.read_pipe(self.now, *outflow.awaited.insert(pipe)),
            Leaf::Host(_) => unreachable!("a body of JavaScript's is handed back as it is"),
        });
        match part {
            Poll::Pending => Ok(None),
            Poll::Ready(Ok(Part::Data(data))) => Ok(Some(data.into())),
            Poll::Ready(Ok(Part::End(_))) => Ok(Some(Vec::new())),
            Poll::Ready(Err(error)) => Err(host.convert(&error)),
        }
    }
}

#[wasm_bindgen]
impl Inflow {
    /// Its name in `wake`.
    pub fn pipe(&self) -> u64 {
        self.0.to_bits()
    }
}

#[wasm_bindgen]
impl Outflow {
    /// The name in `wake` of the pipe that it waits for.
    pub fn pipe(&self) -> u64 {
        self.awaited.map_or(0, PipeId::to_bits)
    }
}

/// A store in memory has no errors.
#[wasm_bindgen]
impl CacheHandle {
    /// Its counters and size.
    pub fn stats(&self) -> JsValue {
        let (stats, size) = (self.0.stats(), self.0.size().unwrap_or_default());
        let counts =
            [stats.requests, stats.network, stats.hits, stats.writes, stats.abandoned_writes, size];
        statsOf(&counts.map(|count| count as f64))
    }

    /// The URLs that it holds responses for.
    pub fn urls(&self) -> Vec<String> {
        self.0.urls().unwrap_or_default()
    }

    /// Removes every response for a URL.
    pub fn remove(&self, url: &str) {
        self.0.remove(url).unwrap_or_default();
    }

    /// Removes everything.
    pub fn clear(&self) {
        self.0.clear().unwrap_or_default();
    }
}

/// A request with all the headers that JavaScript has for it, below those that the core has set.
fn revealed(request: &Request) -> Request {
    let mut revealed = request.clone();
    let all = headers(&linesOfRequest(&message::parcel_of(request)));
    let own = std::mem::replace(revealed.headers_mut(), all);
    revealed.headers_mut().extend(own);
    revealed
}

fn headers(lines: &str) -> HeaderMap {
    let mut map = HeaderMap::new();
    for (name, value) in message::pairs(lines) {
        if let (Ok(name), Ok(value)) =
            (HeaderName::from_bytes(name), HeaderValue::from_bytes(value))
        {
            // Only a head of tens of thousands of names has no room.
            let _ = map.try_append(name, value);
        }
    }
    map
}

fn lines<'a>(headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>) -> String {
    let text = |value: &'a HeaderValue| str::from_utf8(value.as_bytes()).unwrap_or_default();
    headers.flat_map(|(name, value)| [name.as_str(), "\n", text(value), "\n"]).collect()
}
