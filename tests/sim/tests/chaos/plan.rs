//! What a seed settles before its run begins, and the dice that all parts throw.

use std::time::Duration;

use fastrand::Rng;
use okwire_sim::{Faults, ms};

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Nothing breaks or stalls, so a call may fail only by its caller's doing. Elsewhere a timeout
    /// would hide a lost wake-up.
    pub is_calm: bool,
    pub scheme: &'static str,
    pub faults: Faults,
    /// One answer in this many has a flaw.
    pub flaw_odds: u32,
    /// The longest that a packet, a server or the host usually takes.
    pub pace: Duration,
    /// The sizes of bodies. The last is the rare one.
    pub sizes: [usize; 4],
    /// Calls go to this many of the pages. With few, they meet in the cache.
    pub pages: usize,
    /// One call in this many is a write, and one caller in this many reads slowly.
    pub write_odds: u32,
    pub slow_odds: u32,
    pub proxy_wants_login: bool,
}

pub trait Dice {
    fn one_in(&mut self, odds: u32) -> bool;
    fn pick<T: Clone>(&mut self, among: &[T]) -> T;
    fn up_to(&mut self, longest: Duration) -> Duration;
}

impl Plan {
    pub fn new(rng: &mut Rng) -> Self {
        let is_calm = rng.one_in(4);
        // Small pieces and large bodies would together take most of the run's time.
        let (split, sizes) = match rng.u8(..50) {
            0 => (Some(12), [0, 1, 30, 200]),
            1..6 => (Some(400), [0, 30, 700, 3000]),
            6..8 => (rng.pick(&[None, Some(60_000)]), [700, 700, 600_000, 1_200_000]),
            8..16 => (Some(9000), [1, 700, 3000, 70_000]),
            _ => (None, [0, 30, 700, rng.pick(&[3000, 20_000])]),
        };
        let is_slow = split.is_none_or(|most| most > 1000);
        let pace = if is_slow { rng.pick(&[ms(0), ms(3), ms(20), ms(20)]) } else { ms(2) };
        let pieces = split.map_or(1, |most| 1 + (200 + sizes[2]) / most);
        let mut chance = |most| match is_calm || rng.bool() {
            true => 0.0,
            false => rng.f64() * most / pieces as f64,
        };
        let (reset, stall) = (chance(0.05), chance(0.02));
        Self {
            is_calm,
            scheme: if rng.one_in(40) { "https" } else { "http" },
            faults: Faults {
                split,
                jitter: rng.up_to(pace / 2),
                reset,
                stall,
                heeds_marks: rng.bool(),
            },
            flaw_odds: rng.pick(&[3, 8, 30]),
            pace,
            sizes,
            pages: rng.pick(&[1, 1, 2, 6]),
            write_odds: rng.pick(&[2, 4, 10]),
            slow_odds: if sizes[3] > 100_000 { 3 } else { 10 },
            proxy_wants_login: rng.bool(),
        }
    }

    /// True one time in `odds`, and never in a calm run.
    pub fn goes_wrong(&self, rng: &mut Rng, odds: u32) -> bool {
        !self.is_calm && rng.one_in(odds)
    }

    /// How long some piece of work takes: usually little, and now and then longer than any timeout.
    pub fn delay(&self, rng: &mut Rng) -> Duration {
        let longest = match rng.u8(..40) {
            0 if !self.is_calm => rng.pick(&[ms(8000), ms(90_000)]),
            1..5 => ms(400),
            5..12 => ms(0),
            _ => self.pace,
        };
        rng.up_to(longest)
    }
}

impl Dice for Rng {
    fn one_in(&mut self, odds: u32) -> bool {
        self.u32(..odds) == 0
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.usize(..among.len())].clone()
    }

    /// In whole milliseconds, so that things often happen at the same moment.
    fn up_to(&mut self, longest: Duration) -> Duration {
        ms(self.u64(..=longest.as_millis() as u64))
    }
}
