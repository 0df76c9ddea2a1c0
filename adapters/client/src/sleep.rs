//! Waiting on a client's own clock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use okwire_core::engine::Series;

use crate::driver::{BoxFuture, Hub, Topic, after_unlock};

/// Ready after `duration`, or as soon as `series` is stopped.
pub(crate) fn sleep(
    hub: &Arc<Hub>,
    duration: Duration,
    series: Option<Series>,
) -> BoxFuture<'static, ()> {
    let (until, alarm) = hub.with(|state, now| {
        let until = now + duration;
        match &series {
            Some(series) => (until, state.engine.pause_series(series, until)),
            None => (until, state.engine.set_alarm(until)),
        }
    });
    let hub = scopeguard::guard(hub.clone(), move |hub| {
        after_unlock(move || {
            hub.leave(Topic::Alarm(alarm), |state, _| state.engine.cancel_alarm(alarm));
        });
    });
    Box::pin(poll_fn(move |cx| {
        hub.assisting(|| {
            hub.peek(|state| state.wait(Topic::Alarm(alarm), cx.waker()));
            let is_stopped = series.as_ref().and_then(Series::stopped_by).is_some();
            if is_stopped || until <= hub.platform().now() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
    }))
}
