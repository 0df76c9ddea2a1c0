//! Server lists that come from a source. The core decides when to ask; this does the asking.

use std::sync::Arc;
use std::time::Duration;

use okwire_core::portable::AnyValue;
use okwire_core::{Config, Settings};

use crate::{
    Chain, Client, Cluster, Error, ErrorKind, MaybeSend, MaybeSync, Method, Request,
    RequestBuilder, Response, Result, ServerList, StatusCode, Url,
};

const ADDRESS_SERVER_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LIST_BYTES: usize = 1 << 20;

/// Where a cluster's list comes from. If a refresh fails, the last good list stands.
///
/// ```
/// # fn add(builder: okwire::Builder) -> okwire::Builder {
/// use okwire::{Discovery, ServerList};
///
/// let discovery = Discovery::new("orders", |client| async move {
///     let hosts: Vec<String> = client.get("http://registry/orders").send().await?.json().await?;
///     ServerList::new(hosts)
/// });
/// builder.cluster(discovery.cluster())
/// # }
/// ```
#[derive(Clone)]
pub struct Discovery {
    name: String,
    every: Duration,
    source: Arc<AnyValue>,
}

impl Discovery {
    /// Asks `source`. It is given a client that has the caller's connection settings, but none of its
    /// headers, credentials or interceptors. `name` tells this cluster from others in a cache.
    pub fn new<F, R>(name: impl Into<String>, source: F) -> Self
    where
        F: Fn(Client) -> R + MaybeSend + MaybeSync + 'static,
        R: Future<Output = Result<ServerList>> + MaybeSend,
    {
        let source = crate::interceptor::erase(move |chain: Chain| {
            let list = source(bare(chain.client()));
            async move {
                let mut response = Response::new(StatusCode::OK, "");
                response.extensions_mut().insert(list.await?);
                Ok(response)
            }
        });
        Self { name: name.into(), every: Duration::from_secs(30), source }
    }

    /// Asks a URL that answers with a list as plain text. Servers that it gives with neither a scheme
    /// nor a port get `default_port`.
    pub fn address_server(url: Url, default_port: u16) -> Self {
        Self::new(url.to_string(), move |client| read_list(client, url.clone(), default_port))
    }

    /// How old the list may get before a call has it refreshed. 30 s by default.
    pub fn every(self, every: Duration) -> Self {
        Self { every, ..self }
    }

    /// A cluster that is fed from this source. Its first calls wait for the first list.
    pub fn cluster(self) -> Cluster {
        Cluster::discovered(&self.name, self.every, self.source)
    }
}

pub(crate) async fn read_list(client: Client, url: Url, default_port: u16) -> Result<ServerList> {
    let request = RequestBuilder::new(client, Ok(Request::new(Method::GET, url)));
    let mut response = request.deadline(ADDRESS_SERVER_TIMEOUT).send().await?.error_for_status()?;
    let list = response.body_mut().collect(None, MAX_LIST_BYTES).await;
    let list = list.map_err(|error| match error.kind() {
        ErrorKind::TooLarge => {
            Error::new(ErrorKind::TooLarge, "the address server's list is over 1 MiB")
        }
        _ => error,
    })?;
    ServerList::with_default_port(&String::from_utf8_lossy(&list), default_port)
}

/// What is meant for the servers must not go to the registry that lists them.
fn bare(client: &Client) -> Client {
    #[allow(unused_mut, reason = "a browser has no connection settings")]
    let mut settings = Settings::default();
    #[cfg(feature = "wire")]
    settings.wire.clone_from(&client.config().wire);
    Client::new(client.hub().clone(), Config::new(settings))
}

opaque_debug!(Discovery);
