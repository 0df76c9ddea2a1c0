//! A server that answers in 20 ms until it falls ill, and logs which calls it has seen.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use smol::io::BufReader;
use smol::net::{TcpListener, TcpStream};
use smol::prelude::*;
use smol::{Task, Timer, future};

const SERVICE_TIME: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Illness {
    /// It closes its port and its connections.
    Dies,
    /// It takes requests, and answers none.
    Freezes,
    /// It answers 503 at once.
    Refuses,
    /// It takes 20 times as long.
    Slows,
}

/// The number of the call behind each request that any of a client's servers has read.
pub type Seen = Arc<Mutex<Vec<usize>>>;

/// What befalls a server, and when.
#[derive(Clone, Copy)]
pub struct Fate(pub Option<Illness>, pub Instant);

pub struct Server {
    pub address: SocketAddr,
    _accepting: Task<Result<()>>,
}

impl Server {
    pub async fn start(fate: Fate, seen: Seen) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let accept = async move {
            loop {
                let (stream, _) = listener.accept().await?;
                smol::spawn(serve(stream, fate, seen.clone()).or(fate.death())).detach();
            }
        };
        Ok(Self { address, _accepting: smol::spawn(accept.or(fate.death())) })
    }
}

impl Fate {
    fn now(self) -> Option<Illness> {
        self.0.filter(|_| self.1 <= Instant::now())
    }

    async fn death(self) -> Result<()> {
        match self.0 {
            Some(Illness::Dies) => _ = Timer::at(self.1).await,
            _ => future::pending().await,
        }
        Ok(())
    }
}

async fn serve(mut stream: TcpStream, fate: Fate, seen: Seen) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream.clone()).lines();
    while let Some(request_line) = lines.try_next().await? {
        while lines.try_next().await?.is_some_and(|line| !line.is_empty()) {}
        let call = request_line.split([' ', '/']).nth(2).context("no target")?.parse()?;
        seen.lock().unwrap().push(call);
        let (status, delay) = match fate.now() {
            Some(Illness::Refuses) => (503, Duration::ZERO),
            Some(Illness::Slows) => (200, 20 * SERVICE_TIME),
            _ => (200, SERVICE_TIME),
        };
        Timer::after(delay).await;
        if fate.now() != Some(Illness::Freezes) {
            let reply = format!("HTTP/1.1 {status} \r\ncontent-length: 2\r\n\r\nok");
            stream.write_all(reply.as_bytes()).await?;
        }
    }
    Ok(())
}
