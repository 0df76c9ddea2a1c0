//! `fetch`'s options for connections, and the environment's proxy variables.

use okwire_testkit::{Authority, ClosedPort, Nginx, Site};

use crate::{file_of, path_of, roots, run, run_with, serve};

#[test]
fn chooses_the_version_and_the_last_option_wins() {
    let Some(nginx) = Nginx::start_with("http2", "return 200 $server_protocol;") else { return };
    let (roots, secure, clear) = (roots(), nginx.url(true, "/"), nginx.url(false, "/"));
    let version = |options: &[&str]| {
        run("fetch", &[options, &["--cacert", path_of(&roots)]].concat()).success().to_owned()
    };
    assert_eq!(version(&[&secure]), "HTTP/2.0");
    assert_eq!(version(&["--http1.1", &secure]), "HTTP/1.1");
    assert_eq!(version(&["--http1.1", "--http2", &secure]), "HTTP/2.0");
    assert_eq!(version(&["--http1.1", "--http2-prior-knowledge", &clear]), "HTTP/2.0");
}

#[test]
fn takes_a_proxy_from_the_option_or_the_environment() {
    let (origin, proxy) = (
        serve(false, |exchange| exchange.ok("direct")),
        serve(false, |exchange| exchange.ok("proxied")),
    );
    let (url, proxy, dead) = (origin.url("/"), proxy.address().to_string(), ClosedPort::reserve());
    let fetch = |options: &[&str], variables: &[(&str, &str)]| {
        run_with("fetch", &[options, &[&url]].concat(), "", variables)
    };
    assert_eq!(fetch(&[], &[("http_proxy", &proxy)]).success(), "proxied");
    assert_eq!(
        fetch(&[], &[("ALL_PROXY", &proxy), ("no_proxy", "127.0.0.0/8")]).success(),
        "direct"
    );
    assert_eq!(fetch(&["-x", ""], &[("http_proxy", &proxy)]).success(), "direct");
    assert_eq!(fetch(&["--proxy", &proxy], &[("http_proxy", &dead.url(""))]).success(), "proxied");
    assert_eq!(fetch(&["-x", &proxy], &[("NO_PROXY", "<local>, 127.0.0.1")]).success(), "direct");
    fetch(&[], &[("http_proxy", "socks4://127.0.0.1")]).failed_with("the variable http_proxy");
    fetch(&["-x", &dead.url("")], &[]).failed_with("cannot connect to the proxy");
}

#[test]
fn resolves_as_told_and_connects_to_a_unix_socket() {
    let site = Site::default();
    let socket = site.directory().join("socket").display().to_string();
    let Some(nginx) = Nginx::start(&format!("listen unix:{socket}; return 200 $host;")) else {
        return;
    };
    let url = nginx.url(false, "").replace("127.0.0.1", "a.okwire.test");
    let entry = format!("{}:127.0.0.1", url.trim_start_matches("http://"));
    assert_eq!(run("fetch", &["--resolve", &entry, &url]).success(), "a.okwire.test");
    run("fetch", &["--resolve", "localhost:127.0.0.1", "localhost"])
        .failed_with("HOST:PORT:ADDRESS");
    assert_eq!(
        run("fetch", &["--unix-socket", &socket, "b.okwire.test"]).success(),
        "b.okwire.test"
    );
}

#[test]
fn presents_a_client_certificate_from_one_file_or_two() {
    let (roots, me) = (roots(), Authority::trusted().issue(&["me"]));
    let directives = format!(
        "ssl_client_certificate {}; ssl_verify_client optional; return 200 $ssl_client_verify;",
        path_of(&roots)
    );
    let Some(nginx) = Nginx::start(&directives) else { return };
    let [certificate, key, both] =
        [me.certificate_pem(), me.key_pem(), me.key_pem() + &me.certificate_pem()].map(file_of);
    let fetch = |options: &[&str]| {
        run("fetch", &[options, &["--cacert", path_of(&roots), &nginx.url(true, "/")]].concat())
    };
    assert_eq!(fetch(&[]).success(), "NONE");
    assert_eq!(
        fetch(&["--cert", path_of(&certificate), "--key", path_of(&key)]).success(),
        "SUCCESS"
    );
    assert_eq!(fetch(&["-E", path_of(&both)]).success(), "SUCCESS");
    fetch(&["--cert", path_of(&certificate)]).failed_with("PRIVATE KEY");
}
