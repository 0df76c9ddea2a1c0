//! The containers that the machines keep their state in.

mod arena;
mod map;
mod timers;

pub(crate) use arena::{Arena, Key};
pub(crate) use map::{Map, seeded_map};
pub(crate) use timers::Timers;

/// A number in decimal. Code that every page links uses this, as `format!` would add 1 KB to it.
pub(crate) fn digits(number: u64) -> String {
    let mut text = if number < 10 { String::new() } else { digits(number / 10) };
    text.push(char::from(b'0' + (number % 10) as u8));
    text
}
