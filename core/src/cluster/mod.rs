//! Servers that stand in for each other.
//!
//! A [`Cluster`] is a list with its options. `list` reads the list and `discovery` refreshes it
//! from a `registry`;
//! `roster` chooses among its members by each one's `breaker` and `latency`; `budget` limits the extra
//! attempts. The pipeline's `failover` makes the attempts.

mod breaker;
mod budget;
mod discovery;
#[cfg(feature = "wire")]
mod host_name;
mod latency;
mod list;
mod registry;
mod roster;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use breaker::CoolDown;
use budget::Budget;
pub(crate) use budget::Need;
pub use list::ServerList;
pub use registry::AddressServer;
pub(crate) use roster::{Choice, Fitness, Lease, Roster, Verdict, Wish};

use crate::pipeline::Stage;
use crate::portable::lock;
use crate::{Error, Url};

/// The servers that a client sends paths to. Clones share the list, its health and the budget.
///
/// ```
/// use okwire_core::cluster::{Cluster, Strategy};
///
/// let cluster = Cluster::new(["https://a.example", "https://b.example"])?;
/// let cluster = cluster.strategy(Strategy::Priority);
/// cluster.set_servers(["https://a.example, https://c.example"])?;
/// assert_eq!(cluster.health()[1].url.host(), "c.example");
/// # Ok::<(), okwire_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Cluster {
    shared: Arc<Shared>,
    pub(crate) attempt_timeout: Duration,
    pub(crate) hedging: Hedging,
    pub(crate) rounds: Option<u32>,
    /// Keeps the list fresh.
    pub(crate) discovery: Option<Arc<dyn Stage>>,
    /// Gives requests the name that the members go by, if they are listed by address.
    #[cfg(feature = "wire")]
    pub(crate) host_name: Option<Arc<host_name::HostName>>,
}

struct Shared {
    #[cfg(feature = "cookies")]
    home: Url,
    origin: String,
    roster: Mutex<Roster>,
}

/// How a call's server is chosen among the healthy ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// The one that should answer soonest, by its latency, its calls in flight and its weight.
    #[default]
    LeastLoaded,
    /// Each in turn, as often as its weight says.
    RoundRobin,
    /// The first in the list. Calls return to it when it has recovered.
    Priority,
    /// One at random, and then the same until it fails, as in Nacos.
    Sticky,
}

/// When a GET, HEAD or OPTIONS that has no answer yet is also sent to another server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hedging {
    /// After 1.5 times the cluster's 95th percentile: at least 20 ms, and 100 ms until one is known.
    #[default]
    Learnt,
    /// After this long.
    After(Duration),
    /// Never.
    Off,
}

/// What a cluster knows of one server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerHealth {
    /// Its base URL.
    pub url: Url,
    /// Its weight.
    pub weight: u32,
    /// Whether it gets calls.
    pub state: ServerState,
    /// The recent time to a response head.
    pub latency: Option<Duration>,
    /// Attempts that wait for a head.
    pub in_flight: u32,
    /// Attempts that it has answered, with any status but 429 and those of an outage.
    pub answered: u64,
    /// Attempts that failed through its fault.
    pub failed: u64,
}

/// The state of a server's circuit breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerState {
    /// It gets its share of the calls.
    Healthy,
    /// It gets a call only as a probe, or if no other server is left.
    Ejected,
    /// It is ejected, and has an attempt in flight.
    Probing,
}

impl Cluster {
    /// A cluster of these servers, read as [`ServerList::new`] does.
    pub fn new(servers: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        ServerList::new(servers).map(Self::of)
    }

    /// A cluster of this list.
    pub fn of(list: ServerList) -> Self {
        let home = list.urls().min_by_key(|url| url.as_str()).expect("a list is never empty");
        let cluster = Self::empty(home.clone());
        cluster.set_list(list);
        cluster
    }

