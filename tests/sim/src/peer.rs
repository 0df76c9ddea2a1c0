//! What listens at an address.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use crate::http1::{Http1, Reply, Seen};

#[derive(Clone)]
pub struct Peer {
    pub(crate) mode: Mode,
    /// One way.
    pub(crate) latency: Duration,
    /// Towards the client, in bytes a second.
    pub(crate) bandwidth: Option<u64>,
    accept: Rc<dyn Fn() -> Box<dyn Session>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Up,
    /// Accepts connections and reads nothing, like a stopped process.
    Frozen,
    /// Refuses connections, and resets those that it had.
    Dead,
    /// No packet comes back.
    Silent,
}

/// The server's side of one connection. Implement it to speak something other than HTTP/1.1.
pub trait Session {
    /// Reads bytes, adds each request that they complete to `seen`, and says what to do. `blank`
    /// is a request that has only its time and place filled in.
    fn receive(&mut self, data: &[u8], blank: &Seen, seen: &mut Vec<Seen>) -> Vec<Act>;
}

/// One step of a server's script.
#[derive(Clone, Debug)]
pub enum Act {
    Wait(Duration),
    /// Has the session receive nothing after this long. Unlike `Wait`, it holds nothing up.
    Wake(Duration),
    Send(Bytes),
    Close,
    Reset,
}

impl Peer {
    pub fn speaking<S: Session + 'static>(accept: impl Fn() -> S + 'static) -> Self {
        Self {
            mode: Mode::Up,
            latency: Duration::ZERO,
            bandwidth: None,
            accept: Rc::new(move || Box::new(accept())),
        }
    }

    /// Answers each HTTP/1.1 request once it has read all of it.
    pub fn handling(handler: impl FnMut(&Seen) -> Reply + 'static) -> Self {
        Self::handling_heads(|_| None, handler)
    }

    /// As [`Self::handling`], but `early` may say something as soon as it has the head.
    pub fn handling_heads(
        early: impl Fn(&Seen) -> Option<Reply> + 'static,
        handler: impl FnMut(&Seen) -> Reply + 'static,
    ) -> Self {
        let (early, handler) = (Rc::new(early), Rc::new(RefCell::new(handler)));
        Self::speaking(move || Http1::new(early.clone(), handler.clone()))
    }

    /// Gives these replies in order, and the last one from then on.
    pub fn scripted(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies: Vec<Reply> = replies.into_iter().collect();
        Self::handling(
            move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() },
        )
    }

    pub fn replying(status: u16) -> Self {
        Self::scripted([Reply::status(status)])
    }

    pub fn silent() -> Self {
        Self::replying(200).mode(Mode::Silent)
    }

    /// Its side of a new connection.
    pub fn accept(&self) -> Box<dyn Session> {
        (self.accept)()
    }

    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub fn latency(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }

    pub fn bandwidth(self, bytes_per_second: u64) -> Self {
        Self { bandwidth: Some(bytes_per_second), ..self }
    }
}
