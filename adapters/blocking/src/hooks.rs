//! Interceptors and authenticators as plain functions. They run on the executor, where they may
//! block, and can be given to an async client too.

use std::sync::Arc;

use okwire::driver::{Lane, Mode, unblock};
use okwire::{Authenticator, Bytes, Connection, Credentials, Interceptor, Request, Result};

use crate::{Blocking, Client, Response};

/// An interceptor's request, and the rest of the pipeline.
#[derive(Debug)]
pub struct Chain(okwire::Chain);

/// A 401, and the means to answer it.
#[derive(Debug)]
pub struct Challenge(okwire::Challenge);

/// Makes an interceptor of a blocking function.
///
/// ```
/// let builder = okwire_blocking::builder().interceptor(okwire_blocking::interceptor(|chain| {
///     let response = chain.proceed(chain.request().clone())?;
///     println!("{} {}", response.status(), response.url());
///     Ok(response)
/// }));
/// ```
pub fn interceptor(
    function: impl Fn(Chain) -> Result<Response> + Send + Sync + 'static,
) -> impl Interceptor {
    let function = Arc::new(function);
    move |chain: okwire::Chain| {
        let (function, client) = (function.clone(), chain.client().clone());
        async move { Ok(offload(&client, move || function(Chain(chain))).await??.inner) }
    }
}

/// Makes an authenticator of a blocking function.
pub fn authenticator(
    function: impl Fn(Challenge) -> Result<Option<Credentials>> + Send + Sync + 'static,
) -> impl Authenticator {
    let function = Arc::new(function);
    move |challenge: okwire::Challenge| {
        let (function, client) = (function.clone(), challenge.client().clone());
        async move { offload(&client, move || function(Challenge(challenge))).await? }
    }
}

async fn offload<T: Send + 'static>(
    client: &okwire::Client,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    unblock(&**client.hub().platform().executor(), Lane::User, work).await
}

impl Chain {
    /// The request as it reached this interceptor.
    pub fn request(&self) -> &Request {
        self.0.request()
    }

    /// The connection, in a network interceptor.
    pub fn connection(&self) -> Option<&Connection> {
        self.0.connection()
    }

    /// The client, for calls of the interceptor's own.
    pub fn client(&self) -> Client {
        self.0.client().clone().into_mode()
    }

    /// Sends a request through the rest of the pipeline.
    pub fn proceed(&self, request: Request) -> Result<Response> {
        let client = self.0.client();
        Ok(Blocking::response(client.clone(), client.hub().block_on(self.0.proceed(request))??))
    }
}

impl Challenge {
    /// The 401, with the request that got it.
    pub fn response(&self) -> &okwire::Response {
        self.0.response()
    }

    /// The 401's body, as far as it came with the head.
    pub fn body(&mut self) -> Result<Bytes> {
        let hub = self.0.client().hub().clone();
        hub.block_on(self.0.response_mut().buffer())?
    }

    /// The client, to fetch a token with. Its calls skip this authenticator.
    pub fn client(&self) -> Client {
        self.0.client().clone().into_mode()
    }
}
