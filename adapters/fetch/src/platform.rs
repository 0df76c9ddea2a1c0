//! The browser's clocks, its timer and its one thread.

use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::time::Duration;

use okwire::Time;
use okwire::driver::{BoxFuture, Executor, Hub, Job, Lane, Platform};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

use crate::carrier::Carrier;
use crate::globals;

/// `setTimeout` takes a longer wait for none.
const LONGEST_WAIT: f64 = i32::MAX as f64;

pub(crate) struct Browser {
    executor: Arc<dyn Executor>,
    /// When the hub wants to be driven, and the timer that is set for that.
    timer: Cell<Option<(Time, JsValue)>>,
    ring: Closure<dyn Fn()>,
}

/// Runs each job as a microtask. With one thread, a job must not block.
struct Microtasks;

impl Browser {
    pub(crate) fn new(hub: Weak<Hub>, executor: Option<Arc<dyn Executor>>) -> Arc<Self> {
        Arc::new_cyclic(|browser: &Weak<Self>| {
            let browser = browser.clone();
            let ring = Closure::new(move || {
                let (Some(browser), Some(hub)) = (browser.upgrade(), hub.upgrade()) else { return };
                match browser.timer.take() {
                    // Timers fire early by a coarse clock, and a long wait takes several.
                    Some((due, _)) if now() < due => browser.set_timer(Some(due)),
                    _ => hub.drive(|_: &mut Carrier, _| {}),
                }
            });
            let executor = executor.unwrap_or_else(|| Arc::new(Microtasks));
            Self { executor, timer: Cell::new(None), ring }
        })
    }

    fn set_timer(&self, due: Option<Time>) {
        let timer = due.map(|due| {
            let millis = ((due - now()).as_secs_f64() * 1e3).ceil().min(LONGEST_WAIT);
            (due, globals::set_timeout(self.ring.as_ref().unchecked_ref(), millis))
        });
        if let Some((_, old)) = self.timer.replace(timer) {
            globals::clear_timeout(&old);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.set_timer(None);
    }
}

/// The platform, which its timer's callback must be able to reach too.
pub(crate) struct Shared(pub(crate) Arc<Browser>);

impl Platform for Shared {
    fn now(&self) -> Time {
        now()
    }

    fn wall_time(&self) -> Duration {
        Duration::from_millis(js_sys::Date::now() as u64)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        spawn_local(task);
    }

    fn executor(&self) -> &Arc<dyn Executor> {
        &self.0.executor
    }

    fn schedule(&self, at: Option<Time>) {
        self.0.set_timer(at);
    }
}

impl Executor for Microtasks {
    fn execute(&self, _: Lane, job: Job) {
        spawn_local(async { job() });
    }
}

fn now() -> Time {
    Time::from_nanos((globals::now() * 1e6) as u64)
}
