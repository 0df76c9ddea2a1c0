//! Server lists, and what Nacos is sent and sends.

use okwire::nacos::{Agent, Dialect, Profile};
use okwire::{Discovery, ErrorKind, ServerList, Url};
use okwire_blocking::Blocking;
use okwire_testkit::{PATIENCE, RawServer};

use crate::{LITTLE, OK, answering, assert_refused, builder, capped, client, endless, reply};

fn agent(server: &RawServer, change: fn(Profile) -> Profile) -> Agent<Blocking> {
    let profile = Profile::servers(server.address().to_string()).without_files().timeout(PATIENCE);
    Agent::new(&client(), change(profile)).unwrap()
}

#[test]
fn a_list_without_end() {
    capped(LITTLE, || {
        let list = ServerList::new((0..).map(|number: u64| format!("h{number}")));
        assert_refused(list, ErrorKind::InvalidSetting, "2000");

        let registry = endless(format!("{OK}\r\n"), "localhost\n");
        let discovery = Discovery::address_server(Url::parse(&registry.url("/")).unwrap(), 80);
        let client = builder().cluster(discovery.cluster()).build().unwrap();
        assert_refused(client.get("/").send(), ErrorKind::NoServers, "1 MiB");
    });
}

#[test]
fn a_full_list_with_many_repeats() {
    capped(LITTLE, || {
        let numbers = (0..2000).chain(std::iter::repeat_n(1999, 200_000));
        let list = ServerList::new(numbers.map(|number| format!("http://h{number}/")));
        assert_eq!(list.unwrap().urls().count(), 2000);
    });
}

#[test]
fn a_config_past_the_limit() {
    capped(LITTLE, || {
        let server = answering(|_| "");
        let outcome = agent(&server, |it| it).configs().publish("a", "a".repeat(11 << 20));
        assert_refused(outcome, ErrorKind::InvalidRequest, "10 Mi");
    });
}

/// Parsed, each of these bytes would take ninety.
#[test]
fn a_reply_of_countless_small_values() {
    capped(LITTLE, || {
        let json = format!("[{}0]", r#"{"":0},"#.repeat(500_000));
        let server = answering(move |_| reply(200, "", &json));
        let outcome = agent(&server, |it| it.dialect(Dialect::V3)).configs().get("a");
        assert_refused(outcome, ErrorKind::TooLarge, "250,000");

        let content = r#"{\"\":0},"#.repeat(500_000);
        let json = format!(r#"{{"code":0,"data":{{"content":"{content}"}}}}"#);
        let server = answering(move |_| reply(200, "", &json));
        let value = agent(&server, |it| it.dialect(Dialect::V3)).configs().get("a");
        assert_eq!(value.unwrap().unwrap().content.len(), 7 * 500_000);
    });
}

#[test]
fn a_logins_reply_without_end() {
    capped(LITTLE, || {
        let server = endless(format!("{OK}\r\n{{\"accessToken\":\""), "a");
        let outcome = agent(&server, |it| it.login("me", "secret")).configs().get("a");
        assert_refused(outcome, ErrorKind::Decode, "the login failed");
    });
}
