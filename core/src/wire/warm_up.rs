//! A call that makes a connection and sends nothing on it.

use std::sync::Arc;

use http::StatusCode;

use crate::message::Timings;
use crate::pipeline::{Context, Stage, Step, Wake};
use crate::{Config, Response};

struct WarmUp;

/// Settings under which a call only finds or makes a connection to its URL's origin, leaves it in the
/// pool for calls under `config`, and answers itself with an empty 204.
pub fn warm_up(config: &Config) -> Config {
    let stages = super::proxy::stage(&config.wire).into_iter().chain([Arc::new(WarmUp) as _]);
    config.with_stages(stages.collect())
}

impl Stage for WarmUp {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        cx.reserve_connection();
        Step::Wait
    }

    fn on_wake(&self, cx: &mut Context<'_>, _connected: Wake) -> Step {
        let mut response = Response::new(StatusCode::NO_CONTENT);
        response.came_on(cx.connection().cloned(), Timings::default());
        Step::Respond(response)
    }
}
