use okwire_core::pipeline::cache::CacheStatus::*;
use okwire_core::{CallId, ErrorKind, Progress, Timer};
use okwire_sim::{Act, Peer, Reply, Sim, ms, secs};

use crate::{Caller, URL, fresh, on_each_store, pattern, reply, with_replies};

/// Starts a GET and lets it reach the server or its flight.
fn launch(net: &mut Sim, headers: &[(&str, &str)]) -> CallId {
    let call = net.start(net.with(headers));
    net.run_for(ms(20));
    call
}

#[test]
fn a_thousand_identical_gets_reach_the_server_once() {
    for length in [10, 300_000] {
        let body = pattern(length);
        with_replies([fresh(body.clone()).header("set-cookie", "a=1").after(ms(3))], |net| {
            let calls: Vec<_> = (0..1000).map(|_| net.get(URL)).collect();
            net.finish(&calls);
            assert_eq!(net.seen().len(), 1);
            assert!(calls.iter().all(|&call| net.record(call).body == body));
            assert_eq!(calls.iter().filter_map(|&call| net.header(call, "set-cookie")).count(), 1);
        });
    }
}

#[test]
fn they_share_a_revalidation_too() {
    with_replies([fresh("x").header("etag", "\"1\""), Reply::status(304).after(secs(1))], |net| {
        net.ask(&[]);
        net.run_for(secs(100));
        let calls = [0; 3].map(|_| launch(net, &[]));
        net.finish(&calls);
        assert_eq!(calls.map(|call| net.how(call)), [Revalidated, Shared, Shared]);
    });
}

#[test]
fn a_reply_that_could_not_be_reused_is_not_shared_and_is_waited_for_only_once() {
    for control in ["no-store", "no-cache", ""] {
        with_replies([reply(control, "x").after(secs(1))], |net| {
            for took in [2, 1] {
                let (start, calls) = (net.elapsed(), [0; 4].map(|_| net.get(URL)));
                net.finish(&calls);
                assert_eq!(calls.map(|call| net.how(call)), [Miss; 4]);
                assert_eq!((net.elapsed() - start).as_secs(), took);
            }
        });
    }
}

#[test]
fn each_variant_and_each_user_has_an_exchange() {
    let peer = || {
        Peer::handling(|seen| {
            let body = ["accept", "cookie"].map(|name| seen.header(name).unwrap_or("")).concat();
            fresh(body).header("vary", "accept").after(secs(1))
        })
    };
    on_each_store(peer, |net| {
        let headers =
            [("accept", "a"), ("accept", "b"), ("accept", "b"), ("cookie", "c"), ("accept", "a")];
        let calls = headers.map(|header| launch(net, &[header]));
        net.finish(&calls);
        assert_eq!(calls.map(|call| net.text(call)), ["a", "b", "b", "c", "a"]);
        assert_eq!(net.seen().len(), 3);
    });
}

#[test]
fn each_keeps_its_own_deadline_and_the_exchange_outlives_its_leader() {
    with_replies([fresh(pattern(300_000)).after(secs(3))], |net| {
        let calls = [1, 2, 9].map(|deadline| {
            let mut request = net.with(&[]);
            request.options_mut().timeouts.deadline = Some(secs(deadline));
            let call = net.start(request);
            net.run_for(ms(20));
            call
        });
        net.finish(&calls);
        for call in &calls[..2] {
            assert_eq!(net.error(*call).kind(), ErrorKind::Timeout(Timer::Deadline));
        }
        assert_eq!((net.how(calls[2]), net.seen().len()), (Shared, 1));
    });
}

#[test]
fn the_exchange_ends_when_the_last_has_left() {
    with_replies([Reply::nothing()], |net| {
        let calls = [0; 3].map(|_| launch(net, &[]));
        for (call, sockets) in calls.into_iter().zip([1, 1, 0]) {
            net.cancel(call);
            net.run_for(ms(20));
            assert_eq!(net.open_sockets(), sockets);
        }
    });
}

