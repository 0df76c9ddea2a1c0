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
