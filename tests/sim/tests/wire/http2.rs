//! Streams: sharing a connection, limits, refusals, pings and batches.

use http::Method;
use okwire_core::exchange::Transport;
use okwire_core::wire::Action;
use okwire_core::{ErrorKind, PeerError, Progress, Timer};
use okwire_sim::http2::*;
use okwire_sim::{Act, Mode, Sim, Stream, ms, secs};

use crate::{URL, change_wire, lift_limits, with_http2};

#[test]
fn a_burst_shares_one_dial_and_the_limit_per_host_is_lifted() {
    let mut net = with_http2(serving(site).latency(ms(10)));
    let calls: Vec<_> = (0..60).map(|_| net.get("http://a.test/3")).collect();
    net.run_until_idle();
    assert!(calls.iter().all(|&call| net.status(call) == 200));
    assert_eq!((net.dials(), net.lookups(), net.elapsed()), (1, 1, ms(40)));
    net.assert_no_leaks();
}

#[test]
fn five_hundred_calls_start_before_the_stream_limit_is_known() {
    for (limit, connections) in [(100, 5), (7, 72)] {
        let peer = limited(limit, |server, moment, request| {
            if moment == Moment::Whole {
                site(server, request)
            }
        });
        let mut net = with_http2(peer.latency(ms(10)));
        lift_limits(&mut net);
        let calls: Vec<_> = (0..500).map(|number| net.post(URL, format!("{number}"))).collect();
        net.run_until_idle();
        for (number, &call) in calls.iter().enumerate() {
            assert_eq!(net.text(call), format!("{number}"));
        }
        assert_eq!(net.seen().len(), 500);
        assert!(net.dials() <= connections, "{}", net.dials());
        net.assert_no_leaks();
    }
}

#[test]
fn a_shared_dial_outlives_its_first_caller_and_each_has_its_own_timeout() {
    let mut net = with_http2(serving(site).latency(secs(1)));
    let (first, second) = (net.get(URL), net.get(URL));
    net.run_for(ms(500));
    net.cancel(first);
    net.run_until_idle();
    assert_eq!((net.status(second), net.dials(), net.elapsed()), (200, 1, secs(4)));

    let mut net = with_http2(serving(site).mode(Mode::Silent));
    let early = net.get(URL);
    net.run_for(secs(9));
    net.host("a.test").set_mode(Mode::Up);
    let late = net.get(URL);
    net.run_until_idle();
    assert_eq!(net.error(early).kind(), ErrorKind::Timeout(Timer::Connect));
    assert_eq!((net.status(late), net.elapsed()), (200, secs(10)));
    net.assert_no_leaks();
}

#[test]
fn a_request_is_sent_in_the_form_that_http2_allows() {
    let mut net = with_http2(serving(site));
    let (mut request, long) = (net.request(Method::PUT, "http://a.test/p?q"), "~".repeat(40_000));
    let headers = [
        ("host", "b.test"),
        ("connection", "close"),
        ("te", "gzip, trailers"),
        ("keep-alive", "1"),
        ("x-blank", " \tv "),
        ("x-long", &long),
    ];
    for (name, value) in headers {
        request.headers_mut().insert(name, value.parse().unwrap());
    }
    net.start(request);
    net.run_until_idle();
    let sent = net.seen()[0].headers.iter().map(|(name, value)| (&**name, &**value));
    let sent: Vec<_> =
        sent.filter(|(name, _)| !["user-agent", "accept-encoding"].contains(name)).collect();
    assert_eq!(
        sent,
        [
            (":scheme", "http"),
            (":authority", "b.test"),
            ("te", "trailers"),
            ("x-blank", "v"),
            ("x-long", &long),
            ("content-length", "0")
        ]
    );
}

#[test]
fn interim_heads_padding_and_trailers_are_read() {
    let mut net = with_http2(serving(|server, _| {
        server.headers(0, &[(":status", "103"), ("link", "</a>")]);
        server.headers(0, &[(":status", "200"), ("content-length", "2")]);
        server.frame(0xbb, 0, 0, b"an extension");
        server.data(0x08, b"\x03ok...");
        server.headers(END_STREAM, &[("checksum", "7")]);
    }));
    let call = net.fetch(URL);
    assert_eq!(net.text(call), "ok");
    let end = net.record(call).result.clone().unwrap().unwrap();
    assert_eq!(end.trailers.unwrap()["checksum"], "7");
}

