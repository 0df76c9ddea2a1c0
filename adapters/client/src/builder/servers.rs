//! The builder's settings for server lists.

use super::Builder;
use crate::driver::Mode;
use crate::{Client, Cluster, RateLimit};

impl<M: Mode> Builder<M> {
    /// Sends requests for paths to these servers, moving on when one fails.
    pub fn servers(self, servers: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.try_set(|settings| {
            Cluster::new(servers).map(|cluster| settings.cluster = Some(cluster))
        })
    }

    /// As [`Self::servers`], with the cluster's own options.
    pub fn cluster(self, cluster: Cluster) -> Self {
        self.set(|settings| settings.cluster = Some(cluster))
    }

    /// Limits how often calls start, for each origin. A cluster is one origin.
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        self.set(|settings| settings.rate_limit = Some(limit))
    }
}

impl<M> Client<M> {
    /// The client's servers, to see their health or change the list.
    pub fn cluster(&self) -> Option<&Cluster> {
        self.config().cluster.as_ref()
    }
}
