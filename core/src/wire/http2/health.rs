//! Whether a connection's peer is alive and behaving: pings, and the limits on floods.

use std::time::Duration;

use super::frame::{Code, Violation};
use crate::Time;
use crate::wire::channel::Channel;

/// A call that gives up after this much silence casts doubt on the connection.
const SUSPICIOUS_SILENCE: Duration = Duration::from_millis(100);
/// How long a connection in doubt has to answer a ping.
const PROBE_TIME: Duration = Duration::from_secs(1);
/// The most frames in a second, and in a row, that move no call forward.
const MAX_CHATTER: u32 = 10_000;
/// The most acknowledgements that may wait for a peer that does not read.
const MAX_UNSENT_REPLIES: u32 = 1000;

pub(super) struct Health {
    last_heard: Time,
    /// Set while the connection is in doubt.
    probe_due: Option<Time>,
    ping_interval: Duration,
    /// When the regular ping was sent, if nothing has been heard since.
    pinged: Option<Time>,
    chatter: u32,
    chatter_since: Time,
    unsent_replies: u32,
    /// Where in the outbox the first of them is.
    first_reply: u64,
}

/// What the time calls for.
pub(super) enum Verdict {
    Fine,
    Ping,
    /// A connection in doubt did not answer. Its streams may yet finish.
    Retire,
    /// The regular ping was not answered.
    Dead,
}

impl Health {
    pub(super) fn new(now: Time, ping_interval: Option<Duration>) -> Self {
        Self {
            last_heard: now,
            probe_due: None,
            ping_interval: ping_interval.unwrap_or(Duration::MAX),
            pinged: None,
            chatter: 0,
            chatter_since: now,
            unsent_replies: 0,
            first_reply: 0,
        }
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.probe_due.is_some()
    }

    /// Any byte shows that the path works, and a ping's answer may be queued behind many.
    pub(super) fn hear(&mut self, now: Time) {
        (self.last_heard, self.probe_due, self.pinged) = (now, None, None);
    }

    /// A call has given up. Returns whether to send a ping.
    pub(super) fn doubt(&mut self, now: Time) -> bool {
        let begins = !self.is_in_doubt() && self.last_heard + SUSPICIOUS_SILENCE <= now;
        if begins {
            self.probe_due = Some(now + PROBE_TIME);
        }
        begins
    }

    pub(super) fn timer(&self) -> Time {
        self.ping_due().min(self.probe_due.unwrap_or(Time::NEVER))
    }

    pub(super) fn check(&mut self, now: Time) -> Verdict {
        if self.probe_due.take_if(|due| *due <= now).is_some() {
            Verdict::Retire
        } else if now < self.ping_due() {
            Verdict::Fine
        } else if self.pinged.replace(now).is_some() {
            Verdict::Dead
        } else {
            Verdict::Ping
        }
    }

    pub(super) fn note_progress(&mut self) {
        self.chatter = 0;
    }

    pub(super) fn note_frame(&mut self, now: Time) -> Result<(), Violation> {
        if self.chatter_since + Duration::from_secs(1) <= now {
            (self.chatter, self.chatter_since) = (0, now);
        }
        self.chatter += 1;
        within(self.chatter, MAX_CHATTER, "it floods the connection with frames that carry nothing")
    }

    pub(super) fn note_reply(&mut self, channel: &Channel) -> Result<(), Violation> {
        if self.unsent_replies == 0 {
            self.first_reply = channel.outbox.end();
        }
        self.unsent_replies += 1;
        within(
            self.unsent_replies,
            MAX_UNSENT_REPLIES,
            "it floods the connection with frames that need an answer",
        )
    }

    pub(super) fn note_written(&mut self, channel: &Channel) {
        if channel.has_sent(self.first_reply) {
            self.unsent_replies = 0;
        }
    }

    fn ping_due(&self) -> Time {
        self.pinged.unwrap_or(self.last_heard) + self.ping_interval
    }
}

fn within(count: u32, limit: u32, otherwise: &'static str) -> Result<(), Violation> {
    if count <= limit {
        Ok(())
    } else {
        Err(Violation::Protocol(Code::ENHANCE_YOUR_CALM, otherwise))
    }
}
