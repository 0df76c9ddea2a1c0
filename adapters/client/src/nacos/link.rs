//! Gives the core's errands their calls, their files and their clock.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use okwire_core::cluster::AddressServer;
use okwire_core::nacos::{DEFAULT_PORT, Errand, Host, Profile, Protocol, Purpose, Reply, Servers};

use super::files;
use crate::driver::{Hub, Lane, unblock};
use crate::series::Series;
use crate::{Client, Cluster, Discovery, Error, ErrorKind, Method, Request, Result, Time, Url};

/// What an agent and all that comes from it share: the protocol, and the clients that speak it.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) protocol: Arc<Protocol>,
    /// These three differ only in their retry policy.
    pub(super) client: Client,
    reader: Client,
    writer: Client,
}

/// The host of one errand.
pub(super) struct Runner {
    link: Link,
    series: Series,
}

impl Link {
    pub(super) fn new(client: &Client, profile: Profile) -> Result<Self> {
        let protocol = Arc::new(Protocol::new(profile, std::env::home_dir())?);
        let cluster = match protocol.servers().clone() {
            Servers::Fixed(list) => Cluster::of(list),
            Servers::Listed(url) => {
                let (protocol, server) =
                    (protocol.clone(), AddressServer::new(url.clone(), DEFAULT_PORT));
                let discovery = Discovery::new(url.to_string(), move |client| {
                    let list = crate::discovery::read_list(client, server.clone());
                    let protocol = protocol.clone();
                    async move { protocol.in_context(list.await?) }
                });
                discovery.cluster()
            }
        };
        let client =
            client.new_builder().try_set(|settings| protocol.set_up(settings, cluster)).build()?;
        let reader = client.new_builder().retry(Purpose::Read.policy()).build()?;
        let writer = client.new_builder().retry(Purpose::Write.policy()).build()?;
        Ok(Self { protocol, client, reader, writer })
    }

    pub(super) fn hub(&self) -> &Arc<Hub> {
        self.client.hub()
    }

    pub(super) fn cluster(&self) -> &Cluster {
        self.client.cluster().expect("an agent's client has a cluster")
    }

    /// Begins an errand, which `cancel_all` and `shutdown` stop from now on.
    pub(super) fn errand(self) -> Errand<Runner> {
        let untagged = Request::new(Method::GET, Url::parse_path("/").expect("it is a path"));
        let series = Series::begin(self.hub(), untagged);
        Errand::new(self.protocol.clone(), Runner { link: self, series })
    }
}

impl Host for Runner {
    fn now(&self) -> Time {
        self.link.hub().platform().now()
    }

    fn servers(&self) -> usize {
        self.link.cluster().health().len()
    }

    async fn pause(&self, duration: Duration) -> Result<()> {
        self.series.pause(duration).await;
        self.series.check()
    }

    async fn send(&self, purpose: Purpose, request: Request) -> Result<Reply> {
        let client = match purpose {
            Purpose::Read => &self.link.reader,
            Purpose::Write => &self.link.writer,
            Purpose::Other => &self.link.client,
        };
        let mut response = self.series.send(client, request).await?;
        let body = response.buffer().await?;
        Reply::new(response.head(), &body)
    }

    async fn read(&self, file: PathBuf) -> Result<Option<String>> {
        self.on_disk(file, files::read).await
    }

    async fn save(&self, file: PathBuf, text: Option<String>) -> Result<()> {
        self.on_disk(file, |file| files::save(file, text)).await
    }
}

impl Runner {
    async fn on_disk<T: Send + 'static>(
        &self,
        file: PathBuf,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = move || {
            let failed = || Error::new(ErrorKind::File, format!("cannot use {}", file.display()));
            work(&file).map_err(|error| failed().caused_by(error))
        };
        unblock(&**self.link.hub().platform().executor(), Lane::Io, work).await?
    }
}
