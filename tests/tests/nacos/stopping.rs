//! A cancel or a shutdown ends an operation at whichever of its steps it finds it.

use std::time::Duration;

use futures::future::join;
use futures::{FutureExt, StreamExt};
use okwire::nacos::{Agent, Configs, Profile};
use okwire::{Client, ErrorKind, Progress, Result};
use okwire_blocking::mock::{Mock, Reply};

const SOON: Duration = Duration::from_millis(10);
const GET: &str = "GET /nacos/v1/cs/configs";

/// Stops `work` 10 ms after it began, in each way, and checks that it ends then and writes nothing.
fn assert_stops(script: impl Fn(&Mock), work: impl AsyncFn(Configs) -> Result<()>) {
    let stops: [(fn(&Client), _); 2] = [
        (|client| assert_eq!(client.cancel_all(), 1), ErrorKind::Cancelled),
        (|client| drop(client.shutdown(Duration::ZERO)), ErrorKind::Shutdown),
    ];
    for (stop, kind) in stops {
        let (mock, home) = (Mock::new(), tempfile::tempdir().unwrap());
        script(&mock);
        let client: Client = mock.client();
        let profile = Profile::servers("a.test,b.test").folder(home.path());
        let configs = Agent::new(&client, profile).unwrap().configs();
        let stopper = client.sleep(SOON).map(|()| stop(&client));
        let error = mock.block_on(join(work(configs), stopper)).0.unwrap_err();
        assert_eq!((error.kind(), mock.elapsed()), (kind, SOON));
        assert!(mock.requests().iter().all(|it| it.request.method().is_safe()));
    }
}

#[test]
fn a_publish_that_is_stopped_during_its_ping_is_not_sent() {
    let silence = |mock: &Mock| _ = mock.on("HEAD /nacos/v1/cs/configs").reply(Reply::silence());
    assert_stops(silence, async |configs| {
        let outcome = configs.publish("id", "new").await;
        outcome.inspect_err(|error| assert_eq!(error.progress(), Progress::NotSent))
    });
}

#[test]
fn a_compare_and_set_stops_between_its_two_reads() {
    let old = |mock: &Mock| _ = mock.on(GET).reply(Reply::ok("old"));
    assert_stops(old, async |configs| {
        configs.publish_cas("id", "new", "0".repeat(32)).await.map(drop)
    });
}

#[test]
fn no_snapshot_stands_in_for_a_get_that_is_stopped() {
    let once = |mock: &Mock| _ = mock.on(GET).reply(Reply::ok("old")).reply(Reply::silence());
    assert_stops(once, async |configs| {
        assert!(configs.get("id").await.unwrap().unwrap().trouble.is_none());
        configs.get("id").await.map(drop)
    });
}

#[test]
fn a_watch_ends_though_it_needs_no_server() {
    assert_stops(
        |_| {},
        async |configs| {
            let group = configs.folder().unwrap().join("data/config-data/DEFAULT_GROUP");
            std::fs::create_dir_all(&group).unwrap();
            std::fs::write(group.join("id"), "forced").unwrap();
            let [value, end] = configs.watch("id").collect::<Vec<_>>().await.try_into().unwrap();
            assert_eq!(value.unwrap().unwrap().content, "forced");
            end.map(drop)
        },
    );
}
