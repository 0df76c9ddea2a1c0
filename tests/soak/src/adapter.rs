//! The three adapters behind one face. On the blocking one, each `async fn` here simply blocks.

use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use futures::executor::block_on;
use okwire::driver::Mode;
use okwire::{Builder, Bytes, Client, RequestBuilder, Result};
use okwire_blocking::Blocking;
use okwire_testkit::Authority;

#[derive(Clone, Copy)]
pub enum Adapter {
    Smol,
    AsyncStd,
    Blocking,
}

/// How much of a response the caller wants.
#[derive(Clone, Copy)]
pub enum Appetite {
    Whole,
    FirstPiece,
}

impl Adapter {
    pub const ALL: [Self; 3] = [Self::Smol, Self::AsyncStd, Self::Blocking];

    pub fn name(self) -> &'static str {
        match self {
            Self::Smol => "smol",
            Self::AsyncStd => "async-std",
            Self::Blocking => "blocking",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|adapter| adapter.name() == name)
    }

    /// A client with the default limits and timeouts.
    pub fn client(self) -> Result<Client> {
        fn build<M: Mode>(builder: Builder<M>) -> Result<Client> {
            let trusting =
                builder.system_roots(false).add_root_certificate_pem(Authority::trusted().pem());
            let loopback = |_| async { Ok(vec![[127, 0, 0, 1].into()]) };
            Ok(trusting.direct().resolver(loopback).build()?.into_mode())
        }
        match self {
            Self::Smol => build(okwire_smol::builder()),
            Self::AsyncStd => build(okwire_async_std::builder()),
            Self::Blocking => build(okwire_blocking::builder()),
        }
    }

    pub fn spawn(self, lane: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Smol => smol::spawn(lane).detach(),
            Self::AsyncStd => drop(async_std::task::spawn(lane)),
            Self::Blocking => drop(thread::spawn(|| block_on(lane))),
        }
    }

    pub async fn sleep(self, time: Duration) {
        match self {
            Self::Smol => drop(smol::Timer::after(time).await),
            Self::AsyncStd => async_std::task::sleep(time).await,
            Self::Blocking => thread::sleep(time),
        }
    }

    pub async fn fetch(
        self,
        client: &Client,
        request: RequestBuilder,
        appetite: Appetite,
    ) -> Result<Bytes> {
        if let Self::Blocking = self {
            let call = client.clone().into_mode::<Blocking>().new_call(request.build()?);
            let mut response = call.execute()?.error_for_status()?;
            return match appetite {
                Appetite::Whole => response.bytes(),
                Appetite::FirstPiece => response.chunk().map(Option::unwrap_or_default),
            };
        }
        let mut response = request.send().await?.error_for_status()?;
        match appetite {
            Appetite::Whole => response.bytes().await,
            Appetite::FirstPiece => response.chunk().await.map(Option::unwrap_or_default),
        }
    }
}

/// Enqueues the call, and has its callback read the body.
pub async fn fetch_by_callback(client: &Client, request: RequestBuilder) -> Result<Bytes> {
    let (sender, receiver) = oneshot::channel();
    let call = client.clone().into_mode::<Blocking>().new_call(request.build()?);
    call.enqueue(|response| _ = sender.send((|| response?.error_for_status()?.bytes())()))?;
    receiver.await.expect("a callback runs exactly once")
}
