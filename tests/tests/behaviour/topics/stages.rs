//! Interceptors in their pure form.

use okwire::pipeline::{Context, Stage, Step};

use super::prelude::*;

/// Adds a header with this name to each request.
struct Stamp(&'static str);

impl Stage for Stamp {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let mut request = cx.request().clone();
        request.headers_mut().insert(self.0, u16::from(cx.connection().is_some()).into());
        Step::Proceed(request)
    }
}

#[apply(everywhere)]
fn stages_run_above_and_below_the_connection(setup: Setup) {
    let server = setup.server(echo_target);
    let builder = setup.builder().stage(Stamp("x-above")).network_stage(Stamp("x-below"));
    builder.build().unwrap().get(server.url("/")).text();
    let received = &server.requests()[0];
    assert_eq!((received.header("x-above"), received.header("x-below")), (Some("0"), Some("1")));
}

/// Sends each request twice at once, and takes the first response.
struct Race;

impl Stage for Race {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        cx.start(cx.request().clone());
        cx.start(cx.request().clone());
        Step::Wait
    }
}

#[apply(everywhere)]
fn a_stage_races_attempts_and_the_loser_is_cancelled(setup: Setup) {
    let loser_gone = Gate::default();
    let gate = loser_gone.clone();
    let server = setup.server(move |exchange| {
        if exchange.index == 1 {
            return exchange.ok("second");
        }
        exchange.wait_for_hang_up();
        gate.open();
    });
    let client = setup.builder().stage(Race).build().unwrap();
    assert_eq!(client.get(server.url("/")).text(), "second");
    eventually("the loser is cancelled", || loser_gone.is_open());
    wait_until_idle(&client);
}
