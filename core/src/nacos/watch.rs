//! The watch loop: get the config, tell of it if it is news, long-poll until it may have changed.
//!
//! Where there is nothing to long-poll (v3, a failover file, no server) it gets the config again at
//! an interval. No path through the loop is without a pause, so no reply can make it spin.

use std::time::Duration;

use super::config::{is_denial, is_own_doing};
use super::{Dialect, Protocol, Source, Value};
use crate::{Error, ErrorKind};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A poll that comes back empty sooner than this was not held.
const HELD: Duration = Duration::from_secs(1);

/// Decides what one watcher does next, for [`Errand::watch`](super::Errand::watch).
pub struct Watch {
    interval: Duration,
    turn: Turn,
    /// The MD5 and source of what the watcher was last told. The MD5 is empty for no config.
    known: Option<(String, Source)>,
    /// Turns in a row that brought nothing.
    fruitless: u32,
    has_complained: bool,
}

/// What to do next, and how long to wait first.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Turn {
    pub(super) after: Duration,
    pub(super) ask: Ask,
}

/// A question for the servers.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ask {
    /// Get the config, and call [`Watch::handle_value`].
    Get,
    /// Long-poll with this MD5, and call [`Watch::handle_poll`].
    Poll(String),
}

impl Watch {
    /// A watch that begins with a get.
    pub fn new(protocol: &Protocol) -> Self {
        Self::with_interval(protocol.watch_interval())
    }

    /// `interval` is the longest pause.
    fn with_interval(interval: Duration) -> Self {
        Self {
            interval: interval.max(FIRST_PAUSE),
            turn: Turn { after: Duration::ZERO, ask: Ask::Get },
            known: None,
            fruitless: 0,
            has_complained: false,
        }
    }

    pub(super) fn turn(&self) -> &Turn {
        &self.turn
    }

    /// Takes the result of a get, and says whether to pass it on.
    ///
    /// A failure is passed on, once, if the watcher has no value yet, is denied access, or cannot read
    /// a failover file.
    pub(super) fn handle_value(
        &mut self,
        got: &Result<Option<Value>, Error>,
        dialect: Dialect,
    ) -> bool {
        let (md5, source) = match got {
            Ok(Some(value)) => (value.md5.clone(), value.source),
            Ok(None) => (String::new(), Source::Server),
            Err(error) => {
                let matters =
                    self.known.is_none() || is_denial(error) || error.kind() == ErrorKind::File;
                let is_news = Self::ends_with(got)
                    || (matters && !std::mem::replace(&mut self.has_complained, true));
                self.turn = self.back_off(Ask::Get);
                return is_news;
            }
        };
        // A snapshot is no newer than what a server has told this watcher.
        if source == Source::Snapshot && matches!(self.known, Some((_, Source::Server))) {
            self.turn = self.back_off(Ask::Get);
            return false;
        }
        let is_news = self.known.as_ref().is_none_or(|(known, _)| *known != md5);
        (self.known, self.has_complained) = (Some((md5.clone(), source)), false);
        self.turn = match source {
            Source::Snapshot => self.back_off(Ask::Get),
            Source::Server if dialect == Dialect::V1 && is_news => {
                self.fruitless = 0;
                Turn { after: Duration::ZERO, ask: Ask::Poll(md5) }
            }
            // The server that answered may lag behind the one that told of a change.
            Source::Server if dialect == Dialect::V1 => self.back_off(Ask::Poll(md5)),
            _ => Turn { after: self.interval, ask: Ask::Get },
        };
        is_news
    }

    /// Whether the watcher was last told of a value.
    pub(super) fn has_value(&self) -> bool {
        self.known.as_ref().is_some_and(|(md5, _)| !md5.is_empty())
    }

    /// Whether there is no use in going on after this result of a get.
    pub fn ends_with(got: &Result<Option<Value>, Error>) -> bool {
        got.as_ref().is_err_and(is_own_doing)
    }

    /// Takes the result of a poll that lasted this long: whether the config may have changed.
    pub(super) fn handle_poll(&mut self, changed: Result<bool, Error>, took: Duration) {
        if took >= HELD {
            self.fruitless = 0;
        }
        self.turn = match (changed, &self.known) {
            (Ok(false), Some((md5, _))) if took >= HELD => {
                Turn { after: Duration::ZERO, ask: Ask::Poll(md5.clone()) }
            }
            // If the get brings no news, a pause follows it.
            _ => Turn { after: Duration::ZERO, ask: Ask::Get },
        };
    }

    fn back_off(&mut self, ask: Ask) -> Turn {
        let after = FIRST_PAUSE.saturating_mul(1 << self.fruitless.min(16)).min(self.interval);
        self.fruitless = self.fruitless.saturating_add(1);
        Turn { after, ask }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(2);

    fn from(source: Source, content: &str) -> Result<Option<Value>, Error> {
        Ok(Some(Value::new(content.into(), source)))
    }

    #[test]
    fn tells_of_changes_only() {
        let down = || Err(Error::new(ErrorKind::Connect, ""));
        let denied = || Err(Error::status(http::StatusCode::FORBIDDEN));
        let mut watch = Watch::with_interval(INTERVAL);
        for (index, (got, is_news)) in [
            (down(), true),
            (down(), false),
            (from(Source::Snapshot, "1"), true),
            (from(Source::Server, "1"), false),
            (from(Source::Server, "2"), true),
            (from(Source::Snapshot, "1"), false),
            (down(), false),
            (denied(), true),
            (denied(), false),
            (from(Source::Failover, "3"), true),
            (from(Source::Snapshot, "2"), true),
            (Ok(None), true),
            (Ok(None), false),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(watch.handle_value(&got, Dialect::V1), is_news, "step {index}");
        }
    }

    #[test]
    fn polls_that_are_not_held_are_spaced_ever_wider() {
        for poll in [Ok(true), Ok(false), Err(Error::status(http::StatusCode::FORBIDDEN))] {
            let mut watch = Watch::with_interval(INTERVAL);
            let pauses = [(); 8].map(|()| {
                watch.handle_value(&from(Source::Server, "a=1"), Dialect::V1);
                let pause = watch.turn.after.as_millis();
                assert_eq!(watch.turn.ask, Ask::Poll("3872c9ae3f427af0be0ead09d07ae2cf".into()));
                watch.handle_poll(poll.clone(), Duration::ZERO);
                assert_eq!(watch.turn.ask, Ask::Get);
                pause
            });
            assert_eq!(pauses, [0, 100, 200, 400, 800, 1600, 2000, 2000]);
        }
    }
}
