//! One program, with no `cfg` in it, that must tell the same story natively and in a browser.
//! `browser.test.mjs` runs it against the servers of `wasm/test/support/server.mjs`.

#[cfg(target_family = "wasm")]
mod browser;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::future::try_join_all;
use okwire::{Body, Builder, CallEvent, Chain, Challenge, Credentials, Error, EventKind, Result};
use serde_json::{Value, json};

/// `id` keeps the servers' records of this run apart.
pub async fn run(builder: fn() -> Builder, id: &str, origins: &[String]) -> Result<Value> {
    let url = |name: &str, steps: &str| format!("{}/?id={id}{name}&do={steps}", origins[0]);
    let (retries, refreshes) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (retried, refreshed) = (retries.clone(), refreshes.clone());
    let client = builder()
        .max_requests(4)
        .interceptor(|chain| mark(chain, "call"))
        .network_interceptor(|chain| mark(chain, "attempt"))
        .authenticator(move |_: Challenge| {
            refreshed.fetch_add(1, Ordering::Relaxed);
            async { Credentials::bearer("new").map(Some) }
        })
        .event_listener(move |event: &CallEvent| {
            if let EventKind::RetryDecision { retry: true, .. } = event.kind {
                retried.fetch_add(1, Ordering::Relaxed);
            }
        })
        .build()?;

    let put: Value = client.put(url("put", "drop,200")).json(&["é"]).send().await?.json().await?;
    let post = client.post(url("post", "drop,200")).body("x").send().await.err();
    let parts = futures::stream::iter(["a", "b"].map(Ok::<_, Error>));
    let streamed = client.post(url("", "200")).body(Body::from_stream(parts)).send().await?;
    let guarded = (0..10).map(|_| client.get(url("", "guarded&token=Bearer+new")).send());
    let guarded = try_join_all(guarded).await?;
    let landed = client.get(url("", "redirect")).send().await?;
    let soon = Duration::from_millis(500);
    let stalled = async { client.get(url("", "stall")).deadline(soon).send().await?.text().await };
    let cut = async { client.get(url("", "cut")).send().await?.bytes().await };

    let (mut large, mut size) = (client.get(url("", "large&mebibytes=64")).send().await?, 0);
    // Unread meanwhile, the large body must wait outside the program's memory.
    let silent = client.get(url("", "hang")).idle_timeout(soon).send().await.err();
    while let Some(chunk) = large.chunk().await? {
        size += chunk.len();
    }
    drop(client.get(url("dropped", "stall")).send().await?);

    let listed = builder().servers(origins).build()?;
    let survivor: Value = listed.get("/0:drop/1:hang").send().await?.json().await?;
    Ok(json!({
        "put": [put["body"], put["headers"]["x-call"], put["headers"]["x-attempt"]],
        "retries": retries.load(Ordering::Relaxed),
        "post": post.map(|error| format!("{:?} {:?}", error.kind(), error.progress())),
        "streamed": streamed.json::<Value>().await?["body"],
        "guarded": guarded.iter().filter(|response| response.status().is_success()).count(),
        "refreshes": refreshes.load(Ordering::Relaxed),
        "landed": landed.url().path(),
        "stalled": kind(stalled.await.err()),
        "cut": kind(cut.await.err()),
        "silent": kind(silent),
        "size": size,
        "survivor": survivor["server"],
    }))
}

async fn mark(chain: Chain, level: &str) -> Result<okwire::Response> {
    let mut request = chain.request().clone();
    let name: okwire::header::HeaderName = format!("x-{level}").parse().map_err(Error::other)?;
    request.headers_mut().insert(name, 1.into());
    chain.proceed(request).await
}

fn kind(error: Option<Error>) -> Option<String> {
    error.map(|error| format!("{:?}", error.kind()))
}
