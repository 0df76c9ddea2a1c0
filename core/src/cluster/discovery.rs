//! Keeps a cluster's list fresh from a source that the host runs.
//!
//! Calls drive it, so an idle client asks nothing. A call that finds the list due starts a refresh,
//! which outlives it, and goes on with the list that there is. Only if there is none, or a very old
//! one, does it wait. A refresh that fails leaves the last good list.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Cluster, ServerList};
use crate::engine::EngineId;
use crate::pipeline::{Context, Reply, Stage, Step, Task, Wake};
use crate::portable::{AnyValue, lock};
use crate::{AttemptId, Error, ErrorKind, Time, Url};

/// How long the source may take.
const SOURCE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a call waits for a refresh when it has an old list to fall back on.
const WAIT_WITH_OLD_LIST: Duration = Duration::from_secs(1);
/// How soon a source that failed is asked again.
const AFTER_FAILURE: Duration = Duration::from_secs(1);

struct Discover {
    source: Arc<AnyValue>,
    every: Duration,
    schedule: Mutex<Schedule>,
}

#[derive(Default)]
struct Schedule {
    due: Time,
    /// Calls that have an old list wait for a refresh until then.
    wait_until: Time,
    /// Clients with engines of their own may share the cluster. One that has to wait runs its own.
    refreshes: Vec<Refresh>,
    failure: Option<Error>,
}

struct Refresh {
    engine: EngineId,
    run: AttemptId,
    ends: Time,
    waiters: Vec<AttemptId>,
}

/// What a run of the stage is doing.
#[derive(Default, PartialEq)]
enum Doing {
    #[default]
    Nothing,
    Waiting,
    Refreshing,
}

impl Cluster {
    /// For hosts: a cluster whose list comes from `source`, at most once `every` so often. `name` tells
    /// it from other clusters in a cache.
    ///
    /// The source comes back in [`Task::Intercept`]. It is an interceptor that never proceeds, but
    /// answers with a [`ServerList`] among the extensions of its response.
    pub fn discovered(name: &str, every: Duration, source: Arc<AnyValue>) -> Self {
        let label: String = name.bytes().map(|byte| format!("{byte:02x}")).collect();
        let home = Url::parse(&format!("http://n{label}.invalid/")).expect("it is canonical");
        let discover = Discover { source, every, schedule: Mutex::default() };
        Self { discovery: Some(Arc::new(discover)), ..Self::empty(home) }
    }
}

impl Stage for Discover {
    fn on_request(&self, cx: &mut Context<'_>) -> Step {
        let Some(cluster) = cx.config().cluster_for(cx.request().url()) else {
            return Step::Proceed(cx.request().clone());
        };
        let (now, is_empty, mut schedule) = (cx.now(), cluster.size() == 0, lock(&self.schedule));
        // An engine may have gone in the middle of its refresh.
        schedule.refreshes.retain(|refresh| now < refresh.ends);
        if schedule.due <= now {
            // After a long pause, an address may have passed to another service.
            if schedule.due + self.every <= now {
                schedule.wait_until = now + WAIT_WITH_OLD_LIST;
            }
            schedule.due = schedule.own_refresh(cx).ends;
        }
        let wait_until = if is_empty { Time::NEVER } else { schedule.wait_until };
        if now < wait_until && !schedule.refreshes.is_empty() {
            let refresh = schedule.own_refresh(cx);
            refresh.waiters.push(cx.id());
            cx.set_timer(wait_until.min(refresh.ends));
            *cx.state() = Doing::Waiting;
            return Step::Wait;
        }
        drop(schedule);
        self.go_on(cx)
    }

    fn on_wake(&self, cx: &mut Context<'_>, wake: Wake) -> Step {
        if *cx.state::<Doing>() != Doing::Refreshing {
            // Both the timer and the refresh may wake a waiter, which must go on only once.
            let was_waiting = std::mem::take(cx.state::<Doing>()) == Doing::Waiting;
            return if was_waiting { self.go_on(cx) } else { Step::Wait };
        }
        let list = match wake {
            Wake::Spawned => {
                let (interceptor, request) = (self.source.clone(), cx.request().clone());
                cx.suspend(Task::Intercept { interceptor, request, connection: None });
                cx.set_timer(cx.now() + SOURCE_TIMEOUT);
                return Step::Wait;
            }
            Wake::Resumed(Reply::Step(Step::Respond(mut response))) => {
                response.extensions_mut().remove::<ServerList>().ok_or_else(no_answer)
            }
            Wake::Resumed(Reply::Step(Step::Fail(error))) => Err(error),
            _ => {
                cx.withdraw();
                Err(no_answer())
            }
        };
        self.finish_refresh(cx, list);
        Step::finish()
    }
}

impl Discover {
    fn go_on(&self, cx: &mut Context<'_>) -> Step {
        if cx.config().cluster.as_ref().is_some_and(|cluster| cluster.size() > 0) {
            return Step::Proceed(cx.request().clone());
        }
        let cause = lock(&self.schedule).failure.clone().unwrap_or_else(no_answer);
        Step::Fail(Error::new(ErrorKind::NoServers, "there is no server list yet").caused_by(cause))
    }

    fn finish_refresh(&self, cx: &mut Context<'_>, list: Result<ServerList, Error>) {
        let mut schedule = lock(&self.schedule);
        let pause = if list.is_ok() { self.every } else { self.every.min(AFTER_FAILURE) };
        schedule.due = cx.now() + pause;
        match (list, &cx.config().cluster) {
            (Ok(list), Some(cluster)) => cluster.set_list(list),
            (list, _) => schedule.failure = list.err(),
        }
        let own = (cx.engine(), cx.id());
        for refresh in schedule.refreshes.extract_if(.., |it| (it.engine, it.run) == own) {
            refresh.waiters.into_iter().for_each(|waiter| cx.wake(waiter, ()));
        }
    }
}

impl Schedule {
    /// The refresh that this engine has under way, started now if it has none.
    fn own_refresh(&mut self, cx: &mut Context<'_>) -> &mut Refresh {
        let engine = cx.engine();
        match self.refreshes.iter().position(|refresh| refresh.engine == engine) {
            Some(index) => &mut self.refreshes[index],
            None => {
                let (run, ends) = (cx.spawn(Doing::Refreshing), cx.now() + SOURCE_TIMEOUT);
                self.refreshes.push_mut(Refresh { engine, run, ends, waiters: Vec::new() })
            }
        }
    }
}

fn no_answer() -> Error {
    Error::new(ErrorKind::NoServers, "its source gave none within 10 s")
}
