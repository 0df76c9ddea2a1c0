//! The moments at which the I/O passes from one thread to another, each brought about on purpose.
//! They are too brief for a round to be sure of meeting them.

use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use okwire::Client;
use okwire_testkit::{Exchange, Gate, PATIENCE, Protocol, Server, Transport, eventually};

use crate::crew::Crew;
use crate::round::limit;
use crate::strict::{Captivity, Work};

const CLEAR: Transport = Transport { protocol: Protocol::Http1, tls: false };

struct Flag(Gate);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.open();
    }
}

/// Polls a future that cannot finish. The gate opens when it is woken.
fn poll_once(future: &mut (impl Future + Unpin)) -> Gate {
    let woken = Gate::default();
    let waker = Waker::from(Arc::new(Flag(woken.clone())));
    assert!(future.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
    woken
}

/// Polls it until the server has this many requests, and then until it is left in peace.
fn settle(future: &mut (impl Future + Unpin), server: &Server, requests: usize) -> Gate {
    let mut woken = Gate::default();
    eventually("the future waits", || {
        let is_sent = server.requests().len() >= requests;
        woken = poll_once(future);
        thread::sleep(Duration::from_millis(5));
        is_sent && !woken.is_open()
    });
    woken
}

/// Answers `/held` when the gate opens, and `/quick` at once. Of anything else it sends a head at most.
fn serve(gate: &Gate) -> Server {
    let gate = gate.clone();
    Server::start(CLEAR, move |exchange: &mut Exchange| {
        match exchange.target() {
            "/held" => gate.wait(),
            "/quick" => {}
            "/head" => {
                exchange.start(200, &[]);
                return exchange.wait_for_hang_up();
            }
            _ => return exchange.wait_for_hang_up(),
        }
        exchange.ok("");
    })
}

/// News wakes one waiter to read for all. If that one is dropped instead, another must hear of it.
fn leaves_no_io_undone(waiter: fn(&Client, &Server) -> Work) {
    let (gate, client) = (Gate::default(), Crew::SmolOnOneThread.client());
    let server = serve(&gate);
    let mut leaver = waiter(&client, &server);
    let _captivity = Captivity::begin(&client);
    let requests = server.requests().len() + 1;
    let mut stayer = client.get(server.url("/held")).send();
    let stayer_woken = settle(&mut stayer, &server, requests);
    let leaver_woken = settle(&mut leaver, &server, requests);
    gate.open();
    eventually("one is woken", || leaver_woken.is_open() || stayer_woken.is_open());
    drop(leaver);
    eventually("the other is woken", || stayer_woken.is_open());
}

#[test]
fn a_dropped_sleep_leaves_no_io_undone() {
    leaves_no_io_undone(|client, _| client.sleep(Duration::from_secs(3600)));
}

#[test]
fn a_dropped_body_leaves_no_io_undone() {
    leaves_no_io_undone(|client, server| {
        let response = smol::block_on(client.get(server.url("/head")).send()).unwrap();
        response.bytes().map(drop).boxed()
    });
}

#[test]
fn a_dropped_call_leaves_no_io_undone() {
    leaves_no_io_undone(|client, server| {
        // One call is all that may run, so this one only joins the queue, and causes no I/O itself.
        limit(client, 1);
        client.get(server.url("/never")).send().map(drop).boxed()
    });
}

/// The background thread dozes for 250 ms while the callers have nothing to do, and must be roused
/// from that. `time` measures one try. A loaded machine slows some tries; a lost rousing slows most.
fn assert_roused(time: impl Fn(&Client, &Server, &Gate) -> Duration) {
    let (client, mut streak) = (Crew::SmolOnOneThread.client(), 0);
    eventually("five tries in a row are prompt", || {
        let gate = Gate::default();
        let server = serve(&gate);
        smol::block_on(client.get(server.url("/quick")).send()).unwrap();
        let is_prompt = time(&client, &server, &gate) < Duration::from_millis(120);
        streak = if is_prompt { streak + 1 } else { 0 };
        streak == 5
    });
}

const UNTIL_IT_DOZES: Duration = Duration::from_millis(20);

#[test]
fn a_new_timer_rouses_the_background_thread() {
    assert_roused(|client, _, _| {
        thread::sleep(UNTIL_IT_DOZES);
        let start = Instant::now();
        smol::block_on(client.sleep(Duration::from_millis(10)));
        start.elapsed()
    });
}

#[test]
fn news_that_no_caller_comes_for_rouses_the_background_thread() {
    assert_roused(|client, server, gate| {
        let (sender, answered) = mpsc::channel();
        client.get(server.url("/held")).call().enqueue(move |_| _ = sender.send(())).unwrap();
        smol::block_on(client.get(server.url("/quick")).send()).unwrap();
        thread::sleep(UNTIL_IT_DOZES);
        let start = Instant::now();
        gate.open();
        answered.recv_timeout(PATIENCE).unwrap();
        start.elapsed()
    });
}
