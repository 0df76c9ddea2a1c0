//! Roots, client certificates, pins and resumption.

use okwire_blocking::rustls::{ClientConfig, ProtocolVersion, RootCertStore, version};
use okwire_blocking::{Builder, ErrorKind, Pins, Result, Version};
use okwire_core::wire::TlsConfig;
use okwire_testkit::{Authority, Identity, Nginx, Server, Site};

use crate::{HTTP2_TLS, assert_mentions, builder, text, untrusting};

fn pin_of(pem: &str) -> String {
    Pins::of(&TlsConfig::parse_certificates(pem.as_bytes()).unwrap()[0]).unwrap()
}

fn fetch(builder: Builder, url: &str) -> Result<String> {
    builder.build()?.get(url).send()?.text()
}

#[test]
fn only_the_added_roots_can_be_trusted() {
    let server = Server::start(HTTP2_TLS, |exchange| exchange.ok("ok"));
    let (url, stranger) = (server.url("/"), Authority::new("a stranger").pem());
    assert_eq!(fetch(builder().system_roots(false), &url).unwrap(), "ok");
    let error = fetch(untrusting().system_roots(false).add_root_certificate_pem(stranger), &url);
    assert_mentions(&error.unwrap_err(), "not signed by a trusted root");
    assert_mentions(&untrusting().system_roots(false).build().unwrap_err(), "no root");
}

#[test]
fn pem_is_read_as_editors_and_configuration_files_keep_it() {
    let pem = Identity::local().certificate_pem() + &Identity::local().key_pem();
    let indented = pem.lines().map(|line| format!("    {line} \n")).collect();
    for text in [
        format!("\u{feff}{pem}"),
        pem.replace('\n', "\r\n"),
        indented,
        format!("Bag Attributes\n{}", pem.trim_end()),
    ] {
        builder()
            .add_root_certificate_pem(&text)
            .client_certificate_pem(&text, &text)
            .build()
            .unwrap();
    }
    let other = Authority::trusted().issue(&["other"]).key_pem();
    for (key, words) in [
        (&*other, "does not belong"),
        ("", "PRIVATE KEY"),
        (&other.replace("PRIVATE", "ENCRYPTED PRIVATE"), "encrypted"),
    ] {
        assert_mentions(&builder().client_certificate_pem(&pem, key).build().unwrap_err(), words);
    }
}

#[test]
fn a_client_certificate_is_presented_and_a_derived_client_does_not_share_it() {
    let site = Site::default();
    let roots = site.write("roots.pem", Authority::trusted().pem());
    let directives = format!(
        "ssl_client_certificate {}; ssl_verify_client optional; return 200 $ssl_client_verify;",
        roots.display()
    );
    let Some(nginx) = Nginx::start_with("http2", &directives) else { return };
    let (me, anonymous) = (Authority::trusted().issue(&["me"]), builder().build().unwrap());
    let known = anonymous
        .new_builder()
        .client_certificate_pem(me.certificate_pem(), me.key_pem())
        .build()
        .unwrap();
    for (client, verdict) in [(&anonymous, "NONE"), (&known, "SUCCESS"), (&anonymous, "NONE")] {
        assert_eq!(text(client, nginx.url(true, "/")), verdict);
    }
    assert_ne!(known.config().wire.identity_key(), anonymous.config().wire.identity_key());
}

#[test]
fn a_pin_is_the_one_that_openssl_computes() {
    let certificate = "
        -----BEGIN CERTIFICATE-----
        MIIBBTCBuKADAgECAhQlCdSeeDCVdxCkN7at4lH1m+gPuDAFBgMrZXAwDDEKMAgG
        A1UEAwwBYTAeFw0yNzAxMDIxNTUzMTlaFw0yNzAxMDMxNTUzMTlaMAwxCjAIBgNV
        BAMMAWEwKjAFBgMrZXADIQCs4L5ef2pCdeGe854ikiZ2cF6mPiZqZOFCw6K1Qq2W
        1qMsMCowCQYDVR0TBAIwADAdBgNVHQ4EFgQUX93Uc3CAdUnN+PEp6pa2Jw5RYdQw
        BQYDK2VwA0EA4AKhormUvcxlzqvLo4fdU6opGh20L7Ta4Z/CBOzRXVx12lI7Ok5t
        U841xzOttSpm11xVW1o5uaEbwfA1P7OSCg==
        -----END CERTIFICATE-----";
    assert_eq!(pin_of(certificate), "sha256/et8pUbDAuZ2TJtIw7uJEUPzUQGOObXksJDkQM+CUnd0=");
}

