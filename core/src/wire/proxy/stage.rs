//! Gives each attempt its proxy, moves on when that cannot be reached, and answers its 407s.
//!
//! Credentials travel with the [`Proxy`] and never in the request, so they cannot follow it to the
//! origin. A 407 counts only if it came from the proxy and not through a tunnel.

use std::sync::{Arc, Mutex};

use http::header::PROXY_AUTHORIZATION;
use http::{HeaderValue, StatusCode};

use super::connect::Refusal;
use super::{Proxy, ProxySelector};
use crate::pipeline::{Context, Reply, Stage, Step, Task, Wake};
use crate::portable::lock;
use crate::wire::{WireSettings, routes};
use crate::{Error, ErrorKind, Progress, Response, Time, Timer};

/// How often one attempt is sent again with other credentials before its 407 stands.
const MAX_ROUNDS: u8 = 3;
const MAX_REMEMBERED: usize = 64;

struct Proxying {
    selector: Arc<dyn ProxySelector>,
    /// Oldest first.
    memory: Mutex<Vec<Known>>,
}

#[derive(Clone, Default)]
struct Known {
    proxy: Proxy,
    /// Until when it is tried last.
    shunned_until: Time,
    /// What the authenticator last gave for it.
    credentials: Option<HeaderValue>,
}

#[derive(Default)]
struct Attempt {
    /// As the selector gave them, the one in use last.
    proxies: Vec<Proxy>,
    sent: Option<HeaderValue>,
    rounds: u8,
    /// The answer if the authenticator gives up.
    challenge: Option<Result<Response, Error>>,
}

/// The stage, if these settings have any use for it.
pub(crate) fn stage(settings: &WireSettings) -> Option<Arc<dyn Stage>> {
    let selector = settings.proxies.clone().filter(|_| settings.uses_proxies())?;
    Some(Arc::new(Proxying { selector, memory: Mutex::default() }))
}

impl Stage for Proxying {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let url = cx.request().url();
        let is_exempt = cx.config().wire.no_proxy.matches(url);
        match if is_exempt { Ok(Vec::new()) } else { self.selector.select(url) } {
            Ok(proxies) if proxies.is_empty() => send(cx, Proxy::DIRECT),
            Ok(mut proxies) => {
                proxies.sort_by_key(|proxy| cx.now() < self.recall(proxy).shunned_until);
                proxies.reverse();
                cx.state::<Attempt>().proxies = proxies;
                self.try_proxy(cx)
            }
            Err(error) => Step::Fail(error),
        }
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            && current(cx).forwards(cx.request(), &cx.config().wire)
        {
            return self.authenticate(cx, response.snapshot(), Ok(response));
        }
        Step::Respond(response)
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        if let Some(Refusal(answer)) = error.get_ref().and_then(|cause| cause.downcast_ref())
            && answer.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        {
            let challenge = answer.snapshot();
            return self.authenticate(cx, challenge.answering(cx.request().clone()), Err(error));
        }
        let is_unreachable = error.progress() == Progress::NotSent
            && !error.is_beyond_proxy()
            && matches!(
                error.kind(),
                ErrorKind::Dns
                    | ErrorKind::Connect
                    | ErrorKind::Timeout(Timer::Dns | Timer::Connect)
            );
        let (proxy, now) = (current(cx), cx.now());
        match cx.existing_state::<Attempt>() {
            Some(attempt) if is_unreachable && attempt.proxies.len() > 1 => {
                attempt.proxies.pop();
                self.remember(Known { shunned_until: now + routes::MEMORY, ..self.recall(&proxy) });
                self.try_proxy(cx)
            }
            _ => Step::Fail(error),
        }
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        let (Wake::Resumed(Reply::Credentials(verdict)), Some(challenge)) =
            (wake, cx.state::<Attempt>().challenge.take())
        else {
            return Step::Wait;
        };
        match verdict {
            Ok(credentials @ Some(_)) if credentials != cx.state::<Attempt>().sent => {
                self.remember(Known {
                    credentials: credentials.clone(),
                    ..self.recall(&current(cx))
                });
                send_with(cx, credentials)
            }
            Ok(_) => challenge.into(),
            Err(error) => Step::Fail(error),
        }
    }
}

impl Proxying {
    fn try_proxy(&self, cx: &mut Context<'_>) -> Step {
        let own = cx.request().headers().get(PROXY_AUTHORIZATION).cloned();
        let credentials = own.or_else(|| self.recall(&current(cx)).credentials);
        send_with(cx, credentials)
    }

    fn authenticate(
        &self,
        cx: &mut Context<'_>,
        challenge: Response,
        otherwise: Result<Response, Error>,
    ) -> Step {
        let (request, known) = (cx.request().clone(), self.recall(&current(cx)).credentials);
        let authenticator = cx.config().wire.proxy_authenticator.clone().filter(|authenticator| {
            let identity = Arc::as_ptr(authenticator).addr();
            !request.options().nesting.as_ref().is_some_and(|nesting| nesting.is_inside(identity))
        });
        let attempt = cx.state::<Attempt>();
        attempt.rounds += 1;
        match authenticator.filter(|_| attempt.rounds <= MAX_ROUNDS && request.body().can_send()) {
            None => otherwise.into(),
            // Another call has been given these meanwhile.
            Some(_) if known.is_some() && known != attempt.sent => send_with(cx, known),
            Some(authenticator) => {
                attempt.challenge = Some(otherwise);
                cx.suspend(Task::Authenticate { authenticator, challenge });
                Step::Wait
            }
        }
    }

    fn recall(&self, proxy: &Proxy) -> Known {
        let known = lock(&self.memory).iter().find(|known| known.proxy == *proxy).cloned();
        known.unwrap_or_else(|| Known { proxy: proxy.clone(), ..Known::default() })
    }

    fn remember(&self, news: Known) {
        let mut memory = lock(&self.memory);
        memory.retain(|known| known.proxy != news.proxy);
        if memory.len() == MAX_REMEMBERED {
            memory.remove(0);
        }
        memory.push(news);
    }
}

fn current(cx: &mut Context<'_>) -> Proxy {
    cx.existing_state::<Attempt>()
        .and_then(|attempt| attempt.proxies.last().cloned())
        .unwrap_or_default()
}

/// Sends through the current proxy, with these credentials in place of its own.
fn send_with(cx: &mut Context<'_>, credentials: Option<HeaderValue>) -> Step {
    let proxy = credentials.into_iter().fold(current(cx), Proxy::with_authorization);
    cx.state::<Attempt>().sent = proxy.authorization().cloned();
    send(cx, proxy)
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