#[test]
fn a_reply_to_head_is_empty_whatever_follows_it() {
    for body in ["", "stray"] {
        let mut net = with_http2(serving(move |server, _| {
            server.headers(0, &[(":status", "200"), ("content-length", "5")]);
            server.data(END_STREAM, body.as_bytes());
        }));
        let call = net.start(net.request(Method::HEAD, URL));
        net.run_until_idle();
        assert_eq!(net.text(call), "");
    }
}

#[test]
fn a_post_is_sent_again_only_if_the_server_says_that_it_did_not_process_it() {
    let on_first = |act: fn(&mut Server)| {
        let mut net =
            with_http2(serving(move |server, request| match (request.connection, server.stream) {
                (0, 1) => act(server),
                _ => site(server, request),
            }));
        let call = net.post(URL, "once");
        net.run_until_idle();
        (net, call)
    };
    let (net, call) = on_first(|server| server.reset(7));
    assert_eq!((net.text(call), net.dials()), ("once", 1));
    let (net, call) = on_first(|server| server.go_away(0, 0));
    assert_eq!((net.text(call), net.dials()), ("once", 2));
    let (net, call) = on_first(|server| server.reset(2));
    assert_eq!((net.error(call).progress(), net.seen().len()), (Progress::MaybeProcessed, 1));
    let (net, call) = on_first(|server| {
        server.go_away(1, 2);
        server.then(Act::Close);
    });
    assert_eq!((net.error(call).progress(), net.seen().len()), (Progress::MaybeProcessed, 1));
    assert!(net.error(call).to_string().contains("INTERNAL_ERROR"));
}

#[test]
fn a_goaway_lets_the_streams_below_it_finish() {
    let mut net = with_http2(
        serving(|server, request| match (request.connection, server.stream) {
            (0, 3) => server.go_away(1, 0),
            _ => site(server, request),
        })
        .latency(ms(5)),
    );
    let (large, refused) = (net.get("http://a.test/5000000"), net.post(URL, "again"));
    net.run_until_idle();
    assert!(net.record(large).body == pattern(5_000_000));
    assert_eq!((net.text(refused), net.open_sockets()), ("again", 1));
}

#[test]
fn a_whole_response_during_an_upload_stands_and_the_upload_stops() {
    for (status, resets) in [("200", true), ("413", true), ("413", false)] {
        let mut net = with_http2(
            limited(9, move |server, _, _| {
                server.headers(0, &[(":status", status)]);
                server.data(END_STREAM, b"enough");
                if resets {
                    server.reset(0);
                }
            })
            .latency(ms(5)),
        );
        let call = net.post(URL, pattern(10 << 20));
        net.run_until_idle();
        assert_eq!((net.text(call), net.elapsed()), ("enough", ms(20)));
        net.assert_no_leaks();
    }
}

#[test]
fn expect_continue_gets_a_401_a_100_or_silence() {
    for (interim, status, took) in
        [(Some("401"), 401, ms(0)), (Some("100"), 200, ms(0)), (None, 200, secs(1))]
    {
        let mut net =
            with_http2(limited(9, move |server, moment, request| match (moment, interim) {
                (Moment::Whole, _) => site(server, request),
                (_, Some(interim)) => {
                    server.headers(u8::from(interim == "401"), &[(":status", interim)])
                }
                _ => {}
            }));
        let mut request = net.request(Method::POST, URL);
        request.headers_mut().insert("expect", "100-continue".parse().unwrap());
        request.set_body("body");
        let call = net.start(request);
        net.run_until_idle();
        assert_eq!(
            (net.status(call), net.elapsed(), net.seen().len()),
            (status, took, usize::from(status == 200))
        );
    }
}

