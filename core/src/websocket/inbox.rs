//! The messages that have been read ahead of the user, in order to find the pings behind them.

use std::collections::VecDeque;

use super::Message;

const FULL_WEIGHT: usize = 256 << 10;
/// What a message weighs besides its payload.
const OVERHEAD: usize = 64;

/// Messages that wait for the user. While it is full, stop reading and call
/// [`Session::handle_pause`](super::Session::handle_pause).
#[derive(Default)]
pub struct Inbox {
    messages: VecDeque<Message>,
    weight: usize,
    is_closed: bool,
}

impl Inbox {
    /// Keeps a message, unless it is closed.
    #[inline]
    pub fn push(&mut self, message: Message) {
        if !self.is_closed {
            self.weight += weight(&message);
            self.messages.push_back(message);
        }
    }

    /// The oldest message.
    #[inline]
    pub fn pop(&mut self) -> Option<Message> {
        self.messages.pop_front().inspect(|message| self.weight -= weight(message))
    }

    /// Drops its messages and all later ones, since nobody will read them.
    pub fn close(&mut self) {
        *self = Self { is_closed: true, ..Self::default() };
    }

    /// Whether a message waits.
    pub fn has_message(&self) -> bool {
        !self.messages.is_empty()
    }

    /// Whether enough has been read ahead.
    pub fn is_full(&self) -> bool {
        self.weight >= FULL_WEIGHT
    }
}

#[inline]
fn weight(message: &Message) -> usize {
    message.as_bytes().len() + OVERHEAD
}
