//! Choosing a proxy, and proxies that misbehave.

use std::sync::Arc;

use okwire_core::wire::{Protocols, Proxy, proxies_from_environment};
use okwire_core::{ErrorKind, Url};
use okwire_sim::{Act, Faults, Peer, Seen, Session, Sim, secs};

use crate::{URL, change_wire};

fn chosen(variables: &[(&str, &str)], url: &str) -> String {
    let variable =
        |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
    let proxies = proxies_from_environment(variable)
        .map(|selector| selector.select(&url.parse().unwrap()).unwrap());
    proxies.into_iter().flatten().next().unwrap_or_default().to_string()
}

#[test]
fn the_environment_is_read_as_curl_reads_it() {
    let all = [("http_proxy", "one:1"), ("HTTPS_PROXY", "two:2"), ("all_proxy", "socks5h://three")];
    assert_eq!(chosen(&all, "http://a/"), "http://one:1");
    assert_eq!(chosen(&all, "https://a/"), "http://two:2");
    assert_eq!(chosen(&[("https_proxy", ""), all[2]], "https://a/"), "socks5h://three:1080");
    assert_eq!(chosen(&[("HTTP_PROXY", "one:1")], "http://a/"), "direct");
    assert_eq!(chosen(&all[..1], "https://a/"), "direct");
}

#[test]
fn no_proxy_takes_domains_addresses_and_networks_as_people_type_them() {
    let is_direct = |list: &str, host: &str| {
        chosen(&[("all_proxy", "p"), ("NO_PROXY", list)], &format!("http://{host}/")) == "direct"
    };
    for list in [
        "corp.test",
        ".corp.test",
        "*.CORP.test.",
        "corp。test。",
        "x, corp.test ,y",
        "<local>;corp.test\r\n",
        "corp.test:80",
    ] {
        assert!(
            ["corp.test", "a.corp.test", "a.b.corp.test."].iter().all(|host| is_direct(list, host)),
            "{list}"
        );
        assert!(
            !is_direct(list, "notcorp.test") && !is_direct(list, "corp.test.example"),
            "{list}"
        );
    }
    for (list, host, direct) in [
        ("*", "a", true),
        ("10.0.0.0/8", "10.1.2.3", true),
        ("10.0.0.0/8", "11.1.2.3", false),
        ("0.1", "10.0.0.1", false),
        ("::1", "[::1]", true),
        ("[::1]:81", "[::1]", false),
        ("fd00::/8", "[fd12::1]", true),
        ("bücher.test", "xn--bcher-kva.test", true),
        (",,", "a", false),
    ] {
        assert_eq!(is_direct(list, host), direct, "{list} {host}");
    }
}

#[test]
fn a_proxy_is_read_as_people_type_it_and_never_shows_its_password() {
    for (typed, meant) in [
        (" Proxy.Test:80/ \n", "http://proxy.test:80"),
        ("HTTPS://me:p@ss/#@proxy.test", "https://proxy.test:443"),
        ("socks5://me:secret@[::1]:9", "socks5://[::1]:9"),
    ] {
        assert_eq!(format!("{:?}", Proxy::parse(typed).unwrap()), meant);
    }
    assert_eq!(
        Proxy::parse("me:p%40ss@p").unwrap(),
        Proxy::parse("p").unwrap().with_login("me", "p@ss").unwrap()
    );
    for typed in ["", "ftp://me:secret@p", "me:secret@", "me:secret@p:99999", "me:secret@a b"] {
        assert!(!Proxy::parse(typed).unwrap_err().to_string().contains("secret"));
    }
}

#[test]
fn a_proxy_that_cannot_be_reached_is_passed_over_for_a_while() {
    let mut net = Sim::seeded(1);
    net.host("silent.test").address(Peer::silent());
    net.host("live.test").address(Peer::replying(200));
    let list = ["silent.test", "me:secret@live.test"].map(|name| Proxy::parse(name).unwrap());
    change_wire(&mut net, |wire| wire.proxies = Some(Arc::new(move |_: &Url| list.to_vec())));
    let calls = [net.post(URL, "x"), net.fetch("http://a.test/b?c"), net.fetch(URL)];
    assert_eq!((calls.map(|call| net.status(call)), net.elapsed()), ([200; 3], secs(10)));
    let seen = net.seen().iter().find(|seen| seen.target == "http://a.test/b?c").unwrap();
    assert!(seen.headers.contains(&("proxy-authorization".into(), "Basic bWU6c2VjcmV0".into())));
    net.assert_no_leaks();
}

/// Says these bytes, whatever it is asked, and closes.
struct Blurt(Option<&'static [u8]>);

impl Session for Blurt {
    fn receive(&mut self, _: &[u8], _: &Seen, _: &mut Vec<Seen>) -> Vec<Act> {
        self.0.take().into_iter().flat_map(|bytes| [Act::Send(bytes.into()), Act::Close]).collect()
    }
}

#[test]
fn a_proxys_refusal_is_an_error_that_says_why_and_never_a_response() {
    let cases: [(&str, &[u8], ErrorKind, &str); 9] = [
        ("http", b"HTTP/1.1 302 Found\r\nlocation: /\r\n\r\n", ErrorKind::Proxy, "302"),
        (
            "http",
            b"HTTP/1.1 100 Wait\r\n\r\nHTTP/1.1 407 No\r\n\r\n",
            ErrorKind::Proxy,
            "credentials",
        ),
        ("http", b"HTTP/1.0 502 Bad\r\n\r\n", ErrorKind::Connect, "cannot reach"),
        ("http", b"SSH-2.0", ErrorKind::Proxy, "cannot be read"),
        ("http", b"HTTP/1.1 200", ErrorKind::Connect, "before the tunnel"),
        ("socks5h", b"HTTP/1.1 400 Bad\r\n\r\n", ErrorKind::Proxy, "does not speak SOCKS5"),
        ("socks5h", b"\x05\xff", ErrorKind::Proxy, "wants credentials"),
        ("socks5h", b"\x05\x00\x05\x05", ErrorKind::Connect, "refused"),
        ("socks5h", b"\x05\x00\x05\x00\x00\x09", ErrorKind::Proxy, "cannot be read"),
    ];
    for (scheme, answer, kind, words) in cases {
        let mut net = Sim::seeded(1);
        net.set_faults(Faults { split: Some(2), ..Faults::default() });
        net.host("p.test").address(Peer::speaking(move || Blurt(Some(answer))));
        let proxy = Proxy::parse(&format!("{scheme}://p.test")).unwrap();
        change_wire(&mut net, |wire| {
            (wire.proxies, wire.protocols) =
                (Some(Arc::new(proxy) as _), Protocols::Http2PriorKnowledge)
        });
        let call = net.fetch(URL);
        let error = net.error(call);
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        net.assert_no_leaks();
    }
}

#[test]
fn an_origin_that_the_proxy_cannot_reach_is_no_reason_to_go_direct() {
    let mut net = Sim::seeded(1);
    net.host("p.test").address(Peer::speaking(|| Blurt(Some(b"HTTP/1.1 502 Bad\r\n\r\n"))));
    net.host("a.test").address(okwire_sim::http2::serving(okwire_sim::http2::site));
    let list = [Proxy::parse("p.test").unwrap(), Proxy::DIRECT];
    change_wire(&mut net, |wire| {
        wire.proxies = Some(Arc::new(move |_: &Url| list.to_vec()));
        wire.protocols = Protocols::Http2PriorKnowledge;
    });
    let call = net.fetch(URL);
    assert_eq!((net.error(call).kind(), net.seen().len()), (ErrorKind::Connect, 0));
}
