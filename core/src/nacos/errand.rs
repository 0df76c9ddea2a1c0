//! The operations that take several steps: whom to ask, in what order, and what to believe.
//!
//! Each is a straight line with few branches, so it is written as an `async fn` and the compiler makes
//! the state machine. It waits for nothing but its [`Host`].

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use http::StatusCode;

use super::config::may_stand_in;
use super::watch::Ask;
use super::{Change, Dialect, Key, Protocol, Reply, Source, Value, Watch};
use crate::cluster::ServerList;
use crate::listener::CallEvent;
use crate::pipeline::RetryPolicy;
use crate::portable::lock;
use crate::{Error, Request, Time};

/// How long a node that has just started, or has just taken a write, may serve an old state.
const LAG: Duration = Duration::from_secs(1);

/// The calls, files and clock that an [`Errand`] needs.
pub trait Host: Sync {
    /// The monotonic time.
    fn now(&self) -> Time;

    /// How many servers the cluster has just now.
    fn servers(&self) -> usize;

    /// Waits this long. It fails if the errand has been cancelled.
    fn pause(&self, duration: Duration) -> impl Future<Output = Result<(), Error>> + Send;

    /// Makes a call under the [retry policy](Purpose::policy) of its purpose, and reads all its body.
    fn send(
        &self,
        purpose: Purpose,
        request: Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send;

    /// A file's text, or `None` if there is no such file.
    fn read(&self, file: PathBuf) -> impl Future<Output = Result<Option<String>, Error>> + Send;

    /// Replaces a file all at once. `None` deletes it.
    fn save(
        &self,
        file: PathBuf,
        text: Option<String>,
    ) -> impl Future<Output = Result<(), Error>> + Send;
}

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Getting a config.
    Read,
    /// Changing one.
    Write,
    /// Anything else.
    Other,
}

/// One operation of an agent, on a host.
pub struct Errand<H> {
    protocol: Arc<Protocol>,
    host: H,
}

/// The latest ping, which all of an agent's errands share.
#[derive(Default)]
pub(super) struct Ping {
    began: Option<Time>,
    /// The origin of the server that answered the latest to end.
    answerer: Option<String>,
}

impl Purpose {
    /// When a call for it is sent again.
    pub fn policy(self) -> RetryPolicy {
        let usual = RetryPolicy::default();
        match self {
            // A 409 says that the config is being rewritten.
            Self::Read => usual.statuses([StatusCode::CONFLICT]),
            // All servers refuse writes while they elect a leader, for up to 6 s, so the rounds are
            // spread over more than that.
            Self::Write => usual.backoff(Duration::from_secs(4), Duration::from_secs(4)),
            Self::Other => usual,
        }
    }
}

impl<H: Host> Errand<H> {
    /// An errand that has sent nothing yet.
    pub fn new(protocol: Arc<Protocol>, host: H) -> Self {
        Self { protocol, host }
    }

    /// Asks for a config that need not exist, so that any mistake in the profile shows.
    pub async fn start(self) -> Result<(), Error> {
        self.ask_server(&Key::from("okwire")).await.map(drop)
    }

    /// The config's failover file if it has one; else a server's answer; else its snapshot.
    pub async fn get(self, key: Key) -> Result<Option<Value>, Error> {
        self.look_up(&key, false).await
    }

    /// Makes a change. `false` is a CAS mismatch.
    pub async fn change(self, key: Key, change: Change<'_>) -> Result<bool, Error> {
        let request = |dialect| self.protocol.change(dialect, &key, change);
        // Bad input is refused before anything is sent.
        request(self.protocol.dialect())?;
        // A write cannot leave a frozen server, so a read, which can, goes ahead of it. For a CAS
        // that read is also the only check that a server before 2.3 would get.
        if let Change::Publish { expected: Some(md5), .. } = change {
            if self.differs(&key, md5).await.map_err(Protocol::unchanged)? {
                return Ok(false);
            }
        } else {
            self.live_server(&key, Duration::ZERO).await;
        }
        let is_made = Protocol::read_change(self.converse(Purpose::Write, request).await)?;
        if is_made {
            // The change stands whatever the disk says, and the next get reports any trouble.
            _ = self.save_snapshot(&key, change.content()).await;
        }
        Ok(is_made)
    }

    /// The healthy instances of a service.
    pub async fn instances(self, service: &str) -> Result<ServerList, Error> {
        let request = |dialect| self.protocol.instances(dialect, service);
        let (dialect, reply) = self.converse(Purpose::Other, request).await?;
        Protocol::read_instances(dialect, &reply)
    }

    /// The next thing to tell a watcher. See [`Watch::ends_with`].
    pub async fn watch(&self, key: &Key, watch: &mut Watch) -> Result<Option<Value>, Error> {
        loop {
            self.host.pause(watch.turn().after).await?;
            match &watch.turn().ask {
                Ask::Get => {
                    let got = self.look_up(key, watch.has_value()).await;
                    if watch.handle_value(&got, self.protocol.dialect()) {
                        return got;
                    }
                }
                Ask::Poll(md5) => {
                    let began = self.host.now();
                    let changed = self.long_poll(key, md5).await;
                    watch.handle_poll(changed, self.host.now() - began);
                }
            }
        }
    }

