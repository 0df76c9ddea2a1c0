//! Each timer fires when it should, says which it was, and spares a call that is making progress.

use super::prelude::*;

#[track_caller]
fn assert_times_out(request: RequestBuilder, timer: Timer, setting: &str) {
    let began = Instant::now();
    let error = request.error();
    assert!(began.elapsed() >= SHORT, "it fired early");
    assert_eq!(error.kind(), ErrorKind::Timeout(timer), "{error}");
    assert!(error.is_timeout());
    assert_mentions(&error, &format!("{setting} is {} ms", SHORT.as_millis()));
}

#[apply(once)]
fn the_connect_timeout_covers_dns(setup: Setup) {
    let builder = setup.builder().resolver(|_| std::future::pending());
    let client = builder.connect_timeout(SHORT).build().unwrap();
    assert_times_out(client.get("http://slow.okwire.test/"), Timer::Dns, "connect_timeout");
}

#[apply(once)]
fn the_connect_timeout_covers_tcp(setup: Setup) {
    let port = SilentPort::on(LOOPBACK).unwrap();
    let request = setup.client().get(port.url("/")).connect_timeout(SHORT);
    assert_times_out(request, Timer::Connect, "connect_timeout");
}

#[apply(over_tls)]
fn the_connect_timeout_covers_the_handshake(setup: Setup) {
    let server = RawServer::start(None, Peer::wait_for_close);
    let request = setup.client().get(format!("https://{}/", server.address()));
    assert_times_out(request.connect_timeout(SHORT), Timer::Connect, "connect_timeout");
}

#[apply(everywhere)]
fn a_silent_server_meets_whichever_timer_is_set(setup: Setup) {
    let (server, client) = (setup.server(troubled), setup.client());
    let silent = || client.get(server.url("/silent"));
    assert_times_out(silent().first_byte_timeout(SHORT), Timer::FirstByte, "first_byte_timeout");
    assert_times_out(silent().idle_timeout(SHORT), Timer::Idle, "idle_timeout");
    assert_times_out(silent().deadline(SHORT), Timer::Deadline, "deadline");
    assert_eq!(client.get(server.url("/after")).text(), "/after");
}

#[apply(everywhere)]
fn a_body_that_stalls_after_the_head_is_ended(setup: Setup) {
    let (server, client) = (setup.server(troubled), setup.client());
    let stalled = || client.get(server.url("/stalled"));
    assert_times_out(stalled().deadline(SHORT), Timer::Deadline, "deadline");
    assert_times_out(stalled().idle_timeout(SHORT), Timer::Idle, "idle_timeout");
    wait_until_idle(&client);
}

#[apply(over_http1)]
fn an_upload_that_the_server_stops_reading_is_ended(setup: Setup) {
    let server = setup.raw_server(|peer| peer.read_head().and_then(|_| peer.freeze()));
    let request = setup.client().post(server.url("/")).body(Body::from_reader(io::repeat(0)));
    assert_times_out(request.idle_timeout(SHORT), Timer::Idle, "idle_timeout");
}

#[apply(over_http1)]
fn the_deadline_ends_a_head_that_trickles_for_ever(setup: Setup) {
    let server = setup.raw_server(|peer| {
        peer.read_request()?;
        peer.send("HTTP/1.1 200 OK\r\nX-Long: ")?;
        peer.trickle([b'a'; 100_000], Duration::from_millis(5))
    });
    assert_times_out(
        setup.client().get(server.url("/")).deadline(SHORT),
        Timer::Deadline,
        "deadline",
    );
}

#[apply(once)]
fn the_deadline_runs_in_the_queue(setup: Setup) {
    let (server, outcomes) = (setup.server(troubled), Outcomes::default());
    let client = setup.builder().max_requests(1).build().unwrap();
    client.get(server.url("/silent")).enqueue_to(&Outcomes::default());
    client.get(server.url("/queued")).deadline(SHORT).enqueue_to(&outcomes);
    assert_eq!(outcomes.take(1), [Err(ErrorKind::Timeout(Timer::Deadline))]);
    assert!(!server.targets().contains(&"/queued".into()));
}

#[apply(once)]
fn a_call_overrides_its_clients_timeouts(setup: Setup) {
    let server = setup.server(|exchange| {
        thread::sleep(2 * SHORT);
        troubled(exchange);
    });
    let client = setup.builder().deadline(SHORT).build().unwrap();
    assert_times_out(client.get(server.url("/silent")), Timer::Deadline, "deadline");
    assert_eq!(client.get(server.url("/slow")).deadline(None).text(), "/slow");
}

#[apply(once)]
fn a_long_poll_waits_half_as_long_again_as_its_hold(setup: Setup) {
    let server = setup.server(troubled);
    let client = setup.builder().idle_timeout(SHORT).build().unwrap();
    let began = Instant::now();
    assert!(client.get(server.url("/silent")).long_poll(2 * SHORT).error().is_timeout());
    assert!(began.elapsed() >= 3 * SHORT);
}

/// Long enough that a loaded machine does not pause a server for it.
const IDLE: Duration = Duration::from_secs(2);

#[apply(once)]
fn the_idle_timeout_spares_a_slow_server_reader_or_writer(setup: Setup) {
    let server = setup.server(|exchange| match exchange.target() {
        "/trickle" => {
            exchange.start(200, &[]);
            for _ in 0..25 {
                exchange.write("a");
                thread::sleep(IDLE / 20);
            }
        }
        "/large" => exchange.ok(pattern(16 * MIB)),
        _ => echo_body(exchange),
    });
    let client = setup.builder().idle_timeout(IDLE).build().unwrap();
    let (sender, parts) = futures::channel::mpsc::unbounded::<io::Result<&str>>();
    let upload = client.post(server.url("/")).body(Body::from_stream(parts));
    let finish_upload = start(&Arc::new(upload.call()));
    let unread = client.get(server.url("/large")).response();

    assert_eq!(client.get(server.url("/trickle")).text().len(), 25);
    assert_eq!(unread.bytes().wait().unwrap().len(), 16 * MIB);
    sender.unbounded_send(Ok("late")).unwrap();
    drop(sender);
    assert_eq!(read(finish_upload()).unwrap(), "late");
}
