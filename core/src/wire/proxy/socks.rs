//! Asks a SOCKS5 proxy for a tunnel (RFC 1928), with a password if it wants one (RFC 1929).
//!
//! ```text
//! Greeted → [LoggedIn] → Requested → open
//! ```

use std::net::IpAddr;

use bytes::Bytes;

use crate::{Error, ErrorKind, Url};

const VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const NO_LOGIN: u8 = 0;
const PASSWORD: u8 = 2;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

pub(crate) struct Socks {
    step: Step,
    login: Option<Vec<u8>>,
    request: Vec<u8>,
    /// As much of the awaited answer as has come.
    answer: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Step {
    Greeted,
    LoggedIn,
    Requested,
}

impl Socks {
    pub(super) fn begin(
        login: Option<&[Vec<u8>; 2]>,
        url: &Url,
        destination: Option<IpAddr>,
        out: &mut Vec<u8>,
    ) -> Result<Self, Error> {
        let place = match destination.or(url.host().parse().ok()) {
            Some(IpAddr::V4(address)) => [&[IPV4][..], &address.octets()].concat(),
            Some(IpAddr::V6(address)) => [&[IPV6][..], &address.octets()].concat(),
            None if url.host().len() > 255 => {
                return Err(refused("the host's name is too long for SOCKS"));
            }
            None => [vec![NAME], counted(url.host().as_bytes())].concat(),
        };
        let request = [&[VERSION, CONNECT, 0][..], &place, &url.port().to_be_bytes()].concat();
        let login = login.map(|[user, password]| {
            [vec![LOGIN_VERSION], counted(user), counted(password)].concat()
        });
        out.push(VERSION);
        out.extend(counted(if login.is_some() { &[NO_LOGIN, PASSWORD] } else { &[NO_LOGIN] }));
        Ok(Self { step: Step::Greeted, login, request, answer: Vec::new() })
    }

    pub(super) fn handle_data(
        &mut self,
        input: &mut Bytes,
        out: &mut Vec<u8>,
    ) -> Result<bool, Error> {
        while !input.is_empty() {
            self.answer.extend(input.split_to(1));
            let (step, message) = match (self.step, &self.answer[..], &self.login) {
                (Step::Greeted | Step::Requested, &[first], _) if first != VERSION => {
                    return Err(refused("the proxy does not speak SOCKS5"));
                }
                (Step::Greeted, [_, NO_LOGIN], _) | (Step::LoggedIn, [_, 0], _) => {
                    (Step::Requested, &self.request)
                }
                (Step::Greeted, [_, PASSWORD], Some(login)) => (Step::LoggedIn, login),
                (Step::Greeted, [_, _], None) => {
                    return Err(refused("the SOCKS proxy wants credentials"));
                }
                (Step::Greeted | Step::LoggedIn, [_, _], _) => {
                    return Err(refused("the SOCKS proxy refused the credentials"));
                }
                (Step::Requested, &[_, code @ 1..=u8::MAX], _) => return Err(failure(code)),
                (Step::Requested, &[_, _, _, kind, ref bound @ ..], _)
                    if is_whole(kind, bound)? =>
                {
                    return Ok(true);
                }
                _ => continue,
            };
            out.extend_from_slice(message);
            self.step = step;
            self.answer.clear();
        }
        Ok(false)
    }
}

/// Whether the address and port that end the proxy's last answer have come.
fn is_whole(kind: u8, bound: &[u8]) -> Result<bool, Error> {
    let length = match kind {
        IPV4 => 4,
        IPV6 => 16,
        NAME => 1 + bound.first().map_or(0, |&length| usize::from(length)),
        _ => return Err(refused("the SOCKS proxy's answer cannot be read")),
    };
    Ok(bound.len() == length + 2)
}

/// `bytes` is no longer than 255.
fn counted(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn failure(code: u8) -> Error {
    let cause = match code {
        2 => return refused("the SOCKS proxy's rules forbid the connection"),
        7 | 8 => {
            return refused("the SOCKS proxy does not support this kind of connection or address");
        }
        3 => "the network is unreachable",
        4 => "the host is unreachable",
        5 => "the connection was refused",
        6 => "it timed out",
        _ => "it gave no reason",
    };
    Error::new(ErrorKind::Connect, "the proxy cannot reach the host").caused_by(cause)
}

fn refused(message: &'static str) -> Error {
    Error::new(ErrorKind::Proxy, message)
}
