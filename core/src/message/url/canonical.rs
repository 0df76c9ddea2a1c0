//! Tells text that is a canonical URL already, as most is, and so needs no parser.

use std::net::Ipv4Addr;

use super::split_before;
use crate::message::headers;

/// Where the path starts, if a standard parser would surely leave `text` as it is.
pub(super) fn canonical_path_start(text: &str) -> Option<usize> {
    let (rest, default_port) = match text.strip_prefix("https://") {
        Some(rest) => (rest, 443),
        None => (text.strip_prefix("http://")?, 80),
    };
    let (host, mut target) =
        split_before(rest, |byte| !matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'));
    // Punycode may be invalid. In a browser, `fetch` finds that out.
    if cfg!(feature = "wire") && host.contains("xn--") {
        return None;
    }
    // A last label that starts with a digit makes the host an IPv4 address, in one of many spellings.
    let last_label = host.as_bytes().rsplit(|&byte| byte == b'.').next()?;
    if last_label.first()?.is_ascii_digit() {
        // A page would have to download the parser.
        cfg!(feature = "wire").then(|| host.parse::<Ipv4Addr>().ok())??;
    }
    if let Some(rest) = target.strip_prefix(':') {
        let digits;
        (digits, target) = split_before(rest, |byte| !byte.is_ascii_digit());
        headers::number(digits.as_bytes())
            .filter(|&port| port <= 65535 && port != default_port && !digits.starts_with('0'))?;
    }
    is_canonical_target(target).then_some(text.len() - target.len())
}

pub(super) fn is_canonical_target(target: &str) -> bool {
    let plain = |byte| matches!(byte, b'a'..=b'z' | b'?'..=b'Z' | b'('..=b';' | b'$'..=b'&' | b'!' | b'=' | b'_' | b'~');
    let bytes = target.as_bytes();
    bytes.first() == Some(&b'/')
        && bytes.iter().copied().all(plain)
        && !bytes.windows(2).any(|pair| pair == b"/." || pair == b"/%")
}
