//! The rules, seen through the curl export.

use okwire::observe::{Curl, Redaction};
use okwire::{Method, Request, Url};

use crate::URL;

fn post(body: impl Into<Vec<u8>>) -> Request {
    let mut request = Request::new(Method::POST, Url::parse(URL).unwrap());
    request.set_body(body.into());
    request
}

#[test]
fn secrets_in_bodies_are_hidden_and_all_else_is_kept() {
    for (body, shown) in [
        ("user=ada&password=a\"b c&next=1", "user=ada&password=REDACTED&next=1"),
        ("user%5Bpassword%5D=x&user[pin]=1", "user%5Bpassword%5D=REDACTED&user[pin]=REDACTED"),
        ("code=x&code_verifier=y&zip_code=1", "code=REDACTED&code_verifier=REDACTED&zip_code=1"),
        ("to=%2Fa%3Faccess_token%3Dx&b=1", "to=%2Fa%3Faccess_token%3DREDACTED&b=1"),
        ("j=%7B%22secret%22%3A%22x%22%7D&b=1", "j=%7B%22secret%22%3AREDACTED&b=1"),
        (r#"{"accessToken" : "a\"b\\", "n": 1}"#, r#"{"accessToken" : "REDACTED", "n": 1}"#),
        (r#"{"pin":1234,"code":404,"key":"k"}"#, r#"{"pin":"REDACTED","code":404,"key":"k"}"#),
        (r#"{"secrets":{"a":["}"]},"max_tokens":5}"#, r#"{"secrets":"REDACTED","max_tokens":5}"#),
        (r#"{"c":"{\"pwd\":\"a\\\"b\",\"n\":1}"}"#, r#"{"c":"{\"pwd\":\"REDACTED\",\"n\":1}"}"#),
        (r#"{"c":"a=1\ndb.pwd=x","n":1}"#, r#"{"c":"a=1\ndb.pwd=REDACTED","n":1}"#),
        (r#"{"c":"a=1\npwd=x","n":1}"#, r#"{"c":"a=1\npwd=REDACTED","n":1}"#),
        (r#"{"u":"https://h/?a=1\u0026sig=x"}"#, r#"{"u":"https://h/?a=1\u0026sig=REDACTED"}"#),
        (r#"{"db":"pg://ada:p@ss@host/db"}"#, r#"{"db":"pg://REDACTED@host/db"}"#),
        (r#"{"client_secret":"cut sho"#, r#"{"client_secret":"REDACTED"#),
        ("db:\n  password: a&b\n  port: 1", "db:\n  password: REDACTED\n  port: 1"),
        ("api_key = x y\nport = 1", "api_key = REDACTED\nport = 1"),
        (
            r#"<a token="x"><w:Password>y</w:Password><pin n="1">2</pin></a>"#,
            r#"<a token="REDACTED"><w:Password>REDACTED</w:Password><pin REDACTED</pin></a>"#,
        ),
        (
            "the password is required, and so is a token",
            "the password is required, and so is a token",
        ),
    ] {
        let command = Curl::new(&post(body)).to_string();
        assert_eq!(command.split_once("--data-raw ").unwrap().1, format!("'{shown}'"));
    }
}

#[test]
fn secrets_are_found_under_compound_names_beside_labels_and_by_their_shape() {
    for body in [
        "user[password][first]=s3cret&kept",
        "token%5B%5D=s3cret&kept",
        r#"{"Secret Key":"s3cret","API Key":"s3cret","Password (new)":"s3cret","n":"kept"}"#,
        r#"[{"name":"password","value":"s3cret"},{"name":"colour","value":"kept"}]"#,
        r#"<input name="csrf_token" type="hidden" value="s3cret"><p>kept"#,
        r#"<meta name="csrf-token" content="s3cret"><add key="ApiKey" value="s3cret"/>kept"#,
        r#"{"tokens":["s3cret"],"access_tokens":"s3cret","device_code":"s3cret","n":"kept"}"#,
        "<credentials><user>a</user><value>s3cret</value></credentials><Password\n>s3cret</Password>kept",
        r#"{"db":"postgres:\/\/ada:s3cret@kept"}"#,
        r#"{"data":"eyJhbGc.eyJzdWI.s3cret","h":"Bearer 0123456789s3cret","n":"kept"}"#,
        r#"{"key":"-----BEGIN RSA PRIVATE KEY-----\ns3cret\n-----END RSA PRIVATE KEY-----","n":"kept"}"#,
    ] {
        let command = Curl::new(&post(body)).to_string();
        assert!(!command.contains("s3cret") && command.contains("kept"), "{command}");
    }
    let packed = Curl::new(&post(*b"\x81\xa8password\xa6s3cret")).to_string();
    assert!(!packed.contains("s3cret") && packed.ends_with("--data-binary @-"), "{packed}");
}

#[test]
fn hosts_and_paths_with_secret_names_are_kept() {
    for url in ["http://auth:8080/v1/users", "https://api.test/v1/secrets:batchGet?x=1"] {
        assert!(Curl::new(&Request::get(url).unwrap()).to_string().contains(url));
    }
}

#[test]
fn a_secret_part_of_a_multipart_body_is_hidden() {
    let part = |name| {
        format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{name}-value\r\n")
    };
    let command = Curl::new(&post(part("password") + &part("user") + "--b--\r\n")).to_string();
    assert!(command.contains("user-value") && !command.contains("password-value"), "{command}");
}

#[test]
fn secrets_in_urls_and_headers_are_hidden_unless_the_user_says_otherwise() {
    let mut request =
        Request::get("https://ada:s0@api.test/?q=cats&key=s1&X-Amz-Signature=s2").unwrap();
    for (name, value) in [
        ("cookie", "s3"),
        ("x-api-key", "s4"),
        ("ocp-apim-subscription-key", "s5"),
        ("referer", "https://app.test/#access_token=s6"),
        ("x-tenant", "acme"),
        ("idempotency-key", "once"),
    ] {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    let shown = |redaction| Curl::new(&request).redaction(redaction).to_string();
    let secrets = ["Basic", "s1", "s2", "s3", "s4", "s5", "s6"];
    let (default, none) = (shown(Redaction::default()), shown(Redaction::none()));
    assert!(!secrets.iter().any(|it| default.contains(it)), "{default}");
    assert!(["q=cats", "acme", "once"].iter().all(|it| default.contains(it)), "{default}");
    assert!(secrets.iter().all(|it| none.contains(it)), "{none}");
    let ruled = shown(Redaction::default().hide("X_Tenant").hide("q").show("key"));
    assert!(ruled.contains("q=REDACTED&key=s1") && ruled.contains("x-tenant: REDACTED"), "{ruled}");
}

#[test]
fn no_text_makes_it_panic_or_take_long() {
    let tokens = [
        "token", "a", "=", ":", "\"", "'", "\\", "{", "}", "[", "]", "<", ">", "</", "%", "%3D",
        "%5D", "%22%3A", "://", "@", " ", "\r\n", "--", "name=\"", ";", "&", "é", "u", "n",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = |tokens_in_it| -> String {
        (0..tokens_in_it).map(|_| rng.choice(tokens).unwrap()).collect()
    };
    for _ in 0..20_000 {
        assert!(Curl::new(&post(text(12))).to_string().contains("curl"));
    }
    // Work that grew with the square of the length would not end.
    let fixed = [
        "[token\";",
        "<token ",
        "<token>",
        "\\",
        "a ",
        "a:",
        "://",
        "%aa",
        "token:{\\",
        "<a:a:",
        "name=\"pin\" ",
        "a[",
    ];
    for unit in fixed.map(String::from).into_iter().chain((0..60).map(|_| text(3))) {
        let repeats = if fixed.contains(&&*unit) { 300_000 } else { 20_000 };
        assert!(Curl::new(&post(unit.repeat(repeats))).to_string().contains("curl"));
    }
}
