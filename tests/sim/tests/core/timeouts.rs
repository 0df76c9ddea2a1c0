use okwire_core::dispatcher::Limits;
use okwire_core::{ErrorKind, Progress, Timer};
use okwire_sim::{Act, Mode, Peer, Reply, ms, secs};

use crate::{URL, with_peer, with_replies};

fn trickle(pause: std::time::Duration) -> Reply {
    (0..10).fold(Reply::raw("HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n"), |reply, _| {
        reply.then(Act::Wait(pause)).then_send("x")
    })
}

#[test]
fn each_timer_names_itself_and_its_setting() {
    for (peer, timer, progress, after, words) in [
        (Peer::silent(), Timer::Connect, Progress::NotSent, 10, "connect_timeout is 10 s"),
        (
            Peer::replying(200).mode(Mode::Frozen),
            Timer::Idle,
            Progress::MaybeProcessed,
            30,
            "idle_timeout is 30 s",
        ),
        (
            Peer::scripted([trickle(secs(31))]),
            Timer::Idle,
            Progress::ResponseStarted,
            30,
            "idle_timeout is 30 s",
        ),
    ] {
        let mut net = with_peer(peer);
        let call = net.fetch(URL);
        let error = net.error(call);
        assert_eq!(
            (error.kind(), error.progress(), net.elapsed()),
            (ErrorKind::Timeout(timer), progress, secs(after))
        );
        assert!(error.to_string().contains(words), "{error}");
        net.assert_no_leaks();
    }
}

#[test]
fn progress_holds_off_the_idle_timeout_but_not_the_deadline() {
    let mut net = with_replies([trickle(secs(20))]);
    let call = net.fetch(URL);
    assert_eq!(net.text(call).len(), 10);
    let call = net.configure(|settings| settings.timeouts.deadline = Some(secs(50))).fetch(URL);
    assert_eq!(
        (net.error(call).kind(), net.elapsed()),
        (ErrorKind::Timeout(Timer::Deadline), secs(250))
    );
}

#[test]
fn the_deadline_runs_in_the_queue() {
    let mut net = with_replies([Reply::nothing()]);
    net.engine.set_limits(Limits { max_requests: 1, ..Limits::default() }).unwrap();
    net.get(URL);
    let call = net.configure(|settings| settings.timeouts.deadline = Some(ms(1500))).get(URL);
    net.run_until_idle();
    assert_eq!(
        (net.record(call).finished_at, net.error(call).progress()),
        (Some(ms(1500)), Progress::NotSent)
    );
    assert!(net.error(call).to_string().contains("deadline is 1500 ms"));
}

#[test]
fn an_upload_that_the_server_stops_reading_times_out() {
    let mut net = with_peer(Peer::replying(200).mode(Mode::Frozen));
    let call = net.post(URL, vec![0; 4 << 20]);
    net.run_until_idle();
    assert_eq!(
        (net.error(call).kind(), net.elapsed()),
        (ErrorKind::Timeout(Timer::Idle), secs(30))
    );
}