    fn empty(home: Url) -> Self {
        let (origin, roster) = (["cluster:", home.as_str()].concat(), Mutex::new(Roster::new()));
        Self {
            shared: Arc::new(Shared {
                #[cfg(feature = "cookies")]
                home,
                origin,
                roster,
            }),
            attempt_timeout: Duration::from_secs(5),
            hedging: Hedging::default(),
            rounds: None,
            discovery: None,
            #[cfg(feature = "wire")]
            host_name: None,
        }
    }

    /// How a server is chosen. [`Strategy::LeastLoaded`] by default.
    pub fn strategy(self, strategy: Strategy) -> Self {
        self.roster().strategy = strategy;
        self
    }

    /// When a read is hedged. [`Hedging::Learnt`] by default.
    pub fn hedging(self, hedging: Hedging) -> Self {
        Self { hedging, ..self }
    }

    /// How long an attempt that could move on to another server has to show a head. 5 s by default.
    /// A call that sets its own `first_byte_timeout` gets that instead.
    pub fn attempt_timeout(self, attempt_timeout: Duration) -> Self {
        Self { attempt_timeout, ..self }
    }

    /// Lets a call go through the whole list this many times, whatever the retry policy's count.
    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    /// Limits retries and hedges to `percent` of the calls, plus `reserve`. 10 and 64 by default.
    pub fn budget(self, percent: u32, reserve: u32) -> Self {
        self.roster().budget = Budget::new(percent, reserve);
        self
    }

    /// How long a server is ejected the first time, and at most. 1 s and 30 s by default.
    pub fn cool_down(self, first: Duration, longest: Duration) -> Self {
        self.roster().cool_down = CoolDown { first, longest };
        self
    }

    /// For servers that are listed by address: the `name[:port]` to send as `Host`. TLS asks for that
    /// name, and checks the certificate against it.
    #[cfg(feature = "wire")]
    pub fn host(self, name: &str) -> Result<Self, Error> {
        let name = name.trim_ascii();
        let host = Url::parse(&["http://", name].concat()).ok().filter(|url| url.target() == "/");
        let bad = || format!("the cluster's host, {name:?}, is not a name with an optional port");
        let host = host.ok_or_else(|| Error::new(crate::ErrorKind::InvalidSetting, bad()))?;
        Ok(Self { host_name: Some(Arc::new(host_name::HostName(host))), ..self })
    }

    /// Changes the list, read as [`ServerList::new`] does. After an error the old list stands.
    pub fn set_servers(
        &self,
        servers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), Error> {
        ServerList::new(servers).map(|list| self.set_list(list))
    }

    /// Changes the list. Servers that stay keep their health, and attempts under way carry on.
    pub fn set_list(&self, list: ServerList) {
        self.roster().replace(list);
    }

    /// What is known of each server, in the order of the list.
    pub fn health(&self) -> Vec<ServerHealth> {
        self.roster().health()
    }

    /// The one origin that its members count as.
    pub(crate) fn origin(&self) -> &str {
        &self.shared.origin
    }

    /// A base URL that stands for the cluster however its list changes.
    #[cfg(feature = "cookies")]
    pub(crate) fn home(&self) -> &Url {
        &self.shared.home
    }

    pub(crate) fn size(&self) -> usize {
        self.roster().bases().len()
    }

    /// Whether `url` is at the origin of a member.
    pub(crate) fn has_member(&self, url: &Url) -> bool {
        self.roster().bases().any(|base| base.origin() == url.origin())
    }

    /// The path that leads to `url`, if that lies below a member.
    #[cfg(feature = "wire")]
    pub(crate) fn path_of(&self, url: &Url) -> Option<Url> {
        self.roster().bases().find_map(|base| url.below(base))
    }

    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        lock(&self.shared.roster)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cluster").field(&self.health()).finish()
    }
}

impl ServerState {
    /// The state as a word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Ejected => "ejected",
            Self::Probing => "probing",
        }
    }
}
