//! Priorities, and the rule that keeps the low ones from starving.

/// How soon a queued call runs. Calls of one priority to one host run first in, first out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Before the others.
    High,
    /// The default.
    #[default]
    Normal,
    /// After the others.
    Low,
}

pub(super) const LEVELS: usize = 3;

/// A waiting priority gets a turn once it has been passed over this many times.
const PATIENCE: u8 = 16;

/// Counts how often each priority has been passed over.
#[derive(Default)]
pub(super) struct Turns([u8; LEVELS]);

impl Turns {
    /// Whose turn it is, among the levels that have something waiting.
    pub(super) fn next(&self, waiting: [bool; LEVELS]) -> Option<usize> {
        let mut levels = (0..LEVELS).filter(|&level| waiting[level]);
        levels.clone().find(|&level| self.0[level] >= PATIENCE).or_else(|| levels.next())
    }

    pub(super) fn take(&mut self, taken: usize, waiting: [bool; LEVELS]) {
        for (level, passed) in self.0.iter_mut().enumerate() {
            *passed = if waiting[level] && level != taken { passed.saturating_add(1) } else { 0 };
        }
    }
}