    /// `existed` is the caller's word that there was such a config.
    async fn look_up(&self, key: &Key, existed: bool) -> Result<Option<Value>, Error> {
        if let Some(content) = self.failover_file(key).await? {
            return Ok(Some(Value::new(content, Source::Failover)));
        }
        let mut answer = self.ask_server(key).await;
        if matches!(answer, Ok(None)) && (existed || self.snapshot(key).await.is_some()) {
            answer = self.ask_again(key).await;
        }
        match answer {
            Ok(value) => {
                let content = value.as_ref().map(|value| value.content.as_str());
                let trouble = self.save_snapshot(key, content).await.err();
                Ok(value.map(|value| Value { trouble, ..value }))
            }
            Err(error) if may_stand_in(&error) => {
                let Some(content) = self.snapshot(key).await else { return Err(error) };
                Ok(Some(Value { trouble: Some(error), ..Value::new(content, Source::Snapshot) }))
            }
            Err(error) => Err(error),
        }
    }

    /// Whether two reads agree that the config's MD5 is not this one.
    async fn differs(&self, key: &Key, md5: &str) -> Result<bool, Error> {
        let differs = |present: Option<Value>| {
            present.is_none_or(|value| !value.md5.eq_ignore_ascii_case(md5.trim()))
        };
        Ok(differs(self.ask_server(key).await?) && differs(self.ask_again(key).await?))
    }

    async fn ask_server(&self, key: &Key) -> Result<Option<Value>, Error> {
        let request = |dialect| self.protocol.get(dialect, key);
        let (dialect, reply) = self.converse(Purpose::Read, request).await?;
        Protocol::read_value(dialect, &reply)
    }

    /// Asks when a node that lags has had time to catch up.
    async fn ask_again(&self, key: &Key) -> Result<Option<Value>, Error> {
        self.host.pause(LAG).await?;
        self.ask_server(key).await
    }

    /// Sends a request in each dialect that may be served, until one is.
    async fn converse(
        &self,
        purpose: Purpose,
        request: impl Fn(Dialect) -> Result<Request, Error>,
    ) -> Result<(Dialect, Reply), Error> {
        let mut refusal = None;
        for dialect in self.protocol.dialects() {
            let reply = self.host.send(purpose, request(dialect)?).await?;
            if !reply.is_unserved() {
                self.protocol.served(dialect);
                return Ok((dialect, reply));
            }
            refusal.get_or_insert_with(|| reply.refusal());
        }
        Err(refusal.expect("there is always a dialect to try"))
    }

    /// Whether the config may have changed. A poll that a frozen server holds looks like any other,
    /// so it is given up when pings find the client on another server, or a failover file appears.
    async fn long_poll(&self, key: &Key, md5: &str) -> Result<bool, Error> {
        let holder = Arc::new(Mutex::new(String::new()));
        let (mut request, noted) = (self.protocol.poll(key, md5)?, holder.clone());
        request.options_mut().listener = Some(Arc::new(move |event: &CallEvent| {
            if event.attempt.is_some() {
                event.request.url().origin().clone_into(&mut lock(&noted));
            }
        }));
        let mut poll =
            pin!(async { Protocol::read_poll(&self.host.send(Purpose::Other, request).await?) });
        let mut lookout = pin!(async {
            let interval = self.protocol.watch_interval();
            loop {
                self.host.pause(interval).await?;
                let live = self.live_server(key, interval / 2).await;
                let has_moved = live.is_some_and(|live| live != *lock(&holder));
                if has_moved || self.failover_file(key).await?.is_some() {
                    return Ok(true);
                }
            }
        });
        poll_fn(|cx| match poll.as_mut().poll(cx) {
            Poll::Pending => lookout.as_mut().poll(cx),
            answered => answered,
        })
        .await
    }

    /// Moves the client to a server that is alive, and names it. `None` if none has answered, or there
    /// is no other to move to. A ping that began less than `fresh` ago serves for this one too.
    async fn live_server(&self, key: &Key, fresh: Duration) -> Option<String> {
        if self.host.servers() == 1 {
            return None;
        }
        let (ping, now) = (&self.protocol.last_ping, self.host.now());
        if lock(ping).claim(now, fresh) {
            let reply = self.host.send(Purpose::Other, self.protocol.ping(key).ok()?).await;
            lock(ping).answerer = reply.ok().and_then(|it| Some(it.url?.origin().into()));
        }
        lock(ping).answerer.clone()
    }

    async fn failover_file(&self, key: &Key) -> Result<Option<String>, Error> {
        let Some(file) = self.protocol.failover_file(key)? else { return Ok(None) };
        // People write these, and some editors put a byte-order mark in front.
        Ok(self.host.read(file).await?.map(|text| text.trim_start_matches('\u{feff}').into()))
    }

    /// One that cannot be read is absent.
    async fn snapshot(&self, key: &Key) -> Option<String> {
        self.host.read(self.protocol.snapshot_file(key).ok()??).await.ok()?
    }

    async fn save_snapshot(&self, key: &Key, content: Option<&str>) -> Result<(), Error> {
        let Some(file) = self.protocol.snapshot_file(key)? else { return Ok(()) };
        self.host.save(file, content.map(String::from)).await
    }
}

impl Ping {
    /// Whether a new one is due, which the caller must then send.
    fn claim(&mut self, now: Time, fresh: Duration) -> bool {
        self.began.take_if(|began| *began + fresh <= now);
        let is_due = self.began.is_none();
        self.began.get_or_insert(now);
        is_due
    }
}
