//! HTTP/2 against nginx, nghttpd and Node.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use okwire_blocking::{Body, Client, Version};
use okwire_testkit::{Daemon, Identity, Nginx, Server, Site, eventually, find_program};

use crate::{HTTP1_TLS, HTTP2_TLS, builder, large, text};

fn site() -> Site {
    let site = Site::default();
    site.write("certificate.pem", Identity::local().certificate_pem());
    site.write("key.pem", Identity::local().key_pem());
    site.write("large", large());
    site.write("small", "small");
    site
}

/// Node, with its clear and its TLS address.
fn node() -> Option<(Daemon, [SocketAddr; 2])> {
    let (mut command, mut site) = (Command::new(find_program("node")?), site());
    let addresses = [site.address(), site.address()];
    command.arg(site.write("server.mjs", include_str!("server.mjs")));
    command.args(addresses.map(|address| address.port().to_string()));
    Some((Daemon::start(site, &mut command), addresses))
}

/// Sends 500 POSTs at once, none of which may be sent twice.
fn burst(client: &Client, url: &str) -> Vec<okwire::Response> {
    let client: okwire::Client = client.clone().into_mode();
    let calls = (0..500).map(|_| client.post(url).body("x").send());
    smol::block_on(futures::future::try_join_all(calls)).unwrap()
}

/// What every server is asked: a large download, cancelled ones, a HEAD, long headers and a burst.
fn exercise(origin: &str) -> Client {
    let client = builder().http2_prior_knowledge().max_requests(500).build().unwrap();
    let get = |path| client.get(format!("{origin}{path}"));
    let unread = get("/large").send().unwrap();
    assert_eq!(unread.version(), Version::HTTP_2);
    for _ in 0..20 {
        get("/large").send().unwrap().chunk().unwrap();
    }
    assert!(text(&client, format!("{origin}/large")) == large());
    assert_eq!(client.head(format!("{origin}/large")).send().unwrap().text().unwrap(), "");
    let long = (0..7)
        .fold(get("/small"), |request, n| request.header(format!("x-{n}"), "~".repeat(3000)))
        .send()
        .unwrap();
    assert_eq!(long.connection().unwrap().id, unread.connection().unwrap().id);
    assert_eq!(long.text().unwrap(), "small");
    assert!(unread.text().unwrap() == large());
    assert!(
        burst(&client, &format!("{origin}/small")).iter().all(|response| response.status() == 200)
    );
    client
}

#[test]
fn nginx() {
    let directives =
        "client_max_body_size 0; dav_methods PUT; location /small { return 200 small; }";
    let Some(nginx) = Nginx::start_with("http2", directives) else { return };
    nginx.publish("large", large());
    for tls in [false, true] {
        let client = exercise(&nginx.url(tls, ""));
        let name = format!("/put-{tls}");
        assert_eq!(client.put(nginx.url(tls, &name)).body(large()).send().unwrap().status(), 201);
        assert!(std::fs::read_to_string(nginx.file(&name[1..])).unwrap() == large());
    }
}

#[test]
fn posts_survive_the_goaway_that_ends_each_of_nginxs_connections() {
    let Some(nginx) = Nginx::start_with("http2", "keepalive_requests 100; return 200;") else {
        return;
    };
    let client: okwire::Client = builder().build().unwrap().into_mode();
    let calls = stream::iter(0..2000).map(|_| client.post(nginx.url(true, "/")).body("x").send());
    smol::block_on(
        calls
            .buffer_unordered(50)
            .for_each(async |response| assert_eq!(response.unwrap().status(), 200)),
    );
}

#[test]
fn nghttpd_with_padding_trailers_small_windows_and_no_table() {
    let Some(program) = find_program("nghttpd") else { return };
    for (scheme, last) in [("http", &["--no-tls"][..]), ("https", &["key.pem", "certificate.pem"])]
    {
        let (mut site, mut command) = (site(), Command::new(&program));
        let address = site.address();
        command.args([
            "--address=127.0.0.1",
            "--padding=200",
            "--trailer=checksum: 7",
            "--echo-upload",
            "--window-bits=12",
            "--header-table-size=0",
            "--max-concurrent-streams=20",
        ]);
        let _server = Daemon::start(site, command.arg(address.port().to_string()).args(last));
        let client = exercise(&format!("{scheme}://{address}"));
        let mut response =
            client.post(format!("{scheme}://{address}/")).body(large()).send().unwrap();
        assert!(response.buffer().unwrap() == large());
        assert_eq!(response.trailers().unwrap()["checksum"], "7");
    }
}