#[test]
fn a_pin_names_the_servers_key_or_its_roots_for_the_hosts_that_match() {
    let server = Server::start(HTTP2_TLS, |exchange| exchange.ok("ok"));
    let url = server.named_url("a.okwire.test", "/");
    let [own, root, wrong] = [
        Identity::local().certificate_pem(),
        Authority::trusted().pem(),
        Authority::new("wrong").pem(),
    ]
    .map(|pem| pin_of(&pem));
    for pin in [&own, &root, &own.replacen('/', "//", 1)] {
        fetch(builder().pin("a.okwire.test", &wrong).pin("**.test", pin), &url).unwrap();
    }
    for pattern in ["okwire.test", "*.test", "*.a.okwire.test", "**.kwire.test"] {
        fetch(builder().pin(pattern, &wrong), &url).unwrap();
    }
    let sent = server.requests().len();
    for pattern in ["A.okwire.test.", "*.okwire.test", "**.test", "**.a.okwire.test"] {
        let client = builder().pin(pattern, &wrong).build().unwrap();
        // Neither another host's connection nor a resumed session gets round the pin.
        client.warm_up(server.url("/")).unwrap();
        for _ in 0..2 {
            assert_mentions(&client.get(&url).send().unwrap_err(), &own);
        }
    }
    assert_eq!(server.requests().len(), sent);
    for (pattern, pin) in
        [("a.*.test", &*own), ("*", &own), ("a.test", "sha256/AAAA"), ("a.test", &own[7..])]
    {
        assert_eq!(
            builder().pin(pattern, pin).build().unwrap_err().kind(),
            ErrorKind::InvalidSetting
        );
    }
}

#[test]
fn a_pinned_certificate_that_the_server_merely_adds_to_its_chain_does_not_count() {
    let (site, pinned) = (Site::default(), Authority::new("pinned").pem());
    let chain = site.write(
        "chain.pem",
        Identity::local().certificate_pem() + &pinned + &Authority::trusted().pem(),
    );
    let Some(nginx) = Nginx::start(&format!("ssl_certificate {}; return 200;", chain.display()))
    else {
        return;
    };
    let url = nginx.url(true, "/");
    fetch(builder().pin("127.0.0.1", &pin_of(&Authority::trusted().pem())), &url).unwrap();
    assert_mentions(
        &fetch(builder().pin("127.0.0.1", &pin_of(&pinned)), &url).unwrap_err(),
        "is pinned",
    );
}

#[test]
fn a_session_is_resumed_and_the_response_tells_of_the_handshake() {
    let Some(nginx) = Nginx::start("return 200 $ssl_session_reused;") else { return };
    let client = builder().build().unwrap();
    for (resumed, by_nginx) in [(false, "."), (true, "r")] {
        let response = client.get(nginx.url(true, "/")).send().unwrap();
        let handshake = response.connection().unwrap().handshake.clone().unwrap();
        assert_eq!((handshake.resumed, handshake.version), (resumed, ProtocolVersion::TLSv1_3));
        assert_eq!(
            Pins::of(&handshake.peer_certificates[0]),
            Some(pin_of(&Identity::local().certificate_pem()))
        );
        assert_eq!(response.text().unwrap(), by_nginx);
        client.evict_idle_connections();
    }
}

#[test]
fn a_whole_pool_resumes_its_sessions() {
    let directives = "keepalive_timeout 0; return 200 $ssl_session_reused;";
    let Some(nginx) = Nginx::start(directives) else { return };
    let builder = okwire_smol::builder().add_root_certificate_pem(Authority::trusted().pem());
    let client = builder.http1_only().max_requests_per_host(40).build().unwrap();
    let call = async |_| client.get(nginx.url(true, "/")).send().await?.text().await;
    okwire_testkit::eventually("forty handshakes at once are all resumed", || {
        let replies = smol::block_on(futures::future::try_join_all((0..40).map(&call)));
        replies.unwrap().iter().all(|reply| reply == "r")
    });
}

#[test]
fn the_users_own_configuration_is_used_and_still_negotiates_http2() {
    let (server, mut roots) =
        (Server::start(HTTP2_TLS, |exchange| exchange.ok("ok")), RootCertStore::empty());
    roots.add_parsable_certificates(
        TlsConfig::parse_certificates(Authority::trusted().pem().as_bytes()).unwrap(),
    );
    let config = ClientConfig::builder_with_provider(TlsConfig::provider().unwrap())
        .with_protocol_versions(&[&version::TLS12])
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let response = untrusting()
        .rustls_config(config.clone())
        .build()
        .unwrap()
        .get(server.url("/"))
        .send()
        .unwrap();
    assert_eq!(response.version(), Version::HTTP_2);
    assert_eq!(
        response.connection().unwrap().handshake.as_ref().unwrap().version,
        ProtocolVersion::TLSv1_2
    );
    assert_mentions(&builder().rustls_config(config).build().unwrap_err(), "rustls_config");
}
