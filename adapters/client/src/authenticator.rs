//! The user's answer to a 401.

use std::sync::Arc;

use http::HeaderValue;
use okwire_core::message::headers;
use okwire_core::pipeline::Authenticate;
use okwire_core::portable::AnyValue;

use crate::driver::BoxFuture;
use crate::{Client, Error, ErrorKind, MaybeSend, MaybeSync, Response, Result};

/// Gets new credentials after a 401. Any closure from a [`Challenge`] to a future is one.
///
/// Calls that are refused together share one run of it, and later calls to that origin start with
/// what it returned, so it is not shown their tags; give each identity its own `Authorization` or
/// its own derived client. It is not asked about an origin that a redirect led to.
///
/// ```
/// # use okwire::{Challenge, Credentials};
/// # fn add(builder: okwire::Builder) -> okwire::Builder {
/// builder.authenticator(|challenge: Challenge| async move {
///     if challenge.response().url().origin() != "https://api.example" {
///         return Ok(None);
///     }
///     let token = challenge.client().post("https://login.example/token").send().await?.text().await?;
///     Credentials::bearer(token).map(Some)
/// })
/// # }
/// ```
pub trait Authenticator: MaybeSend + MaybeSync + 'static {
    /// Returns the credentials to try, or `None` to let the 401 stand.
    fn authenticate(
        &self,
        challenge: Challenge,
    ) -> impl Future<Output = Result<Option<Credentials>>> + MaybeSend;
}

impl<F, R> Authenticator for F
where
    F: Fn(Challenge) -> R + MaybeSend + MaybeSync + 'static,
    R: Future<Output = Result<Option<Credentials>>> + MaybeSend,
{
    fn authenticate(
        &self,
        challenge: Challenge,
    ) -> impl Future<Output = Result<Option<Credentials>>> + MaybeSend {
        self(challenge)
    }
}

/// A 401, and the means to answer it.
pub struct Challenge {
    client: Client,
    response: Response,
}

/// The value of an `Authorization` header.
#[derive(Clone, Debug)]
pub struct Credentials(HeaderValue);

impl Challenge {
    /// The 401, with the request that got it. Its body is there only if it came with the head.
    pub fn response(&self) -> &Response {
        &self.response
    }

    /// The 401, to read its body.
    pub fn response_mut(&mut self) -> &mut Response {
        &mut self.response
    }

    /// The client, to fetch a token with. Its calls skip the queue and this authenticator.
    pub fn client(&self) -> &Client {
        &self.client
    }
}

impl Credentials {
    /// `Bearer` and this token.
    pub fn bearer(token: impl AsRef<str>) -> Result<Self> {
        headers::bearer(token.as_ref()).map(Self)
    }

    /// `Basic` and these two, in UTF-8.
    pub fn basic(user: impl AsRef<str>, password: impl AsRef<str>) -> Result<Self> {
        if user.as_ref().contains(':') {
            return Err(Error::new(
                ErrorKind::InvalidRequest,
                "a user name for Basic authentication cannot hold a colon",
            ));
        }
        Ok(Self(headers::basic(user.as_ref().as_bytes(), password.as_ref().as_bytes())))
    }
}

impl From<HeaderValue> for Credentials {
    fn from(mut value: HeaderValue) -> Self {
        value.set_sensitive(true);
        Self(value)
    }
}

impl From<Credentials> for HeaderValue {
    fn from(credentials: Credentials) -> Self {
        credentials.0
    }
}

/// [`Authenticator`] as a trait object.
trait Erased: MaybeSend + MaybeSync {
    fn authenticate(&self, challenge: Challenge) -> BoxFuture<'_, Result<Option<Credentials>>>;
}

impl<A: Authenticator> Erased for A {
    fn authenticate(&self, challenge: Challenge) -> BoxFuture<'_, Result<Option<Credentials>>> {
        Box::pin(Authenticator::authenticate(self, challenge))
    }
}

pub(crate) fn stage(authenticator: impl Authenticator) -> Arc<Authenticate> {
    Arc::new(Authenticate::new(erase(authenticator)))
}

pub(crate) fn erase(authenticator: impl Authenticator) -> Arc<AnyValue> {
    Arc::new(Box::new(authenticator) as Box<dyn Erased>)
}

pub(crate) async fn run(
    authenticator: Arc<AnyValue>,
    client: Client,
    response: okwire_core::Response,
) -> Result<Option<HeaderValue>> {
    let authenticator =
        authenticator.downcast_ref::<Box<dyn Erased>>().expect("it was made by `erase`");
    let challenge = Challenge { response: Response::from_core(response, &client), client };
    Ok((**authenticator).authenticate(challenge).await?.map(Into::into))
}

opaque_debug!(Challenge);
