//! `101 Switching Protocols`.

use std::convert::Infallible;
use std::io::Read;
use std::time::Duration;

use futures::channel::mpsc;
use okwire_blocking::{Body, ErrorKind, PeerError};
use okwire_testkit::{Identity, RawServer};

use crate::builder;

const SWITCH: &str =
    "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n";

#[test]
fn an_upgrade_is_a_two_way_stream_with_no_permit_or_timeout() {
    for identity in [None, Some(Identity::local())] {
        let server = RawServer::start(identity, |peer| {
            peer.read_head()?;
            peer.send([SWITCH, "hi"].concat())?;
            let word = peer.read_bytes(4)?;
            peer.send(word)?;
            peer.wait_for_close()?;
            peer.send("bye")
        });
        let limit = Duration::from_secs(2);
        let client = builder().idle_timeout(limit).deadline(limit).build().unwrap();
        let (sender, outgoing) = mpsc::unbounded::<Result<&str, Infallible>>();
        let request = client.get(server.url("/")).upgrade("echo", Body::from_stream(outgoing));
        let mut response = request.send().unwrap();
        assert_eq!(response.status(), 101);
        assert_eq!(client.counts().running, 0);
        assert!(server.heads()[0].contains("connection: Upgrade\r\nupgrade: echo\r\n"));

        std::thread::sleep(limit + limit / 10);
        sender.unbounded_send(Ok("ping")).unwrap();
        let mut heard = [0; 6];
        response.read_exact(&mut heard).unwrap();
        assert_eq!(&heard, b"hiping");
        drop(sender);
        assert_eq!(response.text().unwrap(), "bye");
    }
}

#[test]
fn a_declined_upgrade_is_an_ordinary_response_and_sends_nothing() {
    let server = RawServer::start(None, |peer| {
        loop {
            peer.read_head()?;
            peer.send("HTTP/1.1 426 No\r\ncontent-length: 2\r\n\r\nno")?;
        }
    });
    let client = builder().build().unwrap();
    for _ in 0..2 {
        let response = client.get(server.url("/")).upgrade("echo", "secret").send().unwrap();
        assert_eq!(response.text().unwrap(), "no");
    }
    assert_eq!(server.received(), [server.heads().concat().into_bytes()]);
}

#[test]
fn a_switch_that_was_not_asked_for_is_an_error() {
    let server = RawServer::start(None, |peer| peer.read_head().and_then(|_| peer.send(SWITCH)));
    let error = builder().build().unwrap().get(server.url("/")).send().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Peer(PeerError::MalformedHead));
}
