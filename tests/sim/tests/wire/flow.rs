//! Flow control in both directions.

use okwire_sim::http2::*;
use okwire_sim::{Faults, Stream, ms, secs};

use crate::{URL, seeded_http2, with_http2};

#[test]
fn one_download_fills_a_long_fast_path() {
    const LINE: u64 = 125_000_000;
    let mut net = with_http2(serving(site).latency(ms(50)).bandwidth(LINE));
    let call = net.fetch("http://a.test/400000000");
    assert_eq!(net.record(call).body.len(), 400_000_000);
    let share = 400e6 / net.elapsed().as_secs_f64() / LINE as f64;
    println!("{:.1}% of the line, connecting included", 100.0 * share);
    assert!(share >= 0.8, "{share}");
}

#[test]
fn cancelled_and_unread_bodies_stop_no_other_stream() {
    let mut net = with_http2(serving(site).latency(ms(5)).bandwidth(1 << 30));
    let unread = net.get("http://a.test/9000000");
    net.hold_body(unread, true);
    // More than the connection's whole window goes to streams that are reset.
    for _ in 0..1100 {
        let call = net.get("http://a.test/1048576");
        net.run_for(ms(1));
        net.cancel(call);
    }
    let other = net.get("http://a.test/9000000");
    net.run_for(secs(60));
    assert!(net.record(other).body == pattern(9_000_000));

    net.host("a.test").set_mode(okwire_sim::Mode::Frozen);
    net.hold_body(unread, false);
    net.settle();
    assert_eq!(net.record(unread).body.len(), 1 << 20, "it had buffered one window");
    net.host("a.test").set_mode(okwire_sim::Mode::Up);
    net.run_until_idle();
    assert!(net.record(unread).body == pattern(9_000_000));
    assert_eq!(net.dials(), 1);
}

#[test]
fn an_upload_waits_for_its_window_also_when_that_has_shrunk_below_zero() {
    let initial_window = |size: u32| [&[0, 4][..], &size.to_be_bytes()].concat();
    let mut net = with_http2(
        limited(9, move |server, moment, request| match (&*request.target, moment) {
            (_, Moment::Whole) => site(server, request),
            ("/", _) => server.frame(SETTINGS, 0, 0, &initial_window(0)),
            _ => server.frame(SETTINGS, 0, 0, &initial_window(100)),
        })
        .latency(ms(1)),
    );
    let call = net.post(URL, pattern(70_000));
    net.run_for(secs(5));
    assert!(net.seen().is_empty());
    net.fetch("http://a.test/1");
    assert!(net.record(call).body == pattern(70_000));
}

#[test]
fn an_upload_on_a_slow_line_does_not_time_out_while_it_moves() {
    let mut net = with_http2(serving(|server, _| server.ok("done")).latency(secs(1)));
    net.set_faults(Faults { split: Some(2000), ..Faults::default() });
    let call = net.post(URL, pattern(60_000));
    net.run_until_idle();
    assert!(net.text(call) == "done" && net.elapsed() > secs(40));
}

#[test]
fn bodies_arrive_whole_or_not_at_all_however_the_bytes_are_cut() {
    for seed in 0..150 {
        let (mut net, mut rng) =
            (seeded_http2(seed, serving(site).latency(ms(2))), fastrand::Rng::with_seed(seed));
        let (split, trouble) =
            (rng.choice([3, 50, 5000, 70_000]).unwrap(), if seed % 3 == 0 { 0.002 } else { 0.0 });
        net.configure(|settings| settings.timeouts.idle = Some(secs(600)));
        net.set_faults(Faults {
            heeds_marks: true,
            split: Some(split),
            jitter: ms(1),
            reset: trouble,
            stall: trouble,
        });
        let mut calls = Vec::new();
        for number in 0..8 {
            let (length, url) = (rng.usize(..40 * split.min(9000)), format!("{URL}post-{number}"));
            let (front, back) = (pattern(length / 2), pattern(length).split_off(length / 2));
            let call = match rng.u8(..3) {
                0 => net.get(&format!("{URL}{length}")),
                1 => net.post(&url, pattern(length)),
                _ => net.post(
                    &url,
                    Stream::default().then(ms(0), front).then(ms(3), back).into_body(None, false),
                ),
            };
            net.run_for(ms(rng.u64(..9)));
            if rng.u8(..6) == 0 { net.cancel(call) } else { calls.push((call, length)) }
        }
        net.run_until_idle();
        for (call, length) in calls {
            match net.record(call).result.as_ref().unwrap() {
                Ok(_) => assert!(net.record(call).body == pattern(length)),
                Err(error) => assert!(trouble > 0.0, "{error}"),
            }
        }
        for post in net.seen().iter().filter(|seen| seen.method == "POST") {
            assert_eq!(net.seen().iter().filter(|seen| seen.target == post.target).count(), 1);
        }
        net.assert_no_leaks();
    }
}

#[test]
fn a_small_post_ends_while_a_large_upload_keeps_the_line_full() {
    let mut net = with_http2(
        limited(9, |server, moment, _| match moment {
            Moment::Head => [0, server.stream]
                .into_iter()
                .for_each(|id| server.frame(WINDOW_UPDATE, 0, id, &[4, 0, 0, 0])),
            Moment::Whole => server.ok("done"),
        })
        .latency(ms(5)),
    );
    net.set_faults(Faults { split: Some(30_000), ..Faults::default() });
    let large = net.post(URL, pattern(20 << 20));
    net.run_for(ms(100));
    let small = net.post(URL, "x");
    net.run_until(|net| net.record(small).result.is_some());
    assert!(net.text(small) == "done" && net.record(large).result.is_none());
    assert!(net.elapsed() < secs(1), "{:?}", net.elapsed());
}
