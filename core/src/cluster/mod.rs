//! A list of servers that stand in for each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::{Error, ErrorKind, Request, Timeouts, Url};

/// The servers that a client sends paths to. Calls stay with one until it fails.
#[derive(Clone)]
pub struct Cluster {
    members: Arc<Members>,
    attempt_timeout: Duration,
}

struct Members {
    bases: Vec<Url>,
    origin: String,
    current: AtomicUsize,
}

impl Cluster {
    /// A fixed list of base URLs.
    pub fn new(servers: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let bad = |message: String| Error::new(ErrorKind::InvalidSetting, message);
        let mut bases = Vec::new();
        for (index, server) in servers.into_iter().enumerate() {
            let entry = || bad(format!("server {} of the list is not a base URL", index + 1));
            let base = Url::parse(server.as_ref()).map_err(|error| entry().caused_by(error))?;
            if base.is_path() || base.query().is_some() {
                return Err(entry());
            }
            bases.push(base);
        }
        let origin = [
            "cluster:",
            bases.first().ok_or_else(|| bad("the server list is empty".into()))?.as_str(),
        ]
        .concat();
        let members = Arc::new(Members { bases, origin, current: AtomicUsize::new(0) });
        Ok(Self { members, attempt_timeout: Duration::from_secs(5) })
    }

    /// How long an attempt that could move on to another server has to show a head. 5 s by default.
    pub fn attempt_timeout(self, attempt_timeout: Duration) -> Self {
        Self { attempt_timeout, ..self }
    }

    /// The one origin that its members count as.
    pub(crate) fn origin(&self) -> &str {
        &self.members.origin
    }

    pub(crate) fn size(&self) -> usize {
        self.members.bases.len()
    }

    #[cfg(feature = "wire")]
    pub(crate) fn has_member(&self, url: &Url) -> bool {
        self.members.bases.iter().any(|base| base.origin() == url.origin())
    }

    /// The path that leads to `url`, if that lies below a member.
    #[cfg(feature = "wire")]
    pub(crate) fn path_of(&self, url: &Url) -> Option<Url> {
        self.members.bases.iter().find_map(|base| url.below(base))
    }

    pub(crate) fn current(&self) -> usize {
        self.members.current.load(Ordering::Relaxed)
    }

    /// The member after one that failed. New calls start there too, unless they have moved on already.
    pub(crate) fn move_on_from(&self, failed: usize) -> usize {
        let next = (failed + 1) % self.size();
        let _ = self.members.current.compare_exchange(
            failed,
            next,
            Ordering::Relaxed,
            Ordering::Relaxed,
        );
        next
    }

    pub(crate) fn url_at(&self, member: usize, path: &Url) -> Url {
        self.members.bases[member].append(path)
    }

    /// Shortens the waits after which this request could still go to another member.
    pub(crate) fn hurry(&self, request: &mut Request, client: &Timeouts) {
        let can_leave_once_sent = request.is_idempotent() && request.body().is_replayable();
        let timeouts = &mut request.options_mut().timeouts;
        timeouts.connect = Some(timeouts.connect_limit(client).min(self.attempt_timeout));
        if can_leave_once_sent {
            timeouts.first_byte = Some(timeouts.first_byte_limit(client).min(self.attempt_timeout));
        }
    }
}
