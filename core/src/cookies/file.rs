//! The Netscape cookie file, as curl, wget, Python and browser extensions write it.
//!
//! A line is seven fields with tabs between them: domain, subdomains too, path, secure, expiry (0 for
//! a session cookie), name and value.

use std::net::Ipv6Addr;

use super::Cookie;
use super::cookie::Fields;
use crate::Url;
use crate::message::headers;

const HTTP_ONLY: &[u8] = b"#HttpOnly_";

/// Each cookie with the number of its line. A fault never quotes the line, which holds a secret.
pub(super) fn read(text: &[u8]) -> impl Iterator<Item = (usize, Result<Cookie, &'static str>)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = (1..).zip(text.split(move |&byte| byte == ending).map(<[u8]>::trim_ascii));
    lines.filter_map(|(number, line)| match line.strip_prefix(HTTP_ONLY) {
        Some(line) => Some((number, read_line(line, true))),
        None if line.is_empty() || line.starts_with(b"#") => None,
        None => Some((number, read_line(line, false))),
    })
}

fn read_line(line: &[u8], http_only: bool) -> Result<Cookie, &'static str> {
    if line.contains(&0) {
        return Err("it holds a zero byte; if the file is UTF-16, save it as UTF-8");
    }
    let [domain, subdomains, path, secure, expires, name, value] =
        split(line).ok_or("it does not have the seven tab-separated fields of a cookie")?;
    // Extensions write fractions of a second, and some tools mark a session with nothing or -1.
    let expires = match expires {
        b"" | b"-1" => 0,
        _ => seconds(expires).ok_or("its expiry is not a number of seconds")?,
    };
    let path = str::from_utf8(path).ok().filter(|path| path.starts_with('/'));
    let fields = Fields {
        name: name.into(),
        value: value.into(),
        domain: host(domain).ok_or("its domain is not a host's name or address")?,
        subdomains: flag(subdomains).ok_or("its second field is neither TRUE nor FALSE")?,
        path: path.ok_or("its path does not start with /")?.into(),
        expires: Some(expires).filter(|&at| at > 0),
        secure: flag(secure).ok_or("its fourth field is neither TRUE nor FALSE")?,
        http_only,
    };
    fields.check()
}

/// The value may be missing. Tabs may have become spaces on the way through a terminal or an editor.
fn split(mut line: &[u8]) -> Option<[&[u8]; 7]> {
    let separator = if line.contains(&b'\t') { b'\t' } else { b' ' };
    let mut fields = [&b""[..]; 7];
    for field in &mut fields[..6] {
        line.first()?;
        let end = line.iter().position(|&byte| byte == separator).unwrap_or(line.len());
        *field = line[..end].trim_ascii();
        line = line.get(end + 1..).unwrap_or_default();
        if separator == b' ' {
            line = line.trim_ascii_start();
        }
    }
    fields[6] = line.trim_ascii();
    Some(fields)
}

/// The host as URLs have it. wget adds a port, which cookies do not care for.
fn host(field: &[u8]) -> Option<String> {
    let text =
        str::from_utf8(field).ok().filter(|text| !text.contains(['/', '@', '?', '#', '"']))?;
    let url = match text.parse::<Ipv6Addr>() {
        Ok(_) => format!("http://[{text}]/"),
        Err(_) => format!("http://{}/", text.strip_prefix('.').unwrap_or(text)),
    };
    Some(Url::parse(&url).ok()?.host().into())
}

fn seconds(field: &[u8]) -> Option<u64> {
    let mut numbers = field.splitn(2, |&byte| byte == b'.').map(headers::number);
    numbers.next()?.filter(|_| numbers.all(|fraction| fraction.is_some()))
}

fn flag(field: &[u8]) -> Option<bool> {
    str::from_utf8(field).ok()?.to_ascii_lowercase().parse().ok()
}

pub(super) fn write(cookies: &[Cookie]) -> Vec<u8> {
    let mut text = b"# Netscape HTTP Cookie File\n\n".to_vec();
    for Cookie(fields) in cookies {
        let Fields { name, value, domain, subdomains, path, expires, secure, http_only } =
            &**fields;
        let [subdomains, secure] =
            [subdomains, secure].map(|&is| if is { "TRUE" } else { "FALSE" });
        let (dot, expires) = (if fields.subdomains { "." } else { "" }, expires.unwrap_or(0));
        let scope = format!("{dot}{domain}\t{subdomains}\t{path}\t{secure}\t{expires}\t");
        let mark = if *http_only { HTTP_ONLY } else { b"" };
        text.extend([mark, scope.as_bytes(), name, b"\t", value, b"\n"].concat());
    }
    text
}
