//! What every Nacos call shares: the client's set-up, its names, and the form of a request.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use encoding_rs::Encoding;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};

use super::errand::Ping;
use super::key::check_name;
use super::login::Login;
use super::profile::{Address, Folder};
use super::sign::{Sign, Subject};
use super::{DEFAULT_PORT, Dialect, Key, Profile, Purpose, md5_hex};
use crate::cluster::{Cluster, ServerList, Strategy};
use crate::{Error, ErrorKind, Request, Settings, Url};

const ENDPOINT_PORT: u16 = 8080;

/// A checked [`Profile`], and what is known of its servers: their dialect, and which one last answered.
pub struct Protocol {
    pub(super) profile: Profile,
    pub(super) encoding: &'static Encoding,
    servers: Servers,
    name: String,
    app_name: HeaderValue,
    folder: Option<PathBuf>,
    speaks_v3: AtomicBool,
    pub(super) last_ping: Mutex<Ping>,
}

/// Where a client's list comes from.
#[derive(Clone)]
pub enum Servers {
    /// It is this one.
    Fixed(ServerList),
    /// This URL gives it. Pass it through [`Protocol::in_context`].
    Listed(Url),
}

impl Protocol {
    /// `home` is the user's home folder, if there is one.
    pub fn new(mut profile: Profile, home: Option<PathBuf>) -> Result<Self, Error> {
        let bad = |message: String| Error::new(ErrorKind::InvalidSetting, message);
        profile.namespace = profile.namespace.trim().into();
        profile.context_path = profile.context_path.trim().trim_matches('/').into();
        let Profile { namespace, context_path, encode, .. } = &profile;
        if !namespace.is_empty() {
            check_name("namespace", namespace, 128).map_err(|error| bad(error.to_string()))?;
        }
        if context_path.contains(['?', '#']) {
            return Err(bad(format!("the context path {context_path:?} is more than a path")));
        }
        let encoding = Encoding::for_label(encode.as_bytes())
            .filter(|encoding| encoding.output_encoding() == *encoding)
            .ok_or_else(|| bad(format!("parameters cannot be encoded as {encode:?}")))?;
        let app_name = HeaderValue::from_str(&profile.app_name)
            .map_err(|_| bad("the app's name holds a control character".into()))?;

        let (servers, mut name, is_usual) = match &profile.address {
            Address::Servers(text) => {
                let list = ServerList::with_default_port(text, DEFAULT_PORT)?;
                let names: Vec<_> = list.urls().map(Url::authority).collect();
                let name = format!("fixed-{}", names.join("-").replace(':', "_"));
                let list = list.with_default_path(&path(&[context_path])?);
                let is_usual = list.urls().all(|url| url.path().trim_end_matches('/') == "/nacos");
                (Servers::Fixed(list), name, is_usual)
            }
            Address::Endpoint(text) => {
                let url = endpoint_url(text, &profile)?;
                let name = url.host().replace(':', "_");
                let is_usual = (url.port(), url.path()) == (ENDPOINT_PORT, "/nacos/serverlist")
                    && !text.contains('?');
                (Servers::Listed(url), name, is_usual)
            }
        };
        if !namespace.is_empty() {
            name = format!("{name}-{namespace}");
        }
        let root = match &profile.folder {
            Folder::Home => home,
            Folder::At(folder) => Some(folder.clone()),
            Folder::None => None,
        };
        let folder =
            root.map(|root| root.join("nacos/config").join(folder_name(&name, &servers, is_usual)));
        let speaks_v3 = AtomicBool::new(profile.dialect == Some(Dialect::V3));
        Ok(Self {
            profile,
            encoding,
            servers,
            name,
            app_name,
            folder,
            speaks_v3,
            last_ping: Mutex::default(),
        })
    }

    /// The agent's name, as Nacos's own client would give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The namespace's id; empty for the public one.
    pub fn namespace(&self) -> &str {
        &self.profile.namespace
    }

