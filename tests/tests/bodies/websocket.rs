//! WebSocket against Node's `ws`.

use std::process::Command;
use std::thread;
use std::time::Duration;

use futures::future::{Either, join, select};
use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use okwire::{Close, CookieJar, ErrorKind, Message, StatusCode, WebSocketOptions};
use okwire_testkit::{Daemon, Nginx, Site, find_program};
use serde_json::Value;

use crate::{Node, builder, client, sample, serve};

fn messages() -> Vec<Message> {
    let lengths = [0, 10, 125, 126, 1024, 5000, 65_535, 65_536, 700_000];
    let both =
        |length| [String::from_utf8(sample(length, 1)).unwrap().into(), sample(length, 2).into()];
    lengths.into_iter().flat_map(both).collect()
}

#[test]
fn messages_of_every_size_come_back_under_every_compression() {
    let Some(node) = Node::start() else { return };
    let plain: usize = messages().iter().map(|message| message.as_bytes().len()).sum();
    for (deflate, is_smaller) in [
        ("false", false),
        ("true", true),
        (r#"{"serverNoContextTakeover":true,"clientNoContextTakeover":true}"#, true),
        (r#"{"serverMaxWindowBits":9,"clientMaxWindowBits":9}"#, true),
        (r#"{"clientMaxWindowBits":8}"#, false),
    ] {
        let mut socket =
            client().get(node.ws("/")).query(&[("deflate", deflate)]).websocket().unwrap();
        for message in messages() {
            socket.send(message.clone()).unwrap();
            assert!(socket.recv().unwrap() == Some(message), "{deflate}");
        }
        socket.send("bytes").unwrap();
        let sent: usize = socket.recv().unwrap().unwrap().as_text().unwrap().parse().unwrap();
        assert_eq!(sent < plain, is_smaller, "{deflate}");
        socket.send("pieces").unwrap();
        assert_eq!(socket.recv().unwrap(), Some("één bericht".into()));
        assert_eq!(
            socket.close(1000, "done").unwrap(),
            Close { code: 1000, reason: "done".into() }
        );
    }
    node.wait_for("pong between");
    node.wait_for("close 1000 done");
}

#[test]
fn it_is_a_stream_and_a_sink_on_every_runtime() {
    let Some(node) = Node::start() else { return };
    let sent: Vec<_> = messages().into_iter().cycle().take(300).collect();
    for client in [okwire_smol::client(), okwire_async_std::client(), Ok(client().into_mode())] {
        smol::block_on(async {
            let (sink, source) =
                client.unwrap().get(node.ws("/")).websocket().await.unwrap().split();
            let send = stream::iter(sent.clone()).map(Ok).forward(sink);
            let (outcome, echoed) = join(send, source.try_collect::<Vec<_>>()).await;
            outcome.unwrap();
            assert!(echoed.unwrap() == sent);
        });
    }
}

#[test]
fn threads_send_while_another_reads() {
    let Some(node) = Node::start() else { return };
    let mut socket = client().get(node.ws("/")).websocket().unwrap();
    thread::scope(|scope| {
        for sender in [socket.sender(), socket.sender()] {
            scope.spawn(move || (0..500).for_each(|_| sender.send(vec![7; 20_000]).unwrap()));
        }
        assert_eq!(
            socket
                .by_ref()
                .take(1000)
                .filter(|it| it.as_ref().unwrap().as_bytes() == [7; 20_000])
                .count(),
            1000
        );
    });
    socket.sender().close(3000, "").unwrap();
    assert_eq!(socket.recv().unwrap(), None);
}

#[test]
fn the_handshake_goes_through_the_pipeline() {
    let Some(node) = Node::start() else { return };
    let forward = "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;";
    let Some(nginx) =
        Nginx::start(&format!("location / {{ proxy_pass {}; {forward} }}", node.url("")))
    else {
        return;
    };
    let sign = okwire_blocking::interceptor(|chain| {
        let mut request = chain.request().clone();
        request.headers_mut().insert("x-signed", "yes".parse().unwrap());
        chain.proceed(request)
    });
    let client = builder().cookies(CookieJar::new()).network_interceptor(sign).build().unwrap();
    let url = nginx.url(true, "/moved?to=/chat").replace("https", "WSS");
    let options = WebSocketOptions::default().protocol("v2").protocol("v1");
    let mut socket = client.get(url).websocket_with(options).unwrap();
    assert_eq!((socket.protocol(), client.counts().running), (Some("v1"), 0));
    socket.send("headers").unwrap();
    let seen: Value = serde_json::from_slice(socket.recv().unwrap().unwrap().as_bytes()).unwrap();
    assert_eq!([&seen["cookie"], &seen["x-signed"]], ["moved=yes", "yes"]);

    let refusing = serve(|exchange| exchange.reply(403, &[], ""));
    let error = client.get(refusing.url("/")).websocket().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Status(StatusCode::FORBIDDEN));
}

#[test]
fn a_proxy_tunnels_it() {
    let (Some(node), Some(tinyproxy)) = (Node::start(), find_program("tinyproxy")) else { return };
    let mut site = Site::default();
    let address = site.address();
    let config = site.write("config", format!("Listen 127.0.0.1\nPort {}\n", address.port()));
    let mut proxy = Daemon::start(site, Command::new(tinyproxy).args(["-d", "-c"]).arg(config));
    let client = builder().proxy(format!("http://{address}")).build().unwrap();
    let mut socket = client.get(node.ws("/")).websocket().unwrap();
    socket.send_batch(["one", "two"]).unwrap();
    assert_eq!(
        [socket.recv().unwrap(), socket.recv().unwrap()],
        [Some("one".into()), Some("two".into())]
    );
    proxy.stop();
    assert_eq!(socket.recv().unwrap_err().kind(), ErrorKind::ConnectionLost);
}

#[test]
fn each_way_of_ending_is_told_apart() {
    let Some(node) = Node::start() else { return };
    let client = client();
    let after = |command: &str| {
        let socket = client.get(node.ws("/?deflate=true")).websocket().unwrap();
        socket.send(command).unwrap();
        socket
    };
    let mut socket = after("close");
    assert_eq!(socket.recv().unwrap(), None);
    assert_eq!(socket.closed_with(), Some(Close { code: 4000, reason: "as asked".into() }));
    assert!(socket.send("late").unwrap_err().to_string().contains("closed with code 4000"));
    node.wait_for("close 4000");

    let kinds: Vec<_> = after("vanish").map(|item| item.unwrap_err().kind()).collect();
    assert_eq!(kinds, [ErrorKind::ConnectionLost]);
    assert_eq!(after("bomb").recv().unwrap_err().kind(), ErrorKind::TooLarge);
    node.wait_for("close 1009");

    let mut socket = after("pings");
    client.cancel_all();
    assert_eq!(socket.recv().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn dropping_it_delivers_what_was_sent_and_frees_the_client() {
    let Some(node) = Node::start() else { return };
    let client = client();
    let socket = client.get(node.ws("/sink")).websocket().unwrap();
    (0..100).for_each(|_| socket.send(vec![0; 100_000]).unwrap());
    drop(socket);
    assert_eq!(node.wait_for("close"), "close 1001  after 100");
    client.idle().unwrap();
}

#[test]
fn pings_go_both_ways_while_nobody_reads() {
    let Some(node) = Node::start() else { return };
    let socket = client().get(node.ws("/")).websocket().unwrap();
    socket.send("an echo that is never read").unwrap();
    socket.send("pings").unwrap();
    node.wait_for("pong regular");

    let options = WebSocketOptions::default().ping_interval(Duration::from_millis(300));
    let _quiet = client().get(node.ws("/")).websocket_with(options.clone()).unwrap();
    node.wait_for("ping");
    let mut deaf = client().get(node.ws("/")).websocket_with(options).unwrap();
    deaf.send("pause").unwrap();
    assert!(deaf.recv().unwrap_err().to_string().contains("ping_interval is 300ms"));
}

#[test]
fn a_slow_side_holds_the_other_back() {
    let Some(node) = Node::start() else { return };
    let client = okwire_smol::client().unwrap();
    smol::block_on(async {
        let mut socket = client.get(node.ws("/")).websocket().await.unwrap();
        socket.send("flood").await.unwrap();
        let unsent: usize = node.wait_for("unsent")["unsent ".len()..].parse().unwrap();
        assert!(unsent > 20 << 20, "{unsent}");
        for index in 0..1000 {
            assert!(socket.recv().await.unwrap().unwrap().as_bytes() == [index as u8; 64 << 10]);
        }

        socket.send("pause").await.unwrap();
        let mut endless = stream::repeat_with(|| Ok(vec![0; 64 << 10].into())).take(1000);
        let stalled = select(socket.send_all(&mut endless), client.sleep(Duration::from_secs(1)));
        assert!(matches!(stalled.await, Either::Right(_)));
    });
}
