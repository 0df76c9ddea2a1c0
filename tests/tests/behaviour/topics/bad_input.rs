//! URLs, headers and settings as people give them: understood if plain, refused unsent if not.

use super::prelude::*;

#[apply(everywhere)]
fn urls_work_as_people_type_them(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let origin = server.named_url("api.okwire.test", "");
    for (typed, target) in [
        (origin.clone(), "/"),
        (format!("  {origin}/padded \n"), "/padded"),
        (format!("{}/Case", origin.to_uppercase()), "/Case"),
        (format!("{origin}/a b?c=d e"), "/a%20b?c=d%20e"),
        (format!("{origin}/grüße?ü"), "/gr%C3%BC%C3%9Fe?%C3%BC"),
        (format!("{origin}/kept%2Fas%20is"), "/kept%2Fas%20is"),
        (format!("{origin}/page#fragment"), "/page"),
        (format!("{origin}?only=query"), "/?only=query"),
        (format!("{origin}/a/./b/../c"), "/a/c"),
    ] {
        assert_eq!(client.get(&typed).text(), target, "{typed:?}");
    }
    assert_eq!(server.connections(), 1, "they are all one origin");
}

#[apply(everywhere)]
fn an_international_name_is_sent_as_punycode(setup: Setup) {
    let server = setup.server(echo_target);
    setup.client().get(server.named_url("Bücher.okwire.test", "/")).text();
    let expected = format!("xn--bcher-kva.okwire.test:{}", server.address().port());
    assert_eq!(server.requests()[0].authority, expected);
}

#[apply(everywhere)]
fn a_login_in_the_url_becomes_basic_credentials(setup: Setup) {
    let server = setup.server(echo_target);
    setup.client().get(server.url("/").replace("://", "://Aladdin:open%20sesame@")).text();
    let received = &server.requests()[0];
    assert_eq!(received.header("authorization"), Some("Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="));
    assert_eq!(received.authority, server.address().to_string());
}

#[apply(once)]
fn a_bad_request_is_refused_before_anything_is_sent(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let (url, address) = (server.url("/"), server.address());
    for (request, cause) in [
        (client.get(""), "URL"),
        (client.get("http://"), "URL"),
        (client.get(address.to_string()), "http://"),
        (client.get(format!("ftp://{address}/")), "scheme"),
        (client.get("http://api.okwire.test:99999/"), "port"),
        (client.get("http://a b.okwire.test/"), "URL"),
        (client.get("/only/a/path"), "server list"),
        (client.get(format!("{url}a\r\nx-added: 1")), "line break"),
        (client.get(format!("{url}a\0b")), "control character"),
        (client.get(&url).header("x-a", "1\r\nx-added: 1"), "x-a"),
        (client.get(&url).header("x-a", "1\n2"), "x-a"),
        (client.get(&url).header("x-a", "1\0"), "x-a"),
        (client.get(&url).header("x a", "1"), "name"),
        (client.get(&url).header("x-a\r\nx-b", "1"), "name"),
        (client.get(&url).header("", "1"), "name"),
        (client.get(&url).bearer_auth("a\r\nx-added: 1"), "token"),
        (client.get(&url).basic_auth("a:b", "c"), "colon"),
        (client.get(&url).query(&[[1, 2, 3]]), "query"),
        (client.post(&url).body("four").header("content-length", "3"), "Content-Length"),
    ] {
        let error = request.error();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest, "{error}");
        assert_eq!(error.progress(), Progress::NotSent, "{error}");
        assert_mentions(&error, cause);
    }
    assert_eq!(server.connections(), 0);
}

#[apply(once)]
fn a_bad_request_that_is_enqueued_fails_through_its_callback(setup: Setup) {
    let outcomes = Outcomes::default();
    setup.client().get("no URL").enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Err(ErrorKind::InvalidRequest)]);
}

#[apply(once)]
fn a_bad_setting_is_refused_by_build(setup: Setup) {
    for (builder, cause) in [
        (setup.builder().max_requests(0), "max_requests"),
        (setup.builder().max_requests_per_host(0), "max_requests_per_host"),
        (setup.builder().servers([""; 0]), "empty"),
        (
            setup.builder().servers(["http://a.okwire.test", "ftp://b.okwire.test"]),
            "ftp://b.okwire.test",
        ),
        (setup.builder().add_root_certificate_pem("not PEM"), "PEM"),
        (setup.builder().default_header("x-a", "1\r\n"), "x-a"),
        (setup.client().new_builder().max_requests(1), "set_limits"),
    ] {
        assert_mentions(&builder.build().unwrap_err(), cause);
    }
}
