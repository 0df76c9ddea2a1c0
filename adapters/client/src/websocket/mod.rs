//! WebSocket, as its users see it. `link` carries a session's bytes, `keeper` does so while no
//! user is at hand, and `bell` wakes one or the other.

mod bell;
mod keeper;
mod link;

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::{Sink, Stream};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use link::{Link, Socket};
use okwire_core::websocket::Handshake;
pub use okwire_core::websocket::{Close, Message, WebSocketOptions};

use crate::driver::outlet::Outlet;
use crate::driver::{Async, Blocks, Mode};
use crate::{Error, HeaderMap, RequestBuilder, Result};

/// An open WebSocket. It is a `Stream` and a `Sink`, or an `Iterator` for a blocking client.
///
/// Pings are sent and answered whether or not it is being read. Dropping it and its senders closes it
/// in the background.
pub struct WebSocket<M = Async> {
    sender: WebSocketSender<M>,
    headers: HeaderMap,
}

/// Sends on a [`WebSocket`] from another task or thread. It is a `Sink`, and cheap to clone.
pub struct WebSocketSender<M = Async> {
    user: Arc<User>,
    mode: PhantomData<fn() -> M>,
}

/// The users' share of a socket, which the keeper outlives.
struct User(Arc<Socket>);

impl<M: Mode> RequestBuilder<M> {
    /// Opens a WebSocket. The handshake is a call like any other: interceptors, cookies, redirects,
    /// failover and proxies all apply. The URL may start with `ws://` or `wss://`.
    ///
    /// ```no_run
    /// # async fn run(client: okwire::Client) -> okwire::Result<()> {
    /// let mut socket = client.get("wss://example.com/chat").websocket().await?;
    /// socket.send("hello").await?;
    /// while let Some(message) = socket.recv().await? {
    ///     println!("{message:?}");
    /// }
    /// # Ok(()) }
    /// ```
    pub fn websocket(self) -> M::Done<'static, WebSocket<M>> {
        self.websocket_with(WebSocketOptions::default())
    }

    /// As [`Self::websocket`], with other settings.
    pub fn websocket_with(self, options: WebSocketOptions) -> M::Done<'static, WebSocket<M>> {
        let (outgoing, pipe) = Outlet::body();
        let (client, request) = self.upgrade("websocket", outgoing).into_parts();
        M::finish(&client.hub().clone(), async move {
            let mut request = request?;
            let handshake = Handshake::new(&mut request, options, crate::entropy::draw()?)?;
            let mut response = client.new_call(request).execute().await?;
            let session = handshake.accept(client.hub().platform().now(), response.head())?;
            let headers = std::mem::take(response.headers_mut());
            let socket = Arc::new(Socket::new(client.hub(), session, response.into_body(), pipe));
            client.hub().platform().spawn(Box::pin(keeper::keep(client.clone(), socket.clone())));
            let sender = WebSocketSender { user: Arc::new(User(socket)), mode: PhantomData };
            Ok(WebSocket { sender, headers })
        })
    }
}

