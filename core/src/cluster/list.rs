//! Reads server lists as people type them, and names the entry that it cannot read.

use std::collections::BTreeSet;

use crate::{Error, ErrorKind, Url};

/// A choice looks at every server, so a list cannot be of any length.
const MAX_SERVERS: usize = 2000;

/// Base URLs with their weights: at least one, and none twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerList(pub(super) Vec<(Url, u32)>);

impl ServerList {
    /// Reads items that each hold any number of servers, between commas, semicolons, spaces or line
    /// breaks. A server is `[scheme://]host[:port][/path]`, and `#` starts a comment.
    pub fn new(items: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        Self::weighted(items.into_iter().map(|item| (item, 1)))
    }

    /// As [`Self::new`], with each server's share of the calls. A weight of 0 leaves a server out.
    pub fn weighted(
        items: impl IntoIterator<Item = (impl AsRef<str>, u32)>,
    ) -> Result<Self, Error> {
        let mut reader = Reader::default();
        for (text, weight) in items {
            reader.read(text.as_ref(), weight)?;
        }
        reader.finish()
    }

    /// As [`Self::new`], with `port` for the servers that name neither a scheme nor a port.
    pub fn with_default_port(text: &str, port: u16) -> Result<Self, Error> {
        let mut reader = Reader { default_port: Some(port.to_string()), ..Reader::default() };
        reader.read(text, 1)?;
        reader.finish()
    }

    /// One server for each of these absolute URLs, whatever characters their paths hold.
    pub fn from_urls<'a>(urls: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let mut reader = Reader::default();
        for url in urls {
            reader.admit(url, Url::parse(url), 1)?;
        }
        reader.finish()
    }

    /// Gives this path to the servers that have none.
    #[cfg(feature = "nacos")]
    pub(crate) fn with_default_path(mut self, path: &Url) -> Self {
        for (url, _) in self.0.iter_mut().filter(|(url, _)| url.target() == "/") {
            *url = url.append(path);
        }
        self
    }

    /// The base URLs, in order.
    pub fn urls(&self) -> impl Iterator<Item = &Url> {
        self.0.iter().map(|(url, _)| url)
    }
}

#[derive(Default)]
struct Reader {
    default_port: Option<String>,
    servers: Vec<(Url, u32)>,
    places: BTreeSet<String>,
    /// An entry that was taken to mean http.
    presumed_plain: Option<String>,
}

impl Reader {
    fn read(&mut self, text: &str, weight: u32) -> Result<(), Error> {
        // Chinese keyboards, and text pasted from documents, bring the full-width forms.
        let text: String = text
            .chars()
            .map(|c| match c {
                ';' | '，' | '；' | '、' => ',',
                '：' => ':',
                '\r' => '\n',
                '"' | '\'' | '“' | '”' | '‘' | '’' | '\t' => ' ',
                '\u{a0}' | '\u{200b}' | '\u{3000}' | '\u{feff}' => ' ',
                c => c,
            })
            .collect();
        for line in text.split('\n') {
            for entry in without_comment(line).split(',').map(str::trim_ascii) {
                // Spaces part servers, but must not make two servers of "Service Unavailable".
                let words = entry.split_ascii_whitespace();
                if entry.contains(' ') && !words.clone().all(|word| word.contains([':', '.'])) {
                    return Err(bad_entry(entry, "it holds a space"));
                }
                for word in words {
                    self.add(word, weight)?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, entry: &str, weight: u32) -> Result<(), Error> {
        let url = if Url::has_scheme(entry) {
            Url::parse(entry)
        } else {
            Url::parse(&self.spell_out(entry).map_err(|why| bad_entry(entry, why))?)
        };
        self.admit(entry, url, weight)
    }

    fn admit(&mut self, entry: &str, url: Result<Url, Error>, weight: u32) -> Result<(), Error> {
        let url = url.map_err(|error| bad_entry(entry, "it cannot be read").caused_by(error))?;
        if url.query().is_some() || entry.contains('#') {
            return Err(bad_entry(entry, "a base URL has no query or fragment"));
        }
        // The URL standard lets nearly anything be a host, such as a stray "servers=a".
        if !url.host().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte)) {
            return Err(bad_entry(entry, "its host is neither a name nor an address"));
        }
        if weight > 0 && self.places.insert(place(&url).into()) {
            self.servers.push((url, weight));
        }
        if self.servers.len() > MAX_SERVERS {
            return Err(bad_entry(entry, "a list holds at most 2000 servers"));
        }
        Ok(())
    }

    /// The URL that an entry without a scheme stands for.
    fn spell_out(&mut self, entry: &str) -> Result<String, &'static str> {
        let (authority, path) = entry.split_at(entry.find('/').unwrap_or(entry.len()));
        let address = authority.rsplit_once('@').map_or(authority, |(_, address)| address);
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            _ => (address, None),
        };
        // The URL standard would read "8848" and "10.0.1" as addresses.
        let is_numeric = host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if is_numeric && host.split('.').count() != 4 {
            return Err("it names no host");
        } else if host.contains(':') && !host.starts_with('[') {
            return Err("it has two colons; an IPv6 address goes in brackets");
        } else if port == Some("") {
            return Err("its port is missing");
        } else if port == Some("443") {
            return Ok(["https://", entry].concat());
        }
        self.presumed_plain.get_or_insert_with(|| entry.into());
        Ok(match self.default_port.as_ref().filter(|_| port.is_none()) {
            Some(port) => ["http://", authority, ":", port, path].concat(),
            None => ["http://", entry].concat(),
        })
    }

    fn finish(self) -> Result<ServerList, Error> {
        match self.presumed_plain {
            // Guessing http would send in the clear what the others get encrypted.
            Some(entry) if self.servers.iter().any(|(url, _)| url.is_secure()) => {
                Err(bad_entry(&entry, "others are https, so it needs http:// or https://"))
            }
            _ if self.servers.is_empty() => {
                Err(Error::new(ErrorKind::InvalidSetting, "the server list is empty"))
            }
            _ => Ok(ServerList(self.servers)),
        }
    }
}

