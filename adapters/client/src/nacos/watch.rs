//! Runs the core's watch loop as a stream.

use std::fmt;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::select;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use okwire_core::nacos::{Ask, Key, Protocol, Turn, Value, Watch};
use okwire_core::portable::lock;

use super::link::{Link, exchange};
use crate::driver::{Async, Blocks, Hub};
use crate::{CallEvent, Result};

/// A config's value and then its changes: a `Stream`, or for a blocking client an `Iterator`.
///
/// `None` is an absent config. It rides out outages in silence. It gives an error if it has no first
/// value, is denied access or cannot read a failover file, and goes on trying. It ends only after a
/// bad key or a shutdown.
#[must_use = "a watch does nothing until it is read"]
pub struct Changes<M = Async> {
    hub: Arc<Hub>,
    values: BoxStream<'static, Result<Option<Value>>>,
    mode: PhantomData<fn() -> M>,
}

struct Watcher {
    link: Arc<Link>,
    key: Key,
    watch: Watch,
    turn: Turn,
}

impl<M> Changes<M> {
    pub(super) fn new(link: Arc<Link>, key: Key) -> Self {
        let (hub, watch) = (link.raw.hub().clone(), Watch::new(link.protocol.watch_interval()));
        let watcher =
            Watcher { link, key, watch, turn: Turn { after: Duration::ZERO, ask: Ask::Get } };
        let values = stream::unfold(Some(watcher), async |watcher| {
            let mut watcher = watcher?;
            let news = watcher.next().await;
            let goes_on = !Watch::ends_with(&news);
            Some((news, goes_on.then_some(watcher)))
        });
        Self { hub, values: values.fuse().boxed(), mode: PhantomData }
    }
}

impl Watcher {
    async fn next(&mut self) -> Result<Option<Value>> {
        let link = &self.link;
        loop {
            link.raw.sleep(self.turn.after).await;
            match &self.turn.ask {
                Ask::Get => {
                    let got = link.get(&self.key, self.watch.has_value()).await;
                    let is_news;
                    (is_news, self.turn) = self.watch.handle_value(&got, link.protocol.dialect());
                    if is_news {
                        return got;
                    }
                }
                Ask::Poll(md5) => {
                    let started = link.now();
                    let changed = link.poll(&self.key, md5).await;
                    self.turn = self.watch.handle_poll(changed, link.now() - started);
                }
            }
        }
    }
}

impl Link {
    /// Whether the config may have changed. A poll that a frozen server holds looks like any other,
    /// so it is given up when pings find the client on another server, or a failover file appears.
    async fn poll(&self, key: &Key, md5: &str) -> Result<bool> {
        let holder = Arc::new(Mutex::new(String::new()));
        let (mut request, noted) = (self.protocol.poll(key, md5)?, holder.clone());
        request.options_mut().listener = Some(Arc::new(move |event: &CallEvent| {
            if event.attempt.is_some() {
                event.request.url().origin().clone_into(&mut lock(&noted));
            }
        }));
        let poll = async { Protocol::read_poll(&exchange(&self.raw, request).await?) };
        let lookout = async {
            let interval = self.protocol.watch_interval();
            loop {
                self.raw.sleep(interval).await;
                let live = self.live_server(key, interval / 2).await;
                let has_moved = live.is_some_and(|live| live != *lock(&holder));
                if has_moved || self.read_failover_file(key).await?.is_some() {
                    return Ok(true);
                }
            }
        };
        select(pin!(poll), pin!(lookout)).await.factor_first().0
    }
}

impl Stream for Changes {
    type Item = Result<Option<Value>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.values.poll_next_unpin(cx)
    }
}

impl<M: Blocks> Iterator for Changes<M> {
    type Item = Result<Option<Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.hub.block_on(self.values.next()).unwrap_or_else(|error| Some(Err(error)))
    }
}

impl<M> fmt::Debug for Changes<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}
