//! Work that makes one call after another, such as an event stream or a download.
//!
//! Between two of its calls there is none to cancel. So the engine knows of the series itself, and
//! once that is stopped, its pause ends and its later calls fail.

use std::sync::{Arc, OnceLock};

use super::{AlarmId, Engine, Event};
use crate::exchange::Transport;
use crate::util::{Arena, Key};
use crate::{Error, Request, Time};

/// Names a series of calls, and is a tag of each.
#[derive(Clone)]
pub struct Series {
    key: Key,
    stop: Arc<OnceLock<Stop>>,
}

/// Makes the error of a stopped series' calls.
type Stop = fn() -> Error;

pub(super) type Register = Arena<Entry>;

pub(super) struct Entry {
    stop: Arc<OnceLock<Stop>>,
    request: Request,
    pause: Option<AlarmId>,
}

impl Series {
    /// Makes a request one of its calls.
    pub fn mark(&self, request: &mut Request) {
        request.options_mut().tags.insert(self.clone());
    }

    /// Why it has been stopped, if it has: by a cancel, or by a shutdown.
    pub fn stopped_by(&self) -> Option<Error> {
        self.stop.get().map(|stop| stop())
    }
}

impl<T: Transport> Engine<T> {
    /// Begins a series, which [`Self::cancel_where`] chooses by this request.
    pub fn begin_series(&mut self, request: Request) -> Series {
        let stop = Arc::<OnceLock<Stop>>::default();
        Series { key: self.series.insert(Entry { stop: stop.clone(), request, pause: None }), stop }
    }

    /// As [`Self::set_alarm`], but the alarm comes early if the series is stopped meanwhile.
    pub fn pause_series(&mut self, series: &Series, until: Time) -> AlarmId {
        let alarm = self.set_alarm(until);
        if let Some(entry) = self.series.get_mut(series.key) {
            entry.pause = Some(alarm);
        }
        alarm
    }

    /// Forgets a series. Drop the request that this returns where the user's code may run.
    pub fn end_series(&mut self, series: &Series) -> Option<Request> {
        self.series.remove(series.key).map(|entry| entry.request)
    }

    /// Stops each series whose request is `chosen`, and says how many there were.
    pub(super) fn stop_series(
        &mut self,
        chosen: &mut dyn FnMut(&Request) -> bool,
        stop: Stop,
    ) -> usize {
        let mut count = 0;
        for (_, entry) in self.series.iter() {
            if chosen(&entry.request) && entry.stop.set(stop).is_ok() {
                self.calls.env.events.extend(entry.pause.map(Event::Alarm));
                count += 1;
            }
        }
        count
    }

    /// A series counts as one, whether or not it has a call just now.
    pub(super) fn cancel_with_series(
        &mut self,
        now: Time,
        chosen: &mut dyn FnMut(&Request) -> bool,
    ) -> usize {
        let mut count = 0;
        let mut counted = |request: &Request| {
            let is_chosen = chosen(request);
            let stands_alone = request.tag().is_none_or(|it: &Series| it.stop.get().is_some());
            count += usize::from(is_chosen && stands_alone);
            is_chosen
        };
        self.settle(now).abort_where(&mut counted, &Error::cancelled());
        count + self.stop_series(chosen, Error::cancelled)
    }
}
