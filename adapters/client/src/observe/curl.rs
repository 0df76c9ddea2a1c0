//! A request as a curl command for a POSIX shell.

use std::fmt::{self, Write};

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};

use super::Redaction;
use super::tap::Excerpt;
use crate::{Method, Request, RequestBody};

/// A longer body goes through a pipe, since systems limit the length of an argument.
const MAX_ARGUMENT: usize = 32 << 10;

/// Shows a request as a command that sends it, whatever bytes it holds.
///
/// ```
/// # use okwire::{Request, observe::Curl};
/// let request = Request::get("https://example.com/search?q=cats&api_key=12345")?;
/// assert_eq!(
///     Curl::new(&request).to_string(),
///     "curl 'https://example.com/search?q=cats&api_key=REDACTED' -H accept:",
/// );
/// # Ok::<(), okwire::Error>(())
/// ```
///
/// The command reads from its standard input a body that is streamed, or that is binary and so cannot
/// be searched for secrets. It takes the server of a request
/// that is only a path from `$SERVER`. The request that a network interceptor sees has its server,
/// its cookies and the client's own headers.
#[derive(Clone, Debug)]
pub struct Curl {
    request: Request,
    redaction: Redaction,
}

/// Bytes as one word of a command.
struct Word<'a>(&'a [u8]);

/// A command that prints these bytes.
struct Printf<'a>(&'a [u8]);

impl Curl {
    /// The command for a request, without its secrets.
    pub fn new(request: &Request) -> Self {
        Self { request: request.clone(), redaction: Redaction::default() }
    }

    /// Changes what is hidden. With [`Redaction::none`], the command sends the very same request.
    pub fn redaction(self, redaction: Redaction) -> Self {
        Self { redaction, ..self }
    }

    fn write_target(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (request, url) = (&self.request, self.redaction.url(self.request.url()));
        let usual = if request.body().is_empty() { Method::GET } else { Method::POST };
        match request.method() {
            method if method == usual => {}
            &Method::HEAD if usual == Method::GET => f.write_str(" --head")?,
            method => write!(f, " -X {}", Word(method.as_str().as_bytes()))?,
        }
        if url.contains(['[', ']', '{', '}']) {
            f.write_str(" --globoff")?;
        }
        let server = if request.url().is_path() { "\"${SERVER:?}\"" } else { "" };
        write!(f, " {server}{}", Word(url.as_bytes()))
    }

    fn write_headers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = &self.request;
        let has = |wanted| request.headers_to_send().any(|(name, _)| *name == wanted);
        for (name, value) in request.headers_to_send() {
            let value = self.redaction.header(name, value);
            let line = match (name, value.trim_ascii()) {
                (&CONTENT_LENGTH | &TRANSFER_ENCODING, _) => continue,
                // With a colon, curl would leave the header out.
                (_, b"") => [name.as_ref(), &b";"[..]].concat(),
                (_, value) => [name.as_ref(), &b": "[..], value].concat(),
            };
            write!(f, " -H {}", Word(&line))?;
        }
        // These undo what curl would add by itself.
        if !has(ACCEPT) {
            f.write_str(" -H accept:")?;
        }
        if !request.body().is_empty() && !has(CONTENT_TYPE) {
            f.write_str(" -H content-type:")?;
        }
        let expects_body = !request.method().is_safe() && request.method() != Method::DELETE;
        if request.body().is_empty() && (expects_body || has(CONTENT_LENGTH)) {
            f.write_str(" -H 'content-length: 0'")?;
        }
        if has(ACCEPT_ENCODING) { f.write_str(" --compressed") } else { Ok(()) }
    }
}

impl fmt::Display for Curl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = match self.request.body() {
            RequestBody::Bytes(bytes) if self.redaction.shows_opaque() => Some(bytes.to_vec()),
            RequestBody::Bytes(bytes) => Excerpt::of(bytes, self.request.headers(), usize::MAX)
                .text(&self.redaction)
                .map(|text| text.into_owned().into_bytes()),
            RequestBody::Source(_) => None,
        };
        let is_piped = |body: &&[u8]| body.len() > MAX_ARGUMENT || as_plain(body).is_none();
        if let Some(body) = body.as_deref().filter(is_piped) {
            write!(f, "{} | ", Printf(body))?;
        }
        f.write_str("curl")?;
        self.write_target(f)?;
        self.write_headers(f)?;
        match body.as_deref() {
            _ if self.request.body().is_empty() => Ok(()),
            // Unlike `--data-binary`, this does not take a leading `@` for a file's name.
            Some(body) if !is_piped(&body) => write!(f, " --data-raw {}", Word(body)),
            _ => f.write_str(" --data-binary @-"),
        }
    }
}

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./:".contains(byte);
        match as_plain(self.0) {
            Some(text) if self.0.iter().all(is_bare) => f.write_str(text),
            Some(text) => write!(f, "'{}'", text.replace('\'', r"'\''")),
            None => write!(f, "\"$({})\"", Printf(self.0)),
        }
    }
}

impl fmt::Display for Printf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("printf '")?;
        for (index, &byte) in self.0.iter().enumerate() {
            let is_special = b"'\\!".contains(&byte) || (index == 0 && byte == b'-');
            match byte {
                b'\n' => f.write_str(r"\n")?,
                b'\r' => f.write_str(r"\r")?,
                b'%' => f.write_str("%%")?,
                b' '..=b'~' if !is_special => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('\'')
    }
}

/// The bytes as text, if a terminal would show that and take it back unchanged.
fn as_plain(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|it: char| it.is_control() && it != '\n'))
}
