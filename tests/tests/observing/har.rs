use std::path::PathBuf;
use std::process::Command;

use okwire::cache::Cache;
use okwire::observe::{Har, Redaction};
use okwire::{Body, RetryPolicy};
use okwire_blocking::Client;
use okwire_blocking::mock::{Mock, Reply};
use okwire_testkit::{Authority, ClosedPort, Nginx, find_program, skip};
use serde_json::{Value, json};

use crate::{URL, ms};

fn entries(har: &Har) -> Vec<Value> {
    let archive: Value = serde_json::from_str(&har.to_json()).unwrap();
    archive["log"]["entries"].as_array().unwrap().clone()
}

/// What `har-validator` has against an archive, or `None` if that is not installed.
fn complaints(archive: &str) -> Option<String> {
    let home = || PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let package = cache.join("okwire/har-validator/node_modules/har-validator");
    if !package.is_dir() {
        assert!(std::env::var_os("OKWIRE_REQUIRE_PROGRAMS").is_none(), "no {}", package.display());
        return skip("har-validator is not installed");
    }
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, archive).unwrap();
    let script = "require(process.argv[1]).har(require(process.argv[2])).catch(it => console.log(it.errors))";
    let mut node = Command::new(find_program("node")?);
    let output = node.args(["-e", script]).arg(package).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

#[test]
fn an_archive_of_real_traffic_is_valid_and_holds_no_secret() {
    let directives = r#"
        gzip on; gzip_types *; gzip_min_length 1;
        location /old { return 302 /page?session=s3cret; }
        location /page { add_header Set-Cookie id=s3cret; return 200 '{"token":"s3cret","n":"é"}'; }
        location /fresh { add_header Cache-Control max-age=600; return 200 kept; }"#;
    let Some(nginx) = Nginx::start(directives) else { return };
    nginx.publish("binary", [0, 255, 0]);
    let (har, closed) = (Har::new(), ClosedPort::reserve());
    let builder =
        okwire_blocking::builder().add_root_certificate_pem(Authority::trusted().pem()).har(&har);
    let client = builder.cache(Cache::memory(1 << 20)).retry(RetryPolicy::never()).build().unwrap();
    let named =
        nginx.url(true, "/old?q={a|b}&x=100%&api_key=s3cret").replace("127.0.0.1", "localhost");
    for request in [
        client.get(named).bearer_auth("s3cret"),
        client.post(nginx.url(false, "/page")).form(&[("password", "s3cret")]),
        client.post(nginx.url(false, "/page")).body(Body::from_reader(&b"streamed"[..])),
        client.get(nginx.url(false, "/binary")),
        client.get(nginx.url(false, "/fresh")),
        client.get(nginx.url(false, "/fresh")),
        client.get(closed.url("/?token=s3cret")),
    ] {
        _ = request.send().and_then(|response| response.bytes());
    }

    let (archive, entries) = (har.to_json(), entries(&har));
    assert!(!archive.contains("s3cret"), "{archive}");
    let statuses: Vec<_> = entries.iter().map(|entry| &entry["response"]["status"]).collect();
    assert_eq!(statuses, [302, 200, 200, 200, 200, 200, 200, 0]);
    for phase in ["dns", "connect", "ssl"] {
        assert!(entries[0]["timings"][phase].as_f64() > Some(0.0), "{:#}", entries[0]);
        assert_eq!(entries[1]["timings"][phase], -1.0);
    }
    assert_eq!(entries[1]["response"]["content"]["text"], r#"{"token":"REDACTED","n":"é"}"#);
    assert!(entries[1]["response"]["headers"].to_string().contains("gzip"));
    assert_eq!(entries[2]["request"]["postData"]["text"], "password=REDACTED");
    assert_eq!(entries[6]["response"]["content"]["text"], "kept");
    assert_eq!(entries[6]["comment"], "answered without an exchange");
    assert!(entries[7]["response"]["_error"].as_str().unwrap().contains("refused"));
    for entry in &entries {
        let phases = ["blocked", "dns", "connect", "send", "wait", "receive"];
        let sum: f64 =
            phases.iter().map(|it| entry["timings"][it].as_f64().unwrap().max(0.0)).sum();
        assert!((sum - entry["time"].as_f64().unwrap()).abs() < 0.01, "{entry:#}");
    }

    let Some(against) = complaints(&archive) else { return };
    assert_eq!(against, "");
    assert_ne!(complaints(&archive.replace("\"wait\"", "\"waited\"")).unwrap(), "");
}

#[test]
fn each_attempt_has_an_entry_with_its_own_times() {
    let (mock, har) = (Mock::new(), Har::new());
    mock.reply(Reply::refused().after(ms(5)))
        .reply(Reply::status(503).header("retry-after", "2").after(ms(30)))
        .reply(Reply::ok("a").after(ms(100)).chunk(ms(400), "b"));
    let retry = RetryPolicy::on_transient_statuses().backoff(ms(0), ms(0));
    let client: Client = mock.builder().retry(retry).har(&har).build().unwrap();
    client.get(URL).send().unwrap().text().unwrap();
    let summary = |it: &Value| {
        let (response, timings) = (&it["response"], &it["timings"]);
        json!([
            it["startedDateTime"],
            response["status"],
            it["time"],
            timings["wait"],
            response["content"]["text"]
        ])
    };
    assert_eq!(
        entries(&har).iter().map(summary).collect::<Vec<_>>(),
        [
            json!(["2030-01-01T00:00:00.000Z", 0, 5.0, 0.0, null]),
            json!(["2030-01-01T00:00:00.005Z", 503, 30.0, 30.0, null]),
            json!(["2030-01-01T00:00:02.035Z", 200, 500.0, 100.0, "ab"]),
        ]
    );
}

#[test]
fn it_keeps_only_the_latest_calls_and_the_start_of_each_body() {
    let (mock, har) =
        (Mock::new(), Har::new().max_calls(2).body_limit(3).redaction(Redaction::none()));
    mock.always(Reply::ok(&b"\0\x01\x02\x03"[..]));
    let client: Client = mock.builder().har(&har).build().unwrap();
    let upload = okwire::Bytes::from(b"abcdef".to_vec());
    for path in ["1", "2", "3"] {
        client.post(format!("{URL}{path}")).body(upload.clone()).send().unwrap().bytes().unwrap();
    }
    let kept = entries(&har);
    assert_eq!((kept.len(), &kept[0]["request"]["url"]), (2, &json!("https://api.test/2")));
    assert_eq!(kept[0]["request"]["postData"]["text"], "abc");
    let content = &kept[0]["response"]["content"];
    assert_eq!(
        json!([content["text"], content["encoding"], content["size"]]),
        json!(["AAEC", "base64", 4])
    );
    drop((client, mock));
    okwire_testkit::eventually("the record has let the upload go", || upload.is_unique());
    har.clear();
    assert!(entries(&har).is_empty());
}

#[test]
fn an_answer_is_never_given_the_body_of_an_earlier_one() {
    let (mock, har) = (Mock::new(), Har::new());
    mock.reply(Reply::status(500).body("first")).reply(Reply::ok("second"));
    let twice = |chain: okwire::Chain| async move {
        chain.proceed(chain.request().clone()).await?.bytes().await?;
        chain.proceed(chain.request().clone()).await
    };
    let client: Client = mock.builder().interceptor(twice).har(&har).build().unwrap();
    client.get(URL).send().unwrap().text().unwrap();
    assert_eq!(entries(&har)[1]["response"]["content"]["text"], "second");
}
