//! A request that may change things outdates what is stored (RFC 9111 §4.4). Any other request
//! that the cache cannot serve passes through here untouched.

use http::HeaderValue;
use http::header::{CONTENT_LOCATION, LOCATION};

use super::context::{CacheContext, STORE_PATIENCE};
use super::query::{key_of, stand_in};
use super::stage::{News, Run};
use crate::pipeline::Step;
use crate::{Error, Progress, Request, Response, Url};

/// From now on, nobody joins or stores an exchange for this URL that is under way.
pub(super) fn begin(cx: &mut CacheContext<'_>) -> Step {
    if is_write(cx.request()) {
        cx.shelf().note_write(&key(cx, cx.request().url()));
    }
    Step::Proceed(cx.request().clone())
}

pub(super) fn end(cx: &mut CacheContext<'_>, outcome: Result<Response, Error>) -> Step {
    let request = cx.request();
    if !is_write(request) {
        return outcome.into();
    }
    let mut keys = vec![key(cx, request.url())];
    match &outcome {
        Ok(response) if response.status().as_u16() < 400 => {
            let named = [LOCATION, CONTENT_LOCATION].map(|name| response.headers().get(name));
            let urls = named.into_iter().filter_map(|named| resolve(named?, request, response));
            keys.extend(urls.map(|url| key(cx, &url)));
        }
        Err(error) if error.progress() >= Progress::MaybeProcessed => {}
        _ => return outcome.into(),
    }
    // The caller's next request must not find what this one outdated.
    invalidate(cx, keys);
    cx.wake_after(STORE_PATIENCE);
    Run::Invalidating(outcome).wait(cx)
}

/// Giving up on a write does not unsend it.
pub(super) fn cancel(cx: &mut CacheContext<'_>) {
    if is_write(cx.request()) {
        invalidate(cx, vec![key(cx, cx.request().url())]);
    }
}

fn invalidate(cx: &mut CacheContext<'_>, keys: Vec<String>) {
    keys.iter().for_each(|key| cx.shelf().condemn(key));
    cx.ask(move |shelf| {
        for key in keys {
            shelf.attempt(|| shelf.remove(&key));
        }
        News::Removed
    });
}

fn is_write(request: &Request) -> bool {
    !request.method().is_safe() && request.method() != "QUERY" && stand_in(request).is_none()
}

fn key(cx: &CacheContext<'_>, url: &Url) -> String {
    key_of(url, cx.request(), cx.config()).into_owned()
}

/// The URL that a header names, as this caller would ask for it. One origin may not empty another's
/// entries.
fn resolve(named: &HeaderValue, request: &Request, response: &Response) -> Option<Url> {
    let from = response.request()?.url();
    let to = from.join(str::from_utf8(named.as_bytes()).ok()?).ok()?;
    if !request.url().is_path() {
        return (to.origin() == from.origin()).then_some(to);
    }
    let member = from.as_str().strip_suffix(request.url().as_str())?;
    Url::parse_path(to.as_str().strip_prefix(member).filter(|path| path.starts_with('/'))?).ok()
}
