//! The settings of a Nacos client. They are checked when they become a `Protocol`.

use std::path::PathBuf;
use std::time::Duration;

/// Where the Nacos servers are, and who is asking.
#[derive(Clone)]
#[must_use]
pub struct Profile {
    pub(super) address: Address,
    pub(super) context_path: String,
    pub(super) namespace: String,
    pub(super) encode: String,
    pub(super) max_retry: u32,
    pub(super) timeout: Duration,
    pub(super) write_timeout: Duration,
    pub(super) watch_interval: Duration,
    pub(super) dialect: Option<Dialect>,
    pub(super) login: Option<(String, String)>,
    pub(super) access_key: Option<(String, String)>,
    pub(super) app_name: String,
    pub(super) folder: Folder,
}

#[derive(Clone)]
pub(super) enum Address {
    Servers(String),
    Endpoint(String),
}

#[derive(Clone)]
pub(super) enum Folder {
    Home,
    At(PathBuf),
    None,
}

/// A version of Nacos's HTTP API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Served up to Nacos 3.1, and by r-nacos. It has long polling.
    V1,
    /// Served from Nacos 3.0. A watcher has to ask again and again.
    V3,
}

impl Profile {
    /// A fixed list, such as `"a:8848,b"`: Nacos's `serverAddr`.
    pub fn servers(list: impl Into<String>) -> Self {
        Self::new(Address::Servers(list.into()))
    }

    /// An address server that gives the list: `host[:port]`, or the list's whole URL.
    pub fn endpoint(endpoint: impl Into<String>) -> Self {
        Self::new(Address::Endpoint(endpoint.into()))
    }

    fn new(address: Address) -> Self {
        Self {
            address,
            context_path: "nacos".into(),
            namespace: String::new(),
            encode: "UTF-8".into(),
            max_retry: 3,
            timeout: Duration::from_secs(3),
            write_timeout: Duration::from_secs(12),
            watch_interval: Duration::from_secs(2),
            dialect: None,
            login: None,
            access_key: None,
            app_name: "unknown".into(),
            folder: Folder::Home,
        }
    }

    /// The path below which a server has its API, unless it is listed with one. `nacos` by default.
    pub fn context_path(self, path: impl Into<String>) -> Self {
        Self { context_path: path.into(), ..self }
    }

    /// The namespace's id. By default, the public one.
    pub fn namespace(self, id: impl Into<String>) -> Self {
        Self { namespace: id.into(), ..self }
    }

    /// The charset of parameters, and of replies that declare none. `UTF-8` by default.
    pub fn encode(self, charset: impl Into<String>) -> Self {
        Self { encode: charset.into(), ..self }
    }

    /// How many times a call goes through the list after the first. 3 by default.
    pub fn max_retry(self, max_retry: u32) -> Self {
        Self { max_retry, ..self }
    }

    /// The deadline of a call. 3 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The deadline of a publish or remove. 12 s by default, which outlasts the election of a leader.
    pub fn write_timeout(self, write_timeout: Duration) -> Self {
        Self { write_timeout, ..self }
    }

    /// How often a watcher looks for what no long poll tells it. 2 s by default.
    pub fn watch_interval(self, watch_interval: Duration) -> Self {
        Self { watch_interval, ..self }
    }

    /// Speaks only this dialect. By default it speaks v1, and v3 where v1 is not served.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }

    /// Logs in, and keeps the token fresh.
    pub fn login(self, username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { login: Some((username.into(), password.into())), ..self }
    }

    /// Signs each attempt, as hosted editions want.
    pub fn access_key(self, access_key: impl Into<String>, secret_key: impl Into<String>) -> Self {
        Self { access_key: Some((access_key.into(), secret_key.into())), ..self }
    }

    /// The name under which the servers list this client.
    pub fn app_name(self, name: impl Into<String>) -> Self {
        Self { app_name: name.into(), ..self }
    }

    /// Keeps snapshots and failover files below this folder, in place of the home folder. It is
    /// Nacos's `JM.SNAPSHOT.PATH`.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Folder::At(folder.into()), ..self }
    }

    /// Reads and writes no files.
    pub fn without_files(self) -> Self {
        Self { folder: Folder::None, ..self }
    }
}
