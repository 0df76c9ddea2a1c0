//! Getting, changing and watching configs.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use okwire_core::nacos::{Change, Key, Value};

use super::Changes;
use super::link::Link;
use crate::driver::{Async, Mode};

/// The configs of one namespace. A key is a `dataId`, or a pair `(data_id, group)`.
pub struct Configs<M = Async> {
    link: Link,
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
    pub(super) fn new(link: Link) -> Self {
        Self { link, mode: PhantomData }
    }

    /// The config's failover file if it has one; else a server's answer; else its snapshot. `None`
    /// only if a server says that there is no such config.
    pub fn get(&self, key: impl Into<Key>) -> M::Done<'static, Option<Value>> {
        let (link, key) = (self.link.clone(), key.into());
        M::finish(self.link.hub(), async move { link.errand().get(key).await })
    }

    /// Sets a config. After an error whose progress is [`MaybeProcessed`](crate::Progress), it may
    /// or may not have been set; after any other, it has not.
    pub fn publish(&self, key: impl Into<Key>, content: impl Into<String>) -> M::Done<'static, ()> {
        let (link, key, content) = (self.link.clone(), key.into(), content.into());
        M::finish(self.link.hub(), async move {
            link.errand()
                .change(key, Change::Publish { content: &content, expected: None })
                .await
                .map(drop)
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
        M::finish(self.link.hub(), async move {
            let change = Change::Publish { content: &content, expected: Some(&md5) };
            Ok(if link.errand().change(key, change).await? {
                Cas::Published
            } else {
                Cas::Mismatch
            })
        })
    }

    /// Removes a config, if there is one. Its errors are as those of [`Self::publish`].
    pub fn remove(&self, key: impl Into<Key>) -> M::Done<'static, ()> {
        let (link, key) = (self.link.clone(), key.into());
        M::finish(self.link.hub(), async move {
            link.errand().change(key, Change::Remove).await.map(drop)
        })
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
