//! Lets replies pile up for a moment when many are coming one by one, since waking the host costs more
//! than reading a small reply does.
//!
//! A rest lasts at most a quarter of the time that the quickest of the latest calls took, and a fifth
//! of a millisecond. A client with few calls, or whose replies are far apart, takes none.

use std::time::Duration;

use crate::Time;

const LONGEST: Duration = Duration::from_micros(200);
/// A shorter sleep costs as much as it saves.
const SHORTEST: Duration = Duration::from_micros(50);
/// With fewer exchanges under way, the servers would run out of work meanwhile.
const CROWD: usize = 16;
/// How many replies a rest must be likely to collect.
const HARVEST: u32 = 4;

#[derive(Default)]
pub(super) struct Rest {
    /// How many exchanges have ended in this turn, and how long the quickest took.
    ended: Option<(u32, Duration)>,
    last_turn: Time,
}

impl Rest {
    pub(super) fn note_end(&mut self, took: Duration) {
        let (count, quickest) = self.ended.get_or_insert((0, took));
        (*count, *quickest) = (count.saturating_add(1), took.min(*quickest));
    }

    /// Until when to rest after this turn, if at all.
    pub(super) fn end_turn(&mut self, now: Time, under_way: usize) -> Option<Time> {
        let (count, quickest) = self.ended.take()?;
        let between_replies = (now - std::mem::replace(&mut self.last_turn, now)) / count;
        let length = LONGEST.min(quickest / 4);
        let pays = under_way >= CROWD && length >= SHORTEST && between_replies <= length / HARVEST;
        pays.then(|| now + length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rest after a turn that came `gap` µs after the last and ended calls that took so many µs.
    fn rest_after(gap: u64, took: &[u64], under_way: usize) -> Option<u128> {
        let (mut rest, now) = (Rest::default(), Time::from(Duration::from_micros(gap)));
        took.iter().for_each(|&took| rest.note_end(Duration::from_micros(took)));
        rest.end_turn(now, under_way).map(|until| (until - now).as_micros())
    }

    #[test]
    fn lasts_a_quarter_of_the_quickest_call_up_to_its_limit() {
        assert_eq!(rest_after(10, &[600], 63), Some(150));
        assert_eq!(rest_after(10, &[50_000], 63), Some(200));
        assert_eq!(rest_after(10, &[50_000, 400, 600], 63), Some(100));
    }

    #[test]
    fn is_not_taken_where_it_would_not_pay() {
        assert_eq!(rest_after(10, &[600], 15), None, "few calls");
        assert_eq!(rest_after(10, &[600, 60], 1000), None, "one quick caller among long polls");
        assert_eq!(rest_after(100, &[50_000], 63), None, "replies far apart");
        assert_eq!(rest_after(10, &[], 63), None, "no reply");
    }
}