impl<M: Mode> WebSocket<M> {
    /// The next message, or `None` once the server has closed. Giving up the wait loses no message.
    pub fn recv(&mut self) -> M::Done<'_, Option<Message>> {
        let socket = self.sender.socket();
        M::finish(&socket.hub, poll_fn(|cx| socket.poll(cx, Link::poll_message)))
    }

    /// Sends a message. It waits while the server is behind.
    pub fn send(&self, message: impl Into<Message>) -> M::Done<'_, ()> {
        self.sender.send(message)
    }

    /// Sends several messages in as few writes as they fit in.
    pub fn send_batch(
        &self,
        messages: impl IntoIterator<Item = impl Into<Message>>,
    ) -> M::Done<'_, ()> {
        self.sender.send_batch(messages)
    }

    /// Closes in order: after all that was sent, and waiting for the server's answer, which it returns.
    /// Messages that have not been read are dropped. The usual code is [`Close::NORMAL`].
    pub fn close<'a>(&'a mut self, code: u16, reason: &'a str) -> M::Done<'a, Close> {
        let socket = self.sender.socket();
        M::finish(&socket.hub, async move {
            socket.with(|link| link.close(code, reason))?;
            poll_fn(|cx| socket.poll(cx, Link::poll_closed)).await
        })
    }

    /// A handle that sends while this one waits for messages.
    pub fn sender(&self) -> WebSocketSender<M> {
        self.sender.clone()
    }

    /// What the server said as it closed, once it has.
    pub fn closed_with(&self) -> Option<Close> {
        self.sender.socket().with(|link| link.session.outcome()?.clone().ok())
    }

    /// The subprotocol that the server chose, if it chose one.
    pub fn protocol(&self) -> Option<&str> {
        self.headers.get(SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()
    }

    /// The headers of the server's `101`.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }
}

impl<M: Mode> WebSocketSender<M> {
    /// As [`WebSocket::send`].
    pub fn send(&self, message: impl Into<Message>) -> M::Done<'_, ()> {
        self.send_each([message.into()])
    }

    /// As [`WebSocket::send_batch`].
    pub fn send_batch(
        &self,
        messages: impl IntoIterator<Item = impl Into<Message>>,
    ) -> M::Done<'_, ()> {
        self.send_each(messages.into_iter().map(Into::into).collect::<Vec<_>>())
    }

    fn send_each(&self, messages: impl AsRef<[Message]> + Send + 'static) -> M::Done<'_, ()> {
        let socket = self.socket();
        M::finish(&socket.hub, async move {
            for message in messages.as_ref() {
                poll_fn(|cx| socket.poll(cx, Link::poll_room)).await?;
                socket.with(|link| link.session.send(message))?;
            }
            poll_fn(|cx| socket.poll(cx, Link::poll_flushed)).await
        })
    }

    /// Sends a close after all that was sent. The reader gets the messages that come until the server
    /// answers, and then `None`.
    pub fn close<'a>(&'a self, code: u16, reason: &'a str) -> M::Done<'a, ()> {
        let socket = self.socket();
        M::finish(
            &socket.hub,
            poll_fn(move |cx| socket.poll(cx, |link| link.poll_close(code, reason))),
        )
    }

    fn socket(&self) -> &Socket {
        &self.user.0
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.bell.desert();
    }
}

impl Stream for WebSocket {
    type Item = Result<Message>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.sender.socket().poll(cx, Link::poll_item)
    }
}

impl<M: Blocks> Iterator for WebSocket<M> {
    type Item = Result<Message>;

    fn next(&mut self) -> Option<Self::Item> {
        let socket = self.sender.socket();
        let item = socket.hub.block_on(poll_fn(|cx| socket.poll(cx, Link::poll_item)));
        item.unwrap_or_else(|error| Some(Err(error)))
    }
}

macro_rules! sink {
    ($type:ty $(, $field:ident)?) => {
        /// Messages that are fed leave together at the next flush. Closing sends code 1000.
        impl Sink<Message> for $type {
            type Error = Error;

            fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self$(.$field)?.socket().poll(cx, Link::poll_room)
            }

            fn start_send(self: Pin<&mut Self>, message: Message) -> Result<()> {
                self$(.$field)?.socket().with(|link| link.session.send(&message))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self$(.$field)?.socket().poll(cx, Link::poll_flushed)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self$(.$field)?.socket().poll(cx, |link| link.poll_close(Close::NORMAL, ""))
            }
        }
    };
}

sink!(WebSocket, sender);
sink!(WebSocketSender);

impl<M> Clone for WebSocketSender<M> {
    fn clone(&self) -> Self {
        Self { user: self.user.clone(), mode: PhantomData }
    }
}

opaque_debug!(WebSocket<M>, WebSocketSender<M>);
