//! Each client fetches its URLs once, and then asks for them in turn for ever.

use std::future::pending;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use bench_measure::{Client, Job, Meter, Reply, Shape, forever, lane, on_smol, on_threads};
use http_cache_reqwest::{
    CACacheManager, CacheManager, CacheMode, HttpCache, MokaCache, MokaManager, RedbManager,
};
use okwire_smol::cache::Cache;

/// The variable that gives a client its folder.
pub const FOLDER: &str = "BENCH_CACHE_FOLDER";
const SIZE: u64 = 1 << 30;

pub const ALL: [Client; 7] = [
    client("memory: reqwest + moka", |job, meter| {
        reqwest(job, meter, MokaManager::new(MokaCache::new(10_000)))
    }),
    client("memory: okwire/smol", |job, meter| smol(job, meter, Cache::memory(SIZE))),
    client("memory: okwire/blocking", |job, meter| blocking(job, meter, Cache::memory(SIZE))),
    client("disk: reqwest + cacache", |job, meter| {
        reqwest(job, meter, CACacheManager::new(folder(), false))
    }),
    client("disk: reqwest + redb", |job, meter| {
        reqwest(
            job,
            meter,
            RedbManager::new(folder().join("redb")).map_err(anyhow::Error::from_boxed)?,
        )
    }),
    client("disk: okwire/smol", |job, meter| {
        smol(job, meter, okwire_smol::disk_cache(folder(), SIZE)?)
    }),
    client("disk: okwire/blocking", |job, meter| {
        blocking(job, meter, okwire_smol::disk_cache(folder(), SIZE)?)
    }),
];

const fn client(name: &'static str, run: fn(&'static Job, &'static Meter) -> Result<()>) -> Client {
    Client { name, supports: |_| true, run }
}

pub fn url_count(shape: &Shape) -> usize {
    ((32 << 20) / shape.reply).min(200)
}

fn folder() -> PathBuf {
    std::env::var_os(FOLDER).unwrap_or_default().into()
}

struct Urls(Vec<String>, AtomicUsize);

impl Urls {
    fn of(job: &Job) -> &'static Self {
        let url = |index| format!("http://{}{}{index}", job.addresses[0], job.path);
        forever(Self((0..url_count(&job.shape)).map(url).collect(), AtomicUsize::new(0)))
    }

    fn next(&self) -> &str {
        &self.0[self.1.fetch_add(1, Ordering::Relaxed) % self.0.len()]
    }
}

fn reqwest(job: &'static Job, meter: &'static Meter, manager: impl CacheManager) -> Result<()> {
    let cache = HttpCache { mode: CacheMode::Default, manager, options: Default::default() };
    let builder =
        reqwest_middleware::ClientBuilder::new(reqwest::Client::builder().no_proxy().build()?);
    let (client, urls) =
        (forever(builder.with(http_cache_reqwest::Cache(cache)).build()), Urls::of(job));
    let call = move |_| async move {
        let response = client.get(urls.next()).send().await?;
        let status = response.status().as_u16();
        // A hit that never waits would keep the other lanes from starting.
        tokio::task::consume_budget().await;
        Ok(Reply { status, length: response.bytes().await?.len() })
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        for _ in &urls.0 {
            call(0).await?;
        }
        (0..job.shape.in_flight).for_each(|_| drop(tokio::spawn(lane(meter, call))));
        pending().await
    })
}

fn smol(job: &'static Job, meter: &'static Meter, cache: Cache) -> Result<()> {
    let builder = okwire_smol::builder().max_requests_per_host(job.shape.in_flight);
    let (client, urls) = (forever(builder.cache(cache).build()?), Urls::of(job));
    let call = move |_| async move {
        let response = client.get(urls.next()).send().await?;
        let status = response.status().as_u16();
        smol::future::yield_now().await;
        Ok(Reply { status, length: response.bytes().await?.len() })
    };
    urls.0.iter().try_for_each(|_| smol::block_on(call(0)).map(drop))?;
    on_smol(job, || lane(meter, call))
}

fn blocking(job: &'static Job, meter: &'static Meter, cache: Cache) -> Result<()> {
    let (client, urls) = (okwire_blocking::builder().cache(cache).build()?, Urls::of(job));
    let call = |_| {
        let response = client.get(urls.next()).send()?;
        Ok(Reply { status: response.status().as_u16(), length: response.bytes()?.len() })
    };
    urls.0.iter().try_for_each(|_| call(0).map(drop))?;
    on_threads(job, meter, call)
}
