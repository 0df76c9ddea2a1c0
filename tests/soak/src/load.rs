//! The steady load: lanes that each run one errand after another, at a fixed pace.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::stream;
use okwire::{Body, Builder, Bytes, Client, Counts, ErrorKind, Result, Timer};
use okwire_testkit::eventually;
use smol::lock::RwLock;

use crate::adapter::{Adapter, Appetite, fetch_by_callback};
use crate::ledger::Ledger;
use crate::nginx::{self, LARGE, MEDIUM, Nginx, SMALL};

const LANES_A_ROUTE: usize = 4;
const PACE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Http1,
    Http2,
    Http1Tls,
    Http2Tls,
    /// Two ports of the one server, as a list.
    Cluster,
    /// One HTTP/2 connection, of a client of its own, to a server that is left alone. It lasts the
    /// whole run, so what a connection keeps of its past calls shows.
    Lasting,
}

#[derive(Clone, Copy, Debug)]
enum Errand {
    Get(usize),
    Gzipped,
    Redirected,
    Enqueued,
    /// A streamed PUT, which is then fetched back.
    Upload(usize),
    /// Drops the response after its first piece.
    Abandon,
    /// Asks for a slow body with too short a deadline.
    TimeOut,
    /// Builds a client, makes one call and drops it.
    NewClient,
}

pub struct Load {
    client: Client,
    /// Each errand holds it for reading.
    rest: Arc<RwLock<()>>,
}

struct Lane {
    adapter: Adapter,
    route: Route,
    client: Client,
    /// Empty for a cluster.
    origin: String,
    upload_path: String,
}

impl Route {
    pub const ALL: [Self; 6] =
        [Self::Http1, Self::Http2, Self::Http1Tls, Self::Http2Tls, Self::Cluster, Self::Lasting];

    pub fn is_exposed(self) -> bool {
        self != Self::Lasting
    }
}

impl Load {
    pub fn start(adapter: Adapter, victim: &Nginx, bystander: &Nginx, ledger: Arc<Ledger>) -> Self {
        let (client, rest) = (adapter.client().unwrap(), Arc::new(RwLock::new(())));
        let derive = |change: &dyn Fn(Builder) -> Builder| change(client.new_builder()).build();
        let at = |scheme, host, address: SocketAddr| {
            format!("{scheme}://{host}.okwire.test:{}", address.port())
        };
        for route in Route::ALL {
            let (client, origin) = match route {
                Route::Http1 => (Ok(client.clone()), at("http", "one", victim.http1[0])),
                Route::Http2 => {
                    (derive(&Builder::http2_prior_knowledge), at("http", "two", victim.http2))
                }
                Route::Http1Tls => (derive(&Builder::http1_only), at("https", "one", victim.tls)),
                Route::Http2Tls => (Ok(client.clone()), at("https", "two", victim.tls)),
                Route::Cluster => {
                    let servers = victim.http1.map(|address| address.to_string());
                    (derive(&|builder| builder.servers(&servers)), String::new())
                }
                Route::Lasting => (adapter.client(), at("https", "two", bystander.tls)),
            };
            let client = client.unwrap();
            for index in 0..LANES_A_ROUTE {
                let upload_path = format!("/uploads/{route:?}-{index}");
                let lane = Lane {
                    adapter,
                    route,
                    client: client.clone(),
                    origin: origin.clone(),
                    upload_path,
                };
                let random = Rng::with_seed((route as usize * LANES_A_ROUTE + index) as u64);
                adapter.spawn(lane.run(random, rest.clone(), ledger.clone()));
            }
        }
        thread::sleep(Duration::from_secs(1));
        Self { client, rest }
    }