    /// The charset of parameters.
    pub fn encode(&self) -> &'static str {
        self.encoding.name()
    }

    /// How often a watcher looks for what no long poll tells it.
    pub(super) fn watch_interval(&self) -> Duration {
        self.profile.watch_interval
    }

    /// Where the list comes from.
    pub fn servers(&self) -> &Servers {
        &self.servers
    }

    /// Adds the context path to the servers that an address server gave.
    pub fn in_context(&self, list: ServerList) -> Result<ServerList, Error> {
        Ok(list.with_default_path(&path(&[&self.profile.context_path])?))
    }

    /// Makes a client's settings those of an agent for this cluster.
    pub fn set_up(&self, settings: &mut Settings, cluster: Cluster) -> Result<(), Error> {
        let rounds = self.profile.max_retry.saturating_add(1);
        settings.cluster = Some(cluster.strategy(Strategy::Sticky).rounds(rounds));
        settings.retry = Purpose::Other.policy();
        // Nacos sends none, and a 307 would carry the password or a config elsewhere.
        settings.max_redirects = 0;
        // A stored or shared reply could be older than a change that a poll has told of.
        #[cfg(feature = "cache")]
        settings.cache.take();
        if let Some((username, password)) = &self.profile.login {
            // The v1 path is served by every version, also by those that lack the rest of v1.
            let path = match self.profile.dialect {
                Some(Dialect::V3) => "/v3/auth/user/login",
                _ => "/v1/auth/users/login",
            };
            let params = [("username", username.as_str()), ("password", password)];
            let mut request = self.request(Method::POST, path, &params)?;
            request.options_mut().idempotent = Some(true);
            settings.interceptors.push(Arc::new(Login::new(request, self.profile.timeout)));
        }
        let (access_key, app_name) = (self.profile.access_key.as_ref(), self.app_name.clone());
        settings.network_interceptors.push(Arc::new(Sign::new(
            access_key,
            app_name,
            self.encoding,
        )?));
        Ok(())
    }

    /// A request of the caller's own. It gets the `tenant`, unless it names one.
    pub fn raw(
        &self,
        method: Method,
        path: &str,
        params: &[(&str, &str)],
    ) -> Result<Request, Error> {
        let is_named = params.iter().any(|(name, _)| matches!(*name, "tenant" | "namespaceId"));
        let tenant = self.tenant().filter(|_| !is_named).map(|tenant| ("tenant", tenant));
        let params: Vec<_> = params.iter().copied().chain(tenant).collect();
        let mut request = self.request(method, path, &params)?;
        // A node that is starting or degraded says 503 before it looks at the request.
        request.options_mut().resend_after =
            Some(|outcome| outcome == ErrorKind::Status(StatusCode::SERVICE_UNAVAILABLE));
        Ok(request)
    }

    /// The parameters go in the body of a POST, and in the query of anything else.
    pub(super) fn request(
        &self,
        method: Method,
        path: &str,
        params: &[(&str, &str)],
    ) -> Result<Request, Error> {
        let (url, form) = (Url::parse_path(path)?, self.form(params)?);
        let mut request = if method == Method::POST {
            let mut request = Request::new(method, url);
            request.set_body(form);
            request
        } else {
            Request::new(method, url.with_query(&form)?)
        };
        let media_type = format!("application/x-www-form-urlencoded;charset={}", self.encode());
        let media_type = HeaderValue::try_from(media_type).expect("a charset's name is ASCII");
        request.headers_mut().insert(CONTENT_TYPE, media_type);
        request.options_mut().timeouts.deadline = Some(self.profile.timeout);
        request.options_mut().tags.insert(Subject::of(params));
        Ok(request)
    }

    fn form(&self, params: &[(&str, &str)]) -> Result<String, Error> {
        let encode = |name: &str, text: &str| match self.encoding.encode(text) {
            (bytes, _, false) => Ok(form_urlencoded::byte_serialize(&bytes).collect::<String>()),
            _ => Err(Error::new(
                ErrorKind::InvalidRequest,
                format!("the parameter {name} holds a character that {} lacks", self.encode()),
            )),
        };
        let pair = |&(name, value): &(&str, &str)| {
            Ok(format!("{}={}", encode(name, name)?, encode(name, value)?))
        };
        Ok(params.iter().map(pair).collect::<Result<Vec<_>, Error>>()?.join("&"))
    }

    /// The namespace as v1 wants it. Some servers take `public` for a namespace of its own.
    pub(super) fn tenant(&self) -> Option<&str> {
        Some(self.namespace()).filter(|id| !matches!(*id, "" | "public"))
    }

    /// The dialect that was last served.
    pub(super) fn dialect(&self) -> Dialect {
        if self.speaks_v3.load(Ordering::Relaxed) { Dialect::V3 } else { Dialect::V1 }
    }

    /// The dialects to try, in order, until one is served.
    pub(super) fn dialects(&self) -> impl Iterator<Item = Dialect> + use<> {
        let first = self.dialect();
        let other = if first == Dialect::V1 { Dialect::V3 } else { Dialect::V1 };
        [first].into_iter().chain(self.profile.dialect.is_none().then_some(other))
    }

    /// Remembers the dialect that was served.
    pub(super) fn served(&self, dialect: Dialect) {
        self.speaks_v3.store(dialect == Dialect::V3, Ordering::Relaxed);
    }

    /// The folder of the snapshots and failover files, if any are used.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Where an operator may put a file that overrides a config. `None` if no files are used.
    pub(super) fn failover_file(&self, key: &Key) -> Result<Option<PathBuf>, Error> {
        self.file("data/config-data", key)
    }

    /// Where the last value that a server gave is kept.
    pub(super) fn snapshot_file(&self, key: &Key) -> Result<Option<PathBuf>, Error> {
        self.file("snapshot", key)
    }

    fn file(&self, kind: &str, key: &Key) -> Result<Option<PathBuf>, Error> {
        key.check()?;
        Ok(self.folder.as_ref().map(|folder| {
            let folder = match self.namespace() {
                "" => folder.join(kind),
                tenant => folder.join(format!("{kind}-tenant")).join(file_name(tenant)),
            };
            folder.join(file_name(&key.group)).join(file_name(&key.data_id))
        }))
    }
}

