use okwire::observe::{Level, Logger, Redaction};
use okwire_blocking::Client;
use okwire_blocking::mock::{Mock, Reply};
use okwire_testkit::Log;

use crate::{URL, ms};

fn logger(level: Level) -> (Logger, Log<String>) {
    let records = Log::default();
    let sink = records.clone();
    (Logger::new(level).to(move |record| _ = sink.push(record.to_owned())), records)
}

fn logged(logger: Logger, reply: Reply) -> (Mock, Client) {
    let mock = Mock::new();
    mock.always(reply);
    let client = mock.builder().interceptor(logger).build().unwrap();
    (mock, client)
}

#[test]
fn each_level_says_more_and_none_a_secret() {
    let expected = "\
#1 --> POST https://api.test/login?lang=REDACTED (29-byte body)
    authorization: REDACTED
    content-type: application/json

    {\"password\":\"REDACTED\",\"user\":\"ada\"}
#1 <-- 200 OK https://api.test/login?lang=REDACTED (41 ms)
    content-type: application/json
    set-cookie: REDACTED
    location: /next?state=REDACTED
#1 <-- END (21 bytes of body)

    {\"access_token\":\"REDACTED\"}";
    for level in [Level::Basic, Level::Headers, Level::Body] {
        let (logger, records) = logger(level);
        let reply = Reply::json(r#"{"access_token":"s1"}"#).header("set-cookie", "id=s2");
        let (_, client) = logged(logger, reply.header("location", "/next?state=s3").after(ms(41)));
        let request = client.post("https://api.test/login?lang=s4").bearer_auth("s5");
        let login = serde_json::json!({ "user": "ada", "password": "s" });
        let text = request.json(&login).send().unwrap().text().unwrap();
        assert_eq!(text, r#"{"access_token":"s1"}"#);
        let is_shown = |line: &&str| match line.trim_start().chars().next() {
            Some('#') if !line.contains("END") => true,
            Some('a'..='z') => level >= Level::Headers,
            _ => level == Level::Body,
        };
        let lines: Vec<_> = expected.lines().filter(is_shown).collect();
        assert_eq!(records.entries().join("\n"), lines.join("\n"));
    }
}

#[test]
fn a_stream_is_not_held_up_and_only_its_start_is_kept() {
    let (logger, records) = logger(Level::Body);
    let reply = Reply::ok("first").chunk(ms(1000), " sécond").then_stall();
    let (mock, client) = logged(logger.body_limit(8), reply);
    let mut response = client.get(URL).send().unwrap();
    assert_eq!((response.chunk().unwrap().unwrap(), mock.elapsed()), ("first".into(), ms(0)));
    assert_eq!(response.chunk().unwrap().unwrap(), " sécond");
    drop(response);
    let end =
        "#1 <-- CUT OR DROPPED (13 bytes of body)\n\n    first s\n    (only the first 8 bytes)";
    assert_eq!(records.entries()[2], end);
    assert_eq!(client.counts().running, 0);
}

#[test]
fn a_body_can_neither_forge_a_record_nor_drive_the_terminal() {
    for (body, shown) in [
        (&b"a\n#2 --> GET /\r\x1b[2J"[..], "    a\n    #2 --> GET /\\r\\u{1b}[2J"),
        (b"\xff\xfe", "    (binary or compressed, not shown)"),
    ] {
        let (logger, records) = logger(Level::Body);
        assert_eq!(
            logged(logger, Reply::ok(body)).1.get(URL).send().unwrap().bytes().unwrap(),
            body
        );
        assert!(records.entries()[2].ends_with(shown), "{:?}", records.entries());
    }
}

#[test]
fn as_a_network_interceptor_it_logs_each_exchange_and_each_failure() {
    let (mock, (logger, records)) = (Mock::new(), logger(Level::Basic));
    mock.reply(Reply::status(302).header("location", "/b?page=2&id=7")).reply(Reply::reset());
    mock.always(Reply::silence());
    let logger = logger.redaction(Redaction::default().show("page"));
    let client: Client =
        mock.builder().network_interceptor(logger).deadline(ms(9000)).build().unwrap();
    client.get(URL).send().unwrap_err();
    let records = records.take(6);
    assert_eq!(records[1], "#1 <-- 302 Found https://api.test/ (0 ms)");
    assert_eq!(records[2], "#2 --> GET https://api.test/b?page=2&id=REDACTED");
    assert!(
        records[3].starts_with("#2 <-- FAILED after 0 ms: https://api.test/b?…: the mock reset")
    );
    assert!(records[5].starts_with("#3 <-- FAILED") && records[5].ends_with("past its deadline"));
}

#[test]
fn a_sink_that_panics_fails_no_call() {
    let (_, client) =
        logged(Logger::new(Level::Body).to(|_| panic!("as asked")), Reply::ok("fine"));
    assert_eq!(client.get(URL).send().unwrap().text().unwrap(), "fine");
}

#[test]
fn a_failure_shows_no_more_of_the_url_than_the_request_did() {
    let (logger, records) = logger(Level::Basic);
    let (_, client) = logged(logger, Reply::reset());
    for path in ["oauth/token?s3cret==", "cart;jsessionid=s3cret"] {
        client.post(format!("{URL}{path}")).send().unwrap_err();
    }
    let records = records.take(4);
    assert!(
        records[1].contains("the mock reset") && !records.concat().contains("s3cret"),
        "{records:?}"
    );
}
