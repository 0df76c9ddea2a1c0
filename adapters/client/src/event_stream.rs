//! Server-sent events: makes the calls that a [`Subscription`] asks for, as its events are read.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt};
pub use okwire_core::event_stream::{EventStreamOptions, ServerEvent};
use okwire_core::event_stream::{Next, Subscription};

use crate::driver::{Async, Blocks, BoxFuture, Mode};
use crate::series::Series;
use crate::{Body, Client, HeaderMap, RequestBuilder, ResponseFuture, Result};

/// The events of a server, over as many connections as it takes. It is a `Stream`, or an `Iterator`
/// for a blocking client. Dropping it closes the connection.
pub struct EventStream<M = Async> {
    client: Client,
    /// `None` once it is over.
    series: Option<Series>,
    subscription: Subscription,
    phase: Phase,
    headers: HeaderMap,
    mode: PhantomData<fn() -> M>,
}

enum Phase {
    Connecting(ResponseFuture),
    Open { body: Body, input: Bytes },
    Waiting(BoxFuture<'static, ()>),
    Over,
}

impl<M: Mode> RequestBuilder<M> {
    /// Opens a stream of server-sent events. It fails if this first call does; after that the stream
    /// reconnects by itself, provided that the request is idempotent.
    ///
    /// ```no_run
    /// # async fn run(client: okwire::Client) -> okwire::Result<()> {
    /// let mut events = client.get("https://example.com/feed").event_stream().await?;
    /// while let Some(event) = events.recv().await? {
    ///     println!("{}: {}", event.name, event.data);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn event_stream(self) -> M::Done<'static, EventStream<M>> {
        self.event_stream_with(EventStreamOptions::default())
    }

    /// As [`Self::event_stream`], with other settings.
    pub fn event_stream_with(
        self,
        options: EventStreamOptions,
    ) -> M::Done<'static, EventStream<M>> {
        let (client, request) = self.into_parts();
        M::finish(&client.hub().clone(), async move {
            let subscription = Subscription::new(request?, options, client.hub().random());
            let series = Series::begin(client.hub(), subscription.request());
            let mut stream = EventStream {
                phase: Phase::Connecting(series.send(&client, subscription.request())),
                client,
                series: Some(series),
                subscription,
                headers: HeaderMap::new(),
                mode: PhantomData,
            };
            poll_fn(|cx| stream.poll_open(cx)).await?;
            Ok(stream)
        })
    }
}

impl<M: Mode> EventStream<M> {
    /// The next event, or `None` when the stream is over. Giving up the wait loses no event.
    pub fn recv(&mut self) -> M::Done<'_, Option<ServerEvent>> {
        M::finish(&self.client.hub().clone(), poll_fn(|cx| self.poll_event(cx)))
    }

    /// The id to send as `Last-Event-ID` to carry on from here.
    pub fn last_event_id(&self) -> Option<&str> {
        self.subscription.last_event_id()
    }

    /// The headers of the response that last opened the stream.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<ServerEvent>>> {
        loop {
            ready!(self.poll_open(cx))?;
            let Phase::Open { body, input } = &mut self.phase else { return Poll::Ready(Ok(None)) };
            let next = match self.subscription.decode(input) {
                Ok(Some(event)) => return Poll::Ready(Ok(Some(event))),
                Err(error) => Next::Fail(error),
                Ok(None) => match ready!(body.poll_next_unpin(cx)) {
                    Some(Ok(more)) => {
                        *input = more;
                        continue;
                    }
                    Some(Err(error)) => self.subscription.handle_failure(error),
                    None => self.subscription.handle_end(),
                },
            };
            self.follow(next)?;
        }
    }

    /// Ready once the stream is open or over.
    fn poll_open(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        loop {
            let Some(series) = &self.series else { return Poll::Ready(Ok(())) };
            match &mut self.phase {
                Phase::Open { .. } | Phase::Over => return Poll::Ready(Ok(())),
                Phase::Waiting(pause) => {
                    ready!(pause.poll_unpin(cx));
                    let call = series.send(&self.client, self.subscription.request());
                    self.phase = Phase::Connecting(call);
                }
                Phase::Connecting(call) => {
                    let outcome = ready!(call.poll_unpin(cx))
                        .map_err(|error| self.subscription.handle_failure(error))
                        .and_then(|response| self.open(response));
                    outcome.or_else(|next| self.follow(next))?;
                }
            }
        }
    }

    fn open(&mut self, mut response: crate::Response) -> Result<(), Next> {
        self.subscription.handle_head(response.head(), self.client.hub().platform().wall_time())?;
        self.headers = std::mem::take(response.headers_mut());
        self.phase = Phase::Open { body: response.into_body(), input: Bytes::new() };
        Ok(())
    }

    fn follow(&mut self, next: Next) -> Result<()> {
        if let (Next::Reconnect(wait), Some(series)) = (&next, &self.series) {
            self.phase = Phase::Waiting(series.pause(*wait));
            return Ok(());
        }
        (self.phase, self.series) = (Phase::Over, None);
        if let Next::Fail(error) = next { Err(error) } else { Ok(()) }
    }
}

impl Stream for EventStream {
    type Item = Result<ServerEvent>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_event(cx).map(Result::transpose)
    }
}

impl<M: Blocks> Iterator for EventStream<M> {
    type Item = Result<ServerEvent>;

    fn next(&mut self) -> Option<Self::Item> {
        let hub = self.client.hub().clone();
        hub.block_on(poll_fn(|cx| self.poll_event(cx))).flatten().transpose()
    }
}

opaque_debug!(EventStream<M>);
