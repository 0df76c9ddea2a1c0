//! Where connections start and end, and looking after them.

use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

use okwire_testkit::{ClosedPort, Nginx, Server, Site, eventually};

use crate::{HTTP1_TLS, HTTP2_TLS, assert_mentions, builder, text};

#[cfg(target_os = "linux")]
#[test]
fn connections_are_made_from_the_local_address() {
    let Some(nginx) = Nginx::start("return 200 $remote_addr;") else { return };
    let client = builder().local_address(Ipv4Addr::new(127, 0, 0, 9)).build().unwrap();
    assert_eq!(text(&client, nginx.url(true, "/")), "127.0.0.9");
    let client = builder().local_address(Ipv6Addr::LOCALHOST).build().unwrap();
    assert_mentions(&client.get(nginx.url(false, "/")).send().unwrap_err(), "local_address");
}

#[cfg(unix)]
#[test]
fn a_unix_socket_stands_in_for_every_host_and_proxy() {
    let (site, proxy) = (Site::default(), ClosedPort::reserve());
    let [clear, secure, missing] =
        ["clear", "secure", "missing"].map(|name| site.directory().join(name));
    let directives = format!(
        "listen unix:{}; listen unix:{} ssl http2; return 200 '$host $server_protocol';",
        clear.display(),
        secure.display()
    );
    let Some(_nginx) = Nginx::start(&directives) else { return };
    let client = |path| builder().proxy(proxy.url("")).unix_socket(path).build().unwrap();
    assert_eq!(text(&client(&clear), "http://docker/"), "docker HTTP/1.1");
    assert_eq!(text(&client(&secure), "https://a.okwire.test/"), "a.okwire.test HTTP/2.0");
    assert_mentions(&client(&missing).get("http://docker/").send().unwrap_err(), "missing");
}

#[test]
fn a_warmed_connection_serves_calls_until_the_network_changes() {
    for transport in [HTTP1_TLS, HTTP2_TLS] {
        let (server, client) =
            (Server::start(transport, |exchange| exchange.ok("")), builder().build().unwrap());
        let warmed = client.warm_up(server.url("/")).unwrap().connection().unwrap().id;
        let connection = || client.post(server.url("/")).send().unwrap().connection().unwrap().id;
        assert_eq!((connection(), server.requests().len()), (warmed, 1));
        client.network_changed();
        eventually("the connection is closed", || server.open_connections() == 0);
        assert_ne!(connection(), warmed);
    }
}

#[test]
fn a_resolver_can_call_its_own_client_when_every_permit_is_taken() {
    let server = Server::start(HTTP2_TLS, |exchange| exchange.ok("127.0.0.1"));
    let (client, url) = (builder().max_requests(1).build().unwrap(), server.url("/"));
    let parent: okwire::Client = client.clone().into_mode();
    let resolver = move |_| {
        let call = parent.get(&url).send();
        async { Ok(vec![call.await?.text().await?.parse().unwrap()]) }
    };
    let client = client.new_builder().resolver(resolver).build().unwrap();
    assert_eq!(text(&client, server.named_url("a.okwire.test", "/")), "127.0.0.1");
}

#[cfg(target_os = "linux")]
#[test]
fn a_handshake_that_is_not_answered_moves_on_to_the_next_address() {
    let server = Server::start(HTTP2_TLS, |exchange| exchange.ok("ok"));
    let frozen = TcpListener::bind((Ipv4Addr::new(127, 0, 0, 2), server.address().port())).unwrap();
    let addresses = [frozen.local_addr().unwrap().ip(), server.address().ip()];
    let client = builder().resolve("a.okwire.test", addresses).build().unwrap();
    assert_eq!(text(&client, server.named_url("a.okwire.test", "/")), "ok");
}
