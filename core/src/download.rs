//! A download that survives broken transfers: what to ask for, and whether the answer may be joined to
//! what is already there (RFC 9110 §13.1.5, §14).
//!
//! Bytes are only ever appended under a strong validator that the server repeats, so one that ignores
//! `If-Range` cannot get two versions joined. A 206 need not repeat it (§15.3.7). Then the file is
//! whole only when a later response has: a version that is current before and after was so between.
//! In any doubt the download starts again.
//!
//! ```text
//! request → handle_head → handle_data … → handle_end | handle_failure
//!    └──────────────────── after a wait ────────────────────┘
//! ```

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, DATE, ETAG, IF_RANGE,
    LAST_MODIFIED, RANGE,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use sha1::{Digest, Sha1};

use crate::message::{Transferred, headers};
use crate::pipeline::retry::reconnect::{Setback, Setbacks, may_repeat};
use crate::{Error, ErrorKind, PeerError, Progress, Request, Response, Settings, Time, Timer};

const RECORD_FORMAT: &str = "okwire download 1";

/// The state of one download. An error from any of its methods is final.
pub struct Download {
    request: Request,
    /// What the bytes so far are part of, if more of it can be asked for.
    version: Option<Version>,
    so_far: Transferred,
    /// The last bytes came in a 206 that did not name their version.
    is_unconfirmed: bool,
    /// The most that it has ever had. Only getting past that is progress.
    furthest: u64,
    setbacks: Setbacks,
    started: Time,
    deadline: Duration,
}

#[derive(PartialEq, Eq)]
struct Version {
    validator: HeaderValue,
    /// A digest, since the URL that is part of it may hold a secret and it is written to disk.
    identity: String,
}

/// What to do with a response.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Throw away the bytes so far, keep [`Download::record`] beside the new ones, and write the body.
    Replace,
    /// Write the body after this many of the bytes so far.
    Append(u64),
    /// Drop the response: it shows that the bytes so far are the whole file.
    Keep,
    /// Drop the response, wait this long and send [`Download::request`].
    AskAgain(Duration),
}

impl Download {
    /// A download with nothing so far. The client's retry policy says how many calls in a row may fail
    /// to bring it further, and its deadline covers them all.
    pub fn new(
        now: Time,
        settings: &Settings,
        mut request: Request,
        seed: u64,
    ) -> Result<Self, Error> {
        let refuse = |why| Err(Error::new(ErrorKind::InvalidRequest, why).at(request.url()));
        if request.headers().contains_key(RANGE) || request.headers().contains_key(IF_RANGE) {
            return refuse("a download sets Range and If-Range itself");
        } else if request.method() == Method::HEAD {
            return refuse("a HEAD has no body to download");
        }
        // Offsets count the bytes as sent, so those must be the bytes that are saved.
        request
            .headers_mut()
            .entry(ACCEPT_ENCODING)
            .or_insert(HeaderValue::from_static("identity"));
        Ok(Self {
            version: None,
            so_far: Transferred { bytes: 0, total: None },
            is_unconfirmed: false,
            furthest: 0,
            setbacks: Setbacks::new(settings.retry.clone(), seed),
            started: now,
            deadline: request.options().timeouts.deadline_limit(&settings.timeouts),
            request,
        })
    }

    /// What a later run needs in order to [carry on](Self::restore). Empty if none could.
    pub fn record(&self) -> Vec<u8> {
        let Some(Version { validator, identity }) = &self.version else { return Vec::new() };
        let total = self.so_far.total.map_or(String::new(), |total| total.to_string());
        [format!("{RECORD_FORMAT}\n{identity}\n{total}\n").as_bytes(), validator.as_bytes(), b"\n"]
            .concat()
    }

