//! The HTTP/2 floor: one connection, a canned header block, and one write for each turn.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail};
use bench_measure::{Job, Lane, Meter, Reply};

use super::socket::{Network, READ_SIZE};
use crate::{CONNECTION_WINDOW, STREAM_WINDOW};

// Frame types and flags, RFC 9113 §6.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

/// `:status: 200` is entry 8 of the static table, RFC 7541 appendix A.
const STATUS_200: u8 = 0x88;

pub fn run(job: &'static Job, meter: &'static Meter, mut network: Network) -> Result<()> {
    let mut socket = network.connect(job.addresses[0], 0)?;
    let mut connection = Connection::new(job);
    for _ in 0..job.shape.in_flight {
        connection.start(meter.lane());
    }
    let mut events = mio::Events::with_capacity(1);
    let mut buffer = vec![0; READ_SIZE];
    loop {
        network.poll.poll(&mut events, None)?;
        socket.receive(&mut buffer, |bytes| connection.receive(bytes))?;
        let sent = socket.send(&connection.output)?;
        connection.output.drain(..sent);
    }
}

struct Connection {
    output: Vec<u8>,
    /// The first request puts its fields in the dynamic table, and the others point at them.
    first_block: Option<Vec<u8>>,
    later_block: Vec<u8>,
    /// Streams in the order of their ids, from `oldest_id` on. Finished ones leave a gap.
    streams: VecDeque<Option<Stream>>,
    oldest_id: u32,
    /// The header of the frame that is arriving, and how many of that frame's bytes have come.
    header: [u8; 9],
    position: usize,
    /// Body bytes since the connection's window was last reopened.
    consumed: u32,
}

struct Stream {
    lane: Lane,
    reply: Reply,
}

impl Connection {
    fn new(job: &Job) -> Self {
        let mut output = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
        // No pushes, and the window of each stream.
        let settings = [(2_u16, 0), (4, STREAM_WINDOW)]
            .map(|(id, value)| [&id.to_be_bytes()[..], &value.to_be_bytes()].concat());
        write_frame(&mut output, SETTINGS, 0, 0, &settings.concat());
        write_frame(&mut output, WINDOW_UPDATE, 0, 0, &CONNECTION_WINDOW.to_be_bytes());
        let (first_block, later_block) = header_blocks(job);
        Self {
            output,
            first_block: Some(first_block),
            later_block,
            streams: VecDeque::new(),
            oldest_id: 1,
            header: [0; 9],
            position: 0,
            consumed: 0,
        }
    }

    fn start(&mut self, lane: Lane) {
        let id = self.oldest_id + 2 * self.streams.len() as u32;
        let first_block = self.first_block.take();
        let block = first_block.as_ref().unwrap_or(&self.later_block);
        write_frame(&mut self.output, HEADERS, END_STREAM | END_HEADERS, id, block);
        self.streams.push_back(Some(Stream { lane, reply: Reply { status: 0, length: 0 } }));
    }

    /// Walks over frames, however they are cut, and copies nothing but their headers.
    fn receive(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if let Some(missing @ [_, ..]) = self.header.get_mut(self.position..) {
                let count = missing.len().min(bytes.len());
                missing[..count].copy_from_slice(&bytes[..count]);
                bytes = &bytes[count..];
                self.position += count;
                if count < missing.len() {
                    break;
                }
            }
            let [l0, l1, l2, kind, flags, id @ ..] = self.header;
            let id = u32::from_be_bytes(id);
            let end = self.header.len() + u32::from_be_bytes([0, l0, l1, l2]) as usize;
            let (payload, rest) = bytes.split_at(bytes.len().min(end - self.position));
            match kind {
                DATA => {
                    self.stream(id)?.as_mut().context("a late frame")?.reply.length +=
                        payload.len();
                    self.consumed += payload.len() as u32;
                }
                HEADERS if self.position == self.header.len() && is_200(payload) => {
                    self.stream(id)?.as_mut().context("a late frame")?.reply.status = 200;
                }
                RST_STREAM | GOAWAY => bail!("the server gave up, with a frame of type {kind}"),
                _ => {}
            }
            bytes = rest;
            self.position += payload.len();
            if self.position == end {
                self.position = 0;
                self.end_frame(kind, flags, id)?;
            }
        }
        Ok(())
    }

    fn end_frame(&mut self, kind: u8, flags: u8, id: u32) -> Result<()> {
        if kind == SETTINGS && flags & ACK == 0 {
            write_frame(&mut self.output, SETTINGS, ACK, 0, &[]);
        }
        if self.consumed > CONNECTION_WINDOW / 2 {
            let increment = std::mem::take(&mut self.consumed).to_be_bytes();
            write_frame(&mut self.output, WINDOW_UPDATE, 0, 0, &increment);
        }
        if matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0 {
            let Stream { mut lane, reply } = self.stream(id)?.take().context("a late frame")?;
            lane.finish(reply);
            while self.streams.pop_front_if(|stream| stream.is_none()).is_some() {
                self.oldest_id += 2;
            }
            self.start(lane);
        }
        Ok(())
    }

    fn stream(&mut self, id: u32) -> Result<&mut Option<Stream>> {
        let index = id.wrapping_sub(self.oldest_id) / 2;
        self.streams.get_mut(index as usize).context("a frame for an unknown stream")
    }
}

fn is_200(block: &[u8]) -> bool {
    block.first() == Some(&STATUS_200)
}

fn write_frame(output: &mut Vec<u8>, kind: u8, flags: u8, id: u32, payload: &[u8]) {
    output.extend_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
    output.extend_from_slice(&[kind, flags]);
    output.extend_from_slice(&id.to_be_bytes());
    output.extend_from_slice(payload);
}

/// The request as literals to be indexed (RFC 7541 §6.2.1), and as those indexes (§6.1).
fn header_blocks(job: &Job) -> (Vec<u8>, Vec<u8>) {
    let authority = job.addresses[0].to_string();
    let pseudo = [
        (":method", "GET"),
        (":scheme", job.scheme()),
        (":authority", &authority),
        (":path", &job.path),
    ];
    let fields = [&pseudo, job.header_fields()].concat();
    let mut literals = Vec::new();
    for (name, value) in &fields {
        literals.push(0x40);
        for text in [name, value] {
            assert!(text.len() < 127, "a length must fit in one byte");
            literals.push(text.len() as u8);
            literals.extend_from_slice(text.as_bytes());
        }
    }
    let indexes = (0..fields.len() as u8).rev().map(|age| 0x80 | (62 + age)).collect();
    (literals, indexes)
}
