//! Follows redirects, and keeps secrets from leaving their origin.
//!
//! No list of names can tell every secret, so another host is sent only the headers that are known to
//! hold none. Another port or scheme of the same host is sent all but those that may.

use std::task::Poll;
use std::time::Duration;

use http::header::{EXPECT, HOST, LOCATION, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use percent_encoding::{CONTROLS, percent_encode};

use super::{Context, Reason, Stage, Step, Wake};
use crate::listener::EventKind;
use crate::message::{Part, RequestBody, headers};
use crate::{Error, ErrorKind, Progress, Request, Response, Settings, Time};

/// How long and how much of a redirect's body is read away so that its connection serves the next hop.
const DRAIN_TIME: Duration = Duration::from_millis(100);
const DRAIN_BYTES: usize = 64 << 10;
/// Relative redirects add up, and what is done for each cookie of a reply goes by its URL.
const MAX_URL: usize = 64 << 10;

pub(super) struct Redirect;

#[derive(Default)]
struct Hops {
    count: u32,
    /// The latest request, once it is no longer the one that reached the stage.
    latest: Option<Request>,
    draining: Option<Response>,
    drained: usize,
}

enum Verdict {
    Follow(Request),
    Stop(Reason),
}

impl Stage for Redirect {
    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        let status = response.status();
        let verdict = if matches!(status.as_u16(), 300..=303 | 307 | 308) {
            let (latest, count) = cx
                .existing_state::<Hops>()
                .map_or((None, 0), |hops| (hops.latest.take(), hops.count));
            decide(cx.config(), latest.as_ref().unwrap_or(cx.request()), &response, count)
        } else {
            Ok(Verdict::Stop(Reason::Final))
        };
        match verdict {
            Ok(Verdict::Stop(reason)) => {
                cx.notify(|| EventKind::FollowUpDecision { status, next: None, reason });
                Step::Respond(response)
            }
            Ok(Verdict::Follow(next)) => {
                let hops = cx.state::<Hops>();
                *hops = Hops {
                    count: hops.count + 1,
                    latest: Some(next),
                    draining: Some(response),
                    drained: 0,
                };
                cx.set_timer(cx.now() + DRAIN_TIME);
                self.on_wake(cx, Wake::Readable)
            }
            Err(error) => Step::Fail(error.reached(Progress::ResponseStarted)),
        }
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        // A later hop that was never sent says nothing about the first, which was processed.
        let followed = cx.existing_state::<Hops>().is_some();
        Step::Fail(if followed { error.reached(Progress::ResponseStarted) } else { error })
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let Some(mut response) = cx.state::<Hops>().draining.take() else { return Step::Wait };
        while !matches!(wake, Wake::Timer) && cx.state::<Hops>().drained < DRAIN_BYTES {
            match cx.read(response.body_mut()) {
                Poll::Ready(Ok(Part::Data(data))) => cx.state::<Hops>().drained += data.len(),
                Poll::Ready(_) => break,
                Poll::Pending => {
                    cx.state::<Hops>().draining = Some(response);
                    return Step::Wait;
                }
            }
        }
        cx.set_timer(Time::NEVER);
        let next = cx.state::<Hops>().latest.clone().expect("a body is drained for a next hop");
        let (status, reason) = (response.status(), Reason::Redirect);
        cx.notify(|| EventKind::FollowUpDecision { status, next: Some(next.clone()), reason });
        Step::Proceed(next)
    }
}

fn decide(
    settings: &Settings,
    request: &Request,
    response: &Response,
    followed: u32,
) -> Result<Verdict, Error> {
    let from = response.request().unwrap_or(request).url();
    let refuse = |why: String| Err(Error::new(ErrorKind::Redirect, why).at(from));
    let mut locations = response.headers().get_all(LOCATION).into_iter();
    let Some(location) = locations.next().filter(|_| settings.max_redirects > 0) else {
        return Ok(Verdict::Stop(Reason::Unfollowable));
    };
    if locations.any(|other| other != location) {
        return refuse("the redirect has two different Location headers".into());
    }
    let Ok(to) = from.join(&percent_encode(location.as_bytes(), CONTROLS).to_string()) else {
        return Ok(Verdict::Stop(Reason::Unfollowable));
    };
    if to.as_str().len() > MAX_URL {
        return refuse("the redirect leads to a URL of over 64 KiB".into());
    }
    if from.is_secure() && !to.is_secure() && !settings.allow_downgrade {
        return refuse(format!(
            "refused a redirect from https to {}: allow_downgrade is off",
            to.redacted()
        ));
    }
    if followed >= settings.max_redirects {
        return refuse(format!("too many redirects: max_redirects is {}", settings.max_redirects));
    }

    let mut next = request.clone();
    if becomes_get(response.status(), request.method()) {
        next.set_method(Method::GET);
        next.set_body(RequestBody::default());
        remove_where(&mut next, |name, _| describes_body(name));
    } else if !request.body().can_send() {
        return Ok(Verdict::Stop(Reason::BodySpent));
    }
    let cluster =
        settings.cluster().filter(|cluster| cluster.has_member(from) && cluster.has_member(&to));
    if from.origin() != to.origin() && cluster.is_none() {
        let is_same_host = from.host() == to.host();
        remove_where(&mut next, |name, value| {
            !may_leave_origin(settings, name, value, is_same_host)
        });
        let options = next.options_mut();
        options.left_origin = true;
        // The name was given for the host that the caller chose.
        options.server_name.take_if(|_| !is_same_host);
    }
    // A member that points at itself means the service, so any member will do. One that names
    // another member, such as a leader, means that one.
    let path = cluster.filter(|_| request.url().is_path() && from.origin() == to.origin());
    next.set_url(path.and_then(|cluster| cluster.path_of(&to)).unwrap_or(to));
    Ok(Verdict::Follow(next))
}

/// RFC 9110 §15.4: a 303 points at something to fetch; after a 301 or 302, by custom, so does a POST.
fn becomes_get(status: StatusCode, method: &Method) -> bool {
    match status {
        StatusCode::SEE_OTHER => method != Method::HEAD,
        StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => false,
        _ => method == Method::POST,
    }
}

fn may_leave_origin(
    settings: &Settings,
    name: &HeaderName,
    value: &HeaderValue,
    is_same_host: bool,
) -> bool {
    settings.redirect_headers.contains(name)
        || (name != HOST
            && !headers::may_be_secret(name, value)
            && (is_same_host || is_standard(name)))
}

/// Whether a header says what is wanted, what is sent or which trace it is part of, and never who asks.
fn is_standard(name: &HeaderName) -> bool {
    const FAMILIES: [&str; 5] = ["accept-", "if-", "sec-fetch-", "sec-websocket-", "x-b3-"];
    const NAMES: &str = "accept b3 cache-control connection idempotency-key last-event-id origin \
        pragma prefer priority range referer te traceparent tracestate upgrade user-agent \
        x-correlation-id x-request-id";
    describes_body(name)
        || FAMILIES.iter().any(|family| name.as_str().starts_with(family))
        || NAMES.split(' ').any(|known| name == known)
}

fn describes_body(name: &HeaderName) -> bool {
    matches!(*name, TRANSFER_ENCODING | EXPECT)
        || name.as_str().starts_with("content-")
        || matches!(name.as_str(), "digest" | "repr-digest" | "trailer")
}

fn remove_where(request: &mut Request, unwanted: impl Fn(&HeaderName, &HeaderValue) -> bool) {
    let names = request.headers().iter().filter(|(name, value)| unwanted(name, value));
    for name in names.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        request.headers_mut().remove(name);
    }
}