    /// Carries on from the `length` bytes that an earlier run left, if their record can be read.
    pub fn restore(&mut self, record: &[u8], length: u64) {
        let lines: Vec<_> = record.split(|&byte| byte == b'\n').take(6).collect();
        let [format, identity, total, validator, b""] = lines[..] else { return };
        let total = headers::number(total);
        if let Ok(validator) = HeaderValue::from_bytes(validator)
            && format == RECORD_FORMAT.as_bytes()
            && total.is_none_or(|total| length <= total)
            && self.is_resumable()
        {
            self.version =
                Some(Version { validator, identity: String::from_utf8_lossy(identity).into() });
            (self.so_far, self.furthest) = (Transferred { bytes: length, total }, length);
        }
    }

    /// How much there is so far.
    pub fn so_far(&self) -> Transferred {
        self.so_far
    }

    /// The request for the next call.
    pub fn request(&self, now: Time) -> Request {
        let mut request = self.request.clone();
        request.options_mut().timeouts.deadline = Some(self.time_left(now));
        if let Some((version, offset)) = self.resumption() {
            let range = HeaderValue::try_from(format!("bytes={offset}-")).expect("it is ASCII");
            request.headers_mut().extend([(RANGE, range), (IF_RANGE, version.validator.clone())]);
        }
        request
    }

    /// Takes a call's response.
    pub fn handle_head(
        &mut self,
        now: Time,
        wall_time: Duration,
        response: &Response,
    ) -> Result<Verdict, Error> {
        match (response.status(), self.resumption()) {
            (
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE,
                Some((version, offset)),
            ) => {
                let named = response.headers().get(version.header());
                let range = content_range(response.headers()).filter(|&(first, total)| {
                    response.status().is_success()
                        && first <= offset
                        && self.so_far.total.is_none_or(|known| known == total)
                        && self.identity_of(response) == version.identity
                        && named.is_none_or(|named| *named == version.validator)
                });
                let Some((first, total)) = range else {
                    (self.version, self.is_unconfirmed) = (None, false);
                    return Ok(Verdict::AskAgain(Duration::ZERO));
                };
                self.so_far = Transferred { bytes: first, total: Some(total) };
                self.is_unconfirmed = named.is_none();
                Ok(Verdict::Append(first))
            }
            // Any other success, such as 202 for an export that is not ready, is not the file.
            (
                StatusCode::OK | StatusCode::CREATED | StatusCode::NON_AUTHORITATIVE_INFORMATION,
                _,
            ) => {
                let total = response.header(&CONTENT_LENGTH).and_then(headers::number);
                let version = self.version_of(response).filter(|_| is_settled(response.headers()));
                if self.awaits_confirmation()
                    && version == self.version
                    && total.is_none_or(|total| total == self.so_far.bytes)
                {
                    return Ok(Verdict::Keep);
                }
                self.so_far = Transferred { bytes: 0, total };
                (self.version, self.is_unconfirmed) = (version, false);
                Ok(Verdict::Replace)
            }
            _ => self.set_back(now, Setback::refusal(response, wall_time)).map(Verdict::AskAgain),
        }
    }

    /// This many more bytes of the body have come.
    pub fn handle_data(&mut self, count: usize) -> Result<(), Error> {
        self.so_far.bytes += count as u64;
        if self.so_far.total.is_some_and(|total| self.so_far.bytes > total) {
            return Err(
                self.blame(PeerError::AmbiguousLength, "the server sent more than the whole file")
            );
        }
        if self.version.is_some() && self.so_far.bytes > self.furthest {
            self.furthest = self.so_far.bytes;
            self.setbacks.forget();
        }
        Ok(())
    }

    /// The body ended properly. Returns the wait before the next call, or `None` if the file is whole.
    pub fn handle_end(&mut self, now: Time) -> Result<Option<Duration>, Error> {
        if *self.so_far.total.get_or_insert(self.so_far.bytes) == self.so_far.bytes {
            return Ok(self.is_unconfirmed.then_some(Duration::ZERO));
        }
        // A server may give less than the range that was asked for.
        let has_advanced = self.setbacks.are_forgotten();
        let short =
            self.blame(PeerError::Truncated, "the server does not send the rest of the file");
        let wait = self.set_back(now, short.into())?;
        Ok(Some(if has_advanced { Duration::ZERO } else { wait }))
    }