#[test]
fn a_waiter_with_a_shorter_timeout_goes_by_itself() {
    with_replies([Reply::nothing(), fresh("x")], |net| {
        launch(net, &[]);
        let mut hasty = net.with(&[]);
        hasty.options_mut().timeouts.first_byte = Some(secs(1));
        let call = net.execute(hasty);
        assert_eq!((net.text(call), net.elapsed().as_secs()), ("x", 1));
    });
}

#[test]
fn a_reader_who_does_not_read_holds_up_nobody() {
    for length in [4 << 20, 20 << 20] {
        let body = pattern(length);
        with_replies([fresh(body.clone())], |net| {
            let idle = net.get(URL);
            net.hold_body(idle, true);
            net.run_for(ms(20));
            let (second, third) = (net.get(URL), net.get(URL));
            net.hold_body(second, true);
            net.finish(&[third]);
            assert!(net.elapsed() < secs(2) && net.record(third).body == body);
            assert!(length > 8 << 20 || net.seen().len() == 1);
            [idle, second].into_iter().for_each(|call| net.hold_body(call, false));
            net.finish(&[idle, second]);
            assert!(net.record(idle).body == body && net.record(second).body == body);
        });
    }
}

#[test]
fn a_body_that_its_leader_dropped_goes_on_for_the_others() {
    let peer = || Peer::scripted([fresh(pattern(1 << 20))]).bandwidth(1 << 20);
    on_each_store(peer, |net| {
        let [leader, waiter] = [0; 2].map(|_| launch(net, &[]));
        net.run_for(ms(200));
        net.record_mut(leader).drop_body();
        net.finish(&[waiter]);
        assert_eq!((net.how(waiter), net.seen().len()), (Shared, 1));
    });
}

#[test]
fn a_cut_body_fails_only_its_leader() {
    let cut =
        Reply::raw("HTTP/1.1 200 OK\r\ncache-control: max-age=60\r\ncontent-length: 9\r\n\r\nabc");
    with_replies([cut.then(Act::Wait(secs(1))).then(Act::Close), fresh("whole")], |net| {
        let calls = [0; 3].map(|_| launch(net, &[]));
        net.finish(&calls);
        net.error(calls[0]);
        assert_eq!(
            (net.text(calls[1]), net.text(calls[2]), net.seen().len()),
            ("whole", "whole", 2)
        );
    });
}

#[test]
fn nobody_joins_after_a_write_and_the_overtaken_reply_is_not_stored() {
    with_replies(
        [fresh("old").after(secs(2)), Reply::status(204), reply("no-store", "new")],
        |net| {
            let before = [0; 2].map(|_| launch(net, &[]));
            net.execute(net.request(http::Method::PUT, URL));
            let after = net.call(&[]);
            net.finish(&before);
            assert_eq!(
                [before[0], before[1], after].map(|call| net.text(call)),
                ["old", "old", "new"]
            );
            assert_eq!((net.seen().len(), net.cache().size().unwrap()), (3, 0));
        },
    );
}

#[test]
fn waiters_stay_with_a_long_body_while_it_moves() {
    let peer = || Peer::scripted([reply("max-age=999", pattern(4 << 20))]).bandwidth(64 << 10);
    on_each_store(peer, |net| {
        let calls = [0; 3].map(|_| launch(net, &[]));
        net.finish(&calls);
        assert!(net.elapsed() > secs(60));
        assert_eq!(calls.map(|call| net.how(call)), [Miss, Shared, Shared]);
    });
}

#[test]
fn a_caller_who_leaves_its_exchange_to_others_hears_how_far_it_got() {
    with_replies([fresh("x").after(secs(1))], |net| {
        let first = net.observe().get(URL);
        net.run_for(ms(100));
        let second = net.get(URL);
        net.run_for(ms(100));
        net.cancel(first);
        net.finish(&[first, second]);
        assert_eq!((net.text(second), net.seen().len()), ("x", 1));
        assert_eq!(net.error(first).progress(), Progress::MaybeProcessed);
        let events = net.events(first);
        assert!(
            events.ends_with("canceled responseFailed connectionReleased callFailed"),
            "{events}"
        );
    });
}
