use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use okwire::ErrorKind;
use okwire::nacos::Profile;
use okwire_testkit::{ClosedPort, eventually};

use crate::{Agent, agent, in_order, params, profile, sent, serve};

#[test]
fn it_is_named_as_in_nacos_and_refuses_bad_settings() {
    let dev = agent(Profile::servers("a, http://b:8848/").namespace("dev").encode("gbk"));
    assert_eq!(
        [dev.name(), dev.namespace(), dev.tenant(), dev.encode()],
        ["fixed-a_8848-b_8848-dev", "dev", "dev", "GBK"]
    );
    assert_eq!(agent(Profile::endpoint("list.test:81")).name(), "list.test");

    let client = okwire_blocking::client().unwrap();
    for (profile, cause) in [
        (Profile::servers("a,b:x"), "\"b:x\""),
        (Profile::servers("a").namespace("../up"), "namespace"),
        (Profile::servers("a").encode("utf-16"), "utf-16"),
        (Profile::endpoint("a,b"), "one server"),
    ] {
        let error = Agent::new(&client, profile).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidSetting && error.to_string().contains(cause));
    }
}

#[test]
fn parameters_and_replies_are_in_the_agents_charset_below_the_context_path() {
    let server = serve(|exchange| {
        exchange.read_to_end();
        exchange.ok(b"\xd6\xb5");
    });
    let gbk = agent(profile(&[&server]).context_path("/conf/").namespace("dev").encode("GBK"));
    assert_eq!(gbk.http_get("v1/x", &[("a", "值 ~&")]).send().unwrap().text().unwrap(), "值");
    gbk.http_post("/v1/x", &[("tenant", "own")]).send().unwrap();
    let error = gbk.http_delete("/v1/x", &[("a", "😀")]).send().unwrap_err();
    assert!(error.to_string().contains("GBK lacks"), "{error}");
    agent(Profile::servers(server.url("/own"))).http_delete("/v1/x", &[]).send().unwrap();
    assert_eq!(
        server.targets(),
        ["/conf/v1/x?a=%D6%B5+%7E%26&tenant=dev", "/conf/v1/x", "/own/v1/x"]
    );
    assert_eq!(server.requests()[1].body, b"tenant=own");
}

#[test]
fn each_attempt_of_each_round_is_signed_afresh() {
    let servers =
        [500, 504].map(|status| serve(move |exchange| exchange.reply(status, &[], "ill")));
    let agent = in_order(profile(&servers.each_ref()).max_retry(2).access_key("ak", "sk"));
    let response = agent.http_delete("/v1/x", &[("group", "G")]).send().unwrap();
    assert!(response.status().is_server_error() && response.text().unwrap() == "ill");
    for requests in servers.map(|server| server.requests()) {
        for name in ["requestid", "timestamp", "spas-signature"] {
            let mut values: Vec<_> = requests.iter().map(|it| it.header(name).unwrap()).collect();
            values.dedup();
            assert_eq!(values.len(), 3, "{name}");
        }
    }
}

#[test]
fn a_raw_post_moves_on_only_if_unsent_or_after_a_503_or_by_the_callers_word() {
    for (status, idempotent, answer) in [(503, false, 200), (500, false, 500), (500, true, 200)] {
        let (dead, live) = (ClosedPort::reserve(), serve(|exchange| exchange.ok("")));
        let sick = serve(move |exchange| exchange.reply(status, &[], ""));
        let list = format!("{},{},{}", dead.address(), sick.address(), live.address());
        let post = in_order(Profile::servers(list)).http_post("/v1/x", &[]);
        let post = if idempotent { post.idempotent(true) } else { post };
        assert_eq!(post.send().unwrap().status(), answer);
        assert_eq!(live.requests().len(), usize::from(answer == 200));
    }
}

