//! The client against nginx.

use okwire_testkit::Nginx;

use super::prelude::*;

/// A running nginx, on the port for the scenario's transport.
struct Origin {
    nginx: Nginx,
    tls: bool,
}

impl Origin {
    fn start(setup: Setup, directives: &str) -> Option<Self> {
        Some(Self { nginx: Nginx::start(directives)?, tls: setup.0.tls })
    }

    fn url(&self, path: &str) -> String {
        self.nginx.url(self.tls, path)
    }
}

#[apply(over_http1)]
fn files_ranges_and_validators_share_one_connection(setup: Setup) {
    let Some(origin) = Origin::start(setup, "") else { return };
    let (client, events) = setup.watched_client();
    let (data, url) = (pattern(8 * MIB), origin.url("/a file é"));
    origin.nginx.publish("a file é", &data);

    let response = client.get(&url).response();
    let etag = response.headers()["etag"].clone();
    assert!(response.bytes().wait().unwrap() == data);
    assert_eq!(client.head(&url).response().content_length(), Some(data.len() as u64));
    assert_eq!(client.get(&url).header("if-none-match", etag).response().status(), 304);
    let part = client.get(&url).header("range", "bytes=1000-1999").response();
    assert_eq!(part.status(), 206);
    assert_eq!(part.bytes().wait().unwrap(), data[1000..2000]);
    assert!(client.get(origin.url("/absent")).text().contains("404 Not Found"));
    assert_eq!(events.count("connectStart"), 1);
}

#[apply(over_http1)]
fn gzip_chunks_and_trailers_are_undone(setup: Setup) {
    let directives = "gzip on; gzip_types *; add_trailer X-Coding $sent_http_content_encoding;";
    let Some(origin) = Origin::start(setup, directives) else { return };
    origin.nginx.publish("file", pattern(2 * MIB));
    let mut response = setup.client().get(origin.url("/file")).response();
    assert!(response.buffer().wait().unwrap() == pattern(2 * MIB));
    assert_eq!(response.trailers().unwrap()["x-coding"], "gzip");
}

#[apply(over_http1)]
fn uploads_are_stored_byte_for_byte(setup: Setup) {
    let directives = "dav_methods PUT; create_full_put_path on; client_max_body_size 0;";
    let Some(origin) = Origin::start(setup, directives) else { return };
    let (client, site, data) = (setup.client(), Site::default(), pattern(3 * MIB + 1));
    let put = |name: &str| client.put(origin.url(&format!("/{name}")));
    for (name, request) in [
        ("bytes", put("bytes").body(data.clone())),
        ("file", put("file").body(Body::file(site.write("upload", &data)).unwrap())),
        ("chunked", put("chunked").body(Body::from_reader(io::Cursor::new(data.clone())))),
        ("expected", put("expected").header("expect", "100-continue").body(data.clone())),
    ] {
        assert_eq!(request.response().status(), 201, "{name}");
        assert!(std::fs::read(origin.nginx.file(name)).unwrap() == data, "{name}");
    }
}

#[apply(over_http1)]
fn an_upload_over_the_limit_gets_its_413(setup: Setup) {
    let directives = "dav_methods PUT; client_max_body_size 1m;";
    let Some(origin) = Origin::start(setup, directives) else { return };
    let client = setup.client();
    for body in [Body::from(vec![0; 100 * MIB]), Body::from_reader(io::repeat(0))] {
        assert_eq!(client.put(origin.url("/large")).body(body).response().status(), 413);
    }
}

#[apply(over_http1)]
fn a_directory_redirect_keeps_the_credentials(setup: Setup) {
    let directives = "auth_basic closed; auth_basic_user_file www/.users;";
    let Some(origin) = Origin::start(setup, directives) else { return };
    origin.nginx.publish(".users", "zoë:{PLAIN}pass word\n");
    origin.nginx.publish("folder/index.html", "inside");
    let (client, url) = (setup.client(), origin.url("/folder"));
    assert_eq!(client.get(&url).response().status(), 401);
    let response = client.get(&url).basic_auth("zoë", "pass word").response();
    assert_eq!(response.url().path(), "/folder/");
    assert_eq!(response.text().wait().unwrap(), "inside");
}

#[apply(over_http1)]
fn no_post_fails_while_nginx_retires_connections(setup: Setup) {
    let directives = "keepalive_requests 7; return 200 $uri;";
    let Some(origin) = Origin::start(setup, directives) else { return };
    let client = setup.builder().max_requests_per_host(32).build().unwrap();
    let outcomes = Outcomes::default();
    let mut paths: Vec<_> = (0..300).map(|call| format!("/{call}")).collect();
    paths.iter().for_each(|path| client.post(origin.url(path)).enqueue_to(&outcomes));
    let mut answers: Vec<_> = outcomes.take(300).into_iter().map(Result::unwrap).collect();
    answers.sort();
    paths.sort();
    assert_eq!(answers, paths);
}

#[apply(over_http1)]
fn a_killed_nginx_cuts_its_download_and_its_peer_takes_over(setup: Setup) {
    let directives = "location /slow { limit_rate 10k; } location /up { return 200 up; }";
    let [Some(first), Some(second)] = [(); 2].map(|()| Origin::start(setup, directives)) else {
        return;
    };
    let mut origins = [first, second];
    origins.iter().for_each(|origin| origin.nginx.publish("slow", pattern(8 * MIB)));
    let client = setup.builder().servers(origins.iter().map(|origin| origin.url("")));
    let client = client.build().unwrap();
    let download = client.get("/slow").response();
    assert_eq!(client.get("/up").text(), "up");

    let serving = origins.iter_mut().find(|origin| origin.url("") == download.url().origin());
    serving.unwrap().nginx.stop();
    assert_eq!(download.bytes().wait().unwrap_err().kind(), ErrorKind::Peer(PeerError::Truncated));
    assert_eq!(client.get("/up").text(), "up");
}

#[apply(over_tls)]
fn both_versions_of_tls_work(setup: Setup) {
    for version in ["TLSv1.2", "TLSv1.3"] {
        let directives = format!("ssl_protocols {version}; return 200 $ssl_protocol;");
        let Some(origin) = Origin::start(setup, &directives) else { return };
        assert_eq!(setup.client().get(origin.url("/")).text(), version);
    }
}
