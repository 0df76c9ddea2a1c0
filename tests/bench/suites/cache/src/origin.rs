//! The server that fills the caches. It is idle while hits are timed, and counts to prove it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use bench_measure::forever;

pub struct Origin {
    pub address: SocketAddr,
    requests: &'static AtomicUsize,
}

impl Origin {
    pub fn start(length: usize) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, requests) = (listener.local_addr()?, forever(AtomicUsize::new(0)));
        let head = format!(
            "HTTP/1.1 200 OK\r\nserver: origin\r\ncontent-type: application/json\r\n\
             cache-control: max-age=86400\r\netag: \"5f3a-61c2\"\r\nvary: Accept-Encoding\r\n\
             last-modified: Tue, 14 Nov 2023 22:13:20 GMT\r\ncontent-length: {length}\r\n\r\n"
        );
        let reply = forever(head + &"r".repeat(length));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                thread::spawn(move || serve(&stream, reply, requests));
            }
        });
        Ok(Self { address, requests })
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn serve(mut stream: &TcpStream, reply: &str, requests: &AtomicUsize) -> io::Result<()> {
    stream.set_nodelay(true)?;
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            requests.fetch_add(1, Ordering::SeqCst);
            stream.write_all(reply.as_bytes())?;
        }
    }
    Ok(())
}