#[test]
fn node_with_duplex_bodies_trailers_and_never_indexed_secrets() {
    let Some((_server, [clear, secure])) = node() else { return };
    for origin in [format!("http://{clear}"), format!("https://{secure}")] {
        let client = exercise(&origin);
        let (sender, outgoing) = mpsc::unbounded::<Result<&str, Infallible>>();
        sender.unbounded_send(Ok("one")).unwrap();
        let mut echo =
            client.post(format!("{origin}/echo")).body(Body::from_stream(outgoing)).send().unwrap();
        assert_eq!(echo.chunk().unwrap().unwrap(), "one");
        sender.unbounded_send(Ok("two")).unwrap();
        drop(sender);
        assert_eq!(echo.text().unwrap(), "two");

        let mut response = client.get(format!("{origin}/trailers")).send().unwrap();
        assert_eq!(response.buffer().unwrap(), "body");
        assert_eq!(response.trailers().unwrap()["checksum"], "7");
        let request = client
            .get(format!("{origin}/secrets"))
            .bearer_auth("t")
            .header("cookie", "a=b")
            .header("x-plain", "1");
        assert_eq!(request.send().unwrap().text().unwrap(), "authorization,cookie");
    }
}

#[test]
fn a_host_shares_anothers_connection_until_the_server_answers_421() {
    let Some((_server, [_, secure])) = node() else { return };
    let client = builder().build().unwrap();
    let send = |host, path| {
        client.post(format!("https://{host}:{}{path}", secure.port())).body("x").send()
    };
    let connection = |host| send(host, "/").unwrap().connection().unwrap().id;
    let first = connection("a.okwire.test");
    assert_eq!(connection("b.okwire.test"), first);
    let once = client.post(format!("https://c.okwire.test:{}/own-connection", secure.port()));
    assert_eq!(once.body(Body::from_reader(&b"x"[..])).send().unwrap().status(), 200);
    crate::assert_mentions(&send("other.test", "/").unwrap_err(), "for another host");

    assert_eq!(send("b.okwire.test", "/own-connection").unwrap().text().unwrap(), "b.okwire.test");
    assert_ne!(connection("b.okwire.test"), first);
    assert_eq!(connection("a.okwire.test"), first);
}

#[test]
fn a_server_that_demands_http1_gets_it() {
    let Some((_server, [_, secure])) = node() else { return };
    let response =
        builder().build().unwrap().post(format!("https://{secure}/http1")).send().unwrap();
    assert_eq!(response.version(), Version::HTTP_11);
}

#[test]
fn a_burst_of_first_calls_shares_a_dial_only_if_that_turns_out_to_be_http2() {
    for (transport, connections) in [(HTTP2_TLS, 1), (HTTP1_TLS, 5)] {
        let server = Server::start(transport, |exchange| exchange.wait_for_hang_up());
        let client = builder().build().unwrap();
        (0..20).for_each(|_| _ = client.get(server.url("/")).call().enqueue(drop));
        server.wait_for_requests(if connections == 1 { 20 } else { 5 });
        assert_eq!(server.connections(), connections);
        client.cancel_all();
    }
}

#[test]
fn a_call_leaves_though_its_future_is_never_polled_again() {
    let server = Server::start(HTTP2_TLS, |exchange| exchange.wait_for_hang_up());
    let builder = okwire_smol::builder().direct().idle_timeout(Duration::MAX);
    let client = builder
        .add_root_certificate_pem(okwire_testkit::Authority::trusted().pem())
        .build()
        .unwrap();
    let mut calls = Vec::new();
    for count in 1..4 {
        let call = calls.push_mut(client.get(server.url("/")).send());
        assert!(futures::FutureExt::now_or_never(call).is_none());
        eventually("the request arrives", || server.requests().len() == count);
    }
}
