use std::time::Duration;

use futures::future::join_all;
use okwire::cache::Cache;
use okwire::{Body, Chain, Client, ErrorKind, PeerError, RetryPolicy, Timer, Version};
use okwire_blocking::mock::{Mock, Reply};
use okwire_testkit::Log;

use crate::{URL, ms};

fn blocking(mock: &Mock) -> okwire_blocking::Client {
    mock.client()
}

fn times(mock: &Mock) -> Vec<u128> {
    mock.requests().iter().map(|request| request.at.as_millis()).collect()
}

/// Two 503s that ask for patience, and then an answer that takes 250 ms.
fn busy_for_a_while() -> Mock {
    let (mock, busy) = (Mock::new(), |wait| Reply::status(503).header("retry-after", wait));
    mock.reply(busy("5")).reply(busy("7")).reply(Reply::ok("at last").after(ms(250)));
    mock
}

#[test]
fn a_retry_policy_runs_on_the_virtual_clock_under_any_caller() {
    type Caller = fn(&Mock, Client) -> okwire::Result<String>;
    async fn get(client: Client) -> okwire::Result<String> {
        client.get(URL).send().await?.text().await
    }
    let callers: [Caller; 5] = [
        |mock, client| mock.block_on(get(client)),
        |_, client| smol::block_on(get(client)),
        |_, client| smol::block_on(smol::spawn(get(client))),
        |_, client| client.into_mode::<okwire_blocking::Blocking>().get(URL).send()?.text(),
        |_, client| {
            let (sender, receiver) = std::sync::mpsc::channel();
            client.get(URL).call().enqueue(move |outcome| sender.send(outcome).unwrap())?;
            smol::block_on(receiver.recv().unwrap()?.text())
        },
    ];
    for caller in callers {
        let mock = busy_for_a_while();
        let pass = |chain: Chain| async move { chain.proceed(chain.request().clone()).await };
        let builder = mock.builder().retry(RetryPolicy::on_transient_statuses()).interceptor(pass);
        assert_eq!(
            caller(&mock, builder.deadline(ms(60_000)).build().unwrap()).unwrap(),
            "at last"
        );
        assert_eq!((times(&mock), mock.elapsed()), (vec![0, 5000, 12_000], ms(12_250)));
        assert_eq!(mock.unused_replies(), 0);
    }
}

#[test]
fn the_clock_waits_for_slow_callers_and_interceptors() {
    let mock = busy_for_a_while();
    let dawdle = okwire_blocking::interceptor(|chain| {
        std::thread::sleep(ms(20));
        let response = chain.proceed(chain.request().clone());
        std::thread::sleep(ms(20));
        response
    });
    let builder = mock.builder().retry(RetryPolicy::on_transient_statuses()).deadline(ms(13_000));
    let client: okwire_blocking::Client = builder.network_interceptor(dawdle).build().unwrap();
    assert_eq!(client.get(URL).send().unwrap().text().unwrap(), "at last");
    assert_eq!(mock.elapsed(), ms(12_250));

    mock.reply(Reply::ok("a").chunk(ms(100), "b"));
    let unread = client.get(URL).send().unwrap();
    std::thread::sleep(ms(20));
    assert_eq!(mock.elapsed(), ms(12_250), "nobody is waiting");
    assert_eq!((unread.text().unwrap(), mock.elapsed()), ("ab".into(), ms(12_350)));
}

#[test]
fn calls_overlap_within_the_real_limits() {
    for (version, rounds) in [(Version::HTTP_11, 4), (Version::HTTP_2, 1)] {
        let mock = Mock::new();
        mock.always(Reply::ok("").after(ms(100)).version(version));
        let client: Client = mock.client();
        let outcomes = mock.block_on(join_all((0..20).map(|_| client.get(URL).send())));
        assert!(outcomes.iter().all(Result::is_ok));
        assert_eq!(mock.elapsed(), ms(100) * rounds);
    }
}

#[test]
fn each_fault_has_its_error_and_its_time() {
    let timeout = ErrorKind::Timeout;
    for (reply, kind, millis) in [
        (Reply::unknown_host(), ErrorKind::Dns, 0),
        (Reply::refused().after(ms(3)), ErrorKind::Connect, 3),
        (Reply::unreachable(), timeout(Timer::Connect), 10_000),
        (Reply::reset().after(ms(40)), ErrorKind::ConnectionLost, 40),
        (Reply::silence(), timeout(Timer::Idle), 30_000),
        (Reply::ok("half").then_cut(), ErrorKind::Peer(PeerError::Truncated), 0),
        (Reply::ok("half").after(ms(1)).then_stall(), timeout(Timer::Idle), 30_001),
        (Reply::with(|_| panic!("as asked")), ErrorKind::Panic, 0),
    ] {
        let mock = Mock::new();
        mock.reply(reply);
        let client: okwire_blocking::Client =
            mock.builder().retry(RetryPolicy::never()).build().unwrap();
        let error = client.get(URL).send().and_then(|response| response.text()).unwrap_err();
        assert_eq!((error.kind(), mock.elapsed()), (kind, ms(millis)));
    }
}

