//! One event or message, and what piles up behind a reader that is slow.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compress, Compression, FlushCompress};
use okwire::ErrorKind;
use okwire_testkit::{Peer, RawServer};
use sha1::{Digest, Sha1};

use crate::{LITTLE, OK, assert_refused, capped, client, endless, flood};

/// Room for 16 MiB in a buffer that grows by doubling.
const ONE_MESSAGE: usize = 32 + LITTLE;

fn accept(peer: &mut Peer) -> std::io::Result<()> {
    let head = peer.read_head()?;
    let key = head.lines().find_map(|line| line.strip_prefix("sec-websocket-key: ")).unwrap();
    let proof = Sha1::digest([key, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat());
    peer.send(format!(
        "HTTP/1.1 101 \r\nupgrade: websocket\r\nconnection: upgrade\r\n\
         sec-websocket-extensions: permessage-deflate\r\nsec-websocket-accept: {}\r\n\r\n",
        BASE64_STANDARD.encode(proof)
    ))
}

#[test]
fn an_event_without_end() {
    capped(ONE_MESSAGE, || {
        let line = format!("data: {}\n", "a".repeat(1000));
        for (start, unit) in [("data: ", "a"), ("id: ", "a"), ("event: ", "a"), ("", &line)] {
            let server =
                endless(format!("{OK}content-type: text/event-stream\r\n\r\n{start}"), unit);
            let mut events = client().get(server.url("/")).event_stream().unwrap();
            assert_refused(events.recv(), ErrorKind::TooLarge, "max_event_size");
        }
    });
}

#[test]
fn a_message_without_end() {
    capped(ONE_MESSAGE, || {
        let continuation =
            |payload: &[u8]| [&[0, 126], &(payload.len() as u16).to_be_bytes(), payload].concat();
        let mut bomb = Vec::with_capacity(0xffff);
        let mut compressor = Compress::new(Compression::fast(), false);
        compressor.compress_vec(&[0; 1 << 16], &mut bomb, FlushCompress::Sync).unwrap();
        for (start, unit) in [
            (&b"\x82\x7f\x7f\xff\xff\xff\xff\xff\xff\xff"[..], vec![0]),
            (b"\x02\x00", continuation(&[0; 1000])),
            (b"\x42\x00", continuation(&bomb)),
        ] {
            let server = RawServer::start(None, move |peer| {
                accept(peer)?;
                peer.send(start)?;
                flood(peer, &unit)
            });
            let mut socket = client().get(server.url("/")).websocket().unwrap();
            assert_refused(socket.recv(), ErrorKind::TooLarge, "max_message_size");
        }
    });
}

#[test]
fn pings_from_a_server_that_reads_no_pong() {
    capped(LITTLE, || {
        let server = RawServer::start(None, |peer| {
            accept(peer)?;
            let pings = [&b"\x89\x7d"[..], &[0; 125]].concat().repeat(8192);
            (0..LITTLE).try_for_each(|_| peer.send(&pings))?;
            peer.send(b"\x81\x04done")?;
            peer.freeze()
        });
        let mut socket = client().get(server.url("/")).websocket().unwrap();
        assert_eq!(socket.recv().unwrap().unwrap().as_text(), Some("done"));
    });
}
