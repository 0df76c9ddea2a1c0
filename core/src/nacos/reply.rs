//! A whole reply as text, and what is common to reading any of them.

use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, StatusCode};
use serde_json::Value as Json;

use crate::{Attempt, Error, ErrorKind, Progress, Response, Url};

/// v3's code for a config that does not exist.
const NO_SUCH_CONFIG: u64 = 20004;
/// How much of a complaint goes into an error.
const QUOTED: usize = 200;
/// Enough for a full list of instances. Parsed, a value of a few bytes can take several hundred.
const MAX_VALUES: usize = 250_000;

/// A reply of a Nacos server.
pub struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) text: String,
    pub(super) attempts: Vec<Attempt>,
    pub(super) url: Option<Url>,
}

impl Reply {
    /// A config's text is kept exactly, so bytes that are not of the declared charset are an error.
    pub fn new(head: &Response, body: &[u8]) -> Result<Self, Error> {
        let encoding = head.charset().and_then(Encoding::for_label).unwrap_or(UTF_8);
        let (text, is_damaged) = encoding.decode_without_bom_handling(body);
        let reply = Self {
            status: head.status(),
            headers: head.headers().clone(),
            text: text.into_owned(),
            attempts: head.attempts().to_vec(),
            url: head.request().map(|request| request.url().clone()),
        };
        if is_damaged && reply.status.is_success() {
            return Err(
                reply.error(ErrorKind::Decode, format!("the reply is not {}", encoding.name()))
            );
        }
        Ok(reply)
    }

    /// Whether the server has no such API: the dialect or the context path is wrong.
    pub fn is_unserved(&self) -> bool {
        matches!(self.status, StatusCode::NOT_FOUND | StatusCode::GONE) && !self.says_absent()
    }

    /// Any other 404 might be a proxy's, and must not be taken for word that a config is gone.
    pub(super) fn says_absent(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
            && (self.text.starts_with("config data not exist")
                || self.parse().is_ok_and(|json| says_no_such_config(&json)))
    }

    /// The reply as the error that it is.
    pub fn refusal(&self) -> Error {
        let hint = if self.is_unserved() { " (is the context path or dialect wrong?)" } else { "" };
        let message = format!("Nacos answered {}{hint}{}", self.status, quote(&self.text));
        self.error(ErrorKind::Status(self.status), message)
    }

    pub(super) fn success(&self) -> Result<&str, Error> {
        if self.status == StatusCode::OK { Ok(&self.text) } else { Err(self.refusal()) }
    }

    pub(super) fn json(&self) -> Result<Json, Error> {
        self.success().and_then(|_| self.parse())
    }

    fn parse(&self) -> Result<Json, Error> {
        if count_values(&self.text) > MAX_VALUES {
            return Err(self.error(ErrorKind::TooLarge, "the reply has over 250,000 values".into()));
        }
        serde_json::from_str(&self.text).map_err(|_| self.unexpected())
    }

    /// The `data` in v3's envelope; `None` if that says that there is no such config.
    pub(super) fn data(&self) -> Result<Option<Json>, Error> {
        let mut json = self.json()?;
        match json["code"].as_u64() {
            Some(0) => Ok(Some(json["data"].take())),
            Some(NO_SUCH_CONFIG) => Ok(None),
            Some(_) => Err(self.refusal()),
            None => Err(self.unexpected()),
        }
    }

    pub(super) fn unexpected(&self) -> Error {
        self.error(ErrorKind::Decode, "the reply is not what Nacos would send".into())
    }

    fn error(&self, kind: ErrorKind, message: String) -> Error {
        let error = Error::new(kind, message).reached(Progress::ResponseStarted);
        self.url.iter().fold(error.after(self.attempts.clone()), Error::at)
    }
}

/// About how many values a JSON text has: each follows a bracket or a comma outside a string.
fn count_values(json: &str) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' | b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

fn says_no_such_config(json: &Json) -> bool {
    json["code"] == NO_SUCH_CONFIG
}

fn quote(text: &str) -> String {
    let text = text.trim();
    if text.is_empty() {
        String::new()
    } else {
        format!(": {:?}", &text[..text.floor_char_boundary(QUOTED)])
    }
}
