//! okwire's blocking client.

use std::path::Path;
use std::time::Duration;

use okwire_blocking::cache::Cache;
use okwire_blocking::header::{AUTHORIZATION, HeaderName, HeaderValue, PROXY_AUTHORIZATION};
use okwire_blocking::{Authenticator, CallEvent, CookieJar, Credentials, Result, authenticator};
use okwire_testkit::{Authority, Log};

use super::{Client, Outcome, Response};
use crate::scenario::{Request, Scenario};
use crate::stage::Stage;

#[derive(Default)]
pub struct Okwire {
    client: Option<okwire_blocking::Client>,
    events: Log<String>,
}

impl Client for Okwire {
    fn name(&self) -> &'static str {
        "okwire"
    }

    fn begin(&mut self, scenario: &Scenario, stage: &Stage, _: &Path) {
        let events = self.events.clone();
        let builder = okwire_blocking::builder()
            .direct()
            .resolver(|_| async { Ok(vec![[127, 0, 0, 1].into()]) })
            .system_roots(false)
            .add_root_certificate_pem(Authority::trusted().pem())
            .event_listener(move |event: &CallEvent| _ = events.push(event.kind.name().into()));
        let builder = scenario.options.iter().fold(builder, |builder, option| match &**option {
            "cache" => builder.cache(Cache::memory(1 << 20)),
            "cookies" => builder.cookies(CookieJar::new()),
            "login" => builder.authenticator(login(AUTHORIZATION, false)),
            "stubborn-login" => builder.authenticator(login(AUTHORIZATION, true)),
            "proxy" => builder
                .proxy(format!("http://127.0.0.1:{}", stage.proxy_port()))
                .proxy_authenticator(login(PROXY_AUTHORIZATION, false)),
            "no-redirects" => builder.max_redirects(0),
            "impatience" => builder.idle_timeout(Duration::from_secs(1)),
            _ => builder,
        });
        self.client = Some(builder.build().unwrap());
    }

    fn call(&mut self, request: &Request) -> Outcome {
        let client = self.client.as_ref().unwrap();
        let response = fetch(client, request).ok();
        client.idle().unwrap();
        Outcome { response, events: self.events.take(0) }
    }
}

fn fetch(client: &okwire_blocking::Client, request: &Request) -> Result<Response> {
    let mut builder = client.request(request.method.parse().unwrap(), request.url.as_str());
    for (name, value) in &request.headers {
        builder = builder.header(name, value);
    }
    let response = builder.body(request.body.clone()).send()?;
    let shown = response.headers().get_all(&request.shown).iter().map(|it| it.to_str().unwrap());
    let shown = shown.collect::<Vec<_>>().join(", ");
    Ok(Response { status: response.status().as_u16(), shown, body: response.bytes()?.into() })
}

fn login(header: HeaderName, is_stubborn: bool) -> impl Authenticator {
    authenticator(move |challenge| {
        let credentials = Credentials::basic("user", "pass")?;
        let sent = challenge.response().request().headers().get(&header);
        let is_refused = sent == Some(&HeaderValue::from(credentials.clone()));
        Ok((is_stubborn || !is_refused).then_some(credentials))
    })
}
