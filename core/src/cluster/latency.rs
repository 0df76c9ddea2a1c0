//! Estimates of the time to a response head, in whole microseconds and in constant space.

use std::time::Duration;

use crate::Time;

/// An estimate that gets no samples halves this often, so that a server is not shunned for ever.
const HALF_LIFE: u64 = 5_000_000;

/// One server's moving average.
#[derive(Default)]
pub(super) struct Average {
    micros: Option<u64>,
    sampled: Time,
}

/// Follows the 95th percentile of a whole cluster: a sample above the estimate raises it 19 times
/// as far as one below lowers it, so it rests where one sample in 20 is above.
#[derive(Default)]
pub(super) struct Tail {
    micros: Option<u64>,
    samples: u64,
}

pub(super) fn micros(span: Duration) -> u64 {
    Time::from(span).as_nanos() / 1000
}

impl Average {
    pub(super) fn get(&self) -> Option<u64> {
        self.micros
    }

    /// The estimate, lowered for its age: at the usual rate, or this many times slower.
    pub(super) fn faded(&self, now: Time, slower: u32) -> Option<u64> {
        Some(self.micros? >> (micros(now - self.sampled) / HALF_LIFE / u64::from(slower)).min(63))
    }

    pub(super) fn add(&mut self, now: Time, sample: u64) {
        let fresh = self.micros.filter(|_| micros(now - self.sampled) < HALF_LIFE);
        // One request that is slow by nature must not have its server shunned.
        let blend = |old: u64| (3 * old + sample.min(4 * old + 1000)) / 4;
        self.restart(now, Some(fresh.map_or(sample, blend)));
    }

    /// Forgets all but this sample.
    pub(super) fn restart(&mut self, now: Time, sample: Option<u64>) {
        (self.micros, self.sampled) = (sample, now);
    }

    /// Takes word that an answer would have taken at least this long.
    pub(super) fn raise_to(&mut self, now: Time, least: u64) {
        if self.faded(now, 1) < Some(least) {
            self.restart(now, Some(least));
        }
    }
}

impl Tail {
    pub(super) fn get(&self) -> Option<u64> {
        self.micros
    }

    pub(super) fn add(&mut self, sample: u64) {
        // The first steps are long, since the first samples include making the connections.
        self.samples = (self.samples + 1).min(128);
        let old = self.micros.unwrap_or(sample);
        let step = old / self.samples + 1;
        self.micros = Some(sample.min(old + 19 * step).max(old.saturating_sub(step)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_settles_near_the_95th_percentile() {
        let (mut rng, mut tail) = (fastrand::Rng::with_seed(1), Tail::default());
        tail.add(900_000);
        let mut above = 0;
        for index in 0..10_500 {
            let sample = (-20_000.0 * (1.0 - rng.f64()).ln()) as u64;
            above += u32::from(index >= 500 && Some(sample) > tail.get());
            tail.add(sample);
        }
        assert!((400..800).contains(&above), "{above} of 10,000 samples were above it");
    }
}
