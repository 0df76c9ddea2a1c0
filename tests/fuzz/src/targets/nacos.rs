//! The replies of a Nacos server. An input is a head, `|` and a body.

use http::StatusCode;
use okwire_core::cluster::Cluster;
use okwire_core::nacos::{Dialect, Profile, Protocol, Reply};
use okwire_core::{ErrorKind, Request, Settings};

use crate::host::Host;
use crate::input::{self, cut, framed, split};

pub fn reply(input: &[u8]) {
    let (head, body) = split(input, b'|');
    let head = input::head(head);
    let (is_ok, read) = (head.status() == StatusCode::OK, || Reply::new(&head, body));
    let Ok(reply) = read() else { return };
    assert!(reply.refusal().to_string().len() < 2000, "a complaint is quoted at length");
    assert_eq!(Protocol::read_poll(&reply).is_ok(), is_ok);
    for dialect in [Dialect::V1, Dialect::V3] {
        match Protocol::read_value(dialect, &reply) {
            Ok(Some(value)) => {
                assert!(is_ok && value.md5.len() == 32);
                let is_verbatim = dialect == Dialect::V1 && head.headers().is_empty();
                assert!(!is_verbatim || value.content.as_bytes() == body);
            }
            Ok(None) => assert!(!reply.is_unserved()),
            Err(_) => {}
        }
        let is_done = Protocol::read_change(read().map(|reply| (dialect, reply))).unwrap_or(false);
        assert!(is_ok || !is_done);
        if let Ok(list) = Protocol::read_instances(dialect, &reply) {
            assert!(is_ok && list.urls().all(|url| url.target() == "/"));
            // Any weights can be chosen by.
            let mut settings = Settings::default();
            settings.cluster = Some(Cluster::of(list));
            let mut host = Host::new(settings);
            host.start(Request::get("/").unwrap());
            host.finish();
        }
    }
}

/// The reply to a login leads to one request with a bearer token, or to none.
pub fn login(input: &[u8]) {
    let profile = Profile::servers("10.0.0.1").login("me", "secret").max_retry(0);
    let (protocol, mut settings) = (Protocol::new(profile, None).unwrap(), Settings::default());
    protocol.set_up(&mut settings, Cluster::new(["10.0.0.1"]).unwrap()).unwrap();
    let (mut host, (head, body)) = (Host::new(settings), split(input, b'|'));
    host.start(protocol.get(Dialect::V1, &"key".into()).unwrap());
    host.sent.clear();
    host.receive(cut(&framed(&input::head(head), body)[0]));
    if host.sent.starts_with(b"GET") {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut request = httparse::Request::new(&mut headers);
        assert_eq!(request.parse(&host.sent).unwrap().unwrap(), host.sent.len());
        let tokens = request.headers.iter().filter(|header| header.value.starts_with(b"Bearer"));
        assert_eq!(tokens.count(), 1);
    }
    host.finish();
    let error = host.last_call().end.clone().unwrap().unwrap_err();
    assert_ne!(error.kind(), ErrorKind::Panic);
}
