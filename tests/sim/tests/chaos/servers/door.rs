//! Tells from a connection's first bytes what it speaks: SOCKS, a `CONNECT`, TLS, or either HTTP.

use std::sync::Arc;

use okwire_core::wire::rustls::ServerConfig;
use okwire_sim::{Act, Peer, Seen, Session};

use super::tls::Tls;
use super::{PROXY, PROXY_LOGIN, Shared};
use crate::coverage::note;

const SOCKS_GRANTED: &[u8] = &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const SOCKS_UNREACHABLE: &[u8] = &[5, 4, 0, 1, 0, 0, 0, 0, 0, 0];

pub struct Door {
    site: Shared,
    /// HTTP/1.1 and HTTP/2.
    speakers: [Peer; 2],
    tls: Option<Arc<ServerConfig>>,
    /// What has come while it is not known what is spoken.
    input: Vec<u8>,
    /// The host at the far end of the tunnel, once there is one.
    tunnel: Option<String>,
    session: Option<Box<dyn Session>>,
}

impl Door {
    pub fn new(site: Shared, speakers: [Peer; 2], tls: Option<Arc<ServerConfig>>) -> Self {
        Self { site, speakers, tls, input: Vec::new(), tunnel: None, session: None }
    }

    /// Plays the proxy, or finds the session that is to take the input.
    fn open(&mut self) -> Vec<Act> {
        let input = std::mem::take(&mut self.input);
        match &input[..] {
            [5, 1, 0, 5, 1, 0, 3, length, rest @ ..] if rest.len() == usize::from(*length) + 2 => {
                note("SOCKS tunnel");
                let host = str::from_utf8(&rest[..rest.len() - 2]).unwrap();
                return self.dig(host, SOCKS_GRANTED, SOCKS_UNREACHABLE);
            }
            [b'C', .., b'\r', b'\n', b'\r', b'\n'] => {
                return self.connect(str::from_utf8(&input).unwrap());
            }
            [5, 1, 0] => {
                self.input = input;
                return vec![send(&[5, 0])];
            }
            [] | [_] | [5 | b'C', ..] => {}
            [0x16, ..] => {
                let inside = Self::new(self.site.clone(), self.speakers.clone(), None);
                self.session = Some(Box::new(Tls::new(self.tls.clone().unwrap(), inside)));
            }
            start => self.session = Some(self.speakers[usize::from(&start[..2] == b"PR")].accept()),
        }
        self.input = input;
        Vec::new()
    }

    fn connect(&mut self, head: &str) -> Vec<Act> {
        assert!(!head.contains('@'), "an origin's secret was shown to the proxy");
        if self.site.borrow().plan.proxy_wants_login && !head.contains(PROXY_LOGIN) {
            return vec![send(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n"), Act::Close];
        }
        note("CONNECT tunnel");
        let host = head.split([' ', ':']).nth(1).unwrap();
        self.dig(host, b"HTTP/1.1 200 Open\r\n\r\n", b"HTTP/1.1 502 No way\r\n\r\n")
    }

    fn dig(&mut self, host: &str, granted: &'static [u8], refused: &'static [u8]) -> Vec<Act> {
        if self.site.borrow_mut().has_flaw() {
            return vec![send(refused), Act::Close];
        }
        self.tunnel = Some(host.into());
        vec![send(granted)]
    }
}

impl Session for Door {
    fn receive(&mut self, data: &[u8], blank: &Seen, seen: &mut Vec<Seen>) -> Vec<Act> {
        if self.session.is_none() {
            if data.is_empty() {
                return Vec::new();
            }
            self.input.extend_from_slice(data);
            let (acts, first) =
                (self.open(), self.session.is_some().then(|| self.input.split_off(0)));
            assert!(acts.is_empty() || blank.host == PROXY, "an origin was taken for a proxy");
            return first.map_or(acts, |first| self.receive(&first, blank, seen));
        }
        let beyond = self.tunnel.clone().map(|host| Seen { host, ..blank.clone() });
        let session = self.session.as_mut().unwrap();
        let mut acts = session.receive(data, beyond.as_ref().unwrap_or(blank), seen);
        let end = acts.iter().position(|act| matches!(act, Act::Close | Act::Reset));
        acts.truncate(end.map_or(usize::MAX, |end| end + 1));
        acts
    }
}

fn send(bytes: &'static [u8]) -> Act {
    Act::Send(bytes.into())
}
