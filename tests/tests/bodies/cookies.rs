//! Cookies on the wire, and their file beside curl.

use std::fs;
use std::process::Command;

use okwire::{CookieJar, ErrorKind};
use okwire_testkit::{Server, find_program};

use crate::{builder, client, serve};

/// Answers with the `Cookie` header that it got.
fn mirror() -> Server {
    serve(|exchange| {
        let got = exchange.request.header("cookie").unwrap_or("").to_owned();
        let (status, headers): (_, &[_]) = match exchange.target() {
            "/login" => (302, &[("set-cookie", "id=new"), ("location", "/")]),
            "/many" => (
                200,
                &[
                    ("set-cookie", "session=a=b; HttpOnly"),
                    ("set-cookie", "kept=\"x y\"; Max-Age=1000"),
                    ("set-cookie", "empty="),
                    ("set-cookie", "deep=1; Path=/deep"),
                ],
            ),
            _ => (200, &[]),
        };
        exchange.reply(status, headers, got);
    })
}

fn sorted(header: &str) -> Vec<&str> {
    let mut pairs: Vec<_> = header.split("; ").collect();
    pairs.sort();
    pairs
}

#[test]
fn a_redirect_replaces_a_cookie_for_the_next_hop() {
    let (server, jar) = (mirror(), CookieJar::new());
    jar.add(server.url("/"), "id=old").unwrap();
    let with_jar = builder().cookies(jar.clone()).build().unwrap();
    assert_eq!(with_jar.get(server.url("/login")).send().unwrap().text().unwrap(), "id=new");
    assert_eq!(server.requests()[0].header("cookie"), Some("id=old"));
    assert_eq!(client().get(server.url("/login")).send().unwrap().text().unwrap(), "");
    assert!(!format!("{jar:?}").contains("new"));
    jar.retain(|cookie| cookie.name() != b"id");
    assert_eq!(with_jar.get(server.url("/")).send().unwrap().text().unwrap(), "");
}

#[test]
fn the_callers_cookies_join_the_jars_and_neither_leaves_its_host() {
    let (other, jar) = (mirror(), CookieJar::new());
    let elsewhere = other.named_url("localhost", "/");
    let server = serve(move |exchange| exchange.reply(302, &[("location", &elsewhere)], ""));
    jar.add(server.url("/"), "a=jar").unwrap();
    jar.add(server.url("/"), "b=jar").unwrap();
    let request = builder().cookies(jar).build().unwrap().get(server.url("/"));
    let response = request.header("cookie", "b=mine").header("cookie", "c=mine").send().unwrap();
    assert_eq!(server.requests()[0].header("cookie"), Some("b=mine; c=mine; a=jar"));
    assert_eq!(response.text().unwrap(), "");
}

#[test]
fn the_members_of_a_cluster_share_their_cookies() {
    for first_to_stop in 0..2 {
        let mut servers = [mirror(), mirror()];
        let urls = [servers[0].url(""), servers[1].named_url("localhost", "")];
        let client = builder().servers(&urls).cookies(CookieJar::new()).build().unwrap();
        client.get(format!("{}/login", urls[first_to_stop])).send().unwrap();
        servers[first_to_stop].stop();
        assert_eq!(client.get("/").send().unwrap().text().unwrap(), "id=new");
    }
}

#[test]
fn a_cache_hit_does_not_set_a_cookie_again() {
    let headers = [("set-cookie", "id=1"), ("cache-control", "max-age=1000")];
    let (server, jar) =
        (serve(move |exchange| exchange.reply(200, &headers, "page")), CookieJar::new());
    let client = builder()
        .cookies(jar.clone())
        .cache(okwire::cache::Cache::memory(1 << 20))
        .build()
        .unwrap();
    for cookies in [1, 0] {
        assert_eq!(client.get(server.url("/")).send().unwrap().text().unwrap(), "page");
        assert_eq!((server.requests().len(), jar.cookies().len()), (1, cookies));
        jar.retain(|_| false);
    }
}

#[test]
fn curl_and_we_read_each_others_files() {
    let Some(curl) = find_program("curl") else { return };
    let (server, folder) = (mirror(), tempfile::tempdir().unwrap());
    let (theirs, ours) = (folder.path().join("theirs"), folder.path().join("ours"));
    let curl = |flag, file: &std::path::Path, path| {
        let mut command = Command::new(&curl);
        command.args(["-q", "-sS", "--noproxy", "*", flag]).arg(file).arg(server.url(path));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let all = ["deep=1", "empty=", "kept=\"x y\"", "session=a=b"];

    curl("-c", &theirs, "/many");
    let jar = CookieJar::new();
    assert!(jar.load(&theirs).unwrap());
    let client = builder().cookies(jar).build().unwrap();
    assert_eq!(sorted(&client.get(server.url("/deep")).send().unwrap().text().unwrap()), all);

    let jar = CookieJar::new();
    builder().cookies(jar.clone()).build().unwrap().get(server.url("/many")).send().unwrap();
    jar.save(&ours).unwrap();
    assert_eq!(sorted(&curl("-b", &ours, "/deep")), all);
    assert_eq!(sorted(&curl("-b", &ours, "/")), all[1..]);
}

#[cfg(unix)]
#[test]
fn a_saved_file_is_private_and_a_link_stays_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (jar, folder) = (CookieJar::new(), tempfile::tempdir().unwrap());
    let (link, file) = (folder.path().join("link"), folder.path().join("file"));
    symlink("file", &link).unwrap();
    assert!(!jar.load(&link).unwrap());
    jar.add("https://a.test/", "k=v").unwrap();
    jar.save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&file).unwrap(), jar.export());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(jar.save(folder.path()).unwrap_err().kind(), ErrorKind::File);
}

#[test]
fn a_cluster_sends_no_cookie_to_a_member_that_it_does_not_match() {
    let (servers, jar) = ([mirror(), mirror()], CookieJar::new());
    let urls = [servers[0].url(""), servers[1].named_url("localhost", "")];
    jar.add(&urls[0], "private=1").unwrap();
    let get = |list: &[String], url: &str| {
        let client = builder().servers(list).cookies(jar.clone()).build().unwrap();
        client.get(url).send().unwrap().text().unwrap()
    };
    assert_eq!([get(&urls, "/"), get(&urls, &urls[1])], ["", ""]);
    assert_eq!([get(&urls[..1], "/"), get(&urls, &urls[0])], ["private=1", "private=1"]);
    get(&urls, &format!("{}/login", urls[1]));
    let outsider = builder().cookies(jar.clone()).build().unwrap();
    assert_eq!(outsider.get(&urls[0]).send().unwrap().text().unwrap(), "private=1");
}

#[test]
fn a_reply_that_is_retried_sets_its_cookie_and_a_resent_request_gets_it() {
    let server = serve(|exchange| match exchange.index {
        0 => exchange.reply(503, &[("retry-after", "0"), ("set-cookie", "id=new")], ""),
        _ => exchange.ok(""),
    });
    let jar = CookieJar::new();
    jar.add(server.url("/"), "id=old").unwrap();
    let client = builder().cookies(jar).build().unwrap();
    let response = client.get(server.url("/")).send().unwrap();
    client.new_call(response.request().clone()).execute().unwrap();
    assert_eq!(server.requests()[2].header("cookie"), Some("id=new"));
}
