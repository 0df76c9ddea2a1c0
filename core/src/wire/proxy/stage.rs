//! Gives each attempt its proxy, moves on when that cannot be reached, and answers its 407s.
//!
//! Credentials travel with the [`Proxy`] and never in the request, so they cannot follow it to the
//! origin. A 407 counts only if it came from the proxy and not through a tunnel.

use std::sync::{Arc, Mutex};

use http::header::PROXY_AUTHORIZATION;
use http::{HeaderValue, StatusCode};

use super::connect::Refusal;
use super::{Proxy, ProxySelector};
use crate::pipeline::auth::{Advice, Claim, Keyring, Refused};
use crate::pipeline::{Context, Stage, Step, Wake};
use crate::portable::lock;
use crate::wire::{WireSettings, routes};
use crate::{Error, ErrorKind, Progress, Response, Time, Timer};

const MAX_SHUNNED: usize = 64;

struct Proxying {
    selector: Arc<dyn ProxySelector>,
    keyring: Option<Keyring>,
    /// The proxies that could not be reached, and until when each is tried last. Oldest first.
    shunned: Mutex<Vec<(Proxy, Time)>>,
}

/// An attempt's dealings with the stage. One that goes direct has none.
#[derive(Default)]
struct Visit {
    /// The one in use, as the selector gave it.
    proxy: Proxy,
    /// The rest, the next one last.
    untried: Vec<Proxy>,
    sent: Option<HeaderValue>,
    claim: Claim,
    /// The outcome that stands if no other credentials are to be had.
    refusal: Option<Result<Response, Error>>,
}

/// The stage, if these settings have any use for it.
pub(crate) fn stage(settings: &WireSettings) -> Option<Arc<dyn Stage>> {
    let selector = settings.proxies.clone().filter(|_| settings.uses_proxies())?;
    let keyring = settings.proxy_authenticator.clone().map(Keyring::new);
    Some(Arc::new(Proxying { selector, keyring, shunned: Mutex::default() }))
}

impl Stage for Proxying {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let url = cx.request().url();
        let is_exempt = cx.config().wire.no_proxy.matches(url);
        match if is_exempt { Ok(Vec::new()) } else { self.selector.select(url) } {
            Ok(proxies) if proxies.is_empty() => send(cx, Proxy::DIRECT),
            Ok(mut proxies) => {
                proxies.sort_by_key(|proxy| self.is_shunned(cx.now(), proxy));
                proxies.reverse();
                cx.state::<Visit>().untried = proxies;
                self.try_next(cx)
            }
            Err(error) => Step::Fail(error),
        }
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            && let Some(proxy) = cx.existing_state::<Visit>().map(|visit| visit.proxy.clone())
            && proxy.forwards(cx.request(), &cx.config().wire)
        {
            return self.authenticate(cx, &response.snapshot(), Ok(response));
        }
        Step::Respond(response)
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        if let Some(Refusal(answer)) = error.get_ref().and_then(|cause| cause.downcast_ref())
            && answer.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        {
            let challenge = answer.snapshot().answering(cx.request().clone());
            return self.authenticate(cx, &challenge, Err(error));
        }
        let now = cx.now();
        match cx.existing_state::<Visit>() {
            Some(visit) if is_unreachable(&error) && !visit.untried.is_empty() => {
                self.shun(now, &visit.proxy);
                self.try_next(cx)
            }
            _ => Step::Fail(error),
        }
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let Some(keyring) = &self.keyring else { return Step::Wait };
        if Keyring::is_refresh(cx) {
            return keyring.refresh(cx, wake);
        }
        cx.with_state(|visit: &mut Visit, cx| {
            let Some(refusal) = visit.refusal.take() else { return Step::Wait };
            let advice = keyring.handle_wake(cx, &mut visit.claim, wake);
            visit.follow(cx, advice, refusal)
        })
    }
}

impl Proxying {
    /// Sends with the request's own credentials, else with any that have replaced the proxy's.
    fn try_next(&self, cx: &mut Context<'_>) -> Step {
        cx.with_state(|visit: &mut Visit, cx| {
            visit.proxy = visit.untried.pop().expect("the caller has seen that one is left");
            visit.sent = visit.proxy.authorization().cloned();
            let own = cx.request().headers().get(PROXY_AUTHORIZATION).cloned();
            let credentials = own.or_else(|| self.keyring.as_ref()?.replacement(&visit.refused()));
            visit.send_with(cx, credentials)
        })
    }

    fn authenticate(
        &self,
        cx: &mut Context<'_>,
        challenge: &Response,
        refusal: Result<Response, Error>,
    ) -> Step {
        let Some(keyring) = self.keyring.as_ref().filter(|keyring| keyring.serves(cx)) else {
            return refusal.into();
        };
        cx.with_state(|visit: &mut Visit, cx| {
            let refused = visit.refused();
            let advice = keyring.handle_refusal(cx, &mut visit.claim, refused, challenge);
            visit.follow(cx, advice, refusal)
        })
    }

    fn is_shunned(&self, now: Time, proxy: &Proxy) -> bool {
        lock(&self.shunned).iter().any(|(shunned, until)| shunned == proxy && now < *until)
    }

    fn shun(&self, now: Time, proxy: &Proxy) {
        let mut shunned = lock(&self.shunned);
        shunned.retain(|(other, _)| other != proxy);
        if shunned.len() == MAX_SHUNNED {
            shunned.remove(0);
        }
        shunned.push((proxy.clone(), now + routes::MEMORY));
    }
}

impl Visit {
    fn refused(&self) -> Refused {
        Refused { scope: self.proxy.to_string().into(), credentials: self.sent.clone() }
    }

    fn follow(
        &mut self,
        cx: &Context<'_>,
        advice: Advice,
        refusal: Result<Response, Error>,
    ) -> Step {
        match advice {
            Advice::Wait => {
                self.refusal = Some(refusal);
                Step::Wait
            }
            Advice::SendWith(credentials) if cx.request().body().can_send() => {
                self.send_with(cx, Some(credentials))
            }
            Advice::SendWith(_) | Advice::GiveUp => refusal.into(),
            Advice::Fail(error) => Step::Fail(error),
        }
    }

    /// Sends through the proxy, with these credentials in place of its own.
    fn send_with(&mut self, cx: &Context<'_>, credentials: Option<HeaderValue>) -> Step {
        let proxy = match credentials {
            Some(credentials) => self.proxy.clone().with_authorization(credentials),
            None => self.proxy.clone(),
        };
        self.sent = proxy.authorization().cloned();
        send(cx, proxy)
    }
}

/// Whether it is the proxy itself that could not be reached.
fn is_unreachable(error: &Error) -> bool {
    error.progress() == Progress::NotSent
        && !error.is_beyond_proxy()
        && matches!(
            error.kind(),
            ErrorKind::Dns | ErrorKind::Connect | ErrorKind::Timeout(Timer::Dns | Timer::Connect)
        )
}

fn send(cx: &Context<'_>, proxy: Proxy) -> Step {
    let mut request = cx.request().clone();
    if request.headers().contains_key(PROXY_AUTHORIZATION) {
        request.headers_mut().remove(PROXY_AUTHORIZATION);
    }
    if request.options().proxy != proxy {
        request.options_mut().proxy = proxy;
    }
    Step::Proceed(request)
}
