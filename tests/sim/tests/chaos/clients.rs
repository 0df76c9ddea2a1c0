//! Two clients on one engine. They share a cluster, a cache, a jar and an authenticator, and differ in
//! how they connect. Each feature is off in some runs, since its absence is a path of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use http::HeaderName;
use okwire_core::cluster::{Cluster, Hedging, ServerList, Strategy};
use okwire_core::cookies::Jar;
use okwire_core::dispatcher::{Limits, RateLimit};
use okwire_core::listener::CallEvent;
use okwire_core::pipeline::cache::Cache;
use okwire_core::pipeline::{Authenticate, Context, HostInterceptor, RetryPolicy, Stage, Step};
use okwire_core::wire::{Protocols, Proxy, WireSettings};
use okwire_core::{Config, Error, Response, Settings, Time, Url};
use okwire_sim::store::{Faults, Slow};
use okwire_sim::{ms, secs};

use crate::callers::Tag;
use crate::host::Role;
use crate::plan::{Dice, Plan};
use crate::servers::{self, DEAD_PROXY, MEMBERS, PROXY};

pub struct Clients {
    pub configs: [Config; 2],
    pub cluster: Cluster,
    /// The least time between calls to an origin, and how many may start at once all the same.
    pub rate: Option<(Duration, u32)>,
    pub probe: Arc<Probe>,
}

/// The outermost stage. It sees from inside when the dispatcher lets each call run.
#[derive(Default)]
pub struct Probe(pub Mutex<Vec<Mark>>);

pub enum Mark {
    Limits(Limits),
    Began(usize, Time),
    /// The call has its response or has failed.
    Left(usize),
}

impl Clients {
    pub fn new(plan: &Plan, rng: &mut Rng) -> Self {
        let (cluster, probe) = (cluster(plan, rng), Arc::<Probe>::default());
        let rate = rng.one_in(5).then(|| (ms(rng.u64(1..200)), rng.u32(1..4)));
        let mut settings = Settings::default();
        settings.cluster = Some(cluster.clone());
        settings.rate_limit = rate.map(|(gap, burst)| RateLimit::new(1, gap).burst(burst));
        settings.cache = (!rng.one_in(4)).then(|| cache(plan, rng));
        settings.redirect_headers = ["x-call", "x-upload", "x-flavour", "idempotency-key"]
            .map(HeaderName::from_static)
            .into();
        settings.cookies = rng.bool().then(|| Arc::new(Jar::default()) as _);
        settings.authenticator =
            (!rng.one_in(6)).then(|| Arc::new(Authenticate::new(Arc::new(Role::Login))));
        settings.interceptors.push(probe.clone());
        let configs = [settings.clone(), settings].map(|settings| derive(settings, plan, rng));
        Self { configs, cluster, rate, probe }
    }
}

pub fn server_list(plan: &Plan, rng: &mut Rng) -> ServerList {
    let mut members = MEMBERS.map(|host| (format!("{}://{host}", plan.scheme), rng.u32(1..3)));
    rng.shuffle(&mut members);
    ServerList::weighted(members.into_iter().take(rng.pick(&[1, 2, 3, 3, 4]))).unwrap()
}

fn cluster(plan: &Plan, rng: &mut Rng) -> Cluster {
    use Strategy::*;
    let cluster = match rng.one_in(4) {
        true => Cluster::discovered("service", rng.up_to(secs(2)), Arc::new(Role::Discovery)),
        false => Cluster::of(server_list(plan, rng)),
    };
    let cluster = if rng.one_in(6) { cluster.budget(10, 2) } else { cluster };
    let soon = Hedging::After(rng.up_to(plan.pace));
    cluster.strategy(rng.pick(&[LeastLoaded, RoundRobin, Priority, Sticky])).hedging(rng.pick(&[
        Hedging::Learnt,
        soon,
        soon,
        Hedging::Off,
    ]))
}

fn cache(plan: &Plan, rng: &mut Rng) -> Cache {
    let size = plan.sizes[3] as u64 * rng.pick(&[1, 3, 100]) + 2000;
    let failure_rate = if plan.goes_wrong(rng, 2) { 10 } else { 0 };
    match rng.bool() {
        true => Cache::memory(size),
        false => Cache::new(Slow::new(size, Faults::new(failure_rate, rng.u64(..)).into())),
    }
}

fn derive(mut settings: Settings, plan: &Plan, rng: &mut Rng) -> Config {
    let suspending = |role| Arc::new(HostInterceptor(Arc::new(role))) as _;
    settings.interceptors.extend(rng.one_in(4).then(|| suspending(Role::Interceptor)));
    settings.network_interceptors.extend(rng.one_in(4).then(|| suspending(Role::Network)));
    settings.listeners.extend(rng.bool().then(|| Arc::new(|_: &CallEvent| {}) as _));
    settings.retry = match rng.u8(..8) {
        0 => RetryPolicy::never(),
        1..4 => RetryPolicy::on_transient_statuses(),
        _ => RetryPolicy::default(),
    };
    settings.timeouts.idle = plan.goes_wrong(rng, 4).then(|| ms(rng.u64(1..2000)));
    settings.timeouts.connect = plan.goes_wrong(rng, 8).then(|| ms(rng.u64(1..600)));
    settings.wire = wire(plan, rng).into();
    Config::new(settings)
}

fn wire(plan: &Plan, rng: &mut Rng) -> WireSettings {
    let mut wire = WireSettings::default();
    wire.tls = (plan.scheme == "https").then(|| Ok(servers::client_config()));
    wire.protocols = rng.pick(&[Protocols::Negotiated, Protocols::Http2PriorKnowledge]);
    wire.ping_interval = rng.one_in(8).then(|| secs(40));
    wire.max_idle = rng.one_in(6).then(|| rng.usize(..3));
    wire.max_age = rng.one_in(8).then(|| rng.up_to(secs(1)));
    if rng.one_in(4) {
        let live = format!("{}://{PROXY}", rng.pick(&["http", "http", "socks5h"]));
        let names = rng.one_in(3).then_some(DEAD_PROXY).into_iter().chain([&*live]);
        let proxies: Vec<_> = names.map(|name| Proxy::parse(name).unwrap()).collect();
        wire.proxies = Some(Arc::new(move |_: &Url| proxies.clone()));
        wire.proxy_authenticator = Some(Arc::new(Role::ProxyLogin));
    }
    wire
}

impl Probe {
    pub fn mark(&self, mark: Mark) {
        self.0.lock().unwrap().push(mark);
    }
}

impl Stage for Probe {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        self.mark(Mark::Began(Tag::number(cx.request()), cx.now()));
        Step::Proceed(cx.request().clone())
    }

    fn on_response(&self, cx: &mut Context<'_>, response: Response) -> Step {
        self.on_cancel(cx);
        Step::Respond(response)
    }

    fn on_failure(&self, cx: &mut Context<'_>, error: Error) -> Step {
        self.on_cancel(cx);
        Step::Fail(error)
    }

    fn on_cancel(&self, cx: &mut Context<'_>) {
        self.mark(Mark::Left(Tag::number(cx.request())));
    }
}
