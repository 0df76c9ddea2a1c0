//! `fetch`, with curl's command lines.

use std::fs::read_to_string;

use okwire_testkit::{ClosedPort, Gate};

use crate::{Run, file_of, large_text, path_of, roots, run, run_with_input, serve, site};

fn fetch(arguments: &[&str]) -> Run {
    run("fetch", arguments)
}

#[test]
fn runs_urls_in_order_on_one_connection_and_accepts_any_status() {
    let server = site(false);
    let run = fetch(&[&server.url("/a"), &server.url("/missing"), &server.url("/moved")]);
    assert_eq!(run.success(), "/ano such pageunzipped");
    assert_eq!(run.stderr, "");
    assert_eq!(server.targets(), ["/a", "/missing", "/moved", "/zipped"]);
    assert_eq!(server.connections(), 1);
}

#[test]
fn takes_urls_as_people_type_them() {
    let server = site(false);
    let port = server.address().port();
    let run = fetch(&[
        &format!("127.0.0.1:{port}"),
        &format!("localhost:{port}/a b#fragment"),
        &format!("127.0.0.1:{port}/?next=http://b"),
        &format!("HTTP://user:pass@LOCALHOST:{port}/c"),
    ]);
    assert_eq!(run.success(), "//a%20b/?next=http://b/c");
    assert_eq!(server.requests()[3].header("authorization"), Some("Basic dXNlcjpwYXNz"));
}

#[test]
fn sends_the_method_and_headers_in_each_of_curls_forms() {
    let (server, more) = (site(false), file_of("X-File: 1\r\n\r\n"));
    let from_file = format!("@{}", path_of(&more));
    let headers = ["-HX-Twice: 1", "--header", "x-twice:2", "-H", "X-Empty;", "-H", &from_file];
    let others =
        ["-XPUT", "-H", "Accept-Encoding:", "-HUser-Agent:", &server.url("/"), "-sSLXDELETE"];
    fetch(&[&headers[..], &others].concat()).success();
    let request = &server.requests()[0];
    assert_eq!(request.method, "DELETE");
    assert_eq!(Vec::from_iter(request.headers.get_all("x-twice")), ["1", "2"]);
    assert_eq!(request.header("x-empty"), Some(""));
    assert_eq!(request.header("x-file"), Some("1"));
    assert_eq!((request.header("accept-encoding"), request.header("user-agent")), (None, None));
}

#[test]
fn posts_text_files_and_standard_input_unchanged_to_every_url() {
    let (large, small) = (file_of(large_text()), file_of(b"\0\r\n\xff"));
    let [large_name, small_name] = [&large, &small].map(|file| format!("@{}", path_of(file)));
    let cases: [(&[&str], Vec<u8>); 5] = [
        (&["-a=1 b"], "-a=1 b".into()),
        (&[""], "".into()),
        (&[&large_name], large_text().into()),
        (&["@-"], "typed\n".into()),
        (&["a", &small_name], b"a&\0\r\n\xff".into()),
    ];
    for (parts, body) in cases {
        let server = site(false);
        let url = server.url("/");
        let mut arguments = vec![url.as_str(); 2];
        arguments.extend(parts.iter().flat_map(|part| ["--data-binary", part]));
        assert_eq!(run_with_input("fetch", &arguments, "typed\n").success(), "//");
        for request in server.requests() {
            assert!(request.method == "POST" && request.body == body, "{parts:?}");
            assert_eq!(request.header("content-length"), Some(&*body.len().to_string()));
            assert_eq!(request.header("content-type"), Some("application/x-www-form-urlencoded"));
        }
    }
}

#[test]
fn the_default_content_type_can_be_replaced_or_left_out() {
    let server = site(false);
    for header in ["Content-Type: text/csv", "Content-Type:"] {
        fetch(&["--data-binary=a,b", "-H", header, &server.url("/")]).success();
    }
    let requests = server.requests();
    assert_eq!(requests[0].header("content-type"), Some("text/csv"));
    assert_eq!(requests[1].header("content-type"), None);
}

#[test]
fn shows_the_head_on_standard_output_and_events_on_standard_error() {
    let server = site(false);
    let run = fetch(&["-iv", "-H", "Authorization: Bearer hunter2", &server.url("/missing")]);
    let (head, body) = run.success().split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("HTTP/1.1 404 Not Found\r\n") && head.contains("\r\nx-reason: gone"));
    assert_eq!(body, "no such page");
    let mut rest = run.stderr.as_str();
    for step in
        ["callStart", "connectEnd", "> authorization", "< x-reason", "callEnd", "first byte"]
    {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step} in {}", run.stderr)).1;
    }
    assert!(!run.stderr.contains("hunter2"));
}