/// Nacos's name for the folder, unless that is too long for a file system, or leaves out a port or path
/// that may be all that tells two environments apart.
fn folder_name(name: &str, servers: &Servers, is_usual: bool) -> String {
    const LONGEST: usize = 255;
    let whole = file_name(name) + "_nacos";
    if is_usual && whole.len() <= LONGEST {
        return whole;
    }
    let address: String = match servers {
        Servers::Fixed(list) => list.urls().map(Url::as_str).collect(),
        Servers::Listed(url) => url.to_string(),
    };
    let start = file_name(&name[..name.floor_char_boundary(64)]);
    format!("{start}-{}_nacos", md5_hex(&(address + name)))
}

/// On Windows a colon would name a drive or a stream.
fn file_name(name: &str) -> String {
    if cfg!(windows) { name.replace(':', "%3A") } else { name.into() }
}

fn path(segments: &[&str]) -> Result<Url, Error> {
    let segments: Vec<_> = segments.iter().copied().filter(|it| !it.is_empty()).collect();
    Url::parse_path(&segments.join("/"))
}

fn endpoint_url(text: &str, profile: &Profile) -> Result<Url, Error> {
    let (base, query) = text.trim().split_once('?').unwrap_or((text, ""));
    let list = ServerList::with_default_port(base, ENDPOINT_PORT)?;
    let list = list.with_default_path(&path(&[&profile.context_path, "serverlist"])?);
    let [url] = list.urls().collect::<Vec<_>>()[..] else {
        return Err(Error::new(ErrorKind::InvalidSetting, "an endpoint is one server, not a list"));
    };
    match profile.namespace.as_str() {
        id if id.is_empty() || !query.is_empty() => url.with_query(query),
        id => url.with_query(&format!("namespace={id}")),
    }
}