#[test]
fn a_post_is_sent_again_only_if_it_never_left() {
    let mock = Mock::new();
    mock.reply(Reply::refused()).reply(Reply::reset()).reply(Reply::ok(""));
    let error = blocking(&mock).post(URL).body("pay").send().unwrap_err();
    assert_eq!((error.kind(), mock.unused_replies()), (ErrorKind::ConnectionLost, 1));
    let bodies: Vec<_> = mock.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, ["", "pay"]);
}

#[test]
fn routes_match_by_method_origin_path_and_query() {
    let mock = Mock::new();
    mock.on("post /users").always(Reply::ok("made"));
    mock.on("/users?page=2").always(Reply::ok("second"));
    mock.on("https://other.test").always(Reply::ok("other"));
    mock.on("GET https://api.test/users").reply(Reply::ok("once")).always(Reply::ok("again"));
    let client = blocking(&mock);
    let get = |url: &str| client.get(url).send().and_then(|response| response.text());
    assert_eq!(get("https://api.test/users?page=2").unwrap(), "second");
    assert_eq!(get("https://api.test/users?page=1").unwrap(), "once");
    assert_eq!(get("https://api.test/users").unwrap(), "again");
    assert_eq!(get("https://other.test/any").unwrap(), "other");
    assert_eq!(client.post("http://x.test/users").send().unwrap().text().unwrap(), "made");
    let error = get("https://api.test/nothing").unwrap_err();
    assert_eq!(error.to_string(), "https://api.test/nothing: the mock has no reply for this GET");
    assert_eq!(mock.requests().len(), 6);
    for pattern in ["api.test", "GET api.test/users"] {
        assert!(
            std::panic::catch_unwind(|| Mock::new().on(pattern).always(Reply::ok(""))).is_err()
        );
    }
}

#[test]
fn it_records_what_the_pipeline_sent_and_can_answer_from_it() {
    let mock = Mock::new();
    mock.on("/old").always(Reply::status(307).header("location", "/new"));
    mock.on("/new").always(Reply::with(|request| Reply::ok(request.body.clone())));
    let parts = || Body::from_stream(futures::stream::iter(["a", "b"].map(Ok::<_, String>)));
    let request = blocking(&mock).put("https://api.test/old").body(Body::replayable(parts));
    assert_eq!(request.header("x-id", "7").send().unwrap().text().unwrap(), "ab");
    let last = mock.requests().pop().unwrap();
    assert_eq!((last.request.url().path(), last.header("x-id")), ("/new", Some("7")));
    assert!(last.header("user-agent").unwrap().starts_with("okwire/"));
}

#[test]
fn a_cluster_fails_over_and_a_seed_repeats_its_choices() {
    let run = |seed| {
        let mock = Mock::new().seed(seed);
        mock.on("https://a.test").always(Reply::refused());
        mock.always(Reply::ok("").after(ms(10)));
        let servers = ["https://a.test", "https://b.test", "https://c.test"];
        let client: okwire_blocking::Client = mock.builder().servers(servers).build().unwrap();
        (0..30).for_each(|_| assert_eq!(client.get("/").send().unwrap().status(), 200));
        mock.requests().iter().map(|it| it.request.url().host().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(run(1), run(1));
    assert!((2..6).any(|seed| run(seed) != run(1)));
}

#[test]
fn advancing_ages_the_cache_and_stops_on_time() {
    let mock = Mock::new();
    mock.always(Reply::ok("").header("cache-control", "max-age=60").after(ms(500)));
    let client: okwire_blocking::Client =
        mock.builder().cache(Cache::memory(1 << 20)).build().unwrap();
    for (seconds, requests) in [(0, 1), (58, 1), (3, 2)] {
        mock.advance(Duration::from_secs(seconds));
        client.get(URL).send().unwrap().text().unwrap();
        assert_eq!(mock.requests().len(), requests);
    }

    let done = Log::default();
    mock.block_on(async {
        let log = done.clone();
        client.post(URL).call().enqueue(move |_| _ = log.push(())).unwrap();
        mock.advance(ms(499));
        assert_eq!(done.count(), 0);
        mock.advance(ms(1));
        assert_eq!(done.count(), 1);
    });
}

#[test]
fn the_clock_waits_for_the_threads_that_it_is_told_of() {
    let mock = Mock::new();
    mock.always(Reply::ok("").after(ms(100)));
    let (client, hold) = (blocking(&mock), mock.hold());
    let threads = [0, 20, 40].map(|dawdle| {
        let client = client.clone();
        std::thread::sleep(ms(10));
        mock.spawn(move || {
            std::thread::sleep(ms(dawdle));
            client.get(URL).send().is_ok()
        })
    });
    drop(hold);
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [true; 3]);
    assert_eq!((times(&mock), mock.elapsed()), (vec![0; 3], ms(100)));
}
