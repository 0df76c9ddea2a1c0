//! The server of one job: a thread for each connection, and a reply that is made ahead.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use anyhow::{Result, ensure};
use tokio_tungstenite::tungstenite;

use crate::job::{Coding, Job, Work};

pub fn run(job: &Job) -> Result<()> {
    let (work, mut body) = (job.work, Vec::new());
    let mut head = String::from("HTTP/1.1 200 OK\r\n");
    match work {
        Work::Decode { coding, length } => {
            head += &format!("content-encoding: {}\r\n", coding.name());
            // A gigabyte at the usual levels would take minutes to prepare.
            let level = |usual| if work.is_huge() { 1 } else { usual };
            let out = &mut body;
            let encoder: Box<dyn Write> = match coding {
                Coding::Gzip => {
                    Box::new(flate2::write::GzEncoder::new(out, flate2::Compression::new(level(6))))
                }
                Coding::Brotli => {
                    Box::new(brotli::CompressorWriter::new(out, 1 << 16, level(5), 22))
                }
                Coding::Zstd => Box::new(zstd::Encoder::new(out, level(3) as i32)?.auto_finish()),
            };
            write_records(length, encoder)?;
        }
        Work::Multipart { length } => write_records(length, File::create(&job.file)?)?,
        Work::Download { length } => write_records(length, &mut body)?,
        Work::Echo { .. } => {}
    }
    let head = format!("{head}content-length: {}\r\n\r\n", body.len());
    let reply = &*[head.into_bytes(), body].concat().leak();
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || {
                stream.set_nodelay(true)?;
                match work {
                    Work::Echo { batch, .. } => echo(stream, batch),
                    Work::Multipart { length } => answer(stream, length as u64, reply),
                    _ => answer(stream, 0, reply),
                }
            });
        }
    });
    Ok(io::copy(&mut io::stdin(), &mut io::sink()).map(drop)?)
}

/// JSON that repeats only after 16 MiB, which is beyond every window.
fn write_records(length: usize, mut out: impl Write) -> io::Result<()> {
    let record = |id: u64| {
        let code = id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44;
        format!(r#"{{"order":{id},"code":"{code:x}","state":"shipped","items":{}}},"#, code % 7)
    };
    let block: Vec<u8> =
        (1..).flat_map(|id| record(id).into_bytes()).take(length.min(16 << 20)).collect();
    (0..length / block.len()).try_for_each(|_| out.write_all(&block))
}

fn answer(stream: TcpStream, least: u64, reply: &[u8]) -> Result<()> {
    let mut reader = BufReader::with_capacity(256 << 10, &stream);
    loop {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            ensure!(reader.read_line(&mut line)? > 0, "the client has gone");
            length =
                line.strip_prefix("content-length:").map_or(Ok(length), |it| it.trim().parse())?;
        }
        ensure!(
            io::copy(&mut reader.by_ref().take(length), &mut io::sink())? >= least,
            "a short upload"
        );
        (&stream).write_all(reply)?;
    }
}

fn echo(stream: TcpStream, batch: usize) -> Result<()> {
    let mut socket = tungstenite::accept(stream)?;
    loop {
        for _ in 0..batch {
            let message = socket.read()?;
            socket.write(message)?;
        }
        socket.flush()?;
    }
}
