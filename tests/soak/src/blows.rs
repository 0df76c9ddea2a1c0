//! What is done to the server and to this process.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::nginx::Nginx;

const LENGTH: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    Reload,
    KillWorker,
    KillAndRestart,
    Freeze,
    NoDescriptors,
    FewDescriptors,
}

impl Blow {
    pub const ALL: [Self; 6] = [
        Self::Reload,
        Self::KillWorker,
        Self::KillAndRestart,
        Self::Freeze,
        Self::NoDescriptors,
        Self::FewDescriptors,
    ];

    /// Whether a call that meets it has an excuse to fail.
    pub fn may_fail_calls(self) -> bool {
        !matches!(self, Self::Reload | Self::Freeze)
    }

    /// Returns when all is well again.
    pub fn strike(self, nginx: &mut Nginx) {
        match self {
            Self::Reload => nginx.reload(),
            Self::KillWorker => nginx.kill_the_worker(),
            Self::KillAndRestart => {
                nginx.kill();
                sleep(LENGTH);
                nginx.restart();
            }
            Self::Freeze => {
                nginx.signal_the_worker(Signal::STOP);
                sleep(LENGTH);
                nginx.signal_the_worker(Signal::CONT);
            }
            Self::NoDescriptors => {
                // It also takes each descriptor that the client lets go.
                let (start, mut hoard) = (Instant::now(), Vec::new());
                while start.elapsed() < LENGTH {
                    hoard.extend(free_descriptors());
                    sleep(Duration::from_millis(1));
                }
            }
            Self::FewDescriptors => {
                let mut hoard: Vec<_> = free_descriptors().collect();
                hoard.truncate(hoard.len() - 2);
                sleep(LENGTH);
            }
        }
    }
}

fn free_descriptors() -> impl Iterator<Item = File> {
    std::iter::from_fn(|| File::open("/dev/null").ok())
}
