//! What an agent and all that comes from it share: the protocol, and the clients that speak it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use okwire_core::nacos::{DEFAULT_PORT, Dialect, Key, Profile, Protocol, Reply, Servers};
use okwire_core::portable::lock;

use crate::{Client, Cluster, Discovery, Request, Result, Time};

pub(super) struct Link {
    pub(super) protocol: Arc<Protocol>,
    /// These three differ only in their retry policy.
    pub(super) raw: Client,
    pub(super) reader: Client,
    pub(super) writer: Client,
    ping: Mutex<Ping>,
}

#[derive(Default)]
struct Ping {
    /// When the latest began.
    sent: Option<Time>,
    /// The origin of the server that answered the latest to end.
    answerer: Option<String>,
}

impl Link {
    pub(super) fn new(client: &Client, profile: Profile) -> Result<Self> {
        let protocol = Arc::new(Protocol::new(profile, std::env::home_dir())?);
        let cluster = match protocol.servers().clone() {
            Servers::Fixed(list) => Cluster::of(list),
            Servers::Listed(url) => {
                let protocol = protocol.clone();
                let discovery = Discovery::new(url.to_string(), move |client| {
                    let list = crate::discovery::read_list(client, url.clone(), DEFAULT_PORT);
                    let protocol = protocol.clone();
                    async move { protocol.in_context(list.await?) }
                });
                discovery.cluster()
            }
        };
        let raw =
            client.new_builder().try_set(|settings| protocol.set_up(settings, cluster)).build()?;
        let reader = raw.new_builder().retry(Protocol::read_policy()).build()?;
        let writer = raw.new_builder().retry(Protocol::write_policy()).build()?;
        Ok(Self { protocol, raw, reader, writer, ping: Mutex::default() })
    }

    pub(super) fn now(&self) -> Time {
        self.raw.hub().platform().now()
    }

    /// Sends a request in each dialect that may be served, until one is.
    pub(super) async fn converse(
        &self,
        client: &Client,
        request: impl Fn(Dialect) -> Result<Request>,
    ) -> Result<(Dialect, Reply)> {
        let mut refusal = None;
        for dialect in self.protocol.dialects() {
            let reply = exchange(client, request(dialect)?).await?;
            if !reply.is_unserved() {
                self.protocol.served(dialect);
                return Ok((dialect, reply));
            }
            refusal.get_or_insert_with(|| reply.refusal());
        }
        Err(refusal.expect("there is always a dialect to try"))
    }

    /// Moves the client to a server that is alive, and names it. `None` if none has answered, or there
    /// is no other to move to. A ping that began less than `fresh` ago serves for this one too.
    pub(super) async fn live_server(&self, key: &Key, fresh: Duration) -> Option<String> {
        if self.raw.cluster()?.health().len() == 1 {
            return None;
        }
        if self.claim_ping(fresh) {
            let response = self.raw.new_call(self.protocol.ping(key).ok()?).execute().await.ok();
            lock(&self.ping).answerer = response.map(|response| response.url().origin().into());
        }
        lock(&self.ping).answerer.clone()
    }

    fn claim_ping(&self, fresh: Duration) -> bool {
        let (mut ping, now) = (lock(&self.ping), self.now());
        let is_due = ping.sent.is_none_or(|sent| sent + fresh <= now);
        ping.sent = if is_due { Some(now) } else { ping.sent };
        is_due
    }
}

pub(super) async fn exchange(client: &Client, request: Request) -> Result<Reply> {
    let mut response = client.new_call(request).execute().await?;
    let body = response.buffer().await?;
    Reply::new(&response.into_core(client.hub()), &body)
}
