//! Moves cookies between a store and a call, in two stages.
//!
//! `Cookie` is added above the cache, which must see it. `Set-Cookie` is taken below the cache and the
//! retries, where every reply passes once and has its real URL.

use std::sync::Arc;

use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderValue, StatusCode};

use super::cluster::Members;
use super::cookie::split_pair;
use super::{Cookie, CookieStore};
use crate::pipeline::{Context, Stage, Step};
use crate::{Request, Response};

pub(crate) struct SendCookies(pub(crate) Arc<dyn CookieStore>);

pub(crate) struct KeepCookies(pub(crate) Arc<dyn CookieStore>);

impl Stage for SendCookies {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let (mut request, now) = (cx.request().clone(), cx.wall_time());
        let cookies = match Members::of(cx.config(), request.url()) {
            Some(members) => members.cookies_for(&*self.0, request.url(), now),
            None => self.0.cookies_for(request.url(), now),
        };
        if !cookies.is_empty() {
            let header = header(&request, &cookies);
            request.headers_mut().insert(COOKIE, header);
        }
        Step::Proceed(request)
    }

    fn on_response(&self, cx: &mut Context<'_>, mut response: Response) -> Step {
        // Whoever sends it again must not seem to have chosen these cookies.
        response.restore_request(cx.request());
        Step::Respond(response)
    }
}

impl Stage for KeepCookies {
    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        // A 407 is the proxy's word, not the server's.
        let is_proxys = response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED;
        if response.header(&SET_COOKIE).is_none() || is_proxys {
            return Step::Respond(response);
        }
        let (from, now) = (cx.request().url(), cx.wall_time());
        let members = Members::of(cx.config(), from);
        for line in response.headers().get_all(SET_COOKIE) {
            match (Cookie::parse(line.as_bytes(), from, now), &members) {
                (Ok(cookie), Some(members)) => members.store(&*self.0, cookie, from, now),
                (Ok(cookie), None) => self.0.store(cookie, from, now),
                (Err(_), _) => {}
            }
        }
        Step::Respond(response)
    }
}

/// One header, as RFC 6265bis §5.8 demands. A cookie that the caller gave hides the store's of that name.
fn header(request: &Request, cookies: &[Cookie]) -> HeaderValue {
    let lines = request.headers().get_all(COOKIE).into_iter();
    let given = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let given: Vec<_> = given.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty()).collect();
    let mut line = given.join(&b"; "[..]);
    for cookie in cookies {
        if !given.iter().flat_map(|pair| split_pair(pair)).any(|(name, _)| name == cookie.name()) {
            let separator: &[u8] = if line.is_empty() { b"" } else { b"; " };
            let equals: &[u8] = if cookie.name().is_empty() { b"" } else { b"=" };
            for piece in [separator, cookie.name(), equals, cookie.value()] {
                line.extend_from_slice(piece);
            }
        }
    }
    let mut header = HeaderValue::try_from(line).expect("a cookie holds no control character");
    header.set_sensitive(true);
    header
}
