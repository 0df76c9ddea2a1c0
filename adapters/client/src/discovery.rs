//! Server lists that come from a source. The core decides when to ask; this does the asking.

use std::sync::Arc;
use std::time::Duration;

use okwire_core::Config;
use okwire_core::cluster::AddressServer;
use okwire_core::portable::AnyValue;

use crate::{
    Chain, Client, Cluster, MaybeSend, MaybeSync, Response, Result, ServerList, StatusCode, Url,
};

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
            let config = Config::new(chain.client().config().for_registry());
            let list = source(Client::new(chain.client().hub().clone(), config));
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
        let server = AddressServer::new(url.clone(), default_port);
        Self::new(url.to_string(), move |client| read_list(client, server.clone()))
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

pub(crate) async fn read_list(client: Client, server: AddressServer) -> Result<ServerList> {
    let mut response = client.new_call(server.request()).execute().await?.error_for_status()?;
    server.read(response.body_mut().collect(None, AddressServer::MAX_BYTES).await.as_deref())
}

opaque_debug!(Discovery);
