//! One deadline for each slot of an arena, nearly free when it never fires.
//!
//! Moving a deadline later, or clearing it, is a single store: the slot's heap entry stays where it
//! was and is put right only if it reaches the top. A slot has at most one entry.

use crate::Time;

#[derive(Default)]
pub(crate) struct Timers {
    slots: Vec<Slot>,
    /// A binary min-heap. No entry is later than its slot's deadline.
    heap: Vec<(Time, usize)>,
    armed: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    due: Time,
    position: Option<u32>,
}

impl Timers {
    /// Sets a slot's deadline; [`Time::NEVER`] clears it.
    pub(crate) fn set(&mut self, index: usize, due: Time) {
        if index >= self.slots.len() {
            self.slots.resize(index + 1, Slot { due: Time::NEVER, position: None });
        }
        let slot = &mut self.slots[index];
        self.armed += usize::from(due != Time::NEVER);
        self.armed -= usize::from(slot.due != Time::NEVER);
        slot.due = due;
        match slot.position {
            Some(position) if due < self.heap[position as usize].0 => {
                self.rise(position as usize, (due, index))
            }
            None if due != Time::NEVER => {
                self.heap.push((due, index));
                self.rise(self.heap.len() - 1, (due, index));
            }
            _ => {}
        }
    }

    /// When to call [`Self::pop_due`]. It may be early, never late.
    pub(crate) fn next(&self) -> Time {
        if self.armed == 0 { Time::NEVER } else { self.heap[0].0 }
    }

    /// Clears and returns a slot whose deadline has come.
    pub(crate) fn pop_due(&mut self, now: Time) -> Option<usize> {
        while let Some(&(at, index)) = self.heap.first().filter(|(at, _)| *at <= now) {
            self.slots[index].position = None;
            self.heap.swap_remove(0);
            if let Some(&last) = self.heap.first() {
                self.sink(last);
            }
            let due = self.slots[index].due;
            if due == at {
                self.set(index, Time::NEVER);
                return Some(index);
            }
            self.set(index, due);
        }
        None
    }

    fn rise(&mut self, mut position: usize, entry: (Time, usize)) {
        while position > 0 && entry < self.heap[(position - 1) / 2] {
            self.place(position, self.heap[(position - 1) / 2]);
            position = (position - 1) / 2;
        }
        self.place(position, entry);
    }

    fn sink(&mut self, entry: (Time, usize)) {
        let mut position = 0;
        loop {
            let children = (2 * position + 1..self.heap.len()).take(2);
            match children.min_by_key(|&child| self.heap[child]) {
                Some(child) if self.heap[child] < entry => {
                    self.place(position, self.heap[child]);
                    position = child;
                }
                _ => return self.place(position, entry),
            }
        }
    }

    fn place(&mut self, position: usize, entry: (Time, usize)) {
        self.heap[position] = entry;
        self.slots[entry.1].position = Some(position as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fires_as_a_plain_table_would() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut timers, mut model, mut now) = (Timers::default(), [Time::NEVER; 16], 0);
            for _ in 0..300 {
                let slot = rng.usize(..16);
                model[slot] = if rng.u8(..4) == 0 {
                    Time::NEVER
                } else {
                    Time::from_nanos(now + rng.u64(1..90))
                };
                timers.set(slot, model[slot]);
                let earliest = *model.iter().min().unwrap();
                assert!(timers.next() <= earliest, "seed {seed}");
                assert_eq!(timers.next() == Time::NEVER, earliest == Time::NEVER, "seed {seed}");

                now += rng.u64(..10);
                while let Some(slot) = timers.pop_due(Time::from_nanos(now)) {
                    assert_eq!(Some(&model[slot]), model.iter().min(), "seed {seed}");
                    assert!(model[slot].as_nanos() <= now, "seed {seed}");
                    model[slot] = Time::NEVER;
                }
                assert!(model.iter().all(|due| due.as_nanos() > now), "seed {seed}");
                assert!(timers.heap.len() <= 16);
            }
        }
    }
}
