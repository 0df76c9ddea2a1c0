//! What one call asks for, how the server answers it, and how the caller checks the answer.

use std::io::{self, Cursor};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::thread;

use fastrand::Rng;
use futures::channel::mpsc;
use futures::{StreamExt, stream};
use okwire::driver::Mode;
use okwire::{Body, Bytes, Call, Client, Error, Result};
use okwire_testkit::{Exchange, Server};

use crate::round::pause;

/// Every body is a stretch of this, so one that reaches the wrong call shows.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 1 << 20];
    Rng::with_seed(0).fill(&mut noise);
    noise
});

#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    start: usize,
    length: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Job {
    Whole(Stretch),
    InPieces(Stretch),
    /// The caller reads one piece, and leaves the response to another thread to drop.
    Abandoned(Stretch),
    /// The server echoes it. Another thread feeds it, piece by piece.
    FedUpload(Stretch),
    /// The same, from a blocking reader.
    ReadUpload(Stretch),
    Unanswered,
    StalledBody(Stretch),
    StalledUpload(Stretch),
}

#[derive(Debug)]
pub enum End {
    Done,
    Failed(Error),
    WrongBytes,
    Dropped,
}

/// Counts the pieces that either side has read, to tell a slow round from a stalled one.
pub type Pulse = Arc<AtomicUsize>;

pub enum Response {
    Async(okwire::Response),
    Blocking(okwire_blocking::Response),
}

impl Stretch {
    /// Mostly small, and now and then more than the client will buffer.
    fn any(random: &mut Rng) -> Self {
        let longest = if random.u8(..8) == 0 { 900_000 } else { 3000 };
        Self { start: random.usize(..100_000), length: random.usize(1..longest) }
    }

    fn bytes(self) -> &'static [u8] {
        &NOISE[self.start..][..self.length]
    }

    fn pieces(self) -> impl Iterator<Item = &'static [u8]> {
        self.bytes().chunks(self.length.div_ceil(1 + self.start % 4))
    }
}

impl Job {
    pub fn finite(random: &mut Rng) -> Self {
        let kinds = [
            Self::Whole,
            Self::Whole,
            Self::InPieces,
            Self::Abandoned,
            Self::FedUpload,
            Self::ReadUpload,
        ];
        random.choice(kinds).unwrap()(Stretch::any(random))
    }

    pub fn endless(random: &mut Rng) -> Self {
        let kinds = [|_| Self::Unanswered, Self::StalledBody, Self::StalledUpload];
        random.choice(kinds).unwrap()(Stretch::any(random))
    }

    pub fn any(random: &mut Rng) -> Self {
        if random.bool() { Self::finite(random) } else { Self::endless(random) }
    }

    pub fn is_endless(self) -> bool {
        matches!(self, Self::Unanswered | Self::StalledBody(_) | Self::StalledUpload(_))
    }

    pub fn call<M: Mode>(self, client: &Client<M>, server: &Server, random: &mut Rng) -> Call<M> {
        let get = |how, Stretch { start, length }| {
            client.get(server.url(&format!("/{how}/{start}/{length}")))
        };
        let echo = |body: Body| client.post(server.url("/echo")).body(body);
        let request = match self {
            Self::Whole(stretch) => get("whole", stretch),
            Self::InPieces(stretch) | Self::Abandoned(stretch) => get("pieces", stretch),
            Self::StalledBody(stretch) => get("stalled", stretch),
            Self::Unanswered => client.get(server.url("/unanswered")),
            Self::FedUpload(stretch) => echo(Body::from_stream(feed(stretch, random.fork()))),
            Self::ReadUpload(stretch) => echo(Body::from_reader(Cursor::new(stretch.bytes()))),
            Self::StalledUpload(stretch) => {
                echo(Body::from_stream(feed(stretch, random.fork()).chain(stream::pending())))
            }
        };
        request.call()
    }

    pub async fn check(self, response: Result<Response>, pulse: Pulse) -> End {
        self.read(response, pulse).await.unwrap_or_else(End::Failed)
    }

    async fn read(self, response: Result<Response>, pulse: Pulse) -> Result<End> {
        let mut response = response?;
        let mut expected = match self {
            Self::Unanswered | Self::StalledUpload(_) => return Ok(End::WrongBytes),
            Self::Whole(stretch)
            | Self::InPieces(stretch)
            | Self::Abandoned(stretch)
            | Self::FedUpload(stretch)
            | Self::ReadUpload(stretch)
            | Self::StalledBody(stretch) => stretch.bytes(),
        };
        while let Some(piece) = response.chunk().await? {
            pulse.fetch_add(1, Relaxed);
            let Some(rest) = expected.strip_prefix(&*piece) else { return Ok(End::WrongBytes) };
            expected = rest;
            if let Self::Abandoned(_) = self {
                thread::spawn(|| drop(response));
                return Ok(End::Done);
            }
        }
        Ok(if expected.is_empty() && !self.is_endless() { End::Done } else { End::WrongBytes })
    }
}

impl Response {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        match self {
            Self::Async(response) => response.chunk().await,
            Self::Blocking(response) => response.chunk(),
        }
    }
}

fn feed(stretch: Stretch, mut random: Rng) -> mpsc::UnboundedReceiver<io::Result<&'static [u8]>> {
    let (sender, receiver) = mpsc::unbounded();
    thread::spawn(move || {
        for piece in stretch.pieces() {
            _ = sender.unbounded_send(Ok(piece));
            pause(&mut random);
        }
    });
    receiver
}

pub fn serve(exchange: &mut Exchange, pulse: &Pulse) {
    let target = exchange.target().to_owned();
    match target.split('/').collect::<Vec<_>>()[1..] {
        ["echo"] => {
            let mut body = Vec::new();
            while let Some(piece) = exchange.read() {
                pulse.fetch_add(1, Relaxed);
                body.extend_from_slice(&piece);
            }
            exchange.ok(body);
        }
        [how, start, length] => {
            let stretch =
                Stretch { start: start.parse().unwrap(), length: length.parse().unwrap() };
            if how == "whole" {
                return exchange.ok(stretch.bytes());
            }
            exchange.start(200, &[]);
            let mut random = Rng::with_seed(stretch.start as u64);
            for piece in stretch.pieces() {
                pause(&mut random);
                exchange.write(piece);
            }
            if how == "stalled" {
                exchange.wait_for_hang_up();
            }
        }
        _ => exchange.wait_for_hang_up(),
    }
}
