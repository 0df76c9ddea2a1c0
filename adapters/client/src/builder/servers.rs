//! The builder's settings for server lists.

use super::Builder;
use crate::Cluster;
use crate::driver::Mode;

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
}
