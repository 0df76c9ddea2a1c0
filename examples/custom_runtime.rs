//! The whole client on a runtime that okwire has no adapter for, here tokio:
//! `cargo run --example custom_runtime -- URL`
//!
//! `okwire_native::client()` works on any runtime as it is, with a thread of its own for the I/O.
//! Implementing `Runtime` moves that I/O to the runtime's threads, which saves a hand-over a call.

use anyhow::{Context as _, Result};
use okwire::driver::BoxFuture;

struct Tokio(tokio::runtime::Handle);

impl okwire_native::Runtime for Tokio {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.0.spawn(task);
    }

    #[cfg(unix)]
    fn watch(
        &self,
        poller: std::os::fd::OwnedFd,
    ) -> std::io::Result<Box<dyn okwire_native::Watch>> {
        use tokio::io::{Interest, unix::AsyncFd};

        let _in_runtime = self.0.enter();
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as its owner lives.
        #[expect(unsafe_code, reason = "tokio has no safe way to register a descriptor")]
        let poller = unsafe { AsyncFd::register_with_interest(poller, Interest::READABLE) }?;
        Ok(Box::new(move |cx: &mut std::task::Context<'_>| {
            poller.poll_read_ready(cx).map_ok(|mut readiness| readiness.clear_ready())
        }))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("usage: custom_runtime URL")?;
    let client = okwire_native::builder_on(Tokio(tokio::runtime::Handle::current()))
        .interceptor(|chain: okwire::Chain| async move {
            let response = chain.proceed(chain.request().clone()).await?;
            println!("{}", response.status());
            Ok(response)
        })
        .build()?;
    let task = tokio::spawn(async move { client.get(url).send().await?.text().await });
    println!("{}", task.await??);
    Ok(())
}
