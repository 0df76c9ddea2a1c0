//! Getting and changing configs, with the files that stand in for the servers.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use okwire_core::nacos::{Change, Key, LAG, Protocol, Source, Value};

use super::Changes;
use super::link::Link;
use crate::Result;
use crate::driver::{Async, Mode};

/// The configs of one namespace. A key is a `dataId`, or a pair `(data_id, group)`.
pub struct Configs<M = Async> {
    link: Arc<Link>,
    mode: PhantomData<fn() -> M>,
}

/// How a compare-and-set ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the content may not have been published"]
pub enum Cas {
    /// The content was as expected, and has been replaced.
    Published,
    /// It was not, and is unchanged.
    Mismatch,
}

impl<M: Mode> Configs<M> {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self { link, mode: PhantomData }
    }

    /// The config's failover file if it has one; else a server's answer; else its snapshot. `None`
    /// only if a server says that there is no such config.
    pub fn get(&self, key: impl Into<Key>) -> M::Done<'static, Option<Value>> {
        let (link, key) = (self.link.clone(), key.into());
        M::finish(self.link.raw.hub(), async move { link.get(&key, false).await })
    }

    /// Sets a config. After an error whose progress is [`MaybeProcessed`](crate::Progress), it may
    /// or may not have been set; after any other, it has not.
    pub fn publish(&self, key: impl Into<Key>, content: impl Into<String>) -> M::Done<'static, ()> {
        let (link, key, content) = (self.link.clone(), key.into(), content.into());
        M::finish(self.link.raw.hub(), async move {
            link.change(&key, Change::Publish { content: &content, expected: None }).await.map(drop)
        })
    }

    /// Sets a config if its [`Value::md5`] is still `expected`. This is atomic from Nacos 2.3 on.
    pub fn publish_cas(
        &self,
        key: impl Into<Key>,
        content: impl Into<String>,
        expected: impl Into<String>,
    ) -> M::Done<'static, Cas> {
        let (link, key, content, md5) =
            (self.link.clone(), key.into(), content.into(), expected.into());
        M::finish(self.link.raw.hub(), async move {
            let change = Change::Publish { content: &content, expected: Some(&md5) };
            Ok(if link.change(&key, change).await? { Cas::Published } else { Cas::Mismatch })
        })
    }

    /// Removes a config, if there is one. Its errors are as those of [`Self::publish`].
    pub fn remove(&self, key: impl Into<Key>) -> M::Done<'static, ()> {
        let (link, key) = (self.link.clone(), key.into());
        M::finish(
            self.link.raw.hub(),
            async move { link.change(&key, Change::Remove).await.map(drop) },
        )
    }

    /// The folder of the snapshots and failover files, if any are used.
    pub fn folder(&self) -> Option<&Path> {
        self.link.protocol.folder()
    }

    /// What [`Self::get`] gives now, and then each change of it.
    pub fn watch(&self, key: impl Into<Key>) -> Changes<M> {
        Changes::new(self.link.clone(), key.into())
    }
}

impl Link {
    /// `existed` is the caller's word that there was such a config.
    pub(super) async fn get(&self, key: &Key, existed: bool) -> Result<Option<Value>> {
        if let Some(content) = self.read_failover_file(key).await? {
            return Ok(Some(Value::new(content, Source::Failover)));
        }
        let mut answer = self.get_from_server(key).await;
        if matches!(answer, Ok(None))
            && (existed || matches!(self.read_snapshot(key).await, Ok(Some(_))))
        {
            answer = self.get_again(key).await;
        }
        let (mut value, trouble) = match answer {
            Ok(value) => {
                let content = value.as_ref().map(|value| value.content.as_str());
                let trouble = self.save_snapshot(key, content).await.err();
                (value, trouble)
            }
            Err(error) if Value::may_stand_in(&error) => match self.read_snapshot(key).await {
                Ok(Some(content)) => (Some(Value::new(content, Source::Snapshot)), Some(error)),
                _ => return Err(error),
            },
            Err(error) => return Err(error),
        };
        if let Some(value) = &mut value {
            value.trouble = trouble;
        }
        Ok(value)
    }

    /// Asks again, when a node that lags has had time to catch up.
    async fn get_again(&self, key: &Key) -> Result<Option<Value>> {
        self.raw.sleep(LAG).await;
        self.get_from_server(key).await
    }

    pub(super) async fn get_from_server(&self, key: &Key) -> Result<Option<Value>> {
        let request = |dialect| self.protocol.get(dialect, key);
        let (dialect, reply) = self.converse(&self.reader, request).await?;
        Protocol::read_value(dialect, &reply)
    }

    /// `false` is a CAS mismatch.
    async fn change(&self, key: &Key, change: Change<'_>) -> Result<bool> {
        let request = |dialect| self.protocol.change(dialect, key, change);
        // Bad input is refused before anything is sent.
        request(self.protocol.dialect())?;
        // A write cannot leave a frozen server, so a read, which can, goes ahead of it. For a CAS
        // that read is also the only check that a server before 2.3 would get.
        if let Change::Publish { expected: Some(md5), .. } = change {
            let differs = |present: Result<Option<Value>>| {
                let present = present.map_err(Protocol::unchanged)?;
                Result::<_>::Ok(present.is_none_or(|it| !it.md5.eq_ignore_ascii_case(md5.trim())))
            };
            if differs(self.get_from_server(key).await)? && differs(self.get_again(key).await)? {
                return Ok(false);
            }
        } else {
            self.live_server(key, Duration::ZERO).await;
        }
        let is_made = Protocol::read_change(self.converse(&self.writer, request).await)?;
        if is_made {
            // The change stands whatever the disk says, and the next get reports any trouble.
            _ = self.save_snapshot(key, change.content()).await;
        }
        Ok(is_made)
    }
}

impl<M> Clone for Configs<M> {
    fn clone(&self) -> Self {
        Self { link: self.link.clone(), mode: PhantomData }
    }
}

impl<M> fmt::Debug for Configs<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Configs").field(&self.link.protocol.name()).finish()
    }
}
