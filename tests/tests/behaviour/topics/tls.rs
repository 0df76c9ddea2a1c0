//! Certificates, names, and connections that end without `close_notify`.

use super::prelude::*;

#[apply(over_tls)]
fn the_name_is_sent_and_an_address_is_not(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    client.get(server.named_url("api.okwire.test", "/")).text();
    // HTTP/2 would serve the address on the same connection.
    client.evict_idle_connections();
    client.get(server.url("/")).text();
    assert_eq!(server.server_name(0).as_deref(), Some("api.okwire.test"));
    assert_eq!(server.server_name(1), None);
}

#[apply(over_tls)]
fn a_bad_certificate_stops_the_request_and_is_not_retried(setup: Setup) {
    let (trusted, name) = (Authority::trusted(), ["api.okwire.test"]);
    for (identity, cause) in [
        (Authority::new("a stranger").issue(&name), "issuer"),
        (trusted.issue(&["other.okwire.test"]), "name"),
        (trusted.issue_expired(&name), "expired"),
    ] {
        let port = ClosedPort::reserve();
        let server = Server::start_on(port, setup.0.protocol, Some(&identity), echo_target);
        let error = setup.client().get(server.named_url(name[0], "/")).error();
        assert_eq!((error.kind(), error.progress()), (ErrorKind::Tls, Progress::NotSent));
        assert!(error.to_string().to_lowercase().contains(cause), "{error}");
        assert_eq!((server.connections(), server.requests().len()), (1, 0));
    }
}

#[apply(over_tls)]
fn a_root_is_trusted_only_by_the_client_that_added_it(setup: Setup) {
    let server = setup.server(echo_target);
    let wary = adapter::client().unwrap();
    let trusting = wary.new_builder().add_root_certificate_pem(Authority::trusted().pem());
    assert_eq!(trusting.build().unwrap().get(server.url("/a")).text(), "/a");
    // They share a pool, in which the other's connection now lies idle.
    assert_eq!(wary.get(server.url("/b")).error().kind(), ErrorKind::Tls);
}

#[apply(over_tls)]
fn https_to_a_clear_port_is_a_tls_error(setup: Setup) {
    let server = RawServer::start(None, |peer| {
        peer.read_bytes(1)?;
        peer.send("HTTP/1.1 400 Bad Request\r\n\r\n")?;
        peer.wait_for_close()
    });
    let error = setup.client().get(format!("https://{}/", server.address())).error();
    assert_eq!((error.kind(), error.progress()), (ErrorKind::Tls, Progress::NotSent));
}

/// Fetches a reply after which TCP closes with no `close_notify`.
fn fetch_cut(setup: Setup, reply: &'static str) -> Result<String> {
    let server = setup.raw_server(move |peer| {
        then_close(reply)(peer)?;
        peer.drop_tls()
    });
    read(setup.client().get(server.url("/")).send().wait())
}

#[apply(over_tls)]
fn a_missing_close_notify_matters_only_if_the_framing_was_incomplete(setup: Setup) {
    for whole in [OK, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"] {
        assert_eq!(fetch_cut(setup, whole).unwrap(), "ok");
    }
    for cut in ["HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok", "HTTP/1.1 200 OK\r\n\r\nok"] {
        let error = fetch_cut(setup, cut).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Peer(PeerError::Truncated), "{cut:?}");
    }
}

#[apply(over_tls)]
fn a_damaged_record_fails_the_body(setup: Setup) {
    let server = setup.raw_server(|peer| {
        then_close("HTTP/1.1 200 OK\r\n\r\nstart")(peer)?;
        peer.drop_tls()?;
        peer.send([&[0x17, 3, 3, 0, 32], &[0; 32][..]].concat())?;
        peer.wait_for_close()
    });
    assert_eq!(setup.client().get(server.url("/")).error().kind(), ErrorKind::Tls);
}
