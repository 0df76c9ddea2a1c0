//! The table of one workload.

use bench_harness::{Series, Table, figure};
use bench_measure::Sample;

pub const LEGEND: &str = "\
CPU is the client's, per call, user and system together; ± is half the range of the rounds.
`÷ floor` is CPU as a multiple of the floor's. `× peer` is calls per CPU-second as a multiple of that peer's.";

pub const FLOOR: &str = "floor";

/// A column of medians.
type Column = (&'static str, fn(&Sample) -> f64);

const COLUMNS: [Column; 6] = [
    ("user µs", |sample| sample.user_cpu),
    ("calls/s", |sample| sample.calls_per_second),
    ("p50 µs", |sample| sample.p50),
    ("p99 µs", |sample| sample.p99),
    ("peak MB", |sample| sample.peak_megabytes),
    ("allocs", |sample| sample.allocations),
];

pub struct Row<'a> {
    pub client: &'a str,
    pub samples: Vec<Sample>,
}

impl Row<'_> {
    pub fn cpu(&self) -> Series {
        Series::of(&self.samples, |sample| sample.cpu)
    }
}

pub fn is_ours(client: &str) -> bool {
    client.starts_with("okwire")
}

pub fn table(rows: &[Row]) -> Table {
    let baselines = || rows.iter().filter(|row| !is_ours(row.client));
    let headings = ["client", "CPU µs"].into_iter().chain(COLUMNS.map(|(heading, _)| heading));
    let ratio_headings = baselines().map(|baseline| match baseline.client {
        FLOOR => format!("÷ {FLOOR}"),
        peer => format!("× {peer}"),
    });
    let mut table = Table::new(headings.map(String::from).chain(ratio_headings));
    for row in rows {
        let medians = COLUMNS.iter().map(|(_, column)| Series::of(&row.samples, column));
        let ratios = baselines().map(|baseline| match baseline.client {
            FLOOR => row.cpu().over(&baseline.cpu()),
            _ => baseline.cpu().over(&row.cpu()),
        });
        let mut cells = vec![row.client.into(), row.cpu().with_spread()];
        cells.extend(medians.chain(ratios).map(|series| figure(series.median())));
        table.row(cells);
    }
    table
}
