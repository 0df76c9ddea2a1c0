//! The kit's servers, checked with clients other than okwire.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use okwire_testkit::{
    Authority, ClosedPort, Nginx, Protocol, RawServer, Server, SilentPort, Site, Transport,
    find_program,
};

/// What curl prints for these arguments, if it is installed.
fn curl(arguments: &[&str]) -> Option<String> {
    let site = Site::default();
    let mut command = Command::new(find_program("curl")?);
    command.args(["-sS", "--noproxy", "*", "--max-time", "20", "--cacert"]);
    command.arg(site.write("root.pem", Authority::trusted().pem()));
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

#[test]
fn one_handler_serves_every_transport() {
    for (protocol, tls, flag, version) in [
        (Protocol::Http1, false, "--http1.1", "1.1"),
        (Protocol::Http1, true, "--http1.1", "1.1"),
        (Protocol::Http2, false, "--http2-prior-knowledge", "2"),
        (Protocol::Http2, true, "--http2", "2"),
    ] {
        let server = Server::start(Transport { protocol, tls }, |exchange| {
            let body = exchange.read_to_end();
            exchange.ok(body);
        });
        let arguments = [flag, "-d", "echo", "-w", " %{http_version}", &server.url("/a?b")];
        let Some(output) = curl(&arguments) else { return };
        assert_eq!(output, format!("echo {version}"));
        let request = &server.requests()[0];
        assert_eq!(request.target, "/a?b");
        assert_eq!(request.authority, server.address().to_string());
        assert_eq!(request.body, b"echo");
    }
}

#[test]
fn nginx_serves_both_ports() {
    let Some(nginx) = Nginx::start("location /scheme { return 200 $scheme; }") else { return };
    nginx.publish("file", " file ");
    let urls = [nginx.url(false, "/scheme"), nginx.url(true, "/file"), nginx.url(true, "/scheme")];
    let Some(output) = curl(&urls.each_ref().map(String::as_str)) else { return };
    assert_eq!(output, "http file https");
}

#[test]
fn a_script_can_reset_its_connection() {
    let server = RawServer::start(None, |peer| {
        peer.read_request()?;
        peer.reset()
    });
    let request = b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n";
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.write_all(request).unwrap();
    assert_eq!(socket.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(server.received(), [request]);
}

#[test]
fn dead_ports_refuse_or_stay_silent() {
    let (closed, silent) = (ClosedPort::reserve(), SilentPort::on(Ipv4Addr::LOCALHOST).unwrap());
    let refusal = TcpStream::connect(closed.address()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
    let silence = TcpStream::connect_timeout(&silent.address(), Duration::from_millis(300));
    assert_eq!(silence.unwrap_err().kind(), ErrorKind::TimedOut);
}
