//! Against r-nacos.

use std::time::{Duration, Instant};

use futures::StreamExt;
use okwire::Progress;
use okwire::nacos::{Agent, Profile, Source};
use okwire_testkit::{Log, PATIENCE, Rnacos, RnacosNode, eventually};

use crate::{agent, serve};

/// Publishes, gets and watches while `harm` befalls the node that the client is stuck to.
fn goes_on_despite(victim: usize, harm: fn(&mut RnacosNode)) {
    let Some(mut rnacos) = Rnacos::cluster(3) else { return };
    let profile = Profile::servers(rnacos.servers()).without_files().namespace("dev");
    let agent = Agent::new(&okwire_smol::client().unwrap(), profile).unwrap();
    let (configs, seen) = (agent.configs(), Log::default());
    let base = |node: &RnacosNode| format!("{}/nacos", node.address());
    agent.cluster().set_servers([base(&rnacos.nodes[victim])]).unwrap();
    smol::block_on(configs.publish("count", "0")).unwrap();

    let log = seen.clone();
    let values = configs.watch("count").map(|value| value.unwrap().map(|value| value.content));
    let _watcher =
        smol::spawn(values.for_each(move |value| std::future::ready(_ = log.push(value))));
    let has_seen = |value: &str| seen.entries().last() == Some(&Some(value.to_owned()));
    eventually("the watcher has the first value", || has_seen("0"));
    agent.cluster().set_servers(rnacos.nodes.iter().map(base)).unwrap();
    harm(&mut rnacos.nodes[victim]);

    let started = Instant::now();
    for count in 1..=10 {
        // Only a write that a leader takes with it may fail, and then it says so.
        while let Err(error) = smol::block_on(configs.publish("count", count.to_string())) {
            assert!(victim == 0 && error.progress() == Progress::MaybeProcessed, "{error}");
            assert!(started.elapsed() < 3 * PATIENCE, "{error}");
            eprintln!("{error}");
        }
        let value = smol::block_on(configs.get("count")).unwrap().unwrap();
        assert_eq!(value.source, Source::Server);
    }
    let published = started.elapsed();
    eventually("the watcher has the last value", || has_seen("10"));
    println!("published in {published:?}, watched in {:?}", started.elapsed());
}

#[test]
fn a_follower_is_killed() {
    goes_on_despite(1, RnacosNode::kill);
}

#[test]
fn a_follower_is_frozen() {
    goes_on_despite(2, |node| node.freeze());
}

#[test]
fn the_leader_is_killed() {
    goes_on_despite(0, RnacosNode::kill);
}

#[test]
fn the_leader_is_frozen() {
    goes_on_despite(0, |node| node.freeze());
}

#[test]
fn calls_outlast_the_life_of_a_token() {
    let Some(rnacos) = Rnacos::with_login("tester", "test-pass", 3) else { return };
    let profile = Profile::servers(rnacos.servers()).without_files().timeout(PATIENCE);
    let error = agent(profile.clone()).configs().get("id").unwrap_err();
    assert!(error.to_string().contains("403"), "{error}");

    let configs = agent(profile.login("tester", "test-pass")).configs();
    let content = " 名前=值 ✓\r\n".repeat(50_000);
    configs.publish("id", &content).unwrap();
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(7) {
        assert!(configs.get("id").unwrap().unwrap().content == content);
        std::thread::sleep(Duration::from_millis(300));
    }
    configs.remove("id").unwrap();
    assert!(configs.get("id").unwrap().is_none());
}

#[test]
fn a_services_cluster_follows_its_instances() {
    let Some(rnacos) = Rnacos::cluster(1) else { return };
    let agent = agent(Profile::servers(rnacos.servers()).without_files().timeout(PATIENCE));
    let instances = ["old", "new"].map(|name| serve(move |exchange| exchange.ok(name)));
    let ports = instances.each_ref().map(|server| server.address().port().to_string());
    let [old, new] = ports
        .each_ref()
        .map(|port| [("serviceName", "orders"), ("ip", "127.0.0.1"), ("port", port)]);
    let cluster = agent.service("orders").every(Duration::from_millis(100)).cluster();
    let client = okwire_blocking::builder().cluster(cluster.clone()).build().unwrap();
    let answer = || client.get("/").send().and_then(|response| response.text());
    assert!(answer().unwrap_err().to_string().contains("no healthy instance"));

    agent.http_post("/v1/ns/instance", &old).send().unwrap();
    eventually("the first instance is found", || answer().is_ok_and(|name| name == "old"));
    agent.http_post("/v1/ns/instance", &new).send().unwrap();
    agent.http_delete("/v1/ns/instance", &old).send().unwrap();
    eventually("it is replaced", || answer().unwrap() == "new" && cluster.health().len() == 1);
}
