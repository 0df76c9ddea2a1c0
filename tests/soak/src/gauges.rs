//! What the process holds, and whether that grows.

use std::alloc::System;
use std::fs;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const NAMES: [&str; 5] = ["heap blocks", "heap KiB", "resident KiB", "descriptors", "threads"];
/// How far each may rise between the first and the last third of a run. At rest there is no call and
/// a connection or two, so the count of blocks is a fine gauge. The bytes are coarser: the spare read
/// buffers, like tables and worker pools, grow to fit the busiest moment so far.
const SLACK_AT_REST: [u64; 5] = [100, 4096, 8192, 1, 6];
/// A peak also counts the bodies and connections that happened to be in use.
const SLACK_AT_PEAK: [u64; 5] = [3000, 8192, 8192, 16, 12];

/// In the order of [`NAMES`].
#[derive(Clone, Copy, Default)]
pub struct Reading([u64; 5]);

/// One round of all the blows.
pub struct Cycle {
    pub peak: Reading,
    pub rest: Reading,
}

impl Reading {
    pub fn take() -> Self {
        let heap = HEAP.stats();
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let field = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse().unwrap()
        };
        Self([
            heap.allocations.saturating_sub(heap.deallocations) as u64,
            heap.bytes_allocated.saturating_sub(heap.bytes_deallocated) as u64 / 1024,
            field("VmRSS:"),
            fs::read_dir("/proc/self/fd").unwrap().count() as u64,
            field("Threads:"),
        ])
    }

    pub fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|gauge| self.0[gauge].max(other.0[gauge])))
    }
}

/// Names each gauge whose highest reading in the last third is too far above that in the first.
pub fn growth(cycles: &[Cycle]) -> impl Iterator<Item = String> {
    let third = cycles.len().div_ceil(3);
    let compare = move |when, slack: [u64; 5], pick: fn(&Cycle) -> Reading| {
        let highest = |cycles: &[Cycle]| cycles.iter().map(pick).reduce(Reading::max).unwrap().0;
        let (early, late) = (highest(&cycles[..third]), highest(&cycles[cycles.len() - third..]));
        (0..NAMES.len()).filter(move |&gauge| late[gauge] > early[gauge] + slack[gauge]).map(
            move |gauge| {
                format!("{} {when} rose from {} to {}", NAMES[gauge], early[gauge], late[gauge])
            },
        )
    };
    let at_rest = compare("at rest", SLACK_AT_REST, |cycle| cycle.rest);
    at_rest.chain(compare("at the peak", SLACK_AT_PEAK, |cycle| cycle.peak))
}

pub fn table(cycles: &[Cycle]) -> String {
    let mut table =
        format!("cycle{}   (at rest / peak)\n", NAMES.map(|name| format!("{name:>16}")).concat());
    for (index, Cycle { peak, rest }) in cycles.iter().enumerate() {
        let cells = rest.0.iter().zip(peak.0).map(|(rest, peak)| format!("{rest} / {peak}"));
        let cells: String = cells.map(|cell| format!("{cell:>16}")).collect();
        table += &format!("{:>5}{cells}\n", index + 1);
    }
    table
}

/// User and system time, of all threads.
pub fn processor_time() -> Duration {
    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    let ticks: u64 = fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum();
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}
