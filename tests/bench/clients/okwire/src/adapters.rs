//! The `Client`, called as users call it: `client.request(method, "url").send()`.

use anyhow::Result;
use bench_measure::{Job, Meter, Protocol, Reply, forever, lane, on_smol, on_threads};
use futures::stream::{FuturesUnordered, StreamExt};
use okwire::driver::{Async, Mode};
use okwire::{Builder, Bytes, CallEvent, Chain, Client, CookieJar, HeaderMap, RequestBuilder};

/// How many calls run at once when the others are queued.
pub const RUNNING: usize = 64;

pub fn smol_spawn(job: &'static Job, meter: &'static Meter) -> Result<()> {
    spawn(Caller::new(job, okwire_smol::builder())?, meter)
}

pub fn smol_block_on(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let caller = Caller::new(job, okwire_smol::builder())?;
    let lanes = (0..job.shape.in_flight).map(|_| lane(meter, |host| caller.call(host)));
    smol::block_on(lanes.collect::<FuturesUnordered<_>>().next());
    Ok(())
}

/// async-std starts a thread for each core that the process is pinned to.
pub fn async_std(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let caller = forever(Caller::new(job, okwire_async_std::builder())?);
    for _ in 0..job.shape.in_flight {
        async_std::task::spawn(lane(meter, |host| caller.call(host)));
    }
    loop {
        std::thread::park();
    }
}

pub fn blocking(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let caller = Caller::new(job, okwire_blocking::builder())?;
    on_threads(job, meter, |host| {
        let mut response = caller.request(host).send()?;
        let status = response.status().as_u16();
        let length = if job.shape.streamed {
            let chunks = std::iter::from_fn(|| response.chunk().transpose());
            chunks.map(|chunk| Ok(chunk?.len())).sum::<Result<_>>()?
        } else {
            response.bytes()?.len()
        };
        Ok(Reply { status, length })
    })
}

pub fn with_interceptor(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let pass = |chain: Chain| async move { chain.proceed(chain.request().clone()).await };
    spawn(Caller::new(job, okwire_smol::builder().interceptor(pass))?, meter)
}

pub fn with_listener(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let listener = |event: &CallEvent| _ = std::hint::black_box(event);
    spawn(Caller::new(job, okwire_smol::builder().event_listener(listener))?, meter)
}

/// Three members, which are all the one server, since it takes several slashes for one.
pub fn with_cluster(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let server = format!("{}://{}", job.scheme(), job.addresses[0]);
    let caller = Caller::new(
        job,
        okwire_smol::builder().servers(["/", "//", "///"].map(|base| server.clone() + base)),
    )?;
    spawn(Caller { urls: vec![job.path.clone()], ..caller }, meter)
}

/// Each request gets three cookies from the jar.
pub fn with_cookies(job: &'static Job, meter: &'static Meter) -> Result<()> {
    let (jar, urls) = (CookieJar::new(), job.urls::<String>()?);
    for cookie in ["session=5d1c7e0b9a4f42c8b3e6; HttpOnly", "theme=dark", "cart=81724"] {
        jar.add(&urls[0], cookie)?;
    }
    spawn(Caller::new(job, okwire_smol::builder().cookies(jar))?, meter)
}

/// Asks for each response's `HeaderMap`, which the peers build whether or not it is wanted.
pub fn reading_headers(job: &'static Job, meter: &'static Meter) -> Result<()> {
    spawn(Caller { reads_headers: true, ..Caller::new(job, okwire_smol::builder())? }, meter)
}

pub fn queued(job: &'static Job, meter: &'static Meter) -> Result<()> {
    spawn(Caller::with_limit(job, okwire_smol::builder(), RUNNING)?, meter)
}

fn spawn(caller: Caller<Async>, meter: &'static Meter) -> Result<()> {
    let caller = forever(caller);
    on_smol(caller.job, || lane(meter, |host| caller.call(host)))
}

struct Caller<M> {
    job: &'static Job,
    client: Client<M>,
    urls: Vec<String>,
    headers: HeaderMap,
    body: Bytes,
    reads_headers: bool,
}

impl<M: Mode> Caller<M> {
    fn new(job: &'static Job, builder: Builder<M>) -> Result<Self> {
        Self::with_limit(job, builder, job.shape.in_flight)
    }

    fn with_limit(job: &'static Job, mut builder: Builder<M>, limit: usize) -> Result<Self> {
        if job.shape.tls {
            builder = builder.add_root_certificate_pem(std::fs::read(&job.root_certificate)?);
        }
        if job.shape.protocol == Protocol::Http2 {
            builder = builder.http2_prior_knowledge();
        }
        let client = builder.max_requests(limit).max_requests_per_host(limit).build()?;
        Ok(Self {
            job,
            client,
            urls: job.urls()?,
            headers: job.headers(),
            body: job.body(),
            reads_headers: false,
        })
    }

    fn request(&self, host: usize) -> RequestBuilder<M> {
        let mut request = self.client.request(self.job.method(), &self.urls[host]);
        if !self.headers.is_empty() {
            request = request.headers(self.headers.clone());
        }
        if self.body.is_empty() { request } else { request.body(self.body.clone()) }
    }
}

impl Caller<Async> {
    async fn call(&self, host: usize) -> Result<Reply> {
        let mut response = self.request(host).send().await?;
        let status = response.status().as_u16();
        if self.reads_headers {
            std::hint::black_box(response.headers());
        }
        let mut length = 0;
        if self.job.shape.streamed {
            while let Some(chunk) = response.chunk().await? {
                length += chunk.len();
            }
        } else {
            length = response.bytes().await?.len();
        }
        Ok(Reply { status, length })
    }
}
