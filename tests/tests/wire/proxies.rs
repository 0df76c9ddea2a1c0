//! Through tinyproxy, microsocks, and tinyproxy behind TLS.

use std::net::SocketAddr;
use std::process::Command;

use okwire_blocking::{Challenge, Credentials, ErrorKind, Version, authenticator};
use okwire_testkit::{ClosedPort, Daemon, Identity, Log, RawServer, Server, Site, find_program};

use crate::{HTTP1, HTTP1_TLS, HTTP2, HTTP2_TLS, assert_mentions, builder, large, text};

/// It wants the user `me` and the password `secret`.
fn tinyproxy() -> Option<(Daemon, SocketAddr)> {
    let (mut command, mut site) = (Command::new(find_program("tinyproxy")?), Site::default());
    let address = site.address();
    let config =
        format!("Listen 127.0.0.1\nPort {}\nTimeout 600\nBasicAuth me secret\n", address.port());
    command.arg("-dc").arg(site.write("config", config));
    Some((Daemon::start(site, &mut command), address))
}

fn microsocks() -> Option<(Daemon, SocketAddr)> {
    let (mut command, mut site) = (Command::new(find_program("microsocks")?), Site::default());
    let address = site.address();
    command.args([
        "-i",
        "127.0.0.1",
        "-u",
        "me",
        "-P",
        "secret",
        "-p",
        &address.port().to_string(),
    ]);
    Some((Daemon::start(site, &mut command), address))
}

/// Node ends TLS and passes the bytes on to `inner`.
fn behind_tls(inner: SocketAddr) -> Option<(Daemon, SocketAddr)> {
    let (mut command, mut site) = (Command::new(find_program("node")?), Site::default());
    let (address, identity) = (site.address(), Identity::local());
    site.write("both.pem", identity.certificate_pem() + &identity.key_pem());
    let script = format!(
        "const pem = fs.readFileSync('both.pem')
        tls.createServer({{ cert: pem, key: pem }}, (client) =>
            stream.pipeline(client, net.connect({}, '127.0.0.1'), client, () => {{}})
        ).listen({}, '127.0.0.1')",
        inner.port(),
        address.port()
    );
    Some((Daemon::start(site, command.args(["-e", &script])), address))
}

fn echo(exchange: &mut okwire_testkit::Exchange) {
    let body = exchange.read_to_end();
    exchange.ok(body);
}

/// Every transport goes through, and the origin sees no credentials.
fn carries_everything(scheme: &str, address: SocketAddr, host: &str) {
    for transport in [HTTP1, HTTP1_TLS, HTTP2, HTTP2_TLS] {
        let server = Server::start(transport, echo);
        let builder = builder().proxy(format!("{scheme}://me:secret@{address}"));
        let client = if transport == HTTP2 { builder.http2_prior_knowledge() } else { builder }
            .build()
            .unwrap();
        for body in [large(), "again".into()] {
            let response =
                client.post(server.named_url(host, "/a?b")).body(body.clone()).send().unwrap();
            assert_eq!(response.connection().unwrap().address, address);
            assert_eq!(
                response.version() == Version::HTTP_2,
                [HTTP2, HTTP2_TLS].contains(&transport)
            );
            assert!(response.text().unwrap() == body, "{transport:?}");
        }
        assert!(
            server.requests().iter().all(|request| request.target == "/a?b"
                && request.header("proxy-authorization").is_none())
        );
        assert!(transport == HTTP1 || server.connections() == 1);
    }
}

#[test]
fn an_http_proxy_forwards_and_tunnels() {
    let Some((_proxy, address)) = tinyproxy() else { return };
    carries_everything("http", address, "127.0.0.1");
    let Some((_front, address)) = behind_tls(address) else { return };
    carries_everything("https", address, "127.0.0.1");
}

