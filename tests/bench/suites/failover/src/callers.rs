//! okwire's cluster and the two baselines. The baselines are loops over a plain okwire client that
//! never retries or queues, so only the policy differs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use okwire_smol::{Client, ErrorKind, RetryPolicy};

const TIMEOUT: Duration = Duration::from_secs(1);
const NACOS_MAX_RETRY: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Okwire,
    Nacos,
    RoundRobin,
}

pub struct Caller {
    policy: Policy,
    client: Client,
    servers: Vec<String>,
    /// Nacos's current server, or round robin's next.
    cursor: AtomicUsize,
    /// What is left of Nacos's one shuffled pass over the list.
    pass: Mutex<Vec<usize>>,
}

impl Policy {
    pub const ALL: [Self; 3] = [Self::Okwire, Self::Nacos, Self::RoundRobin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Okwire => "okwire",
            Self::Nacos => "Nacos's loop",
            Self::RoundRobin => "round robin with retry",
        }
    }
}

impl Caller {
    /// Nacos's loop starts stuck to the first server.
    pub fn new(policy: Policy, servers: Vec<String>) -> Result<Self> {
        let builder = okwire_smol::builder();
        let builder = match policy {
            Policy::Okwire => builder.servers(&servers).deadline(TIMEOUT),
            _ => builder
                .retry(RetryPolicy::never())
                .max_requests(usize::MAX)
                .max_requests_per_host(usize::MAX)
                .deadline(TIMEOUT),
        };
        let pass = Mutex::new((1..servers.len()).collect());
        Ok(Self { policy, client: builder.build()?, servers, cursor: AtomicUsize::new(0), pass })
    }

    /// Whether the call got a 200.
    pub async fn call(&self, number: usize) -> bool {
        match self.policy {
            Policy::Okwire => self.get("", number).await == Ok(200),
            Policy::Nacos => self.as_nacos(number).await,
            Policy::RoundRobin => {
                let first = self.cursor.fetch_add(1, Relaxed);
                for server in self
                    .servers
                    .iter()
                    .cycle()
                    .skip(first % self.servers.len())
                    .take(self.servers.len())
                {
                    if self.get(server, number).await == Ok(200) {
                        return true;
                    }
                }
                false
            }
        }
    }

    /// `ServerHttpAgent` of Nacos 1.1.3: each attempt may take the whole timeout, and the deadline is
    /// checked only between attempts.
    async fn as_nacos(&self, number: usize) -> bool {
        let (deadline, mut target) = (Instant::now() + TIMEOUT, self.cursor.load(Relaxed));
        let mut rounds_left = NACOS_MAX_RETRY;
        loop {
            match self.get(&self.servers[target], number).await {
                Ok(500 | 502 | 503) | Err(ErrorKind::Connect | ErrorKind::Timeout(_)) => {}
                Ok(status) => {
                    self.cursor.store(target, Relaxed);
                    return status == 200;
                }
                Err(_) => return false,
            }
            let mut pass = self.pass.lock().unwrap();
            match pass.pop() {
                Some(next) => target = next,
                None if rounds_left == 0 => return false,
                None => {
                    rounds_left -= 1;
                    pass.extend(0..self.servers.len());
                    fastrand::shuffle(&mut pass);
                    self.cursor.store(pass.pop().expect("there are servers"), Relaxed);
                }
            }
            if deadline <= Instant::now() {
                return false;
            }
        }
    }

    async fn get(&self, server: &str, number: usize) -> Result<u16, ErrorKind> {
        let exchange = async {
            let response = self.client.get(format!("{server}/{number}")).send().await?;
            let status = response.status().as_u16();
            response.bytes().await.map(|_| status)
        };
        exchange.await.map_err(|error| error.kind())
    }
}
