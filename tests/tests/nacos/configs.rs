use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use okwire::nacos::{Cas, Dialect, Profile, Source};
use okwire::{ErrorKind, Progress};
use okwire_testkit::{Exchange, Server};

use crate::{agent, in_order, params, profile, sent, serve};

/// The MD5 of `a=1`.
const MD5: &str = "3872c9ae3f427af0be0ead09d07ae2cf";
const MISMATCH: &str = "caused: Cas publish fail, server md5 may have changed.;";

/// Holds `a=1`, and leaves writes to `on_write`.
fn holding(on_write: impl Fn(&mut Exchange) + Send + Sync + 'static) -> Server {
    serve(move |exchange| {
        exchange.read_to_end();
        if exchange.request.method.is_safe() { exchange.ok("a=1") } else { on_write(exchange) }
    })
}

fn answering(status: u16, body: &'static str) -> Server {
    holding(move |exchange| exchange.reply(status, &[], body))
}

#[test]
fn a_get_takes_the_failover_file_then_the_server_then_the_snapshot() {
    let reply = Arc::new(Mutex::new((200, "served")));
    let script = reply.clone();
    let server = serve(move |exchange| {
        let (status, body) = *script.lock().unwrap();
        exchange.reply(status, &[], body);
    });
    let home = tempfile::tempdir().unwrap();
    let agent = agent(profile(&[&server]).folder(home.path()).namespace("dev").max_retry(0));
    let folder = home.path().join(format!("nacos/config/{}_nacos", agent.name()));
    let get = |status, body| {
        *reply.lock().unwrap() = (status, body);
        let value = agent.configs().get(("app", "G")).map_err(|error| error.to_string())?;
        Ok::<_, String>(value.map(|value| (value.content, value.source)))
    };

    assert_eq!(get(200, "served"), Ok(Some(("served".into(), Source::Server))));
    assert_eq!(fs::read_to_string(folder.join("snapshot-tenant/dev/G/app")).unwrap(), "served");
    for status in [500, 404, 410, 302] {
        assert_eq!(get(status, "a proxy's page"), Ok(Some(("served".into(), Source::Snapshot))));
    }
    assert!(get(403, "no permission").unwrap_err().contains("no permission"));
    assert_eq!(get(404, "config data not exist\n"), Ok(None));
    assert!(get(404, "").unwrap_err().contains("context path"));

    let failover = folder.join("data/config-data-tenant/dev/G");
    fs::create_dir_all(&failover).unwrap();
    fs::write(failover.join("app"), "\u{feff}forced").unwrap();
    assert_eq!(get(200, "served"), Ok(Some(("forced".into(), Source::Failover))));
}

#[test]
fn no_name_leads_out_of_its_folder_and_bad_input_is_not_sent() {
    let (server, home) = (answering(200, "true"), tempfile::tempdir().unwrap());
    let configs = agent(profile(&[&server]).folder(home.path())).configs();
    for name in ["..", ".", "../x", "/x", "a\\b", "a\u{1}b", "a\0", &"n".repeat(257)] {
        for key in [(name, "G"), ("id", name)] {
            assert_eq!(configs.get(key).unwrap_err().kind(), ErrorKind::InvalidRequest);
            assert_eq!(configs.publish(key, "x").unwrap_err().kind(), ErrorKind::InvalidRequest);
            assert_eq!(configs.watch(key).map(|item| item.is_err()).collect::<Vec<_>>(), [true]);
        }
    }
    assert!(configs.publish("id", " \n").unwrap_err().to_string().contains("blank"));
    assert!(configs.publish_cas("id", "x", "").unwrap_err().to_string().contains("MD5"));
    assert_eq!((server.requests().len(), fs::read_dir(home.path()).unwrap().count()), (0, 0));
}

#[test]
fn a_write_moves_on_after_an_outage_status_or_a_hang_up() {
    for sick in [answering(500, ""), answering(502, ""), answering(504, ""), holding(|_| {})] {
        let live = answering(200, "true");
        in_order(profile(&[&sick, &live])).configs().publish("id", "x y").unwrap();
        in_order(profile(&[&sick, &live])).configs().remove("id").unwrap();
        assert_eq!(sent(&live, "POST")[0].body, b"dataId=id&group=DEFAULT_GROUP&content=x+y");
        assert!(!sent(&sick, "POST").is_empty() && sent(&live, "DELETE").len() == 1);
    }
}

#[test]
fn a_failed_write_says_whether_its_outcome_is_unknown() {
    let hung = || holding(Exchange::wait_for_hang_up);
    for (first, second, writes, is_unknown) in [
        (hung(), answering(200, "true"), 1, true),
        (answering(503, ""), hung(), 2, true),
        (answering(500, ""), answering(403, ""), 2, true),
        (answering(200, "false"), hung(), 1, false),
        (answering(503, ""), answering(400, ""), 2, false),
    ] {
        let profile = profile(&[&first, &second]).write_timeout(Duration::from_secs(2));
        let error = in_order(profile).configs().publish("id", "x").unwrap_err();
        assert_eq!(error.progress() == Progress::MaybeProcessed, is_unknown, "{error}");
        assert_eq!(error.to_string().contains("the outcome is unknown"), is_unknown);
        assert_eq!(sent(&first, "POST").len() + sent(&second, "POST").len(), writes);
    }
}

