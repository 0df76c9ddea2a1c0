//! A timer that a runtime watches as it does any descriptor. Only Linux has one.

use std::io;
use std::time::Duration;

use crate::{Runtime, Watch};

pub(crate) struct Alarm {
    #[cfg(target_os = "linux")]
    timer: std::os::fd::OwnedFd,
    pub(crate) watch: Box<dyn Watch>,
}

#[cfg(target_os = "linux")]
impl Alarm {
    pub(crate) fn new(runtime: &dyn Runtime) -> io::Result<Option<Self>> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        Ok(Some(Self { watch: runtime.watch(timer.try_clone()?)?, timer }))
    }

    /// Makes it unreadable until `delay` has passed, which must be more than zero.
    pub(crate) fn set(&self, delay: Duration) -> io::Result<()> {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, timerfd_settime};
        let it_value = delay.try_into().map_err(io::Error::other)?;
        let once = Itimerspec { it_value, it_interval: Default::default() };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
impl Alarm {
    pub(crate) fn new(_: &dyn Runtime) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub(crate) fn set(&self, _: Duration) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
