use http::Method;
use okwire_core::dispatcher::{Counts, Limits, Priority};
use okwire_core::{CallId, ErrorKind};
use okwire_sim::{Peer, Reply, Sim, ms, secs};

use crate::{URL, with_replies};

fn slow_hosts(limits: Limits) -> Sim {
    let mut net = Sim::seeded(1);
    for host in ["a.test", "b.test", "c.test"] {
        net.host(host).address(Peer::scripted([Reply::ok("x").after(ms(10))]));
    }
    net.engine.set_limits(limits).unwrap();
    net
}

fn one_at_a_time() -> Sim {
    slow_hosts(Limits { max_requests: 1, ..Limits::default() })
}

fn get_with(net: &mut Sim, url: &str, priority: Priority) -> CallId {
    let mut request = net.request(Method::GET, url);
    request.options_mut().priority = priority;
    net.start(request)
}

fn order(net: &Sim) -> String {
    net.seen().iter().map(|seen| &seen.target[1..]).collect()
}

#[test]
fn holds_the_total_and_the_limit_of_each_host() {
    let mut net = slow_hosts(Limits { max_requests: 8, ..Limits::default() });
    for host in ["a", "b"] {
        (0..7).for_each(|_| _ = net.get(&format!("http://{host}.test/")));
    }
    net.run_for(ms(1));
    assert_eq!(net.engine.counts(), Counts { running: 8, queued: 6 });
    assert_eq!(net.seen().iter().filter(|seen| seen.host == "a.test").count(), 5);
    net.run_until_idle();
    assert_eq!((net.seen().len(), &net.idle_at[..]), (14, &[ms(20)][..]));
    net.assert_no_leaks();
}

#[test]
fn hosts_take_turns_and_each_is_first_in_first_out() {
    let mut net = one_at_a_time();
    for path in ["a.test/0", "a.test/1", "a.test/2", "a.test/3", "b.test/x", "b.test/y", "c.test/!"]
    {
        net.get(&format!("http://{path}"));
    }
    net.run_until_idle();
    assert_eq!(order(&net), "01x!2y3");
}

#[test]
fn higher_priorities_go_first_across_hosts() {
    let mut net = one_at_a_time();
    net.get("http://a.test/0");
    get_with(&mut net, "http://a.test/l", Priority::Low);
    get_with(&mut net, "http://b.test/n", Priority::Normal);
    get_with(&mut net, "http://a.test/h", Priority::High);
    get_with(&mut net, "http://c.test/H", Priority::High);
    net.run_until_idle();
    assert_eq!(order(&net), "0hHnl");
}

#[test]
fn a_low_priority_does_not_starve() {
    for low_host in ["a", "b"] {
        let mut net = one_at_a_time();
        net.get("http://a.test/h");
        get_with(&mut net, &format!("http://{low_host}.test/l"), Priority::Low);
        (0..100).for_each(|_| _ = get_with(&mut net, "http://a.test/h", Priority::High));
        net.run_until_idle();
        assert!((10..40).contains(&order(&net).find('l').unwrap()), "{}", order(&net));
    }
}

#[test]
fn limits_change_live() {
    let mut net = one_at_a_time();
    (0..6).for_each(|_| _ = net.get(URL));
    net.engine.set_limits(Limits { max_requests: 4, ..Limits::default() }).unwrap();
    net.settle();
    assert_eq!(net.engine.counts(), Counts { running: 4, queued: 2 });
    net.engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    net.run_for(ms(11));
    assert_eq!(net.engine.counts(), Counts { running: 1, queued: 1 });
    let error = net.engine.set_limits(Limits { max_requests: 0, ..Limits::default() }).unwrap_err();
    assert!(error.to_string().contains("max_requests"));
}

#[test]
fn a_full_queue_refuses_and_a_cancel_makes_room() {
    let mut net = slow_hosts(Limits { max_requests: 1, max_queued: 1, ..Limits::default() });
    let [_, queued, refused] = ["0", "1", "2"].map(|path| net.get(&format!("{URL}{path}")));
    net.cancel(queued);
    net.get("http://a.test/3");
    net.run_until_idle();
    assert_eq!(
        (net.error(queued).kind(), net.error(refused).kind()),
        (ErrorKind::Cancelled, ErrorKind::QueueFull)
    );
    assert_eq!(order(&net), "03");
}

#[test]
fn an_unread_body_gives_its_permit_back() {
    let mut net = with_replies([Reply::ok(vec![7; 3 << 20])]);
    net.engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    let (first, second) = (net.get(URL), net.get(URL));
    net.hold_body(first, true);
    net.run_for(secs(100));
    assert_eq!(net.record(second).finished_at, Some(ms(10)));
    net.hold_body(first, false);
    net.run_until_idle();
    assert_eq!((net.status(first), net.record(first).body.len()), (200, 3 << 20));
}

#[test]
fn a_long_poll_takes_no_permit() {
    let mut net = with_replies([Reply::ok("late").after(secs(50)), Reply::ok("soon")]);
    net.engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    let mut request = net.request(Method::GET, URL);
    request.options_mut().long_poll = Some(secs(40));
    let (poll, other) = (net.start(request), net.get(URL));
    net.run_until_idle();
    assert_eq!((net.text(poll), net.record(other).finished_at), ("late", Some(ms(0))));
}

#[test]
fn a_shutdown_ends_each_call_once() {
    let mut net = with_replies([Reply::ok("x").after(ms(10)), Reply::nothing()]);
    let (quick, stuck) = (net.get(URL), net.get(URL));
    net.engine.shutdown(net.now(), secs(1));
    let late = net.get(URL);
    net.run_until_idle();
    assert_eq!(net.status(quick), 200);
    assert_eq!(
        (net.error(stuck).kind(), net.error(late).kind()),
        (ErrorKind::Shutdown, ErrorKind::Shutdown)
    );
    assert_eq!((net.elapsed(), net.open_sockets()), (secs(1), 0));
}