    /// Lets the errands finish and closes the idle connections, for a reading that chance has no part in.
    pub fn at_rest<T>(&self, read: impl FnOnce() -> T) -> T {
        let hang = async {
            smol::Timer::after(Duration::from_secs(20)).await;
            panic!("a call hangs:\n{}", self.client.stats());
        };
        let _rest = smol::block_on(smol::future::or(self.rest.write(), hang));
        eventually("the client has no call and no connection", || {
            self.client.evict_idle_connections();
            let stats = self.client.stats();
            stats.calls == Counts::default() && stats.connections.is_some_and(|pool| pool.open == 0)
        });
        // The threads of the latest short-lived clients have yet to end.
        thread::sleep(Duration::from_millis(300));
        read()
    }
}

impl Lane {
    async fn run(self, mut random: Rng, rest: Arc<RwLock<()>>, ledger: Arc<Ledger>) {
        self.adapter.sleep(PACE.mul_f32(random.f32())).await;
        loop {
            let (next, errand) = (Instant::now() + PACE, self.choose(&mut random));
            let at_work = rest.read().await;
            let entry = ledger.begin(self.route);
            match self.perform(errand).await {
                Ok((got, expected)) if got == expected => ledger.succeed(entry, got.len()),
                Ok(_) => ledger.fault(format!("{errand:?} on {:?} got wrong bytes", self.route)),
                Err(error) => ledger.fail(entry, &errand, &error),
            }
            drop(at_work);
            self.adapter.sleep(next.saturating_duration_since(Instant::now())).await;
        }
    }

    fn choose(&self, random: &mut Rng) -> Errand {
        match random.u32(..200) {
            0 => Errand::Get(LARGE),
            1..3 => Errand::Abandon,
            3..5 => Errand::TimeOut,
            5..8 if matches!(self.route, Route::Http1 | Route::Http2Tls) => Errand::NewClient,
            8..14 => Errand::Get(MEDIUM),
            14..20 => Errand::Gzipped,
            20..28 => Errand::Upload(random.usize(1..MEDIUM)),
            28..38 => Errand::Redirected,
            38..48 => Errand::Enqueued,
            _ => Errand::Get(random.choice(SMALL).unwrap()),
        }
    }

    /// What came, and what should have.
    async fn perform(&self, errand: Errand) -> Result<(Bytes, &'static [u8])> {
        let Self { adapter, client, origin, upload_path, .. } = self;
        let url = |folder, size| format!("{origin}/{folder}/{size}");
        let whole = |request| adapter.fetch(client, request, Appetite::Whole);
        let (size, got) = match errand {
            Errand::Get(size) => (size, whole(client.get(url("files", size))).await?),
            Errand::Gzipped => (4096, whole(client.get(url("gzip", 4096))).await?),
            Errand::Redirected => (500, whole(client.get(url("moved", 500))).await?),
            Errand::Enqueued => {
                (31, fetch_by_callback(client, client.get(url("files", 31))).await?)
            }
            Errand::Upload(size) => {
                let pieces = move || nginx::contents(size).chunks(7000).map(io::Result::Ok);
                let body = Body::replayable(move || Body::from_stream(stream::iter(pieces())));
                let url = format!("{origin}{upload_path}");
                whole(client.put(&url).body(body)).await?;
                (size, whole(client.get(&url)).await?)
            }
            Errand::Abandon => {
                let request = client.get(url("files", LARGE));
                let piece = adapter.fetch(client, request, Appetite::FirstPiece).await?;
                let expected = &nginx::contents(LARGE)[..piece.len().max(1)];
                return Ok((piece, expected));
            }
            Errand::TimeOut => {
                let request = client.get(url("slow", MEDIUM)).deadline(Duration::from_millis(30));
                return match whole(request).await {
                    Err(error) if error.kind() != ErrorKind::Timeout(Timer::Deadline) => Err(error),
                    outcome => Ok((outcome.unwrap_or_default(), b"")),
                };
            }
            Errand::NewClient => {
                let client = adapter.client()?;
                (1, adapter.fetch(&client, client.get(url("files", 1)), Appetite::Whole).await?)
            }
        };
        Ok((got, nginx::contents(size)))
    }
}
