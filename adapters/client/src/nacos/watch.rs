//! Runs the core's watch loop as a stream.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use okwire_core::nacos::{Key, Value, Watch};

use super::link::Link;
use crate::Result;
use crate::driver::{Async, Blocks, Hub};

/// A config's value and then its changes: a `Stream`, or for a blocking client an `Iterator`.
///
/// `None` is an absent config. It rides out outages in silence. It gives an error if it has no first
/// value, is denied access or cannot read a failover file, and goes on trying. It ends only after the
/// error of a bad key, a [`cancel_all`](crate::Client::cancel_all) or a shutdown.
#[must_use = "a watch does nothing until it is read"]
pub struct Changes<M = Async> {
    hub: Arc<Hub>,
    values: BoxStream<'static, Result<Option<Value>>>,
    mode: PhantomData<fn() -> M>,
}

impl<M> Changes<M> {
    pub(super) fn new(link: Link, key: Key) -> Self {
        let hub = link.hub().clone();
        let values = async move {
            let (watch, errand) = (Watch::new(&link.protocol), link.errand());
            stream::unfold(Some((errand, key, watch)), async |state| {
                let (errand, key, mut watch) = state?;
                let news = errand.watch(&key, &mut watch).await;
                let state = (!Watch::ends_with(&news)).then_some((errand, key, watch));
                Some((news, state))
            })
        };
        Self { hub, values: values.flatten_stream().fuse().boxed(), mode: PhantomData }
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

opaque_debug!(Changes<M>);
