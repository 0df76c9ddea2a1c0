//! What the request builder and the bridge put on the wire.

use super::prelude::*;

#[apply(everywhere)]
fn each_method_is_sent_as_named(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    let url = server.url("/");
    for request in [
        client.get(&url),
        client.head(&url),
        client.post(&url),
        client.put(&url),
        client.patch(&url),
        client.delete(&url),
        client.request("PROPFIND".parse().unwrap(), &url),
    ] {
        request.text();
    }
    let methods: Vec<_> = server.requests().into_iter().map(|request| request.method).collect();
    assert_eq!(methods, ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "PROPFIND"]);
    assert_eq!(server.connections(), 1);
}

#[apply(everywhere)]
fn the_bridge_adds_only_what_is_missing(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    client.get(server.url("/")).text();
    client.get(server.url("/")).header("User-Agent", "mine").header("Host", "other.test").text();

    let [plain, own] = &server.requests()[..] else { panic!("two requests were sent") };
    assert_eq!(plain.authority, server.address().to_string());
    assert!(plain.header("user-agent").unwrap().starts_with("okwire/"));
    assert!(plain.header("accept-encoding").unwrap().contains("gzip"));
    assert_eq!(plain.header("content-length"), None);
    assert_eq!((own.header("user-agent"), &*own.authority), (Some("mine"), "other.test"));
}

#[apply(everywhere)]
fn a_request_overrides_default_headers_and_may_repeat_its_own(setup: Setup) {
    let server = setup.server(echo_target);
    let builder = setup.builder().default_header("x-a", "default").default_header("x-b", "default");
    let client = builder.user_agent("agent/1").build().unwrap();
    client.get(server.url("/")).header("x-a", "1").header("X-A", "2").text();

    let received = &server.requests()[0];
    assert_eq!(received.headers.get_all("x-a").iter().collect::<Vec<_>>(), ["1", "2"]);
    assert_eq!(received.header("x-b"), Some("default"));
    assert_eq!(received.header("user-agent"), Some("agent/1"));
}

#[apply(once)]
fn query_pairs_stay_text(setup: Setup) {
    let server = setup.server(echo_target);
    let request = setup.client().get(server.url("/find?a=1#top"));
    let target = request.query(&[("q", "b&c=d #é+")]).query(&[("page", 2)]).text();
    assert_eq!(target, "/find?a=1&q=b%26c%3Dd+%23%C3%A9%2B&page=2");
}

#[apply(once)]
fn a_list_in_a_query_repeats_its_name_and_none_is_left_out(setup: Setup) {
    let server = setup.server(echo_target);
    let request = setup.client().get(server.url("/"));
    let target = request.query(&[("id", vec![1, 2])]).query(&[("page", None::<u8>)]).text();
    assert_eq!(target, "/?id=1&id=2");
}

#[apply(everywhere)]
fn json_and_forms_have_their_types(setup: Setup) {
    let (server, client) = (setup.server(echo_body), setup.client());
    let value = serde_json::json!({ "name": "Zoë", "ids": [1, 2] });
    let response = client.post(server.url("/")).json(&value).response();
    assert_eq!(response.json::<serde_json::Value>().wait().unwrap(), value);
    let form = client.post(server.url("/")).form(&[("a b", "c&d"), ("e", "\r\n")]).text();
    assert_eq!(form, "a+b=c%26d&e=%0D%0A");
    client.post(server.url("/")).header("content-type", "a/b+json").json(&value).text();

    let requests = server.requests();
    let types: Vec<_> = requests.iter().flat_map(|sent| sent.header("content-type")).collect();
    assert_eq!(types, ["application/json", "application/x-www-form-urlencoded", "a/b+json"]);
}

#[apply(once)]
fn credentials_are_encoded(setup: Setup) {
    let (server, client) = (setup.server(echo_target), setup.client());
    // The examples of RFC 7617, sections 2 and 2.1.
    client.get(server.url("/")).basic_auth("Aladdin", "open sesame").text();
    client.get(server.url("/")).basic_auth("test", "123£").text();
    client.get(server.url("/")).bearer_auth("t0ken").text();

    let requests = server.requests();
    let sent: Vec<_> = requests.iter().flat_map(|sent| sent.header("authorization")).collect();
    assert_eq!(
        sent,
        ["Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", "Basic dGVzdDoxMjPCow==", "Bearer t0ken"]
    );
}

#[apply(once)]
fn secrets_stay_out_of_debug_output_and_errors(setup: Setup) {
    let server = setup.server(|exchange| exchange.reply(403, &[("set-cookie", "a=s3cret")], ""));
    let url = server.url("/?key=s3cret").replace("://", "://me:s3cret@");
    let call = setup.client().get(url).bearer_auth("s3cret").header("cookie", "s3cret").call();
    let response = call.execute().wait().unwrap();
    let shown = format!("{call:?} {response:?} {:?}", response.request());
    let error = response.error_for_status().unwrap_err();
    let shown = format!("{shown} {error} {error:?}");
    assert!(shown.contains(&server.url("/")) && !shown.contains("s3cret"), "{shown}");
}

#[apply(once)]
fn a_failing_status_is_an_error_only_on_request(setup: Setup) {
    let server = setup.server(|exchange| {
        let status = exchange.target()[1..].parse().unwrap();
        exchange.reply(status, &[], "why");
    });
    let client = setup.client();
    assert!(client.get(server.url("/200")).response().error_for_status().is_ok());
    for status in [StatusCode::NOT_FOUND, StatusCode::INTERNAL_SERVER_ERROR] {
        let url = server.url(&format!("/{}", status.as_u16()));
        assert_eq!(client.get(&url).text(), "why");
        let error = client.get(&url).response().error_for_status().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Status(status));
        assert_mentions(&error, &url);
    }
}
