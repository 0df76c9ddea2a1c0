//! A toy HTTP server on loopback that can be stopped or frozen.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncWriteExt, TryStreamExt};
use smol::net::{TcpListener, TcpStream};
use smol::{Task, Timer};

/// How long each answer takes.
const WORK: Duration = Duration::from_millis(20);

pub struct Server {
    pub name: &'static str,
    pub address: SocketAddr,
    frozen: Arc<AtomicBool>,
    task: Task<io::Result<()>>,
}

impl Server {
    pub async fn start(name: &'static str) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let frozen = Arc::<AtomicBool>::default();
        let is_frozen = frozen.clone();
        let task = smol::spawn(async move {
            let serve = async |stream| {
                // A client that hangs up is no reason to stop serving the others.
                _ = serve(stream, name, &is_frozen).await;
                Ok(())
            };
            listener.incoming().try_for_each_concurrent(None, serve).await
        });
        Ok(Self { name, address, frozen, task })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Closes its port and its connections.
    pub async fn stop(self) {
        self.task.cancel().await;
    }

    /// From now on it takes connections and requests, and answers none.
    pub fn freeze(&self) {
        self.frozen.store(true, Ordering::Relaxed);
    }
}

async fn serve(mut stream: TcpStream, name: &str, frozen: &AtomicBool) -> io::Result<()> {
    let mut lines = BufReader::new(stream.clone()).lines();
    let mut user = String::from("stranger");
    while let Some(line) = lines.try_next().await? {
        if let Some(value) = line.strip_prefix("x-user: ") {
            user = value.into();
        } else if line.is_empty() && !frozen.load(Ordering::Relaxed) {
            Timer::after(WORK).await;
            let body = format!("hello {user}, this is {name}");
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            stream.write_all(reply.as_bytes()).await?;
        }
    }
    Ok(())
}
