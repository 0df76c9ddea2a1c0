//! The config API in both dialects: the requests, and what their replies mean.

use std::time::Duration;

use http::header::ACCEPT_ENCODING;
use http::{HeaderValue, Method, StatusCode};

use super::{Dialect, Key, Protocol, Reply, md5_hex};
use crate::{Attempt, Error, ErrorKind, Progress, Request};

pub(super) const CAS_MD5: &str = "casmd5";
/// How long a server may hold a long poll.
const HOLD: Duration = Duration::from_secs(30);
const MAX_CONTENT_CHARS: usize = 10 << 20;

/// A config's content, and where it came from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Value {
    /// The text, exactly as published.
    pub content: String,
    /// Its MD5, for a compare-and-set.
    pub md5: String,
    /// Where it came from.
    pub source: Source,
    /// Why it is from a snapshot or, if it is from the server, why no snapshot could be saved.
    pub trouble: Option<Error>,
}

/// Where a [`Value`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A server, just now.
    Server,
    /// The file that keeps a server's last word. It may be out of date.
    Snapshot,
    /// A file that an operator has put in the servers' place.
    Failover,
}

/// A write to a config.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the fields are described with their variants")]
pub enum Change<'a> {
    /// Set it to `content`; if an MD5 is `expected`, only while that is the present content's.
    Publish { content: &'a str, expected: Option<&'a str> },
    /// Remove it.
    Remove,
}

impl<'a> Change<'a> {
    /// What the config holds afterwards.
    pub(super) fn content(self) -> Option<&'a str> {
        match self {
            Self::Publish { content, .. } => Some(content),
            Self::Remove => None,
        }
    }
}

impl Value {
    /// A value with this content.
    pub(super) fn new(content: String, source: Source) -> Self {
        Self { md5: md5_hex(&content), content, source, trouble: None }
    }
}

impl Protocol {
    /// Asks for a config.
    pub fn get(&self, dialect: Dialect, key: &Key) -> Result<Request, Error> {
        self.about(key, dialect, Method::GET, &[])
    }

    /// The cheapest read there is. Any answer shows a server to be alive, and makes it the current one.
    pub(super) fn ping(&self, key: &Key) -> Result<Request, Error> {
        self.about(key, self.dialect(), Method::HEAD, &[])
    }

    /// Reads the reply to [`Self::get`]. `None` if there is no such config.
    pub fn read_value(dialect: Dialect, reply: &Reply) -> Result<Option<Value>, Error> {
        if reply.says_absent() {
            return Ok(None);
        }
        let (content, md5) = match dialect {
            Dialect::V1 => {
                let md5 = reply.headers.get("content-md5").and_then(|md5| md5.to_str().ok());
                (reply.success()?.to_owned(), md5.map(str::to_owned))
            }
            Dialect::V3 => {
                let Some(data) = reply.data()? else { return Ok(None) };
                let content = data["content"].as_str().ok_or_else(|| reply.unexpected())?;
                (content.to_owned(), data["md5"].as_str().map(str::to_owned))
            }
        };
        // Polls and compare-and-set go by the server's own sum.
        let value = Value::new(content, Source::Server);
        Ok(Some(Value { md5: md5.filter(|md5| is_md5(md5)).unwrap_or(value.md5), ..value }))
    }

