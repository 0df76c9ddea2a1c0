//! What proxies answer, and the settings that choose one.

use std::sync::Arc;

use bytes::Bytes;
use okwire_core::wire::{NoProxy, Proxy, proxies_from_environment};
use okwire_core::{Request, Url};

use crate::host::{Host, bare};
use crate::input::{cut, sections, whole};

pub fn connect(answer: &[u8]) {
    if tunnel("http://me:secret@10.0.0.2", answer) {
        let is_success = |status: &[u8]| matches!(status, [b' ', b'2', b'0'..=b'9', b'0'..=b'9']);
        assert!(answer.windows(4).any(is_success));
    }
}

/// A byte that chooses the proxy, then its bytes.
pub fn socks(input: &[u8]) {
    let [kind, answer @ ..] = input else { return };
    let proxy = ["socks5h://10.0.0.2", "socks5://me:secret@10.0.0.2"][usize::from(kind % 2)];
    let last = match answer {
        [5, 0, last @ ..] => last,
        [5, 2, _, 0, last @ ..] if kind % 2 == 1 => last,
        _ => &[],
    };
    let length = match last {
        [5, 0, _, 1, ..] => 10,
        [5, 0, _, 3, name, ..] => 7 + usize::from(*name),
        [5, 0, _, 4, ..] => 22,
        _ => usize::MAX,
    };
    let is_open = tunnel(proxy, answer);
    // Bytes after the last answer are the origin's, and may end the call before it is sent.
    assert!(last.len() > length || is_open == (last.len() == length));
}

/// A proxy, a `no_proxy` list and a URL, with `|` between them.
pub fn settings(input: &[u8]) {
    let [proxy, list, url] = Vec::from_iter(sections(input).flat_map(str::from_utf8))[..] else {
        return;
    };
    let parsed = Proxy::parse(proxy);
    if let Ok(proxy) = &parsed {
        assert_eq!(Proxy::parse(&proxy.to_string()).unwrap().address(), proxy.address());
    }
    NoProxy::default().add(list).ok();
    let Some(url) = Url::parse(url).ok().filter(|url| !url.is_path()) else { return };
    let select = |list: &str| {
        let variable = |name: &str| match name {
            "no_proxy" => Some(list.into()),
            "all_proxy" => Some(proxy.into()),
            _ => None,
        };
        Some(proxies_from_environment(variable)?.select(&url).ok()?.len())
    };
    if parsed.is_ok() {
        assert_eq!((select(""), select(&format!("{list},*"))), (Some(1), Some(0)));
        assert_eq!(select(list), select(&format!(" {} ", list.replace(',', " ;"))));
    }
}

/// Whether the request was sent through the tunnel. The proxy's password must never follow it.
fn tunnel(proxy: &str, answer: &[u8]) -> bool {
    let is_sent = |pieces: Vec<Bytes>| {
        let mut host = Host::new(bare(|wire| {
            wire.proxies = Some(Arc::new(Proxy::parse(proxy).unwrap()));
            wire.max_head_size = 300;
        }));
        // An upgrade takes a tunnel without TLS.
        let mut request = Request::get("http://origin.test/a").unwrap();
        request.options_mut().upgrade = Some(Arc::default());
        host.start(request);
        host.receive(pieces);
        host.hang_up();
        host.finish();
        let sent = String::from_utf8_lossy(&host.sent);
        let request = sent.split_once("GET /a ").map(|(_, request)| request);
        request.inspect(|request| assert!(!request.contains("proxy-authorization"))).is_some()
    };
    let [at_once, bytewise] = [whole(answer), cut(answer)].map(is_sent);
    assert!(bytewise || !at_once);
    bytewise
}
