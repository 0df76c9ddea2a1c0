//! Each command is run by real shells and the real curl, and what arrives is compared with what the
//! client itself sends.

use std::io::Write;
use std::process::{Command, Stdio};

use okwire::header::HeaderValue;
use okwire::observe::{Curl, Redaction};
use okwire::{Body, CallEvent, EventKind, Method};
use okwire_blocking::RequestBuilder;
use okwire_testkit::{Log, Received, Server, find_program};

use crate::serve;

const NASTY: &str = "it's \"quoted\" $(touch made) `touch made` $HOME \\n \\ ! %s * ; & | > # é";

fn run(shell: &str, command: &str, server: &Server, input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let mut script = tempfile::NamedTempFile::new().unwrap();
    script.write_all(command.as_bytes()).unwrap();
    let mut child = Command::new(shell)
        .arg(script.path())
        .current_dir(&folder)
        .env_clear()
        .envs([("PATH", std::env::var("PATH").unwrap()), ("SERVER", server.url(""))])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "the shell ran a part of the request");
}

fn last(server: &Server) -> impl PartialEq + std::fmt::Debug + use<> {
    let Received { method, target, authority, headers, body, .. } =
        server.requests().pop().unwrap();
    (method, target, authority, headers, body)
}

fn assert_same(server: &Server, request: RequestBuilder) {
    let sent = Log::default();
    let log = sent.clone();
    let note = move |event: &CallEvent| {
        if let EventKind::RequestHeadersStart = event.kind {
            log.push(event.request.clone());
        }
    };
    request.event_listener(note).send().unwrap();
    let command = Curl::new(&sent.take(1)[0]).redaction(Redaction::none()).to_string();
    let (expected, count) = (last(server), server.requests().len());
    for (runs, shell) in ["sh", "bash"].into_iter().enumerate() {
        run(shell, &command, server, b"");
        assert_eq!(server.requests().len(), count + runs + 1, "{command}");
        assert_eq!(last(server), expected, "{command}");
    }
}

#[test]
fn the_command_sends_the_same_request() {
    let Some(_) = find_program("curl").and(find_program("bash")) else { return };
    let (server, client) = (serve(|it| it.ok("")), okwire_blocking::client().unwrap());
    let url = server.url("/");
    for request in [
        client.get(&url),
        client.head(&url),
        client.post(&url),
        client.delete(&url),
        client.get(&url).body("a GET may have one"),
        client.request(Method::from_bytes(b"A'$`|").unwrap(), &url).body("x"),
        client.get(server.url("/it's/$(touch made)/[1-3]?q={a,b}&r=`id`&s=$(touch made)|^")),
        client
            .post(&url)
            .header("x-nasty", NASTY.as_bytes())
            .body(format!("{NASTY}\nsecond line\n\n")),
        client.put(&url).json(&serde_json::json!({ "password": NASTY })).bearer_auth("t'$(x)"),
        client.post(&url).form(&[("a", NASTY)]).header("accept", "text/html"),
        client.get(&url).header("x-empty", "").header("x-two", "1").header("x-two", "2"),
        client.get(&url).header("x-latin", HeaderValue::from_bytes(b"caf\xe9\t'%s\\").unwrap()),
        client.get(&url).header("host", "elsewhere.test"),
        client.post(&url).body("@made"),
        client.post(&url).body("-\r\n\x1b[2J"),
        client.post(&url).body((0..=255).collect::<Vec<u8>>()),
        client.post(&url).body(NASTY.repeat(4000)),
    ] {
        assert_same(&server, request);
    }
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        let body: Vec<u8> =
            (0..30).map(|_| *rng.choice(b"'\"\\$`()!%\n\n -a07").unwrap()).collect();
        assert_same(&server, client.post(&url).body(body));
    }
}

#[test]
fn a_path_takes_its_server_and_a_stream_its_bytes_from_the_shell() {
    let Some(_) = find_program("curl") else { return };
    let server = serve(|it| it.ok(""));
    let client = okwire_blocking::builder().servers([server.url("")]).build().unwrap();
    let request = client.put("/upload?a=1&b=2").body(Body::from_reader(&b"unread"[..]));
    run("sh", &Curl::new(&request.build().unwrap()).to_string(), &server, b"piped\n");
    let received = server.requests().remove(0);
    assert_eq!((&*received.target, &*received.body), ("/upload?a=1&b=2", &b"piped\n"[..]));
}
