//! The cores that clients and servers run on.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

/// Clients take cores from the first on, and the server has the last.
pub struct Machine {
    cores: Vec<usize>,
}

impl Machine {
    /// Finds the cores and, for the children's sake, raises the limit on open files.
    pub fn prepare() -> Result<Self> {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
        let allowed = sched_getaffinity(Pid::from_raw(0))?;
        let cores: Vec<_> =
            (0..CpuSet::count()).filter(|&n| allowed.is_set(n) == Ok(true)).collect();
        ensure!(cores.len() >= 2, "the client and the server need a core each");
        Ok(Self { cores })
    }

    /// A command pinned to `threads` cores. If they are all that there is, it shares the server's.
    pub fn client(&self, program: impl AsRef<OsStr>, threads: usize) -> Command {
        pinned(program, &self.cores[..threads.min(self.cores.len())])
    }

    pub fn server(&self, program: impl AsRef<OsStr>) -> Command {
        pinned(program, &self.cores[self.cores.len() - 1..])
    }

    /// The hardware and the kernel, for the top of a report.
    pub fn describe(&self) -> Result<String> {
        let cpu = std::fs::read_to_string("/proc/cpuinfo")?;
        let model = cpu.lines().find_map(|line| line.strip_prefix("model name\t: "));
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease")?;
        let model = model.unwrap_or(std::env::consts::ARCH);
        Ok(format!("{model}, {} cores, Linux {}", self.cores.len(), kernel.trim()))
    }
}

fn pinned(program: impl AsRef<OsStr>, cores: &[usize]) -> Command {
    let cores: Vec<_> = cores.iter().map(usize::to_string).collect();
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", &cores.join(",")]).arg(program);
    command
}
