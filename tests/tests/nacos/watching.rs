use std::fs;
use std::time::Duration;

use okwire::nacos::Source;

use crate::configs::v3_server;
use crate::{agent, params, profile, sent, serve};

const OFTEN: Duration = Duration::from_millis(100);

#[test]
fn a_v3_watch_asks_again_and_again() {
    let server = v3_server();
    let configs = agent(profile(&[&server]).watch_interval(OFTEN)).configs();
    let mut changes = configs.watch("id").map(|value| value.unwrap().map(|value| value.content));
    assert_eq!(changes.next(), Some(None));
    configs.publish("id", "one").unwrap();
    assert_eq!(changes.next(), Some(Some("one".into())));
    configs.remove("id").unwrap();
    assert_eq!(changes.next(), Some(None));
}

#[test]
fn a_failover_file_interrupts_a_long_poll_and_its_removal_is_noticed() {
    let server = serve(|exchange| match params(exchange).contains_key("Listening-Configs") {
        true => exchange.wait_for_hang_up(),
        false => exchange.ok("a=1"),
    });
    let home = tempfile::tempdir().unwrap();
    let agent =
        agent(profile(&[&server]).folder(home.path()).namespace("dev").watch_interval(OFTEN));
    let folder = home.path().join(format!("nacos/config/{}_nacos", agent.name()));
    let file = folder.join("data/config-data-tenant/dev/G/id");
    let mut sources = agent.configs().watch(("id", "G")).map(|it| it.unwrap().unwrap().source);
    assert_eq!(sources.next(), Some(Source::Server));
    std::thread::scope(|scope| {
        let next = scope.spawn(|| sources.next());
        okwire_testkit::eventually("it polls", || {
            sent(&server, "POST").iter().any(|it| it.complete)
        });
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "forced").unwrap();
        assert_eq!(next.join().unwrap(), Some(Source::Failover));
    });
    fs::remove_file(file).unwrap();
    assert_eq!(sources.next(), Some(Source::Server));

    let poll = &sent(&server, "POST")[0];
    assert_eq!(poll.body, b"Listening-Configs=id%02G%023872c9ae3f427af0be0ead09d07ae2cf%02dev%01");
    assert_eq!(poll.header("long-pulling-timeout"), Some("30000"));
}

#[test]
fn watchers_share_their_pings() {
    let servers = [(); 2].map(|()| {
        serve(|exchange| match exchange.request.method.as_str() {
            "POST" => exchange.wait_for_hang_up(),
            _ => exchange.ok("a=1"),
        })
    });
    let profile = profile(&servers.each_ref()).watch_interval(2 * OFTEN);
    let configs =
        okwire::nacos::Agent::new(&okwire_smol::client().unwrap(), profile).unwrap().configs();
    let started = std::time::Instant::now();
    let watch = |n: u32| smol::spawn(futures::StreamExt::count(configs.watch(&n.to_string())));
    let _watchers: Vec<_> = (0..50).map(watch).collect();
    let pings = || servers.iter().map(|server| sent(server, "HEAD").len()).sum::<usize>();
    okwire_testkit::eventually("it pings", || pings() >= 4);
    // At most one in each half interval, and its hedge.
    assert!(pings() as u128 <= 2 * (1 + started.elapsed().as_millis() / OFTEN.as_millis()));
}
