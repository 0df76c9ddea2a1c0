//! Turns the options into a client, and into what all its requests have in common.

use std::ffi::OsStr;
use std::io::Read;

use anyhow::{Context, Result, bail};
use okwire::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderName, USER_AGENT};
use okwire::{Body, Client, Method, Multipart, RequestBody, RequestBuilder};

use crate::options::Options;

/// How many calls `--parallel` runs at once, as in curl.
pub const PARALLEL_CALLS: usize = 50;

/// Makes the request for any URL.
pub struct Requests {
    client: Client,
    has_servers: bool,
    method: Method,
    headers: Vec<Header>,
    body: Option<RequestBody>,
    form: Option<Multipart>,
}

/// A header to send or, with no value, one that `Name:` asks to leave out.
type Header = (HeaderName, Option<String>);

impl Requests {
    pub fn new(options: &Options) -> Result<Self> {
        let mut headers = headers(&options.headers)?;
        let body = body(&options.data_binary)?;
        if body.is_some() && !headers.iter().any(|(name, _)| name == CONTENT_TYPE) {
            headers.push((CONTENT_TYPE, Some("application/x-www-form-urlencoded".into())));
        }
        let form = crate::form::form(&options.form)?;
        let usual_method =
            if body.is_some() || form.is_some() { Method::POST } else { Method::GET };
        Ok(Self {
            client: client(options, &headers)?,
            has_servers: !options.servers.is_empty(),
            method: options.method.clone().unwrap_or(usual_method),
            headers,
            body,
            form,
        })
    }

    pub fn to(&self, url: &str) -> RequestBuilder {
        let url = if self.has_servers { url.into() } else { with_scheme(url) };
        let mut request = self.client.request(self.method.clone(), url);
        for (name, value) in &self.headers {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        match &self.form {
            Some(form) => request.multipart(form.clone()),
            None => request.body(self.body.clone().unwrap_or_default()),
        }
    }
}

fn client(options: &Options, headers: &[Header]) -> Result<Client> {
    let mut builder = options
        .memory
        .apply(okwire_smol::builder())?
        .max_requests_per_host(PARALLEL_CALLS)
        .decompress(!headers.contains(&(ACCEPT_ENCODING, None)))
        .deadline(options.max_time.filter(|limit| !limit.is_zero()));
    if headers.contains(&(USER_AGENT, None)) {
        builder = builder.user_agent("");
    }
    if !options.servers.is_empty() {
        builder = builder.servers(&options.servers);
    }
    Ok(options.connection.apply(builder)?.build()?)
}

/// As in curl, `example.com:8080/a` is http.
fn with_scheme(url: &str) -> String {
    let url = url.trim_ascii();
    let names_scheme = url.split_once('/').is_some_and(|(before, _)| before.ends_with(':'));
    if names_scheme || url.starts_with('/') { url.into() } else { format!("http://{url}") }
}

fn headers(arguments: &[String]) -> Result<Vec<Header>> {
    let mut headers = Vec::new();
    for argument in arguments {
        let Some(file) = argument.strip_prefix('@') else {
            headers.push(header(argument)?);
            continue;
        };
        let text = String::from_utf8(read(file)?)?;
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            headers.push(header(line)?);
        }
    }
    Ok(headers)
}

/// Errors leave the text out, since it may hold a secret.
fn header(text: &str) -> Result<Header> {
    let (name, value) = match (text.split_once(':'), text.trim_end().strip_suffix(';')) {
        (Some((name, value)), _) => {
            (name, Some(value.trim_matches([' ', '\t'])).filter(|value| !value.is_empty()))
        }
        (None, Some(name)) => (name, Some("")),
        (None, None) => bail!("-H takes 'Name: value'"),
    };
    Ok((name.trim().parse().context("-H")?, value.map(String::from)))
}

fn body(parts: &[std::ffi::OsString]) -> Result<Option<RequestBody>> {
    let contents = |part| file_named(part).map_or(Ok(part.as_encoded_bytes().into()), read);
    Ok(match parts {
        [] => None,
        // A lone file is streamed, and opened anew for each attempt.
        [part] if let Some(file) = file_named(part).filter(|file| is_plain_file(file)) => {
            Some(Body::file(file)?.into())
        }
        _ => Some(
            parts.iter().map(|part| contents(part)).collect::<Result<Vec<_>>>()?.join(&b'&').into(),
        ),
    })
}

fn file_named(argument: &OsStr) -> Option<&OsStr> {
    argument.to_str()?.strip_prefix('@').map(OsStr::new)
}

fn is_plain_file(file: &OsStr) -> bool {
    file != "-" && std::fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() > 0)
}

/// The contents of a file, or of standard input for `-`.
pub fn read(file: impl AsRef<OsStr>) -> Result<Vec<u8>> {
    let (file, mut bytes) = (file.as_ref(), Vec::new());
    if file == "-" {
        std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        return Ok(bytes);
    }
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