#[test]
fn a_socks_proxy_is_given_a_name_or_an_address() {
    let Some((_proxy, address)) = microsocks() else { return };
    carries_everything("socks5h", address, "localhost");
    // Only the client's own resolver knows this name.
    carries_everything("socks5", address, "a.okwire.test");

    let closed = ClosedPort::reserve();
    for (login, kind, words) in [
        ("", ErrorKind::Proxy, "wants credentials"),
        ("me:wrong@", ErrorKind::Proxy, "refused the credentials"),
        ("me:secret@", ErrorKind::Connect, "connection was refused"),
    ] {
        let client = builder().proxy(format!("socks5://{login}{address}")).build().unwrap();
        let error = client.get(closed.url("/")).send().unwrap_err();
        assert_eq!(error.kind(), kind);
        assert_mentions(&error, words);
    }
}

#[test]
fn a_407_is_answered_once_and_only_if_it_is_the_proxys() {
    let Some((_proxy, address)) = tinyproxy() else { return };
    for transport in [HTTP1, HTTP2_TLS] {
        let server = Server::start(transport, |exchange| match exchange.target() {
            "/407" => exchange.reply(407, &[], ""),
            _ => echo(exchange),
        });
        let plain = builder().proxy(address.to_string()).build().unwrap();
        match plain.get(server.url("/")).send() {
            Ok(response) => assert!(response.status() == 407 && !transport.tls),
            Err(error) => assert!(error.kind() == ErrorKind::Proxy && transport.tls),
        }
        let by_hand =
            plain.get(server.url("/")).header("proxy-authorization", "Basic bWU6c2VjcmV0");
        assert_eq!(by_hand.send().unwrap().status(), 200);

        let challenges = Log::default();
        let log = challenges.clone();
        let answer = authenticator(move |challenge: Challenge| {
            log.push(challenge.response().headers()["proxy-authenticate"].clone());
            Credentials::basic("me", "secret").map(Some)
        });
        let client = plain.new_builder().proxy_authenticator(answer).build().unwrap();
        for _ in 0..2 {
            assert_eq!(client.post(server.url("/")).body("x").send().unwrap().text().unwrap(), "x");
        }
        if transport.tls {
            assert_eq!(client.get(server.url("/407")).send().unwrap().status(), 407);
        }
        assert_eq!(challenges.count(), 1);
        assert!(
            server.requests().iter().all(|request| request.header("proxy-authorization").is_none())
        );
    }
}

#[test]
fn an_exempt_host_is_reached_directly_and_without_the_proxys_credentials() {
    let (server, closed) = (Server::start(HTTP1, echo), ClosedPort::reserve());
    let builder = builder().proxy(closed.url("")).default_header("proxy-authorization", "Basic x");
    let client = builder.no_proxy("okwire.test").build().unwrap();
    text(&client, server.named_url("a.okwire.test", "/"));
    assert_eq!(server.requests()[0].header("proxy-authorization"), None);
    assert_mentions(
        &client.get(server.url("/")).send().unwrap_err(),
        "cannot connect to the proxy",
    );
}

#[test]
fn a_client_with_no_proxy_keeps_a_proxys_credentials_to_itself() {
    for transport in [HTTP1, HTTP2_TLS] {
        let server = Server::start(transport, echo);
        text(
            &builder().default_header("proxy-authorization", "Basic x").build().unwrap(),
            server.url("/"),
        );
        assert_eq!(server.requests()[0].header("proxy-authorization"), None);
    }
}

#[test]
fn connect_shows_the_proxy_nothing_of_the_request_and_takes_no_early_bytes() {
    let proxy = RawServer::start(None, |peer| {
        peer.read_head()?;
        peer.send("HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 Forged\r\n\r\n")
    });
    let client = builder().proxy(proxy.url("")).user_agent("ua").build().unwrap();
    let error = client.get("https://[::1]/private").bearer_auth("token").send().unwrap_err();
    assert_mentions(&error, "ahead of the TLS handshake");
    assert_eq!(
        proxy.heads(),
        ["CONNECT [::1]:443 HTTP/1.1\r\nhost: [::1]:443\r\nuser-agent: ua\r\n\r\n"]
    );
}