#[test]
fn the_response_is_read_while_the_request_body_is_still_open() {
    let mut net = with_http2(limited(9, |server, moment, request| match moment {
        Moment::Head => {
            server.headers(0, &[(":status", "200")]);
            server.data(0, b"early ");
        }
        Moment::Whole => server.data(END_STREAM, &request.body),
    }));
    let call = net
        .post(URL, Stream::default().then(ms(0), "a").then(secs(60), "b").into_body(None, false));
    net.run_for(secs(1));
    assert_eq!(net.record(call).body, b"early ");
    net.run_until_idle();
    assert_eq!(net.text(call), "early ab");
}

#[test]
fn a_silent_path_costs_one_timeout_and_a_slow_reply_costs_no_connection() {
    let mut net = with_http2(
        serving(|server, request| match (request.connection, server.stream) {
            (0, 3) => {}
            (0, 7) => server.then(Act::Wait(secs(9999))),
            _ => site(server, request),
        })
        .latency(ms(5)),
    );
    let timed_out = |net: &Sim, call| net.error(call).kind() == ErrorKind::Timeout(Timer::Idle);
    net.fetch(URL);
    let slow = net.fetch(URL);
    net.run_for(ms(20));
    let next = net.fetch(URL);
    assert!(timed_out(&net, slow) && net.status(next) == 200 && net.dials() == 1);

    let (lost, next) = (net.fetch(URL), net.fetch(URL));
    assert!(timed_out(&net, lost) && net.status(next) == 200 && net.dials() == 2);
    net.run_for(secs(1));
    assert_eq!(net.open_sockets(), 1);
}

#[test]
fn regular_pings_keep_a_live_connection_and_fail_a_dead_one() {
    let mut net = with_http2(serving(|_, _| {}));
    change_wire(&mut net, |wire| wire.ping_interval = Some(secs(2)));
    let call = net.post(URL, "x");
    net.run_for(secs(11));
    net.host("a.test").set_mode(Mode::Silent);
    net.run_until_idle();
    assert_eq!((net.error(call).kind(), net.elapsed()), (ErrorKind::ConnectionLost, secs(14)));
}

#[test]
fn a_server_that_speaks_only_http1_is_named_as_such() {
    struct Old;
    impl okwire_sim::Session for Old {
        fn receive(
            &mut self,
            _: &[u8],
            _: &okwire_sim::Seen,
            _: &mut Vec<okwire_sim::Seen>,
        ) -> Vec<Act> {
            vec![Act::Send("HTTP/1.1 400 Bad Request\r\n\r\n".into()), Act::Close]
        }
    }
    let mut net = with_http2(okwire_sim::Peer::speaking(|| Old));
    let call = net.fetch(URL);
    assert_eq!(net.error(call).kind(), ErrorKind::Peer(PeerError::Http2));
    assert!(net.error(call).to_string().contains("does not speak HTTP/2"));
}

#[test]
fn a_batch_opens_only_in_a_crowd_and_leaves_in_one_write() {
    let mut net = with_http2(serving(site).latency(ms(5)));
    let open = |net: &mut Sim| {
        let now = net.now();
        net.engine.transport_mut().open_batch(now)
    };
    net.fetch(URL);
    assert!(!open(&mut net));

    net.get(URL);
    net.fetch(URL);
    let began = net.elapsed();
    assert!(open(&mut net));
    net.fetch(URL);
    assert_eq!(net.elapsed() - began, ms(14), "a batch that nobody closes lasts 4 ms");

    net.get(URL);
    net.fetch(URL);
    assert!(open(&mut net));
    for _ in 0..9 {
        net.get(URL);
        net.settle();
        assert!(!open(&mut net));
    }
    let wire = net.engine.transport_mut();
    wire.close_batch();
    assert!(matches!((wire.poll_action(), wire.poll_action()), (Some(Action::Write(_)), None)));
}

#[test]
fn a_body_that_can_be_read_only_once_is_kept_from_a_stream_that_will_be_refused() {
    let peer = limited(2, |server, moment, request| {
        if moment == Moment::Whole {
            site(server, request)
        }
    });
    let mut net = with_http2(peer.latency(ms(10)));
    let calls = [(); 5]
        .map(|()| net.post(URL, Stream::default().then(ms(0), "once").into_body(None, false)));
    net.run_until_idle();
    assert!(calls.iter().all(|&call| net.text(call) == "once"));
}
