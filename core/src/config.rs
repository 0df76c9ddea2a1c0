//! What a client is set to do. Every call runs under one [`Config`]; several may share an engine.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use crate::cluster::Cluster;
use crate::dispatcher::RateLimit;
use crate::features::HAS_CLUSTERS;
use crate::listener::Listener;
use crate::message::headers;
use crate::pipeline::{self, Authenticate, RetryPolicy, Stage};
use crate::{Error, Request, Url};

/// The settings of a client, as plain data. Freeze them with [`Config::new`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Added to each request that has no header of the same name. Secrets go only [home](Self::is_home).
    pub headers: HeaderMap,
    /// For calls that do not set their own.
    pub timeouts: Timeouts,
    /// How many redirects a call follows. With 0, a redirect is returned as it came.
    pub max_redirects: u32,
    /// Whether a redirect may lead from https to http.
    pub allow_downgrade: bool,
    /// Headers of the caller's own that follow a redirect to any origin, as the standard ones do.
    #[cfg(feature = "wire")]
    pub redirect_headers: Vec<http::HeaderName>,
    /// Whether to ask for compressed bodies and decode them.
    pub decompress: bool,
    /// When a request is sent again.
    pub retry: RetryPolicy,
    /// The servers that paths are sent to. It needs the feature `cluster`.
    pub cluster: Option<Cluster>,
    /// Without a server list: a URL at the one origin that the client's credentials are for.
    pub home: Option<Url>,
    /// How often calls to one origin may start.
    pub rate_limit: Option<RateLimit>,
    /// Keeps responses, and answers from them.
    #[cfg(feature = "cache")]
    pub cache: Option<pipeline::cache::Cache>,
    /// Answers 401s.
    pub authenticator: Option<Arc<Authenticate>>,
    /// Keeps cookies.
    #[cfg(feature = "cookies")]
    pub cookies: Option<Arc<dyn crate::cookies::CookieStore>>,
    /// Run once per call, outermost first.
    pub interceptors: Vec<Arc<dyn Stage>>,
    /// Run once per exchange, outermost first.
    pub network_interceptors: Vec<Arc<dyn Stage>>,
    /// Told of every event of every call.
    pub listeners: Vec<Arc<dyn Listener>>,
    /// Whether the host notes, for a listener that makes spans, in which span each call is made.
    pub traced: bool,
    /// The most bytes, after decoding, that a body is collected into memory.
    pub max_body_size: usize,
    /// How connections are made. Calls share a connection only if they share this `Arc`.
    #[cfg(feature = "wire")]
    pub wire: Arc<crate::wire::WireSettings>,
}

/// Limits on waiting. `None` inherits from the client, or from the defaults; `Duration::MAX` is no
/// limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timeouts {
    /// For DNS, TCP and TLS together. 10 s by default.
    pub connect: Option<Duration>,
    /// From the last byte sent to the response head. By default only `idle` limits it.
    pub first_byte: Option<Duration>,
    /// Without a byte sent or received, not counted while the caller is the slow side. 30 s by
    /// default.
    pub idle: Option<Duration>,
    /// For the whole call: queue, retries, redirects and body. No limit by default.
    pub deadline: Option<Duration>,
}

/// Frozen [`Settings`] and the pipeline that follows from them. Cheap to clone.
#[derive(Clone)]
pub struct Config(Arc<Frozen>);

struct Frozen {
    settings: Settings,
    stages: Vec<Arc<dyn Stage>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            headers: HeaderMap::new(),
            timeouts: Timeouts::default(),
            max_redirects: 20,
            allow_downgrade: false,
            #[cfg(feature = "wire")]
            redirect_headers: Vec::new(),
            decompress: true,
            retry: RetryPolicy::default(),
            cluster: None,
            home: None,
            rate_limit: None,
            #[cfg(feature = "cache")]
            cache: None,
            authenticator: None,
            #[cfg(feature = "cookies")]
            cookies: None,
            interceptors: Vec::new(),
            network_interceptors: Vec::new(),
            listeners: Vec::new(),
            traced: false,
            max_body_size: 256 << 20,
            #[cfg(feature = "wire")]
            wire: Arc::default(),
        }
    }
}

impl Settings {
    /// Reads a URL as a person would type it. With a server list, any text that does not start
    /// with a scheme is a path.
    pub fn parse_url(&self, text: &str) -> Result<Url, Error> {
        if self.cluster().is_some() && !Url::has_scheme(text) {
            Url::parse_path(text)
        } else {
            Url::parse(text)
        }
    }

    /// Whether the client's credentials may go to this URL: it is at one of its servers or its home,
    /// or the client has neither.
    pub fn is_home(&self, url: &Url) -> bool {
        match self.cluster() {
            Some(cluster) => url.is_path() || cluster.has_member(url),
            None => self.home.as_ref().is_none_or(|home| home.origin() == url.origin()),
        }
    }

    /// Adds the client's headers that a request lacks and may have.
    pub(crate) fn add_headers_to(&self, request: &mut Request) {
        for name in self.headers.keys() {
            if !request.headers().contains_key(name) {
                for value in self.headers.get_all(name) {
                    if !headers::may_be_secret(name, value) || self.is_home(request.url()) {
                        request.headers_mut().append(name, value.clone());
                    }
                }
            }
        }
    }

    /// The origin that a URL counts under: its own, or the cluster's if it is a path.
    pub fn origin_of<'a>(&'a self, url: &'a Url) -> &'a str {
        self.cluster_for(url).map_or(url.origin(), Cluster::origin)
    }

    /// The cluster that a URL is sent to, if it is a path.
    pub(crate) fn cluster_for(&self, url: &Url) -> Option<&Cluster> {
        self.cluster().filter(|_| url.is_path())
    }

    /// What tells this client from others in a cache, apart from its headers.
    #[cfg(feature = "cache")]
    pub(crate) fn identity_key(&self) -> Vec<u8> {
        cfg_select! {
            feature = "wire" => self.wire.identity_key(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        if HAS_CLUSTERS { self.cluster.as_ref() } else { None }
    }
}

impl Timeouts {
    pub(crate) fn connect_limit(&self, client: &Self) -> Duration {
        self.connect.or(client.connect).unwrap_or(Duration::from_secs(10))
    }

    pub(crate) fn first_byte_limit(&self, client: &Self) -> Duration {
        self.first_byte.or(client.first_byte).unwrap_or(Duration::MAX)
    }

    /// The idle timeout of a call with these timeouts, under a client with those.
    pub fn idle_limit(&self, client: &Self) -> Duration {
        self.idle.or(client.idle).unwrap_or(Duration::from_secs(30))
    }

    pub(crate) fn deadline_limit(&self, client: &Self) -> Duration {
        self.deadline.or(client.deadline).unwrap_or(Duration::MAX)
    }
}

impl Config {
    /// Freezes the settings.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Frozen { stages: pipeline::assemble(&settings), settings }))
    }

    /// These settings with another pipeline.
    #[cfg(feature = "wire")]
    pub(crate) fn with_stages(&self, stages: Vec<Arc<dyn Stage>>) -> Self {
        Self(Arc::new(Frozen { settings: Settings::clone(self), stages }))
    }

    /// Whether dropping this drops the settings, and so the user's interceptors and listeners.
    pub(crate) fn is_last(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn stages(&self) -> &[Arc<dyn Stage>] {
        &self.0.stages
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.0.settings
    }
}