#[test]
fn an_address_server_gives_the_list_and_is_not_signed_for() {
    let node = serve(|exchange| exchange.ok("value"));
    let list = format!("\r\n{}\r\n", node.address());
    let endpoint = serve(move |exchange| exchange.ok(&list));
    let profile = Profile::endpoint(endpoint.address().to_string()).without_files();
    let agent = agent(profile.namespace("dev").access_key("ak", "sk"));
    agent.start().unwrap();
    assert_eq!(agent.configs().get("a").unwrap().unwrap().content, "value");
    assert_eq!(endpoint.targets(), ["/nacos/serverlist?namespace=dev"]);
    assert_eq!(endpoint.requests()[0].header("spas-accesskey"), None);
    assert_eq!(node.targets()[1], "/nacos/v1/cs/configs?dataId=a&group=DEFAULT_GROUP&tenant=dev");
}

#[test]
fn calls_share_a_login_and_a_403_renews_it_but_not_on_every_call() {
    let (issued, valid) = (AtomicU32::new(0), Arc::new(AtomicU32::new(1)));
    let oldest_valid = valid.clone();
    let server = serve(move |exchange| {
        let token = exchange.request.header("authorization").map(|it| it[7..].parse().unwrap());
        match params(exchange).get("password").map(String::as_str) {
            Some("pass") => {
                exchange.ok(format!(r#"{{"accessToken":"{}"}}"#, issued.fetch_add(1, SeqCst) + 1))
            }
            None if token >= Some(oldest_valid.load(SeqCst)) => exchange.ok(""),
            _ => exchange.reply(403, &[], "unknown user!"),
        }
    });
    let user = agent(profile(&[&server]).login("me", "pass"));
    let status = || user.http_get("/v1/x", &[]).send().unwrap().status();
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(status(), 200))));
    assert_eq!(sent(&server, "POST").len(), 1);

    valid.store(2, SeqCst);
    eventually("the token is renewed", || status() == 200);
    valid.store(u32::MAX, SeqCst);
    let started = std::time::Instant::now();
    (0..20).for_each(|_| assert_eq!(status(), 403));
    assert!(sent(&server, "POST").len() as u64 <= 3 + started.elapsed().as_secs());

    let error = agent(profile(&[&server]).login("me", "wrong-secret")).start().unwrap_err();
    assert!(error.to_string().contains("the login failed"), "{error}");
    assert!(!format!("{error:?}{:?}", server.targets()).contains("wrong-secret"));
}

#[test]
fn a_login_leaves_a_frozen_server_in_time() {
    let frozen = serve(|exchange| exchange.wait_for_hang_up());
    let live = serve(|exchange| exchange.ok(r#"{"accessToken":"t","tokenTtl":60}"#));
    let profile = profile(&[&frozen, &live]).login("me", "pass").timeout(Duration::from_secs(4));
    in_order(profile).start().unwrap();
    assert_eq!(frozen.requests()[0].target, "/nacos/v1/auth/users/login");
}

#[test]
fn a_v3_services_cluster_is_its_usable_instances() {
    let server = serve(|exchange| {
        match exchange.target().starts_with("/nacos/v3/client/ns/") {
        true => exchange.ok(format!(
            r#"{{"code":0,"data":[{{"ip":"127.0.0.1","port":{},"weight":0.5}},
                {{"ip":"127.0.0.1","port":1,"healthy":false}}, {{"ip":"127.0.0.1","port":2,"enabled":false}},
                {{"ip":"127.0.0.1","port":3,"weight":0}}, {{"ip":"127.0.0.1/x","port":4}}]}}"#,
            exchange.request.authority.split_once(':').unwrap().1
        )),
        false => exchange.reply(404, &[], ""),
    }
    });
    let cluster = agent(profile(&[&server]).access_key("ak", "sk")).service("G@@orders").cluster();
    let client = okwire_blocking::builder().cluster(cluster.clone()).build().unwrap();
    assert_eq!(client.get("/order").send().unwrap().url().as_str(), server.url("/order"));
    assert_eq!(cluster.health().iter().map(|server| server.weight).collect::<Vec<_>>(), [50]);
    assert!(
        server.targets()[1].contains("?serviceName=orders&groupName=G&namespaceId=public&ak=ak&")
    );
}

#[test]
fn start_shows_a_wrong_path_a_refusal_and_an_outage() {
    for (status, cause) in [(404, "context path"), (403, "403"), (503, "503")] {
        let server = serve(move |exchange| exchange.reply(status, &[], ""));
        let error = agent(profile(&[&server]).max_retry(0)).start().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
