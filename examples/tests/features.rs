//! The examples of cookies, bodies and streams.

use std::net::TcpListener;
use std::{fs, thread};

use okwire_testkit::Server;

use crate::{file_of, path_of, run, serve};

fn server() -> Server {
    serve(false, |exchange| {
        let cookie = exchange.request.header("cookie").unwrap_or("a stranger").to_owned();
        match exchange.target() {
            "/events" if exchange.index > 0 => exchange.reply(204, &[], ""),
            "/events" => exchange.reply(
                200,
                &[("content-type", "text/event-stream")],
                "retry: 1\nevent: a\ndata: b\n\n",
            ),
            _ => exchange.reply(200, &[("set-cookie", "id=1")], cookie),
        }
    })
}

#[test]
fn cookies_last_from_one_run_to_the_next() {
    let (server, jar) = (server(), file_of(""));
    for expected in ["a stranger\n", "id=1\n"] {
        assert_eq!(run("cookies", &[&server.url("/"), path_of(&jar)]).success(), expected);
    }
}

#[test]
fn a_file_is_downloaded_and_uploaded() {
    let (server, file) = (server(), file_of("old"));
    run("download", &[&server.url("/"), path_of(&file)]).success();
    assert_eq!(fs::read_to_string(file.path()).unwrap(), "a stranger");
    run("upload", &[&server.url("/"), path_of(&file)]).success();
    run("upload", &[&server.url("/"), path_of(&file), "--gzip"]).success();
    let requests = server.requests();
    assert!(String::from_utf8_lossy(&requests[1].body).contains("\r\n\r\na stranger\r\n--"));
    assert_eq!(requests[2].header("content-encoding"), Some("gzip"));
}

#[test]
fn events_are_printed_until_the_server_says_stop() {
    assert_eq!(run("events", &[&server().url("/events")]).success(), "a: b\n");
}

#[test]
fn a_websocket_is_answered_and_closed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        let message = socket.read().unwrap();
        socket.send(message).unwrap();
        while socket.read().is_ok() {}
    });
    assert_eq!(run("websocket", &[&url, "hi"]).success(), "hi\nclosed with 1000\n");
}

#[test]
fn fetch_keeps_cookies_within_a_run_and_in_a_file() {
    let (server, folder) = (server(), tempfile::tempdir().unwrap());
    let (url, jar) = (&server.url("/"), folder.path().join("jar"));
    let jar = jar.to_str().unwrap();
    let first = run("fetch", &["-b", jar, "-c", jar, url, url]);
    assert_eq!((first.success(), &*first.stderr), ("a strangerid=1", ""));
    assert_eq!(run("fetch", &["-b", "a=1; b=2", "-b", jar, url]).success(), "a=1; b=2; id=1");
    assert!(run("fetch", &["-c", "-", url]).success().ends_with("\tid\t1\n"));
    assert!(
        run("fetch", &["-b", "no-such-jar", url]).stderr.contains("no cookie file no-such-jar")
    );
    run("fetch", &["-b", path_of(&file_of("nonsense")), url]).failed_with("line 1");
}

#[test]
fn fetch_answers_from_its_cache_in_a_later_run() {
    let server =
        serve(false, |exchange| exchange.reply(200, &[("cache-control", "max-age=1000")], "page"));
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    for _ in 0..2 {
        assert_eq!(
            run("fetch", &["--cache-dir", cache.to_str().unwrap(), &server.url("/")]).success(),
            "page"
        );
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn fetch_sends_the_form_that_curl_sends() {
    let Some(curl) = okwire_testkit::find_program("curl") else { return };
    let (server, file) = (server(), file_of("contents"));
    let (url, path) = (server.url("/"), path_of(&file));
    let fields = [
        "text=a=b".to_owned(),
        r#"quoted="x;type=\"y\"";type=text/csv"#.to_owned(),
        r#"json={"a":1};type=application/json;charset=utf-8"#.to_owned(),
        format!("file=@{path}"),
        format!("named=@{path};filename=\"a;b.txt\"; type=text/html"),
        format!("inline=<{path}"),
    ];
    let arguments: Vec<&str> =
        fields.iter().flat_map(|field| ["-F", field]).chain([&*url]).collect();
    run("fetch", &arguments).success();
    std::process::Command::new(curl)
        .args(["-q", "--noproxy", "*"])
        .args(&arguments)
        .output()
        .unwrap();
    let without_boundary = |request: &okwire_testkit::Received| {
        let boundary = request.header("content-type").unwrap().split_once("boundary=").unwrap().1;
        (request.method.clone(), String::from_utf8_lossy(&request.body).replace(boundary, ""))
    };
    assert_eq!(without_boundary(&server.requests()[0]), without_boundary(&server.requests()[1]));
    run("fetch", &["-F", "a=@no-such-file", &url]).failed_with("no-such-file");
    run("fetch", &["-F", "a=1", "--data-binary", "b", &url]).failed_with("cannot be used with");
}
