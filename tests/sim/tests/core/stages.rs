use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use http::StatusCode;
use okwire_core::pipeline::{Context, HostInterceptor, Reply as Answer, Stage, Step, Task, Wake};
use okwire_core::{ErrorKind, Request, Response};
use okwire_sim::{Act, Reply, Sim, ms, secs};

use crate::{URL, with_replies};

/// Starts a second attempt after 50 ms.
struct Hedge;

impl Stage for Hedge {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        cx.set_timer(cx.now() + ms(50));
        Step::Proceed(cx.request().clone())
    }

    fn on_wake(&self, cx: &mut Context<'_>, _: Wake) -> Step {
        cx.start(cx.request().clone());
        Step::Wait
    }
}

/// Answers at once, and records the status that the real request gets later.
struct Background(Arc<AtomicU16>);

impl Stage for Background {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let attempt = cx.start(cx.request().clone());
        cx.detach(attempt, ());
        Step::Respond(Response::new(StatusCode::ACCEPTED))
    }

    fn on_response(&self, _: &mut Context<'_>, response: Response) -> Step {
        self.0.store(response.status().as_u16(), Ordering::Relaxed);
        Step::finish()
    }
}

struct OnRequest(fn(&mut Context<'_>) -> Step);

impl Stage for OnRequest {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        self.0(cx)
    }
}

struct Again;

impl Stage for Again {
    fn on_response(&self, cx: &mut Context<'_>, _: Response) -> Step {
        Step::Proceed(cx.request().clone())
    }
}

fn intercepted(net: &mut Sim, stage: impl Stage) -> &mut Sim {
    net.configure(|settings| settings.interceptors.push(Arc::new(stage)))
}

#[test]
fn the_first_of_two_attempts_to_answer_cancels_the_other() {
    let mut net = with_replies([Reply::ok("slow").after(secs(5)), Reply::ok("quick").after(ms(1))]);
    let call = intercepted(&mut net, Hedge).fetch(URL);
    assert_eq!((net.text(call), net.elapsed(), net.open_sockets()), ("quick", ms(51), 1));
    net.assert_no_leaks();
}

#[test]
fn a_detached_attempt_outlives_its_call() {
    let (mut net, status) =
        (with_replies([Reply::status(201).after(secs(5))]), Arc::<AtomicU16>::default());
    let call = intercepted(&mut net, Background(status.clone())).fetch(URL);
    assert_eq!((net.status(call), net.elapsed(), net.engine.counts().running), (202, ms(0), 0));
    net.assert_no_leaks();
    assert_eq!(status.load(Ordering::Relaxed), 201);
}

#[test]
fn a_panic_fails_only_its_call() {
    let mut net = with_replies([Reply::status(200).after(ms(5))]);
    let (well, sick) =
        (net.get(URL), intercepted(&mut net, OnRequest(|_| panic!("oops"))).fetch(URL));
    assert_eq!((net.status(well), net.error(sick).kind()), (200, ErrorKind::Panic));
    net.assert_no_leaks();
}

#[test]
fn a_network_stage_sees_the_wire_and_must_proceed_once_to_the_same_origin() {
    let moves = |cx: &mut Context<'_>| {
        Step::Proceed(
            okwire_core::Request::get(&cx.request().url().as_str().replace('a', "b")).unwrap(),
        )
    };
    let looks = |cx: &mut Context<'_>| {
        assert!(
            cx.connection().is_some()
                && ["host", "user-agent"]
                    .iter()
                    .all(|name| cx.request().headers().contains_key(*name))
        );
        Step::Proceed(cx.request().clone())
    };
    let stages: [(Arc<dyn Stage>, _, _); 4] = [
        (Arc::new(OnRequest(looks)), None, 1),
        (
            Arc::new(OnRequest(|_| Step::Respond(Response::new(StatusCode::OK)))),
            Some(ErrorKind::Usage),
            0,
        ),
        (Arc::new(OnRequest(moves)), Some(ErrorKind::Usage), 0),
        (Arc::new(Again), Some(ErrorKind::Usage), 1),
    ];
    for (stage, failure, sent) in stages {
        let mut net = with_replies([Reply::status(200)]);
        let call = net.configure(|settings| settings.network_interceptors.push(stage)).fetch(URL);
        assert_eq!(
            (
                net.record(call).result.clone().unwrap().err().map(|error| error.kind()),
                net.seen().len()
            ),
            (failure, sent)
        );
        net.assert_no_leaks();
    }
}

#[test]
fn the_host_is_told_when_its_interceptor_is_no_longer_wanted() {
    let mut net = with_replies([Reply::status(200)]);
    let call = intercepted(&mut net, HostInterceptor(Arc::new(()))).get(URL);
    net.settle();
    net.cancel(call);
    net.assert_no_leaks();
    assert_eq!((&net.withdrawn[..], net.dials()), (&[net.tasks[0].stage][..], 0));
}

#[test]
fn a_cut_body_that_is_not_the_answers_does_not_fail_the_call() {
    let cut = Reply::raw("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc").then(Act::Close);
    let mut net = with_replies([cut, Reply::ok("whole")]);
    let call = intercepted(net.observe(), HostInterceptor(Arc::new(()))).get(URL);
    // The interceptor keeps the first response while it asks again.
    for _ in 0..2 {
        net.run_for(secs(1));
        let again = Step::Proceed(Request::get(URL).unwrap());
        net.engine.resume(net.now(), net.tasks[0].stage, Answer::Step(again));
    }
    net.run_for(secs(1));
    let last = net.tasks.pop_back().unwrap();
    let Task::Proceeded(outcome) = last.task else { panic!("no outcome") };
    net.engine.resume(net.now(), last.stage, Answer::Step(outcome.into()));
    net.settle();
    assert_eq!(net.text(call), "whole");
    assert!(net.events(call).ends_with("callEnd"), "{}", net.events(call));
}
