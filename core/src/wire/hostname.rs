//! Host names as people type them in settings, brought to the form that URLs have.

use std::net::IpAddr;

/// A name in lower-case ASCII with no dot at its end, or an address with no brackets.
pub(super) fn canonical(text: &str) -> Option<String> {
    let text = text.trim();
    if let Ok(address) = text.parse::<IpAddr>() {
        return Some(address.to_string());
    }
    match url::Host::parse(text).ok()? {
        url::Host::Domain(name) => {
            // Only now is a final dot sure to be an ASCII one.
            let name = name.strip_suffix('.').unwrap_or(&name);
            (!name.contains('*') && !name.split('.').any(str::is_empty)).then(|| name.into())
        }
        url::Host::Ipv4(address) => Some(address.to_string()),
        url::Host::Ipv6(address) => Some(address.to_string()),
    }
}

/// Reads `host` or `host:port`.
pub(super) fn with_port(text: &str) -> Option<(String, Option<u16>)> {
    canonical(text).map(|host| (host, None)).or_else(|| {
        let (host, port) = text.trim().rsplit_once(':')?;
        Some((canonical(host)?, Some(port.parse().ok()?)))
    })
}

/// How many labels a URL's `host` has in front of the canonical `domain`, if it is that or below it.
pub(super) fn labels_below(host: &str, domain: &str) -> Option<usize> {
    let front = host.strip_suffix('.').unwrap_or(host).strip_suffix(domain)?;
    (front.is_empty() || front.ends_with('.')).then(|| front.matches('.').count())
}
