//! The examples other than `fetch`.

use okwire_testkit::ClosedPort;

use crate::{large_text, path_of, roots, run, site};

const GETTERS: [&str; 5] =
    ["hello_smol", "hello_async_std", "hello_blocking", "custom_runtime", "embed_mio"];

#[test]
fn failover_tells_how_each_call_survived() {
    let run = run("failover", &[]);
    let (before, rest) = run.success().split_once("A stops.").unwrap();
    let (stopped, frozen) = rest.split_once("B freezes").unwrap();
    for (act, server) in [(before, "A"), (stopped, "B"), (frozen, "C")] {
        assert_eq!(act.matches("200 OK").count(), 3, "{act}");
        assert!(act.contains(&format!("hello Ada, this is {server}")), "{act}");
        assert!(act.contains("waited its turn in the queue"), "{act}");
    }
    assert!(stopped.contains("A refused the connection; sent again, as"), "{stopped}");
    assert!(frozen.contains("B lost the race, and was cancelled"), "{frozen}");
    assert!(frozen.ends_with("No call failed.\n"));
}

#[test]
fn each_runtime_follows_decodes_and_reads_to_the_end() {
    let server = site(false);
    for example in GETTERS {
        let moved = run(example, &[&server.named_url("localhost", "/moved")]);
        assert_eq!(moved.success().trim_end(), "200 OK\nunzipped", "{example}");
        let large = run(example, &[&server.url("/large")]);
        let body = large.success().strip_prefix("200 OK\n").unwrap();
        assert!(body.trim_end() == large_text().trim_end(), "{example} garbled a large body");
    }
}

#[test]
fn each_runtime_reports_a_refused_connection() {
    let port = ClosedPort::reserve();
    for example in GETTERS {
        run(example, &[&port.url("/")]).failed_with("refused");
    }
}

#[test]
fn the_mio_embedding_speaks_https_to_servers_that_it_trusts() {
    let (server, roots) = (site(true), roots());
    let trusting = run("embed_mio", &[&server.url("/large"), path_of(&roots)]);
    assert!(trusting.success() == format!("200 OK\n{}", large_text()));
    assert_eq!(run("embed_mio", &[&server.url("/")]).code, Some(1));
    assert_eq!(server.targets(), ["/large"]);
}

#[test]
fn the_cache_serves_the_next_call_and_the_next_run() {
    let server = crate::serve(false, |exchange| {
        exchange.reply(200, &[("cache-control", "max-age=600")], "four")
    });
    let folder = tempfile::tempdir().unwrap();
    for first in ["miss", "hit"] {
        let run = run("cache", &[folder.path().to_str().unwrap(), &server.url("/")]);
        assert!(run.success().starts_with(&format!("{first}: 4 bytes\nhit: 4 bytes\n")));
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn stats_are_printed_each_second() {
    let (server, down) = (crate::serve(false, |exchange| exchange.ok("")), ClosedPort::reserve());
    let run = run("stats", &["2", &server.url("/"), &down.url("/")]);
    for line in ["calls: ", "connections: ", "cache: ", &format!("server {}", server.url("/"))] {
        assert_eq!(run.success().matches(line).count(), 2, "{}", run.success());
    }
}