/// Whether two base URLs lead to the same place.
pub(super) fn is_same(one: &Url, other: &Url) -> bool {
    place(one) == place(other)
}

fn place(url: &Url) -> &str {
    url.as_str().strip_suffix('/').unwrap_or(url.as_str())
}

fn without_comment(line: &str) -> &str {
    match line.split_once('#') {
        Some((before, _)) if before.is_empty() || before.ends_with([' ', ',']) => before,
        _ => line,
    }
}

/// Names the entry, without any password in it and at a length fit for a log.
fn bad_entry(entry: &str, why: &str) -> Error {
    let shown = entry.rsplit_once('@').map_or(entry, |(_, rest)| rest);
    let shown = &shown[..shown.floor_char_boundary(shown.find('?').unwrap_or(80).min(80))];
    Error::new(
        ErrorKind::InvalidSetting,
        ["bad server \"", shown, "\" in the list: ", why].concat(),
    )
}

#[cfg(all(test, feature = "wire"))]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let list = ServerList::with_default_port(text, 8848).map_err(|error| error.to_string())?;
        Ok(list.urls().map(Url::as_str).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn reads_lists_as_people_type_them() {
        for typed in [
            "a:8848,b:8848",
            "a,b",
            " a:8848 , b:8848 ,",
            "a;;b",
            "a:8848 b:8848",
            "\u{feff}# the nodes\r\na # first\r\n\r\nb\r\n",
            "\"a\", 'b'",
            "a：8848，b",
            "HTTP://A:8848/,b,a,http://b:8848",
        ] {
            assert_eq!(read(typed).as_deref(), Ok("http://a:8848/ http://b:8848/"), "{typed:?}");
        }
        for (typed, meant) in [
            ("http://a,https://b", "http://a/ https://b/"),
            ("a:443", "https://a/"),
            ("[::1],[::1]:1", "http://[::1]:8848/ http://[::1]:1/"),
            ("a/nacos", "http://a:8848/nacos"),
        ] {
            assert_eq!(read(typed).as_deref(), Ok(meant));
        }
    }

    #[test]
    fn names_the_bad_entry() {
        for (typed, named) in [
            ("a,b:99999", "\"b:99999\""),
            ("a: 8848", "\"a: 8848\""),
            ("a,8848", "\"8848\""),
            ("10.0.1:80", "\"10.0.1:80\""),
            ("servers=a", "\"servers=a\""),
            ("a:", "\"a:\""),
            ("::1", "brackets"),
            ("ftp://a", "\"ftp://a\""),
            ("/path", "\"/path\""),
            ("a/?key=secret", "\"a/\""),
            ("http://me:secret@a:x", "\"a:x\""),
            ("https://a,b", "\"b\""),
            ("Service Unavailable", "space"),
            (" , # nothing", "empty"),
        ] {
            let message = read(typed).unwrap_err();
            assert!(message.contains(named) && !message.contains("secret"), "{typed}: {message}");
        }
    }

    #[test]
    fn refuses_a_list_past_the_limit() {
        let list = |count| ServerList::new((0..count).map(|index| format!("h{index}")));
        assert_eq!(list(MAX_SERVERS).unwrap().urls().count(), MAX_SERVERS);
        assert!(list(MAX_SERVERS + 1).unwrap_err().to_string().contains("at most 2000"));
    }
}