#[test]
fn a_cas_mismatch_is_an_answer_and_no_outage() {
    let (first, second) = (answering(500, MISMATCH), answering(200, "true"));
    let agent = in_order(profile(&[&first, &second]));
    for _ in 0..4 {
        assert_eq!(agent.configs().publish_cas("id", "a=2", MD5).unwrap(), Cas::Mismatch);
    }
    assert_eq!(sent(&first, "POST")[0].header("casmd5"), Some(MD5));
    assert_eq!((sent(&second, "POST").len(), agent.cluster().health()[0].failed), (0, 0));

    let cas = |servers: &[&Server], md5| {
        in_order(profile(servers)).configs().publish_cas("id", "a=2", md5)
    };
    assert_eq!(cas(&[&answering(503, ""), &second], MD5).unwrap(), Cas::Published);
    // The first server may have applied it, which would explain the second's mismatch.
    let error = cas(&[&answering(504, ""), &first], MD5).unwrap_err();
    assert_eq!(error.progress(), Progress::MaybeProcessed);
    // A server that ignores the header is not asked to overwrite what plainly differs.
    assert_eq!(cas(&[&second], "5592f79496ff85b3fdbbc273b84d2d68").unwrap(), Cas::Mismatch);
    assert_eq!(sent(&second, "POST").len(), 1);
}

/// Nacos 3.2, which has no v1.
pub fn v3_server() -> Server {
    let stored = Mutex::new(None);
    serve(move |exchange| {
        let (params, mut stored) = (params(exchange), stored.lock().unwrap());
        let (method, target) = (exchange.request.method.clone(), exchange.target().to_owned());
        let data = match (method.as_str(), target.split('?').next().unwrap()) {
            ("GET", "/nacos/v3/client/cs/config") => match &*stored {
                Some(content) => format!(r#"{{"content":"{content}"}}"#),
                None => return exchange.ok(r#"{"code":20004,"message":"resource not found"}"#),
            },
            ("POST" | "DELETE", "/nacos/v3/admin/cs/config") => {
                *stored = params.get("content").cloned();
                "true".into()
            }
            _ => return exchange.reply(404, &[], "No endpoint"),
        };
        assert_eq!([&params["groupName"], &params["namespaceId"]], ["DEFAULT_GROUP", "public"]);
        exchange.ok(format!(r#"{{"code":0,"message":"success","data":{data}}}"#));
    })
}

#[test]
fn v3_is_found_out_once_and_spoken_from_then_on() {
    let server = v3_server();
    let configs = agent(profile(&[&server])).configs();
    configs.publish("id", "one").unwrap();
    let value = configs.get("id").unwrap().unwrap();
    assert_eq!(
        configs.publish_cas("id", value.content + "more", value.md5).unwrap(),
        Cas::Published
    );
    assert_eq!(configs.get("id").unwrap().unwrap().content, "onemore");
    configs.remove("id").unwrap();
    assert!(configs.get("id").unwrap().is_none());
    assert_eq!(server.targets().iter().filter(|target| target.contains("/v1/")).count(), 1);

    let error = agent(profile(&[&server]).dialect(Dialect::V1)).configs().get("id").unwrap_err();
    assert!(error.to_string().contains("dialect"), "{error}");
}

#[test]
fn a_node_that_lags_is_asked_again_before_its_word_is_taken() {
    let lags = Arc::new(Mutex::new(false));
    let script = lags.clone();
    let server = serve(move |exchange| match std::mem::take(&mut *script.lock().unwrap()) {
        true => exchange.reply(404, &[], "config data not exist"),
        false => exchange.ok(if exchange.request.method == "GET" { "a=1" } else { "true" }),
    });
    let home = tempfile::tempdir().unwrap();
    let configs = agent(profile(&[&server]).folder(home.path())).configs();
    configs.get("id").unwrap();
    *lags.lock().unwrap() = true;
    assert_eq!(configs.get("id").unwrap().unwrap().source, Source::Server);
    *lags.lock().unwrap() = true;
    assert_eq!(configs.publish_cas("id", "a=2", MD5).unwrap(), Cas::Published);
}

#[test]
fn each_environment_has_a_folder_of_its_own_that_can_be_made() {
    let home = tempfile::tempdir().unwrap();
    let long: Vec<_> =
        (0..7).map(|n| format!("nacos-{n}.headless.default.svc.cluster.test")).collect();
    for profile in [
        Profile::servers(long.join(",")),
        Profile::servers(long[..6].join(",")),
        Profile::servers("a"),
        Profile::servers("a/prod"),
        Profile::servers("a").context_path("test"),
        Profile::endpoint("a"),
        Profile::endpoint("a:81"),
        Profile::endpoint("a/nacos/prod"),
    ] {
        let configs = agent(profile.folder(home.path())).configs();
        fs::create_dir_all(configs.folder().unwrap()).unwrap();
    }
    assert_eq!(fs::read_dir(home.path().join("nacos/config")).unwrap().count(), 8);
    assert!(home.path().join("nacos/config/a_nacos").is_dir());
}
