//! The calls that fetch a server list.

use std::time::Duration;

use http::Method;

use super::ServerList;
use crate::{Error, ErrorKind, Request, Settings, Url};

const TIMEOUT: Duration = Duration::from_secs(3);

/// A URL that answers with a server list as plain text.
#[derive(Clone)]
pub struct AddressServer {
    url: Url,
    default_port: u16,
}

impl AddressServer {
    /// The most that is read of its answer.
    pub const MAX_BYTES: usize = 1 << 20;

    /// Servers that it gives with neither a scheme nor a port get `default_port`.
    pub fn new(url: Url, default_port: u16) -> Self {
        Self { url, default_port }
    }

    /// Asks for the list.
    pub fn request(&self) -> Request {
        let mut request = Request::new(Method::GET, self.url.clone());
        request.options_mut().timeouts.deadline = Some(TIMEOUT);
        request
    }

    /// Takes the body of a successful answer, or the error that reading it gave.
    pub fn read(&self, body: Result<&[u8], &Error>) -> Result<ServerList, Error> {
        match body {
            Ok(text) => {
                ServerList::with_default_port(&String::from_utf8_lossy(text), self.default_port)
            }
            Err(error) if error.kind() == ErrorKind::TooLarge => {
                Err(Error::new(ErrorKind::TooLarge, "the address server's list is over 1 MiB"))
            }
            Err(error) => Err(error.clone()),
        }
    }
}

impl Settings {
    /// The settings for asking a registry. They keep how connections are made and nothing else, since
    /// what is meant for the servers must not go to whoever lists them.
    pub fn for_registry(&self) -> Self {
        Self {
            #[cfg(feature = "wire")]
            wire: self.wire.clone(),
            ..Self::default()
        }
    }
}
