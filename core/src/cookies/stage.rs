//! Adds the store's cookies to each hop of a call, and gives the store those that come back.
//!
//! It runs above the cache, which must see `Cookie`, and so above the choice of a server: the members
//! of a cluster share the cookies of one host, its home.

use std::sync::Arc;

use http::HeaderValue;
use http::header::{COOKIE, SET_COOKIE};

use super::cookie::{is_trusted, split_pair};
use super::{Cookie, CookieStore};
use crate::cluster::Cluster;
use crate::pipeline::{Context, Stage, Step};
use crate::{Request, Response, Url};

pub(crate) struct Cookies(pub(crate) Arc<dyn CookieStore>);

impl Stage for Cookies {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let mut request = cx.request().clone();
        let cookies = match cluster_of(cx) {
            None => self.0.cookies_for(request.url(), cx.wall_time()),
            Some(cluster) => {
                let mut cookies =
                    self.0.cookies_for(&at_home(cluster, request.url()), cx.wall_time());
                // A home on this machine is trusted, but any member may get the request.
                cookies.retain(|cookie| !cookie.is_secure() || cluster.all_members(is_trusted));
                cookies
            }
        };
        if !cookies.is_empty() {
            let header = header(&request, &cookies);
            request.headers_mut().insert(COOKIE, header);
        }
        Step::Proceed(request)
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if response.header(&SET_COOKIE).is_none() {
            return Step::Respond(response);
        }
        let (from, now) = (response.request().unwrap_or(cx.request()).url(), cx.wall_time());
        for line in response.headers().get_all(SET_COOKIE) {
            let cluster = cluster_of(cx);
            // A cache answers for the whole cluster, not for one member.
            let from = match cluster {
                Some(cluster) if from.is_path() => &at_home(cluster, from),
                _ => from,
            };
            let Ok(mut cookie) = Cookie::parse(line.as_bytes(), from, now) else { continue };
            if let Some(home) = cluster.map(Cluster::home)
                && !cookie.goes_to(home.host())
            {
                cookie = cookie.moved_to(home.host());
            }
            self.0.store(cookie, from, now);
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

fn cluster_of<'a>(cx: &Context<'a>) -> Option<&'a Cluster> {
    let url = cx.request().url();
    cx.config().cluster.as_ref().filter(|cluster| url.is_path() || cluster.has_member(url))
}

/// The URL that a request to the cluster would have at its home, which is as secure as its members.
fn at_home(cluster: &Cluster, url: &Url) -> Url {
    let home = cluster.home();
    let scheme = if cluster.all_members(is_trusted) { "https://" } else { "http://" };
    let base = if url.is_path() { home.path().trim_end_matches('/') } else { "" };
    Url::parse(&[scheme, home.authority(), base, url.target()].concat()).unwrap_or(home.clone())
}