    /// The call or its body failed. Returns the wait before the next call.
    pub fn handle_failure(&mut self, now: Time, error: Error) -> Result<Duration, Error> {
        if error.kind() == ErrorKind::Timeout(Timer::Deadline) {
            return Err(Error::timeout(Timer::Deadline, self.deadline)
                .at(self.request.url())
                .reached(error.progress()));
        }
        self.set_back(now, error.into())
    }

    fn set_back(&mut self, now: Time, setback: Setback) -> Result<Duration, Error> {
        // With nothing begun, the call's own retries were all that is due.
        if self.so_far == (Transferred { bytes: 0, total: None }) {
            return Err(setback.error.at(self.request.url()));
        }
        Ok(self.setbacks.judge(&self.request, setback)?.min(self.time_left(now)))
    }

    fn time_left(&self, now: Time) -> Duration {
        self.deadline.saturating_sub(now - self.started)
    }

    /// Where to ask from. A file that seems whole is asked for its last byte, to hear that it is current.
    fn resumption(&self) -> Option<(&Version, u64)> {
        let Transferred { bytes, total } = self.so_far;
        let offset = if total == Some(bytes) { bytes.saturating_sub(1) } else { bytes };
        self.version.as_ref().zip((offset > 0 && !self.awaits_confirmation()).then_some(offset))
    }

    /// All bytes are there, and only the head of a plain GET can say that they are of one version.
    fn awaits_confirmation(&self) -> bool {
        self.is_unconfirmed && self.so_far.total == Some(self.so_far.bytes)
    }

    fn is_resumable(&self) -> bool {
        self.request.method() == Method::GET && may_repeat(&self.request)
    }

    /// A weak tag does not vouch for the bytes, and rules the date out too (RFC 9110 §13.1.5).
    fn version_of(&self, response: &Response) -> Option<Version> {
        let headers = response.headers();
        let validator = headers.get(ETAG).or(headers.get(LAST_MODIFIED))?.clone();
        if validator.is_empty() || validator.as_bytes().starts_with(b"W/") || !self.is_resumable() {
            return None;
        }
        Some(Version { validator, identity: self.identity_of(response) })
    }

    /// Validators of different resources may be equal, and a redirect may lead to another today.
    fn identity_of(&self, response: &Response) -> String {
        let reached = response.request().map_or("", |request| request.url().path());
        let coding = response.header(&CONTENT_ENCODING).unwrap_or_default();
        let named =
            [self.request.url().as_str().as_bytes(), reached.as_bytes(), coding].join(&b'\n');
        BASE64_STANDARD.encode(Sha1::digest(named))
    }

    fn blame(&self, fault: PeerError, message: &'static str) -> Error {
        Error::new(ErrorKind::Peer(fault), message)
            .at(self.request.url())
            .reached(Progress::ResponseStarted)
    }
}

impl Version {
    /// The header that its validator came in.
    fn header(&self) -> HeaderName {
        if headers::date(&self.validator).is_some() { LAST_MODIFIED } else { ETAG }
    }
}

/// Whether the validator is strong: a file changed within the second of its date may change again
/// under the same one (RFC 9110 §8.8.2.2).
fn is_settled(head: &HeaderMap) -> bool {
    let date = |name| headers::date(head.get(name)?);
    head.contains_key(ETAG)
        || date(LAST_MODIFIED).zip(date(DATE)).is_some_and(|(changed, sent)| changed < sent)
}

/// The first byte's offset and the whole length, from `bytes FIRST-LAST/TOTAL`.
fn content_range(headers: &HeaderMap) -> Option<(u64, u64)> {
    let (unit, range) = headers.get(CONTENT_RANGE)?.to_str().ok()?.split_once([' ', '='])?;
    let (first, total) = (range.split_once('-')?.0, range.split_once('/')?.1);
    let number = |text: &str| headers::number(text.trim().as_bytes());
    number(first).zip(number(total)).filter(|_| unit.eq_ignore_ascii_case("bytes"))
}