#[test]
fn pairs_each_output_with_its_url() {
    let (server, first, third) = (site(false), file_of("older and longer"), file_of(""));
    let [a, b, c, d] = ["/a", "/b", "/c", "/d"].map(|path| server.url(path));
    let run = fetch(&["-o", path_of(&first), &a, &b, &c, &d, "-o", "-", "-o", path_of(&third)]);
    assert_eq!(run.success(), "/b/d");
    assert_eq!([first, third].map(|file| read_to_string(file).unwrap()), ["/a", "/c"]);
}

#[test]
fn a_failed_call_spares_its_file_and_the_calls_after_it() {
    let (server, closed, file) = (site(false), ClosedPort::reserve(), file_of("precious"));
    let run = fetch(&["-o", path_of(&file), &closed.url("/down"), &server.url("/up")]);
    run.failed_with(&closed.url("/down"));
    assert_eq!(run.stdout, "/up");
    assert_eq!(read_to_string(file).unwrap(), "precious");
}

#[test]
fn a_cut_or_late_response_is_a_failure() {
    let server = site(false);
    fetch(&[&server.url("/cut")]).failed_with("/cut");
    fetch(&["--max-time", "0.2", &server.url("/silent")]).failed_with("deadline is 200 ms");
    assert_eq!(fetch(&["-m0", &server.url("/a")]).success(), "/a");
}

#[test]
fn trusts_a_private_authority_only_when_told() {
    let (server, roots) = (site(true), roots());
    assert_eq!(fetch(&["--cacert", path_of(&roots), &server.url("/a")]).success(), "/a");
    fetch(&[&server.url("/b")]).failed_with("certificate");
    assert_eq!(server.targets(), ["/a"]);
}

#[test]
fn parallel_calls_overlap_and_still_print_in_order() {
    let last_answered = Gate::default();
    let server = serve(false, move |exchange| {
        if exchange.target() == "/last" {
            exchange.ok(large_text());
            last_answered.open();
        } else {
            last_answered.wait();
            exchange.ok(exchange.request.target.clone());
        }
    });
    let paths = ["/1", "/2", "/3", "/4", "/5", "/6", "/7", "/last"];
    let urls = paths.map(|path| server.url(path));
    let run = fetch(&[&["--parallel"], &urls.each_ref().map(String::as_str)[..]].concat());
    assert!(run.success() == paths[..7].concat() + &large_text());
}

#[test]
fn sends_paths_to_the_first_server_that_works() {
    let (closed, server) = (ClosedPort::reserve(), site(false));
    let sick = serve(false, |exchange| exchange.reply(503, &[], "sick"));
    let servers = format!("{},{}, {}", closed.url(""), sick.url("/"), server.address());
    assert_eq!(fetch(&["--servers", &servers, "/a", "b"]).success(), "/a/b");
}

#[test]
fn a_frozen_server_first_in_the_list_holds_up_hardly_any_call() {
    let (frozen, server) = (serve(false, |exchange| exchange.wait_for_hang_up()), site(false));
    let servers = format!("{},{}", frozen.address(), server.address());
    let run = fetch(&[&["--servers", &servers][..], &["/a"; 30]].concat());
    assert_eq!(run.success(), "/a".repeat(30));
    assert!((1..10).contains(&frozen.targets().len()), "{:?}", frozen.targets());
}

#[test]
fn a_bad_command_line_says_why_and_sends_nothing() {
    let server = site(false);
    let url = server.url("/");
    for (arguments, cause) in [
        (["-H", "no colon"], "Name: value"),
        (["-H", "X-A: 1\r\nX-B: 2"], "line break"),
        (["-X", "GET /"], "--request"),
        (["--max-time", "soon"], "--max-time"),
        (["--data-binary", "@no-such-file"], "no-such-file"),
        (["--cacert", "no-such-file"], "no-such-file"),
        (["--servers", ","], "empty"),
        (["-i", "--unknown"], "--unknown"),
    ] {
        fetch(&[&arguments[..], &[&url]].concat()).failed_with(cause);
    }
    fetch(&[]).failed_with("URL");
    fetch(&[&url.replace("http", "ftp")]).failed_with("scheme");
    assert_eq!(server.connections(), 0);
    assert!(fetch(&["--help"]).success().contains("--servers"));
}