    /// Asks for a change.
    pub(super) fn change(
        &self,
        dialect: Dialect,
        key: &Key,
        change: Change<'_>,
    ) -> Result<Request, Error> {
        let invalid = |why| Err(Error::new(ErrorKind::InvalidRequest, why));
        let mut request = match change {
            Change::Remove => self.about(key, dialect, Method::DELETE, &[])?,
            Change::Publish { content, .. } if content.trim().is_empty() => {
                return invalid("Nacos keeps no blank content; remove the config instead");
            }
            Change::Publish { content, .. } if content.chars().count() > MAX_CONTENT_CHARS => {
                return invalid("the content is longer than Nacos's limit of 10 Mi characters");
            }
            Change::Publish { content, .. } => {
                self.about(key, dialect, Method::POST, &[("content", content)])?
            }
        };
        if let Change::Publish { expected: Some(md5), .. } = change {
            let md5 = md5.trim().to_ascii_lowercase();
            let Some(md5) = HeaderValue::from_str(&md5).ok().filter(|_| is_md5(&md5)) else {
                return invalid("the expected MD5 is not 32 hexadecimal digits");
            };
            request.headers_mut().insert(CAS_MD5, md5);
            // The signing stage must be able to read a mismatch.
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        // Setting a value twice does no harm. But a server that is only slow may yet apply its copy
        // after a later write, so a timeout ends the call.
        let options = request.options_mut();
        options.idempotent = Some(false);
        options.resend_after = Some(|outcome| !matches!(outcome, ErrorKind::Timeout(_)));
        options.timeouts.deadline = Some(self.profile.write_timeout);
        Ok(request)
    }

    /// Reads how a change ended: `false` is a CAS mismatch. An error's progress is
    /// [`Progress::MaybeProcessed`] exactly if the change may have been made.
    pub fn read_change(outcome: Result<(Dialect, Reply), Error>) -> Result<bool, Error> {
        let (dialect, reply) = outcome.map_err(judged)?;
        if is_cas_mismatch(&reply.text) {
            // What it did not match may be its own earlier attempt. The last one is this reply.
            let own = usize::from(reply.status.as_u16() >= 400);
            let is_plain = !reply.attempts.iter().rev().skip(own).any(may_have_applied);
            return if is_plain { Ok(false) } else { Err(judged(reply.refusal())) };
        }
        let is_done = match dialect {
            Dialect::V1 => reply.success().map(|text| text.trim() == "true"),
            Dialect::V3 => reply.data().map(|data| data.is_none_or(|data| data != false)),
        };
        if is_done.map_err(judged)? { Ok(true) } else { Err(judged(reply.refusal())) }
    }

    /// Has an error that came before a change was sent say that it was not made.
    pub(super) fn unchanged(error: Error) -> Error {
        let progress = error.progress().min(Progress::RefusedByPeer);
        error.restated("", progress)
    }

    /// Asks to be told when a config's MD5 is no longer `md5`, which is empty for an absent one.
    pub(super) fn poll(&self, key: &Key, md5: &str) -> Result<Request, Error> {
        key.check()?;
        let fields: Vec<&str> =
            [&*key.data_id, &key.group, md5].into_iter().chain(self.tenant()).collect();
        let listening = fields.join("\u{2}") + "\u{1}";
        let params = [("Listening-Configs", listening.as_str())];
        let mut request = self.request(Method::POST, "/v1/cs/configs/listener", &params)?;
        request.headers_mut().insert("long-pulling-timeout", (HOLD.as_secs() * 1000).into());
        let options = request.options_mut();
        (options.idempotent, options.long_poll) = (Some(true), Some(HOLD));
        options.timeouts.deadline = Some(4 * HOLD);
        Ok(request)
    }

    /// Whether the reply to a long poll tells of a change.
    pub fn read_poll(reply: &Reply) -> Result<bool, Error> {
        Ok(!reply.success()?.trim().is_empty())
    }

    fn about(
        &self,
        key: &Key,
        dialect: Dialect,
        method: Method,
        more: &[(&str, &str)],
    ) -> Result<Request, Error> {
        key.check()?;
        let (path, group, namespace) = match dialect {
            Dialect::V1 => ("/v1/cs/configs", "group", self.tenant().map(|id| ("tenant", id))),
            Dialect::V3 => (
                if method.is_safe() { "/v3/client/cs/config" } else { "/v3/admin/cs/config" },
                "groupName",
                Some(("namespaceId", self.tenant().unwrap_or("public"))),
            ),
        };
        let mut params = vec![("dataId", key.data_id.as_str()), (group, &key.group)];
        params.extend(namespace.iter().chain(more));
        self.request(method, path, &params)
    }
}

pub(super) fn is_cas_mismatch(complaint: &str) -> bool {
    complaint.contains("Cas publish fail")
}

/// Whether a snapshot may stand in after this failure. Not where access was refused.
pub(super) fn may_stand_in(failure: &Error) -> bool {
    !is_own_doing(failure) && !is_denial(failure)
}

/// Whether the caller's own input, cancel or shutdown is the cause.
pub(super) fn is_own_doing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidRequest | ErrorKind::Cancelled | ErrorKind::Shutdown)
}

pub(super) fn is_denial(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
}

fn is_md5(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Has the error of a change say plainly whether it may have been made.
fn judged(error: Error) -> Error {
    // A head that was no refusal is in no list of failed attempts, but its body may be unreadable.
    let was_answered = error.progress() == Progress::ResponseStarted
        && (error.kind() == ErrorKind::Decode || error.attempts().is_empty())
        && !matches!(error.kind(), ErrorKind::Status(_));
    if was_answered || error.attempts().iter().any(may_have_applied) {
        error.restated("the outcome is unknown: ", Progress::MaybeProcessed)
    } else {
        Protocol::unchanged(error)
    }
}

fn may_have_applied(attempt: &Attempt) -> bool {
    match &attempt.outcome {
        Ok(status) => status.is_server_error() && *status != StatusCode::SERVICE_UNAVAILABLE,
        Err(error) => error.progress() >= Progress::MaybeProcessed,
    }
}
