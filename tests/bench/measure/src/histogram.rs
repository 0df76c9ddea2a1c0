//! Latencies in constant memory, recorded from any thread without a lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Each power of two is cut into 2⁷ buckets, so a quantile is within 1% of the true value.
const PRECISION: u32 = 7;

/// Counts of durations.
pub struct Histogram(Vec<AtomicU64>);

impl Default for Histogram {
    fn default() -> Self {
        Self((0..=bucket(u64::MAX)).map(|_| AtomicU64::new(0)).collect())
    }
}

impl Histogram {
    pub fn record(&self, latency: Duration) {
        self.0[bucket(latency.as_nanos() as u64)].fetch_add(1, Relaxed);
    }

    /// The duration that this share (0 to 1) of the records did not exceed.
    pub fn quantile(&self, share: f64) -> Duration {
        let counts = self.0.iter().map(|count| count.load(Relaxed));
        let rank = (counts.clone().sum::<u64>() as f64 * share).ceil() as u64;
        let running_totals = counts.scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        let index = running_totals.take_while(|&total| total < rank).count() as u64;
        let shift = (index >> PRECISION).saturating_sub(1);
        Duration::from_nanos((index - (shift << PRECISION)) << shift)
    }
}

fn bucket(nanos: u64) -> usize {
    let shift = (nanos | 1).ilog2().saturating_sub(PRECISION);
    ((shift as usize) << PRECISION) + (nanos >> shift) as usize
}

#[test]
fn quantiles_are_within_one_percent_at_every_scale() {
    for unit in [1, 1_000, 7_000_000].map(Duration::from_nanos) {
        let histogram = Histogram::default();
        (1..=1000).for_each(|step| histogram.record(unit * step));
        for (share, step) in [(0.1, 100), (0.5, 500), (0.99, 990)] {
            let error = histogram.quantile(share).div_duration_f64(unit * step) - 1.0;
            assert!(error.abs() < 0.01, "{share} in steps of {unit:?} is off by {error}");
        }
    }
}
